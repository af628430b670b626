"""Every output as it is."""

from collections.abc import Sequence

from edgerun.graph import Array
from edgerun.pipeline.decoders.base import DECODERS, Decoder, DecoderConfig, ModelShape, Output
from edgerun.pipeline.frame import Item, Record
from edgerun.pipeline.geometry import Affine


class RawConfig(DecoderConfig, frozen=True, kw_only=True, tag="raw"):
    pass


@DECODERS.add(RawConfig)
class Raw(Decoder):
    def __init__(self, config: RawConfig, model: ModelShape) -> None:
        super().__init__(config, model, ())

    def decode(self, outputs: Sequence[Array], to_frame: Affine, item: Item) -> Record:
        return {"outputs": [Output(i, spec).real(outputs).tolist() for i, spec in enumerate(self.model.outputs)]}
