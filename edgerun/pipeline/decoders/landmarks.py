"""A fixed set of points in the input's pixels, and how sure the model is that its subject is there."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.pipeline.decoders.base import DECODERS, Decoder, DecoderConfig, ModelShape, activate, is_scalar, rounded
from edgerun.pipeline.frame import Item, Record
from edgerun.pipeline.geometry import Affine
from edgerun.pipeline.preprocess import Real

_BLAZEPOSE_LENGTH = 39 * 5  # x, y, z, visibility and presence: it could be read as 65 points of three.


class LandmarksConfig(DecoderConfig, frozen=True, kw_only=True, tag="landmarks"):
    threshold: Real | None = None
    activation: Literal["none", "sigmoid"] = "none"


def _values_per_point(shape: Shape) -> int | None:
    length = math.prod(shape)
    if len(shape) == 3 and shape[0] == 1 and shape[1] > 1 and shape[2] in (2, 3, 5):
        return shape[-1]
    if length < 2 or length != shape[-1]:
        return None
    return 5 if length == _BLAZEPOSE_LENGTH else next((n for n in (3, 2) if length % n == 0), None)


@DECODERS.add(LandmarksConfig)
class Landmarks(Decoder):
    def __init__(self, config: LandmarksConfig, model: ModelShape) -> None:
        super().__init__(config, model, ["keypoints", "score"])
        self._settings = config
        self._points = self.require("keypoints", "[1, points * 3] or [1, points, 2 or 3]", _values_per_point)
        self._score = (self.find if config.threshold is None else self.require)("score", "[1, 1]", is_scalar)
        self._width = _values_per_point(self._points.spec.shape) or 3

    def found(self, result: Record) -> bool:
        return True

    def decode(self, outputs: Sequence[Array], to_frame: Affine, item: Item) -> Record | None:
        result: Record = {}
        if self._score is not None:
            [result["score"]] = rounded(activate(self._score.real(outputs).ravel(), self._settings.activation))
            if self._settings.threshold is not None and result["score"] < self._settings.threshold:
                return None
        points = self._points.real(outputs).reshape(-1, self._width).astype(np.float64)
        points[:, :2] = to_frame.points(points[:, :2])
        points[:, 2:3] *= to_frame.scale
        result["keypoints"] = points[:, :3].round(1).tolist()
        if self._width > 3:
            result["keypoint_scores"] = rounded(activate(points[:, 3], "sigmoid"))
        return result
