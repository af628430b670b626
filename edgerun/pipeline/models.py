"""A deployment's models: each is checked against its `input` and `output` before anything is compiled."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import trio

from edgerun.backends import Buffer
from edgerun.codegen.targets import choose_target
from edgerun.cores import available_cores
from edgerun.errors import ConfigError
from edgerun.network.source import Source, blaming, open_source
from edgerun.options import Priority
from edgerun.pipeline.config.where import Where
from edgerun.pipeline.decoders.base import DECODERS, Decoder, ModelShape
from edgerun.pipeline.preprocess import Preprocessor
from edgerun.scheduler.network import Network
from edgerun.tflite.metadata import read_metadata

if TYPE_CHECKING:
    from edgerun.pipeline.config.schema import ModelConfig


def _room() -> trio.Semaphore:
    return trio.Semaphore(2 * available_cores() + 4)


@dataclass(eq=False)
class DeployedModel:
    """Shared by every pipeline that names it, so its weights exist once."""

    source: Source
    preprocessor: Preprocessor
    decoder: Decoder
    priority: Priority
    network: Network = field(init=False)
    # Inputs are filled only when their turn is near, so their memory does not grow with the cameras or the crops.
    spare_inputs: list[Buffer] = field(default_factory=list)
    room: defaultdict[Priority, trio.Semaphore] = field(default_factory=lambda: defaultdict(_room))

    @property
    def stateful(self) -> bool:
        return bool(self.source.graph.state)


def check_model(name: str, config: "ModelConfig", where: Where) -> DeployedModel:
    with (where / "cpu_target").blamed():
        choose_target(config.cpu_target)
    with (where / "path").blamed():
        source = open_source(config.path, config)
        with blaming(source.name):
            metadata = read_metadata(source.module, source.data)
    inputs = source.interface.inputs
    with (where / "input").blamed():
        if len(inputs) != 1:
            raise ConfigError(f"a deployment gives a model one picture, but this one has {len(inputs)} inputs")
        preprocessor = Preprocessor(config.input, inputs[0], metadata, config)
    with (where / "output").blamed():
        shape = ModelShape(name, preprocessor.size, source.interface.outputs, metadata.labels)
        decoder = DECODERS.build(config.output, shape)
    return DeployedModel(source, preprocessor, decoder, config.priority)
