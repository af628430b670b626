"""A model's pre- and post-processing, checked against the model before anything is compiled."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgerun.cache import Cache
from edgerun.codegen.targets import choose_target
from edgerun.errors import ConfigError
from edgerun.network.source import Source
from edgerun.options import ModelOptions
from edgerun.tasks.decoders.base import DECODERS, Decoder, DecoderConfig, ModelFacts
from edgerun.tasks.origins import trace_origins
from edgerun.tasks.preprocess import InputConfig, Preprocessor

if TYPE_CHECKING:
    AnyDecoder = DecoderConfig
else:
    AnyDecoder = DECODERS.union()


@dataclass(frozen=True)
class Processing:
    preprocessor: Preprocessor
    decoder: Decoder


def build_preprocessor(model: Source, config: InputConfig, options: ModelOptions) -> Preprocessor:
    inputs = model.interface.inputs
    if len(inputs) != 1:
        raise ConfigError(f"a model is given one picture, but this one has {len(inputs)} inputs")
    return Preprocessor(config, inputs[0], model.metadata, choose_target(options.cpu_target), Cache(options.cache))


def build_decoder(model: Source, config: DecoderConfig, name: str, input_size: tuple[int, int]) -> Decoder:
    outputs = model.interface.outputs
    origins = [trace_origins(model.graph, x) for x in model.graph.outputs[: len(outputs)]]
    return DECODERS.build(config, ModelFacts(name, input_size, outputs, origins, model.metadata.labels))
