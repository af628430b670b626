"""The last step of an SSD detector.

Boxes are [y, x, y, x]. The outputs have a fixed length, with zeros after the last result.
"""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import FLOAT32, UINT8, Array, Tensor, TensorType
from edgerun.ops.base import (
    Operator,
    operator,
    require,
    require_dtype,
    require_per_tensor,
    require_rank,
)
from edgerun.ops.fixed_point import dequantize


def _area(boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def overlaps(box: Array, boxes: Array) -> Array:
    """Return the intersection over union of one box with each of many, which is 0 where either has no area."""
    area = _area(box)
    areas = _area(boxes)
    sides = np.maximum(np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2]), 0)
    shared = sides[:, 0] * sides[:, 1]
    return np.where((area <= 0) | (areas <= 0), 0, shared / (area + areas - shared))


def _best_first(scores: Array) -> Array:
    """Return the order that sorts scores from the highest down, and keeps equal ones as they are."""
    return np.argsort(-scores, axis=-1, kind="stable")


def zero_filled(values: Array, out: TensorType) -> Array:
    """Return the values followed by as many zeros as fill the output."""
    result = np.zeros(out.size, out.dtype)
    result[: values.size] = values.ravel()
    return result


@operator("TFLite_Detection_PostProcess")
class DetectionPostProcess(Operator):
    """Decode an SSD's boxes against its anchors and keep the best. Return boxes, classes, scores and a count.

    The fast mode ranks each box once, by its best class. The regular mode suppresses within each class.
    """

    custom = True
    multiple_outputs = True
    dtypes = (FLOAT32, UINT8)

    max_detections: int = 0
    max_classes_per_detection: int = 0
    detections_per_class: int = 100
    use_regular_nms: bool = False
    nms_score_threshold: float = 0.0
    nms_iou_threshold: float = 0.0
    num_classes: int = 0
    y_scale: float = 0.0
    x_scale: float = 0.0
    h_scale: float = 0.0
    w_scale: float = 0.0

    @property
    def scales(self) -> tuple[float, ...]:
        return self.y_scale, self.x_scale, self.h_scale, self.w_scale

    def infer(self, outs: Sequence[TensorType], encodings: Tensor, scores: Tensor, anchors: Tensor) -> list[TensorType]:
        self._check_attributes()
        require_rank(encodings, 3)
        batch, count, fields = encodings.shape
        require(batch == 1 and fields >= 4, f"tensor {encodings} must be one batch of boxes, each of 4 or more values")
        require(anchors.shape == (count, 4), f"tensor {anchors} must hold {count} anchors of 4 values")
        with_or_without_background = [(1, count, self.num_classes + extra) for extra in (1, 0)]
        require(
            scores.shape in with_or_without_background,
            f"tensor {scores} must score {count} boxes for {self.num_classes} classes",
        )
        for x in (scores, anchors):
            require_dtype(x, FLOAT32, UINT8)
        require_per_tensor(encodings.type, scores.type, anchors.type)
        slots = self.max_detections * self.max_classes_per_detection
        return [TensorType(shape, FLOAT32) for shape in ((1, slots, 4), (1, slots), (1, slots), (1,))]

    def _check_attributes(self) -> None:
        counts = ["max_detections", "max_classes_per_detection", "num_classes"]
        if self.use_regular_nms:
            counts.append("detections_per_class")
        for name in counts:
            require(0 < getattr(self, name) < 2**31, f"{name} cannot be {getattr(self, name)}")
        require(0 < self.nms_iou_threshold <= 1, f"nms_iou_threshold {self.nms_iou_threshold} is not in (0, 1]")
        require(all(0 < scale < math.inf for scale in self.scales), f"scales {list(self.scales)} must be positive")

    def reference(self, outs: Sequence[TensorType], encodings: Tensor, scores: Tensor, anchors: Tensor) -> list[Array]:
        boxes = self.decode(dequantize(encodings)[0, :, :4], dequantize(anchors))
        class_scores = dequantize(scores)[0, :, -self.num_classes :]
        if self.use_regular_nms:
            chosen, classes = self._regular(boxes, class_scores)
            slots_per_box = 1
        else:
            chosen, classes = self._fast(boxes, class_scores)
            slots_per_box = self.max_classes_per_detection  # A box owns this many even if there are fewer classes.

        slots = np.zeros((len(chosen), slots_per_box, 6), np.float32)  # Four corners, a class and a score.
        used = slots[:, : classes.shape[1]]
        used[..., :4] = boxes[chosen, None]
        used[..., 4] = classes
        used[..., 5] = class_scores[chosen[:, None], classes]
        results = [slots[..., :4], slots[..., 4], slots[..., 5], np.array(len(chosen))]
        return [zero_filled(values, out) for values, out in zip(results, outs, strict=True)]

    def decode(self, encodings: Array, anchors: Array) -> Array:
        """Compute the boxes' corners from their offsets to the anchors. Both are given as [y, x, height, width]."""
        offsets = encodings.astype(np.float64) / np.array(self.scales, np.float32)
        anchors = anchors.astype(np.float64)
        centers = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
        half_sizes = (0.5 * np.exp(offsets[:, 2:]) * anchors[:, 2:]).astype(np.float32)
        return np.concatenate([centers - half_sizes, centers + half_sizes], axis=1)

    def _fast(self, boxes: Array, class_scores: Array) -> tuple[Array, Array]:
        """Return the indices of the boxes that are kept, and a row of its best classes for each."""
        chosen = self._suppress(boxes, class_scores.max(axis=1), self.max_detections)
        return chosen, _best_first(class_scores[chosen])[:, : self.max_classes_per_detection]

    def _regular(self, boxes: Array, class_scores: Array) -> tuple[Array, Array]:
        """Return the indices of the boxes that are kept, and a row of one class for each."""
        limit = min(self.detections_per_class, self.max_detections)
        present = np.flatnonzero((class_scores >= self.nms_score_threshold).any(axis=0))
        by_class = [self._suppress(boxes, class_scores[:, column], limit) for column in present]
        chosen = np.concatenate([np.empty(0, np.intp), *by_class])
        classes = np.repeat(present, [len(kept) for kept in by_class])
        best = _best_first(class_scores[chosen, classes])[: self.max_detections]
        return chosen[best], classes[best, None]

    def _suppress(self, boxes: Array, scores: Array, limit: int) -> Array:
        """Take the best box and drop those that overlap it, up to `limit` times."""
        waiting = np.flatnonzero(scores >= self.nms_score_threshold)
        waiting = waiting[_best_first(scores[waiting])]
        chosen: list[int] = []
        while len(waiting) and len(chosen) < limit:
            best = waiting[0]
            rest = waiting[1:]
            chosen.append(best)
            waiting = rest[~(overlaps(boxes[best], boxes[rest]) > self.nms_iou_threshold)]
        return np.array(chosen, np.intp)
