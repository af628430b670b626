"""Non-maximum suppression. Boxes are [y, x, y, x]; outputs have a fixed length, with zeros after the last result."""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from edgerun.errors import InputError
from edgerun.graph import FLOAT32, INT32, UINT8, Array, Tensor, TensorType
from edgerun.ops.base import (
    Operator,
    constant_ints,
    operator,
    require,
    require_dtype,
    require_per_tensor,
    require_rank,
)
from edgerun.ops.fixed_point import dequantize


def overlaps(box: Array, boxes: Array) -> Array:
    """The intersection over union of one box with each of many; 0 where either has no area."""
    area, areas = ((b[..., 2] - b[..., 0]) * (b[..., 3] - b[..., 1]) for b in (box, boxes))
    sides = np.maximum(np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2]), 0)
    shared = sides[:, 0] * sides[:, 1]
    return np.where((area <= 0) | (areas <= 0), 0, shared / (area + areas - shared))


def _best_first(scores: Array) -> Array:
    return np.argsort(-scores, axis=-1, kind="stable")


def _filled(values: Array, out: TensorType) -> Array:
    """The values, and then zeros."""
    result = np.zeros(out.size, out.dtype)
    result[: values.size] = values.ravel()
    return result


@operator("TFLite_Detection_PostProcess")
class DetectionPostProcess(Operator):
    """An SSD's last step: decode boxes against anchors, and keep the best. Returns boxes, classes, scores and a count.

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
        per_class = ["detections_per_class"] if self.use_regular_nms else []
        for name in ("max_detections", "max_classes_per_detection", "num_classes", *per_class):
            require(0 < getattr(self, name) < 2**31, f"{name} cannot be {getattr(self, name)}")
        require(0 < self.nms_iou_threshold <= 1, f"nms_iou_threshold {self.nms_iou_threshold} is not in (0, 1]")
        require(all(0 < scale < math.inf for scale in self.scales), f"scales {list(self.scales)} must be positive")

    def reference(self, outs: Sequence[TensorType], encodings: Tensor, scores: Tensor, anchors: Tensor) -> list[Array]:
        boxes = self.decode(dequantize(encodings)[0, :, :4], dequantize(anchors))
        table = dequantize(scores)[0, :, -self.num_classes :]
        chosen, classes = (self._regular if self.use_regular_nms else self._fast)(boxes, table)
        # A box in the fast mode owns `max_classes_per_detection` slots, even if there are fewer classes.
        slots = 1 if self.use_regular_nms else self.max_classes_per_detection
        found = np.zeros((len(chosen), slots, 6), np.float32)
        used = found[:, : classes.shape[1]]
        used[..., :4], used[..., 4], used[..., 5] = boxes[chosen, None], classes, table[chosen[:, None], classes]
        columns = found[..., :4], found[..., 4], found[..., 5], np.array(len(chosen))
        return [_filled(values, out) for values, out in zip(columns, outs, strict=True)]

    def decode(self, encodings: Array, anchors: Array) -> Array:
        """Corners from offsets to anchors, both given as [y, x, height, width]."""
        offsets, anchors = encodings.astype(np.float64) / np.array(self.scales, np.float32), anchors.astype(np.float64)
        centers = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
        halves = (0.5 * np.exp(offsets[:, 2:]) * anchors[:, 2:]).astype(np.float32)
        return np.concatenate([centers - halves, centers + halves], axis=1)

    def _fast(self, boxes: Array, table: Array) -> tuple[Array, Array]:
        """The indices of the boxes kept, and for each a row of classes."""
        chosen = self._suppress(boxes, table.max(axis=1), self.max_detections)
        return chosen, _best_first(table[chosen])[:, : self.max_classes_per_detection]

    def _regular(self, boxes: Array, table: Array) -> tuple[Array, Array]:
        limit = min(self.detections_per_class, self.max_detections)
        present = np.flatnonzero((table >= self.nms_score_threshold).any(axis=0))
        by_class = [self._suppress(boxes, table[:, column], limit) for column in present]
        chosen = np.concatenate([np.empty(0, np.intp), *by_class])
        classes = np.repeat(present, [len(kept) for kept in by_class])
        best = _best_first(table[chosen, classes])[: self.max_detections]
        return chosen[best], classes[best, None]

    def _suppress(self, boxes: Array, scores: Array, limit: int) -> Array:
        """Take the best box and drop those that overlap it, up to `limit` times."""
        waiting = np.flatnonzero(scores >= self.nms_score_threshold)
        waiting = waiting[_best_first(scores[waiting])]
        chosen: list[int] = []
        while len(waiting) and len(chosen) < limit:
            best, rest = waiting[0], waiting[1:]
            chosen.append(best)
            waiting = rest[~(overlaps(boxes[best], boxes[rest]) > self.nms_iou_threshold)]
        return np.array(chosen, np.intp)


@operator("NON_MAX_SUPPRESSION_V5", "NonMaxSuppressionV5Options")
class NonMaxSuppressionV5(Operator):
    """Returns the indices of the boxes kept, their scores and their count.

    A positive `sigma` also lowers the scores of boxes that overlap too little to be dropped (soft NMS).
    """

    multiple_outputs = True
    dtypes = (FLOAT32,)

    def infer(
        self,
        outs: Sequence[TensorType],
        boxes: Tensor,
        scores: Tensor,
        limit: Tensor,
        iou_threshold: Tensor,
        score_threshold: Tensor,
        sigma: Tensor,
    ) -> list[TensorType]:
        indices, count = _check_suppression(boxes, scores, limit, iou_threshold, score_threshold, sigma)
        return [indices, TensorType(indices.shape, FLOAT32), count]

    def reference(self, outs: Sequence[TensorType], *inputs: Tensor) -> list[Array]:
        indices, scores = _soft_suppress(*inputs)
        return [_filled(indices, outs[0]), _filled(scores, outs[1]), np.array(len(indices))]


@operator("NON_MAX_SUPPRESSION_V4", "NonMaxSuppressionV4Options")
class NonMaxSuppressionV4(Operator):
    """Returns the indices of the boxes kept and their count."""

    multiple_outputs = True
    dtypes = (FLOAT32,)

    def infer(
        self,
        outs: Sequence[TensorType],
        boxes: Tensor,
        scores: Tensor,
        limit: Tensor,
        iou_threshold: Tensor,
        score_threshold: Tensor,
    ) -> list[TensorType]:
        return _check_suppression(boxes, scores, limit, iou_threshold, score_threshold)

    def reference(self, outs: Sequence[TensorType], *inputs: Tensor) -> list[Array]:
        indices, _ = _soft_suppress(*inputs)
        return [_filled(indices, outs[0]), np.array(len(indices))]


def _check_suppression(boxes: Tensor, scores: Tensor, limit: Tensor, *settings: Tensor) -> list[TensorType]:
    """The types of the indices and of their count."""
    require(boxes.shape[1:] == (4,), f"tensor {boxes} must be a list of boxes of 4 values")
    require(scores.shape == boxes.shape[:1], f"tensor {scores} must hold a score for each of {boxes.shape[0]} boxes")
    for x in (scores, *settings):
        require_dtype(x, FLOAT32)
    for x in (limit, *settings):
        require(x.type.size == 1, f"tensor {x} must be one value")
    (length,) = constant_ints(limit)
    require(length >= 0, f"it cannot select {length} boxes")
    return [TensorType((length,), INT32), TensorType((), INT32)]


class _Candidate(float):
    """A box's negated score when it was queued.

    Only scores are compared. `heapq` then moves items as libstdc++'s heap does, so ties fall as they do in LiteRT;
    they are common, since scores are often dequantised from 8 bits.
    """

    __slots__ = ("index",)
    index: int

    @classmethod
    def of(cls, index: int, score: float) -> "_Candidate":
        candidate = cls(-score)
        candidate.index = index
        return candidate


def _soft_suppress(corners: Tensor, initial: Tensor, limit: Tensor, *settings: Tensor) -> tuple[Array, Array]:
    """The indices and the final scores of the boxes kept."""
    iou_threshold, score_threshold, sigma, *_ = *(x.array.item() for x in settings), 0.0
    if not 0 <= iou_threshold <= 1:
        raise InputError(f"the overlap threshold {iou_threshold} is not between 0 and 1")
    if sigma < 0:
        raise InputError(f"sigma {sigma} is negative")
    eligible = np.flatnonzero(initial.array > score_threshold)
    boxes = np.sort(corners.array[eligible].reshape(-1, 2, 2), axis=1).reshape(-1, 4)  # Either diagonal may be given.
    scores, dropped = initial.array[eligible], np.zeros(len(eligible), bool)
    queue: list[_Candidate] = []
    for i, score in enumerate(scores.tolist()):
        heapq.heappush(queue, _Candidate.of(i, score))

    chosen: list[_Candidate] = []
    while len(chosen) < min(len(eligible), limit.array.item()) and not dropped.all():
        while dropped[(best := heapq.heappop(queue)).index]:
            pass
        # Even a chosen box goes back, to be dropped for overlapping itself. So one without area is chosen again.
        heapq.heappush(queue, _Candidate.of(best.index, scores[best.index]))
        if scores[best.index] == -best:
            chosen.append(best)
            iou = overlaps(boxes[best.index], boxes)
            if sigma > 0:
                scores = scores * np.exp(-0.5 / sigma * iou * iou)
            dropped |= (iou >= iou_threshold) | ~(scores > score_threshold)
    return eligible[[best.index for best in chosen]], -np.array(chosen, np.float32)
