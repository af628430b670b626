"""Every output as it is."""

from collections.abc import Sequence

from edgerun.graph import Array
from edgerun.vision.decoders.base import DECODERS, Decoder, DecoderConfig, ModelFacts, Window
from edgerun.vision.records import Record


class RawConfig(DecoderConfig, frozen=True, kw_only=True, tag="raw"):
    """The keys of the `raw` decoder."""


@DECODERS.add(RawConfig)
class Raw(Decoder):
    """Gives the outputs as nested lists."""

    def __init__(self, config: RawConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ())

    def decode(self, outputs: Sequence[Array], window: Window) -> Record:
        return {"outputs": [output.real(outputs).tolist() for output in self.outputs]}
