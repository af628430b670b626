"""A fixed set of points in the input's pixels, and how sure the model is that its subject is there."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.options import Number
from edgerun.vision.decoders.base import (
    DECODERS,
    Decoder,
    DecoderConfig,
    ModelFacts,
    Window,
    activate,
    is_scalar,
    rounded,
)
from edgerun.vision.records import Record

_BLAZEPOSE_LENGTH = 39 * 5  # x, y, z, visibility and presence. It could also be read as 65 points of three.


class LandmarksConfig(DecoderConfig, frozen=True, kw_only=True, tag="landmarks"):
    """The keys of the `landmarks` decoder."""

    threshold: Number | None = None
    activation: Literal["none", "sigmoid"] | None = None


def _values_per_point(shape: Shape) -> int | None:
    """Return None for a shape that holds no points."""
    if len(shape) == 3 and shape[0] == 1 and shape[1] > 1 and shape[2] in (2, 3, 5):
        return shape[2]
    length = math.prod(shape)
    if length < 2 or length != shape[-1]:
        return None
    if length == _BLAZEPOSE_LENGTH:
        return 5
    return next((values for values in (3, 2) if length % values == 0), None)


@DECODERS.add(LandmarksConfig)
class Landmarks(Decoder):
    """Gives a model's points, in the picture's pixels."""

    def __init__(self, config: LandmarksConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["keypoints", "score"])
        self._config = config
        self._points = self.require("keypoints", "[1, points * 3] or [1, points, 2 or 3]", _values_per_point)
        self._values_per_point = _values_per_point(self._points.spec.shape) or 3
        find_score = self.find if config.threshold is None else self.require
        self._score = find_score("score", "[1, 1]", is_scalar)
        if self._score is not None:
            self._activation = self.choose_activation(self._score, config.activation, "sigmoid")

    def found(self, result: Record) -> bool:
        return True

    def decode(self, outputs: Sequence[Array], window: Window) -> Record | None:
        result: Record = {}
        if self._score is not None:
            score = activate(self._score.real(outputs).ravel(), self._activation)
            self.check_scores(score, self._config.activation)
            [result["score"]] = rounded(score)
            if self._config.threshold is not None and result["score"] < self._config.threshold:
                return None
        points = self._points.real(outputs).reshape(-1, self._values_per_point).astype(np.float64)
        points[:, :2] = window.to_picture.points(points[:, :2])
        points[:, 2:3] *= window.to_picture.scale
        result["keypoints"] = points[:, :3].round(1).tolist()
        if self._values_per_point > 3:
            result["keypoint_scores"] = rounded(activate(points[:, 3], "sigmoid"))
        return result
