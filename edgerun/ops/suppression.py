"""Non-maximum suppression.

Boxes are [y, x, y, x]. The outputs have a fixed length, with zeros after the last result.
"""

import heapq
from collections.abc import Sequence

import numpy as np

from edgerun.errors import InputError
from edgerun.graph import FLOAT32, INT32, Array, Tensor, TensorType
from edgerun.ops.base import (
    Operator,
    constant_ints,
    operator,
    require,
    require_dtype,
)
from edgerun.ops.detection import overlaps, zero_filled


@operator("NON_MAX_SUPPRESSION_V5", "NonMaxSuppressionV5Options")
class NonMaxSuppressionV5(Operator):
    """Return the indices of the boxes that are kept, their scores and their count.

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
        return [zero_filled(indices, outs[0]), zero_filled(scores, outs[1]), np.array(len(indices))]


@operator("NON_MAX_SUPPRESSION_V4", "NonMaxSuppressionV4Options")
class NonMaxSuppressionV4(Operator):
    """Return the indices of the boxes that are kept, and their count."""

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
        return [zero_filled(indices, outs[0]), np.array(len(indices))]


def _check_suppression(boxes: Tensor, scores: Tensor, limit: Tensor, *settings: Tensor) -> list[TensorType]:
    """Check the inputs, and return the types of the indices and of their count."""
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
    """A box in the queue, whose value is its score at the time that it was queued, negated.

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


def _soft_suppress(
    corners: Tensor,
    initial_scores: Tensor,
    limit: Tensor,
    iou_input: Tensor,
    score_input: Tensor,
    sigma_input: Tensor | None = None,
) -> tuple[Array, Array]:
    """Return the indices and the final scores of the boxes that are kept."""
    iou_threshold = iou_input.array.item()
    score_threshold = score_input.array.item()
    sigma = 0.0 if sigma_input is None else sigma_input.array.item()
    if not 0 <= iou_threshold <= 1:
        raise InputError(f"the overlap threshold {iou_threshold} is not between 0 and 1")
    if sigma < 0:
        raise InputError(f"sigma {sigma} is negative")

    eligible = np.flatnonzero(initial_scores.array > score_threshold)
    boxes = np.sort(corners.array[eligible].reshape(-1, 2, 2), axis=1).reshape(-1, 4)  # Either diagonal may be given.
    scores = initial_scores.array[eligible]
    dropped = np.zeros(len(eligible), bool)
    queue: list[_Candidate] = []
    for index, score in enumerate(scores.tolist()):
        heapq.heappush(queue, _Candidate.of(index, score))

    chosen: list[_Candidate] = []
    while len(chosen) < min(len(eligible), limit.array.item()) and not dropped.all():
        best = heapq.heappop(queue)
        if dropped[best.index]:
            continue
        # Even a chosen box goes back, to be dropped for overlapping itself. So one without area is chosen again.
        heapq.heappush(queue, _Candidate.of(best.index, scores[best.index]))
        if scores[best.index] != -best:  # Its score has been lowered since it was queued.
            continue
        chosen.append(best)
        iou = overlaps(boxes[best.index], boxes)
        if sigma > 0:
            scores = scores * np.exp(-0.5 / sigma * iou * iou)
        dropped |= (iou >= iou_threshold) | ~(scores > score_threshold)
    return eligible[[best.index for best in chosen]], -np.array(chosen, np.float32)
