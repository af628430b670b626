"""One score for each class."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array
from edgerun.options import Count
from edgerun.pipeline.decoders.base import DECODERS, Activation, Decoder, LabelledConfig, ModelShape, activate, rounded
from edgerun.pipeline.frame import Item, Record
from edgerun.pipeline.geometry import Affine


class ClassifyConfig(LabelledConfig, frozen=True, kw_only=True, tag="classify"):
    top_k: Count = 5
    threshold: float | None = None
    activation: Activation = "none"


@DECODERS.add(ClassifyConfig)
class Classify(Decoder):
    def __init__(self, config: ClassifyConfig, model: ModelShape) -> None:
        super().__init__(config, model, ["scores"])
        self._settings = config
        self._scores = self.require("scores", "[1, classes]", lambda shape: math.prod(shape) == max(shape, default=1))
        self.load_labels(config, math.prod(self._scores.spec.shape))

    def decode(self, outputs: Sequence[Array], to_frame: Affine, item: Item) -> Record:
        scores = activate(self._scores.real(outputs).astype(np.float32).ravel(), self._settings.activation)
        best = np.argsort(-scores, kind="stable")
        if self.wanted is not None:
            best = best[np.isin(best, self.wanted)]
        best = best[: self._settings.top_k]
        if self._settings.threshold is not None:
            best = best[scores[best] >= self._settings.threshold]
        pairs = zip(best.tolist(), rounded(scores[best]), strict=True)
        return {"classes": [{"label": self.label(number), "score": score} for number, score in pairs]}
