"""MediaPipe's face and palm detectors: a box and keypoints as offsets from each of a grid of anchors."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array
from edgerun.options import Fraction
from edgerun.pipeline.decoders.base import DECODERS, Candidates, Detector, DetectorConfig, ModelShape, activate, corners

# The grids in use, as (stride, anchors in a cell) for each level. The output's length tells which a model has.
_GRIDS = (((8, 2), (16, 6)), ((4, 1),), ((16, 2), (32, 6)), ((8, 2), (16, 2), (32, 6)))


class BlazeFaceConfig(DetectorConfig, frozen=True, kw_only=True, tag="blazeface"):
    iou_threshold: Fraction = 0.3


class PalmConfig(BlazeFaceConfig, frozen=True, kw_only=True, tag="palm"):
    pass


def _anchors(size: tuple[int, int], grid: Sequence[tuple[int, int]]) -> Array:
    levels = []
    for stride, copies in grid:
        xs, ys = ((np.arange(cells := math.ceil(n / stride)) + 0.5) * n / cells for n in size)
        levels.append(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2).repeat(copies, axis=0))
    return np.concatenate(levels)


@DECODERS.add(BlazeFaceConfig)
@DECODERS.add(PalmConfig)
class Blaze(Detector):
    def __init__(self, config: BlazeFaceConfig, model: ModelShape) -> None:
        super().__init__(config, model, ["boxes", "scores"])
        by_length = {len(anchors): anchors for anchors in (_anchors(model.size, grid) for grid in reversed(_GRIDS))}
        palm = isinstance(config, PalmConfig)
        widths = (18,) if palm else (16, 12)  # The box, then 7 keypoints; or a face's 6; or BlazePose's 4.
        expected = f"[1, {' or '.join(map(str, sorted(by_length)))}, {widths[0]}]"
        shapes = {(1, length, width) for length in by_length for width in widths}
        self._boxes = self.require("boxes", expected, lambda shape: shape in shapes)
        _, count, values = self._boxes.spec.shape
        self._scores = self.require("scores", f"[1, {count}, 1]", lambda shape: math.prod(shape) == count)
        self._anchors, self._iou_threshold = by_length[count], config.iou_threshold
        self.keypoint_count = values // 2 - 2
        self.load_labels(config, 1, ["palm" if palm else "face"])

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        scores = activate(self._scores.real(outputs).ravel(), "sigmoid")
        kept = self.keeps(scores, np.zeros(len(scores), int))
        if not len(kept):
            return None
        raw = self._boxes.real(outputs)[0, kept].astype(np.float64)
        raw[:, :4] = corners(raw)
        points = raw.reshape(len(kept), -1, 2) + self._anchors[kept, None]
        best, merged = zip(*self._merge(points, scores[kept]), strict=True)
        points = np.array(merged)
        return Candidates(points[:, :2].reshape(-1, 4), np.array(best), np.zeros(len(best)), points[:, 2:])

    def _merge(self, points: Array, scores: Array) -> list[tuple[float, Array]]:
        """Average the anchors that overlap the best one, by their scores. That jitters less than keeping only it."""
        merged: list[tuple[float, Array]] = []
        while len(scores) and len(merged) < self.max_objects:
            low, high = points[:, 0], points[:, 1]
            shared = (np.minimum(high, high[0]) - np.maximum(low, low[0])).clip(0).prod(axis=1)
            areas = (high - low).prod(axis=1)
            same = shared > self._iou_threshold * (areas + areas[0] - shared)
            same[0] = True
            weights = scores[same] + 1e-30
            merged.append((scores[0], (points[same] * weights[:, None, None]).sum(axis=0) / weights.sum()))
            points, scores = points[~same], scores[~same]
        return merged
