"""One score for each class."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.options import Count, Number
from edgerun.vision.decoders import imagenet
from edgerun.vision.decoders.base import (
    DECODERS,
    Activation,
    Decoder,
    LabelledConfig,
    ModelFacts,
    Window,
    activate,
    rounded,
)
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.records import Record


class ClassifyConfig(LabelledConfig, frozen=True, kw_only=True, tag="classify"):
    """The keys of the `classify` decoder."""

    top_k: Count = 5
    threshold: Number | None = None
    activation: Activation | None = None


def _fits(shape: Shape) -> bool:
    """Classes come last, or are the channels of one pixel."""
    return math.prod(shape) in (*shape[-1:], shape[1] if len(shape) == 4 else 1)


@DECODERS.add(ClassifyConfig)
class Classify(Decoder):
    """Gives the best classes of the whole picture."""

    def __init__(self, config: ClassifyConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["scores"])
        self._config = config
        self.threshold = config.threshold
        self._scores = self.require("scores", "[1, classes]", _fits)
        if len(model.outputs) > 1 and not config.outputs:
            raise self.misfit("one output, or `outputs: {scores: INDEX}` to say which")
        self.load_labels(config, math.prod(self._scores.spec.shape))
        for_logits: Activation = "sigmoid" if self.class_count == 1 else "softmax"
        self._activation = self.choose_activation(self._scores, config.activation, for_logits)

    @property
    def has_one_label(self) -> bool:
        return (self.class_count if self.wanted is None else len(self.wanted)) == 1

    def is_unmistakable(self, has_labels: bool) -> bool:
        """An embedding has the same shape, but has no labels and is no probability."""
        is_imagenet = self.class_count in imagenet.CLASS_COUNTS
        gives_probabilities = self._scores.is_all(Origin.PROBABILITY) and self.class_count != 1
        return has_labels or is_imagenet or gives_probabilities

    def decode(self, outputs: Sequence[Array], window: Window) -> Record:
        scores = activate(self._scores.real(outputs).astype(np.float32).ravel(), self._activation)
        self.check_scores(scores, self._config.activation)
        best = np.argsort(-scores, kind="stable")
        if self.wanted is not None:
            best = best[np.isin(best, self.wanted)]
        best = best[: self._config.top_k]
        if self.threshold is not None:
            best = best[scores[best] >= self.threshold]
        pairs = zip(best.tolist(), rounded(scores[best]), strict=True)
        return {"classes": [{"label": self.label(number), "score": score} for number, score in pairs]}
