"""MoveNet, for one person or several: (y, x, score) for each joint, as fractions of the input."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.options import Fraction
from edgerun.pipeline.decoders.base import DECODERS, Candidates, Detector, DetectorConfig, ModelShape
from edgerun.pipeline.frame import Item, Record
from edgerun.pipeline.geometry import Affine


class PoseConfig(DetectorConfig, frozen=True, kw_only=True, tag="pose"):
    threshold: Fraction = 0.3


def _fits(shape: Shape) -> bool:
    single = len(shape) == 4 and shape[:2] == (1, 1) and shape[3] == 3
    return single or (len(shape) == 3 and shape[0] == 1 and shape[2] > 5 and (shape[2] - 5) % 3 == 0)


@DECODERS.add(PoseConfig)
class Pose(Detector):
    def __init__(self, config: PoseConfig, model: ModelShape) -> None:
        super().__init__(config, model, ["keypoints"])
        self._people = self.require("keypoints", "[1, 1, joints, 3] or [1, people, joints * 3 + 5]", _fits)
        shape = self._people.spec.shape
        self.keypoint_count = shape[2] if len(shape) == 4 else (shape[2] - 5) // 3
        self.load_labels(config, 1, ["person"])

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        people = self._people.real(outputs)[0]
        joints = people if people.ndim == 3 else people[:, :-5].reshape(len(people), -1, 3)
        points, certainty = joints[..., 1::-1] * self.model.size, joints[..., 2]
        if people.ndim == 3:
            scores = certainty.mean(axis=1)
            seen = points[0, certainty[0] >= min(self.threshold, certainty.max())]
            boxes = np.concatenate([seen.min(axis=0, initial=np.inf), seen.max(axis=0, initial=-np.inf)])[None]
        else:
            scores, boxes = people[:, -1], people[:, [-4, -5, -2, -3]] * (self.model.size * 2)
        classes = np.zeros(len(scores), int)
        kept = self.keeps(scores, classes)
        return (
            Candidates(boxes[kept], scores[kept], classes[kept], points[kept], certainty[kept]) if len(kept) else None
        )

    def decode(self, outputs: Sequence[Array], to_frame: Affine, item: Item) -> Record | None:
        """In the crop of an object, the best pose is that object's own."""
        people = self.detect(outputs, to_frame, item)
        return {key: people[0][key] for key in ("score", "keypoints", "keypoint_scores")} if people else None
