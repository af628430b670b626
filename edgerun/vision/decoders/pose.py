"""MoveNet, for one person or several: (y, x, score) for each joint, as fractions of the input."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.options import Fraction
from edgerun.vision.decoders.base import DECODERS, ModelFacts, Window
from edgerun.vision.decoders.detector import Candidates, Detector, DetectorConfig
from edgerun.vision.records import Record

_BOX_AND_SCORE = 5  # With several people, each row ends in top, left, bottom, right and a score.
_MOST_PEOPLE = 20
_MOVENET_SHAPES = ((1, 1, 17, 3), (1, 6, 56))


class PoseConfig(DetectorConfig, frozen=True, kw_only=True, tag="pose"):
    """The keys of the `pose` decoder."""

    threshold: Fraction = 0.3


def _is_single(shape: Shape) -> bool:
    return len(shape) == 4 and shape[:2] == (1, 1) and shape[3] == 3


def _fits(shape: Shape) -> bool:
    if len(shape) == 3:
        return shape[0] == 1 and shape[2] > _BOX_AND_SCORE and (shape[2] - _BOX_AND_SCORE) % 3 == 0
    return _is_single(shape)


@DECODERS.add(PoseConfig)
class Pose(Detector):
    """Decodes MoveNet's people and their joints."""

    usual_input = {"resize": "letterbox", "range": (0, 255)}

    def __init__(self, config: PoseConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["keypoints"])
        self._people = self.require("keypoints", "[1, 1, joints, 3] or [1, people, joints * 3 + 5]", _fits)
        shape = self._people.spec.shape
        self._is_single = _is_single(shape)
        self.keypoint_count = shape[2] if self._is_single else (shape[2] - _BOX_AND_SCORE) // 3
        self.load_labels(config, 1, ["person"])

    def is_unmistakable(self, has_labels: bool) -> bool:
        return len(self.outputs) == 1 and self._people.spec.shape in _MOVENET_SHAPES

    def is_plausible(self) -> bool:
        """A detector's scores for 80 classes also fit, as 25 joints and a box for each of its many cells."""
        return len(self.outputs) == 1 and self._people.spec.shape[1] <= _MOST_PEOPLE

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        people = self._people.real(outputs)[0]
        joints = people if self._is_single else people[:, :-_BOX_AND_SCORE].reshape(len(people), -1, 3)
        points = joints[..., [1, 0]] * self.model.size
        certainty = joints[..., 2]
        self.require_probabilities(certainty)
        if self._is_single:  # The model gives no box, so it is the one around the joints that it is sure of.
            scores = certainty.mean(axis=1)
            seen = points[0, certainty[0] >= min(self.threshold, certainty.max())]
            boxes = np.concatenate([seen.min(axis=0), seen.max(axis=0)])[None]
        else:
            top, left, bottom, right, scores = people[:, -_BOX_AND_SCORE:].T
            boxes = np.stack([left, top, right, bottom], axis=1) * (self.model.size * 2)
        classes = np.zeros(len(scores), int)
        kept = self.keeps(scores, classes)
        if not len(kept):
            return None
        return Candidates(boxes[kept], scores[kept], classes[kept], points[kept], certainty[kept])

    def decode_crop(self, outputs: Sequence[Array], window: Window) -> Record | None:
        """In the crop of an object, the best pose is that object's own."""
        people = self.detect(outputs, window)
        return {key: people[0][key] for key in ("score", "keypoints", "keypoint_scores")} if people else None
