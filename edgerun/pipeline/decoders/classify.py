"""One score for each class."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.options import Count
from edgerun.pipeline.decoders.base import DECODERS, Activation, Decoder, LabelledConfig, ModelShape, activate, rounded
from edgerun.pipeline.frame import Item, Record
from edgerun.pipeline.geometry import Affine
from edgerun.pipeline.preprocess import Real


class ClassifyConfig(LabelledConfig, frozen=True, kw_only=True, tag="classify"):
    top_k: Count = 5
    threshold: Real | None = None
    activation: Activation = "none"


def _fits(shape: Shape) -> bool:
    """Classes come last, or are the channels of one pixel."""
    return math.prod(shape) in (*shape[-1:], shape[1] if len(shape) == 4 else 1)


@DECODERS.add(ClassifyConfig)
class Classify(Decoder):
    def __init__(self, config: ClassifyConfig, model: ModelShape) -> None:
        super().__init__(config, model, ["scores"])
        self._settings = config
        self._scores = self.require("scores", "[1, classes]", _fits)
        if len(model.outputs) > 1 and not config.outputs:
            raise self.misfit("one output, or `outputs: {scores: INDEX}` to say which")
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
