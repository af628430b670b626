"""The last step of an SSD detector."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import FLOAT32, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Detect
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.ops.detection import DetectionPostProcess
from edgerun.ops.fixed_point import dequantize


def _real(builder: Builder, stored: Tensor, tensor_type: TensorType) -> Tensor:
    """Return a stored tensor's real values, given its type in the graph."""
    if tensor_type.dtype == FLOAT32:
        return stored
    return builder.map(
        expr.centered(expr.load(stored), builder.zero_point(tensor_type)).scaled(tensor_type.scale), stored.shape
    )


def _planes(builder: Builder, x: Tensor) -> Tensor:
    """Return the real values of a list of boxes, as [4, boxes]."""

    def first_four_columns(array: Array) -> Array:
        return array.reshape(array.shape[-2:])[:, :4].T

    if x.data is not None:
        return builder.view(expr.constant(dequantize(x)), first_four_columns)
    return _real(builder, builder.view(builder.stored(x), first_four_columns), x.type)


def _corners(builder: Builder, op: DetectionPostProcess, encodings: Tensor, anchors: Tensor) -> Tensor:
    """Decode the boxes against their anchors, into [4, boxes] of top, left, bottom and right."""
    count = anchors.shape[0]
    scales = expr.load_constant(np.array(op.scales, np.float32)[:, None])
    offsets = builder.map(expr.load(_planes(builder, encodings)) / scales, (4, count))
    anchor_planes = _planes(builder, anchors)
    shift, growth = _halves(builder, offsets)
    anchor_center, anchor_size = _halves(builder, anchor_planes)
    half_size = expr.load(builder.map(growth.apply("exp") * anchor_size * 0.5, (2, count)))
    sides = expr.load_constant(np.array([-1, 1], np.float32)[:, None, None])
    corners = builder.map(shift * anchor_size + anchor_center + half_size * sides, (2, 2, count))
    return builder.reshape(corners, (4, count))


def _halves(builder: Builder, planes: Tensor) -> list[expr.Expr]:
    """Split planes of y, x, height and width into the position and the size."""
    halves = builder.views(planes, lambda array: [array[:2], array[2:]], [None, None])
    return [expr.load(half) for half in halves]


@rule("TFLite_Detection_PostProcess")
def post_process(
    builder: Builder,
    op: DetectionPostProcess,
    outs: Sequence[TensorType],
    encodings: Tensor,
    scores: Tensor,
    anchors: Tensor,
) -> list[Tensor]:
    class_scores = builder.view(builder.stored(scores), lambda array: array[0, :, -op.num_classes :])
    box_count = class_scores.shape[0]
    if op.use_regular_nms:  # Each class is a group.
        ranked = builder.transpose(class_scores, (1, 0))
        table = None
        limit_per_group = op.detections_per_class
        slots_per_box = 1
    else:  # There is one group, in which a box has the score of its best class.
        ranked = reduce_axes(builder, class_scores, [1], "max")
        table = class_scores
        limit_per_group = op.max_detections
        slots_per_box = op.max_classes_per_detection
    corners = _corners(builder, op, encodings, anchors)
    group_scores = builder.reshape(_real(builder, ranked, scores.type), (ranked.type.size // box_count, box_count))
    scale: float = 1
    zero_point = 0
    if scores.dtype != FLOAT32:
        scale = scores.type.scale
        zero_point = builder.zero_point(scores.type)
    slots = outs[1].size
    packed = builder.compute(
        Detect,
        (6 * slots + 1,),
        expr.result(FLOAT32),
        corners,
        group_scores,
        op.nms_score_threshold,
        op.nms_iou_threshold,
        op.max_detections,
        limit_per_group,
        slots_per_box,
        table,
        scale,
        zero_point,
    )
    boundaries = [4 * slots, 5 * slots, 6 * slots]  # These lie between the corners, classes, scores and count.
    return builder.views(packed, lambda array: np.split(array, boundaries), [out.shape for out in outs])
