"""YuNet, OpenCV's face detector: a score, an objectness, a box and five keypoints for each cell of three grids."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array
from edgerun.options import Fraction
from edgerun.vision.decoders.base import DECODERS, ModelFacts, Output
from edgerun.vision.decoders.detector import MOST_CANDIDATES, Candidates, Detector, DetectorConfig, corners
from edgerun.vision.decoders.grid import cell_count, grid_boxes, grid_cells
from edgerun.vision.geometry.shapes import suppress

_STRIDES = (8, 16, 32)
_KEYPOINTS = 5  # The eyes, the tip of the nose, and the corners of the mouth.


class YunetConfig(DetectorConfig, frozen=True, kw_only=True, tag="yunet"):
    """The keys of the `yunet` decoder."""

    iou_threshold: Fraction = 0.3


@DECODERS.add(YunetConfig)
class Yunet(Detector):
    """Decodes YuNet's faces."""

    usual_input = {"resize": "letterbox", "color": "bgr", "range": (0, 255)}
    keypoint_count = _KEYPOINTS

    def __init__(self, config: YunetConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ())
        self._boxes = self._require_levels("boxes", 4)
        self._keypoints = self._require_levels("keypoints", 2 * _KEYPOINTS)
        # These two have one shape. Only their product is used, so it does not matter which is which.
        self._scores = self._require_levels("scores", 1)
        self._objectness = self._require_levels("objectness", 1)
        self._top_lefts, self._sides = grid_cells(model.size, _STRIDES)
        self._iou_threshold = config.iou_threshold
        self.load_labels(config, 1, ["face"])

    def _require_levels(self, role: str, values: int) -> list[Output]:
        shapes = [(1, cell_count(self.model.size, [stride]), values) for stride in _STRIDES]
        return [self.require(role, str(list(shape)), shape.__eq__) for shape in shapes]

    def is_unmistakable(self, has_labels: bool) -> bool:
        return True

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        def joined(levels: Sequence[Output]) -> Array:
            return np.concatenate([level.real(outputs)[0] for level in levels])

        products = (joined(self._scores) * joined(self._objectness))[:, 0]
        self.require_probabilities(products)
        scores = np.sqrt(products.clip(0, 1))
        classes = np.zeros(len(scores), int)
        kept = self.keeps(scores, classes)[:MOST_CANDIDATES]
        if not len(kept):
            return None
        boxes = corners(grid_boxes(joined(self._boxes)[kept], self._top_lefts[kept], self._sides[kept]))
        best = suppress(boxes, classes[kept], self._iou_threshold, self.max_objects)
        kept = kept[best]
        offsets = joined(self._keypoints)[kept].reshape(len(kept), _KEYPOINTS, 2)
        keypoints = self._top_lefts[kept, None] + offsets * self._sides[kept, None]
        return Candidates(boxes[best], scores[kept], classes[kept], keypoints)
