"""A vector that describes what a picture shows, such that pictures of the same thing have vectors that are close."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.vision.decoders.base import DECODERS, Decoder, DecoderConfig, ModelFacts, Window
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.records import Record
from edgerun.vision.voting import unit_vector


class EmbeddingConfig(DecoderConfig, frozen=True, kw_only=True, tag="embedding"):
    """The keys of the `embedding` decoder."""


def _fits(shape: Shape) -> bool:
    return 1 < math.prod(shape) == max(shape, default=1)


@DECODERS.add(EmbeddingConfig)
class Embedding(Decoder):
    """Gives the vector, scaled to a length of 1. It travels beside the record, which says only how long it is."""

    def __init__(self, config: EmbeddingConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["vector"])
        self._vector = self.require("vector", "[1, dimensions]", _fits)

    def is_plausible(self) -> bool:
        return len(self.outputs) == 1 and not self._vector.is_all(Origin.PROBABILITY)

    def decode(self, outputs: Sequence[Array], window: Window) -> Record:
        vector = unit_vector(self._vector.real(outputs).astype(np.float32).ravel())
        result = {"dimensions": len(vector)}
        window.details.note_array(result, vector)
        return result
