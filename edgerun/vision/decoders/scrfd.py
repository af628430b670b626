"""SCRFD, InsightFace's face detector: a score, a box and perhaps five keypoints for each anchor of several grids."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array
from edgerun.options import Fraction
from edgerun.vision.decoders.base import DECODERS, ModelFacts, Output
from edgerun.vision.decoders.detector import MOST_CANDIDATES, Candidates, Detector, DetectorConfig
from edgerun.vision.decoders.grid import around_cells, cell_count, grid_cells
from edgerun.vision.geometry.shapes import suppress

_KEYPOINTS = 5  # The eyes, the tip of the nose, and the corners of the mouth.
_STRIDES = (8, 16, 32, 64, 128)  # Most models have the first three.


class ScrfdConfig(DetectorConfig, frozen=True, kw_only=True, tag="scrfd"):
    """The keys of the `scrfd` decoder."""

    iou_threshold: Fraction = 0.4


@DECODERS.add(ScrfdConfig)
class Scrfd(Detector):
    """Decodes SCRFD's faces."""

    usual_input = {"resize": "letterbox", "mean": 127.5, "std": 128}

    def __init__(self, config: ScrfdConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ())
        is_large = len(self.outputs) % len(_STRIDES) == 0
        self._strides = _STRIDES if is_large else _STRIDES[:3]
        self._anchors = 1 if is_large else 2  # Of each cell.
        self._scores = self._require_levels("scores", 1)
        self._boxes = self._require_levels("boxes", 4)
        has_keypoints = len(self.outputs) > 2 * len(self._strides)
        self._keypoints = self._require_levels("keypoints", 2 * _KEYPOINTS) if has_keypoints else []
        self.keypoint_count = _KEYPOINTS * has_keypoints
        self._points, self._sides = (x.repeat(self._anchors, axis=0) for x in grid_cells(model.size, self._strides))
        self._iou_threshold = config.iou_threshold
        self.load_labels(config, 1, ["face"])

    def _require_levels(self, role: str, values: int) -> list[Output]:
        """An export may leave out the batch's axis."""
        shapes = [(self._anchors * cell_count(self.model.size, [stride]), values) for stride in self._strides]
        return [self.require(role, str([1, *shape]), {shape, (1, *shape)}.__contains__) for shape in shapes]

    def is_unmistakable(self, has_labels: bool) -> bool:
        return True

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        def joined(levels: Sequence[Output]) -> Array:
            return np.concatenate([level.real(outputs).reshape(level.spec.shape[-2:]) for level in levels])

        scores = joined(self._scores)[:, 0]
        classes = np.zeros(len(scores), int)
        kept = self.keeps(scores, classes)[:MOST_CANDIDATES]
        if not len(kept):
            return None
        boxes = around_cells(self._points[kept], joined(self._boxes)[kept] * self._sides[kept])
        best = suppress(boxes, classes[kept], self._iou_threshold, self.max_objects)
        kept = kept[best]
        keypoints = None
        if self._keypoints:
            offsets = joined(self._keypoints)[kept].reshape(len(kept), _KEYPOINTS, 2)
            keypoints = self._points[kept, None] + offsets * self._sides[kept, None]
        return Candidates(boxes[best], scores[kept], classes[kept], keypoints)
