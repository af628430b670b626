"""An SSD's last step."""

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


def _real(b: Builder, stored: Tensor, found: TensorType) -> Tensor:
    if found.dtype == FLOAT32:
        return stored
    return b.map(expr.centered(expr.load(stored), b.zero_point(found)).scaled(found.scale), stored.shape)


def _planes(b: Builder, x: Tensor) -> Tensor:
    """The real values of a list of boxes, as [4, boxes]."""
    stored = b.stored(x) if x.data is None else expr.constant(dequantize(x))
    planes = b.view(stored, lambda a: a.reshape(a.shape[-2:])[:, :4].T)
    return _real(b, planes, x.type) if x.data is None else planes


def _corners(b: Builder, op: DetectionPostProcess, encodings: Tensor, anchors: Tensor) -> Tensor:
    count, scales = anchors.shape[0], expr.constant(np.array(op.scales, np.float32)[:, None])
    offsets = b.map(expr.load(_planes(b, encodings)) / expr.load(scales), (4, count))
    shift, growth, center, size = (
        expr.load(half) for x in (offsets, _planes(b, anchors)) for half in b.views(x, _halves, [None, None])
    )
    halves = expr.load(b.map(growth.apply("exp") * size * 0.5, (2, count)))
    sides = expr.load(expr.constant(np.array([-1, 1], np.float32)[:, None, None]))
    return b.reshape(b.map(shift * size + center + halves * sides, (2, 2, count)), (4, count))


def _halves(planes: Array) -> list[Array]:
    return [planes[:2], planes[2:]]


@rule("TFLite_Detection_PostProcess")
def post_process(
    b: Builder, op: DetectionPostProcess, outs: Sequence[TensorType], encodings: Tensor, scores: Tensor, anchors: Tensor
) -> list[Tensor]:
    table = b.view(b.stored(scores), lambda a: a[0, :, -op.num_classes :])
    if op.use_regular_nms:
        ranked, labels, slots_per_box = b.transpose(table, (1, 0)), None, 1
    else:
        ranked, labels, slots_per_box = reduce_axes(b, table, [1], "max"), table, op.max_classes_per_detection
    slots = outs[1].size
    packed = b.compute(
        Detect,
        (6 * slots + 1,),
        expr.result(FLOAT32),
        _corners(b, op, encodings, anchors),
        b.reshape(_real(b, ranked, scores.type), (ranked.type.size // table.shape[0], table.shape[0])),
        op.nms_score_threshold,
        op.nms_iou_threshold,
        op.max_detections,
        op.detections_per_class if op.use_regular_nms else op.max_detections,
        slots_per_box,
        labels,
        *((1, 0) if scores.dtype == FLOAT32 else (scores.type.scale, b.zero_point(scores.type))),
    )
    return b.views(packed, lambda a: np.split(a, [4 * slots, 5 * slots, 6 * slots]), [out.shape for out in outs])
