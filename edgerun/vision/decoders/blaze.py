"""MediaPipe's face and palm detectors: a box and keypoints as offsets from each of a grid of anchors."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array
from edgerun.options import Fraction
from edgerun.vision.decoders.base import DECODERS, Activation, ModelFacts, activate
from edgerun.vision.decoders.detector import Candidates, Detector, DetectorConfig, corners
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.geometry.shapes import iou

# The grids in use, as (stride, anchors in a cell) for each level. The output's length tells which a model has.
_GRIDS = (((8, 2), (16, 6)), ((4, 1),), ((16, 2), (32, 6)), ((8, 2), (16, 2), (32, 6)))
# A row has the box's four values, and two for each keypoint: a palm has 7, a face 6 and BlazePose's person 4.
PALM_ROW = 18
FACE_ROW = 16
_PERSON_ROW = 12
_LEAST_WEIGHT = 1e-30  # So that a group whose scores are all 0 still has an average.


class BlazeFaceConfig(DetectorConfig, frozen=True, kw_only=True, tag="blazeface"):
    """The keys of the `blazeface` decoder."""

    iou_threshold: Fraction = 0.3


class PalmConfig(BlazeFaceConfig, frozen=True, kw_only=True, tag="palm"):
    """The keys of the `palm` decoder."""


def _anchors(size: tuple[int, int], grid: Sequence[tuple[int, int]]) -> Array:
    """Return the centre of each anchor, in the input's pixels."""

    def centres(length: int, stride: int) -> Array:
        cells = math.ceil(length / stride)
        return (np.arange(cells) + 0.5) * length / cells

    levels = []
    for stride, copies in grid:
        points = np.stack(np.meshgrid(*(centres(length, stride) for length in size)), axis=-1)
        levels.append(points.reshape(-1, 2).repeat(copies, axis=0))
    return np.concatenate(levels)


@DECODERS.add(BlazeFaceConfig)
@DECODERS.add(PalmConfig)
class Blaze(Detector):
    """Decodes MediaPipe's detectors, whose boxes are offsets from anchors."""

    def __init__(self, config: BlazeFaceConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["boxes", "scores"])
        is_palm = isinstance(config, PalmConfig)
        by_length = {len(anchors): anchors for anchors in (_anchors(model.size, grid) for grid in reversed(_GRIDS))}
        rows = (PALM_ROW,) if is_palm else (FACE_ROW, _PERSON_ROW)
        shapes = {(1, length, row) for length in by_length for row in rows}
        expected = f"[1, {' or '.join(map(str, sorted(by_length)))}, {rows[0]}]"
        self._boxes = self.require("boxes", expected, lambda shape: shape in shapes)
        _, count, row = self._boxes.spec.shape
        self._scores = self.require("scores", f"[1, {count}, 1]", lambda shape: math.prod(shape) == count)
        self._activation: Activation = "none" if self._scores.is_all(Origin.PROBABILITY) else "sigmoid"
        self._row = row
        self.usual_input = {"resize": "letterbox", "range": (0, 1) if is_palm else (-1, 1)}
        self._anchors = by_length[count]
        self._iou_threshold = config.iou_threshold
        self.keypoint_count = (row - 4) // 2
        self.load_labels(config, 1, ["palm" if is_palm else "face"])

    def is_unmistakable(self, has_labels: bool) -> bool:
        return len(self.outputs) == 2 and self._row != _PERSON_ROW  # Which would need labels of its own.

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        scores = activate(self._scores.real(outputs).ravel(), self._activation)
        kept = self.keeps(scores, np.zeros(len(scores), int))
        if not len(kept):
            return None
        scores = scores[kept]
        offsets = self._boxes.real(outputs)[0, kept]
        offsets[:, :4] = corners(offsets)
        points = (offsets.reshape(len(kept), -1, 2) + self._anchors[kept, None]).reshape(len(kept), -1)
        groups = self._group(points[:, :4].tolist())
        # The average of a group, by its scores, jitters less than its best anchor does.
        weights = scores + _LEAST_WEIGHT
        merged = np.array([weights[group] @ points[group] / weights[group].sum() for group in groups])
        best = scores[[group[0] for group in groups]]
        return Candidates(merged[:, :4], best, np.zeros(len(best)), merged[:, 4:].reshape(len(best), -1, 2))

    def _group(self, boxes: Sequence[Sequence[float]]) -> list[list[int]]:
        """Put each box in the first group whose best box it overlaps."""
        groups: list[list[int]] = []
        for i, box in enumerate(boxes):
            group = next((group for group in groups if iou(box, boxes[group[0]]) > self._iou_threshold), None)
            if group is not None:
                group.append(i)
            elif len(groups) < self.max_objects:
                groups.append([i])
        return groups
