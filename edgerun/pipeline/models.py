"""A deployment's models. Each is checked against its `input` and `output` before anything is compiled."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from edgerun.backends import check_backend_name
from edgerun.codegen.targets import choose_target
from edgerun.config.where import Where
from edgerun.network.catalogue import CATALOGUE, entry_for
from edgerun.options import NAMES, FilePath, Options, Positive, Priority, TaskOptions
from edgerun.scheduler.network import Network
from edgerun.tasks.feeder import Feeder
from edgerun.tasks.processing import AnyDecoder, Description, Processing, open_for_task
from edgerun.tasks.sound import Rate, SoundProcessing, build_any_processing, takes_sound
from edgerun.vision.decoders.python import PythonDecoder
from edgerun.vision.decoders.raw import RawConfig
from edgerun.vision.warp.preprocess import InputConfig


class _AnyInput(InputConfig, frozen=True, kw_only=True):
    """The keys of a model's `input`: those for pictures, and those for sound."""

    rate: Rate | None = None
    hop: Positive | None = None


class ModelConfig(TaskOptions, frozen=True, kw_only=True):
    """The keys of a model."""

    path: Annotated[FilePath, msgspec.Meta(extra={NAMES: tuple(CATALOGUE)})]
    priority: Priority = "medium"
    input: _AnyInput = _AnyInput()
    output: AnyDecoder = RawConfig()


class DeployedModel:
    """One of a deployment's models. Every pipeline that names it shares it, so its weights exist once."""

    # `attach` sets these, once the engine has loaded the model.
    network: Network
    feeder: Feeder  # If it takes pictures.

    def __init__(
        self, name: str, config: ModelConfig, where: Where, processing: Processing | SoundProcessing | None = None
    ) -> None:
        """`processing` is the model, if it has been opened already."""
        self.config = config
        with (where / "backends").blamed():
            for backend in config.backends or ():
                check_backend_name(backend, config.backend_path)
        with (where / "cpu_target").blamed():
            choose_target(config.cpu_target)
        self.processing = processing or _open(name, config, where)
        self.file = self.processing.network
        self.decoder = self.processing.decoder
        self.shared: dict[object, Any] = {}  # What the steps of all cameras have in common, by keys of their own.

    @property
    def input_config(self) -> Options:
        processing = self.processing
        return processing.preprocessor.config if isinstance(processing, Processing) else processing.config

    def attach(self, network: Network) -> None:
        self.network = network
        if isinstance(self.processing, Processing):
            self.feeder = Feeder(network, self.processing)

    def is_like(self, other: "DeployedModel") -> bool:
        """Whether it gives just what the other does, so that a reload may keep that one."""

        def settings(model: DeployedModel) -> tuple[object, ...]:
            return model.config, model.file.data_hash, model.input_config, model.decoder.labels

        return settings(self) == settings(other)

    @property
    def is_stateful(self) -> bool:
        return bool(self.file.graph.state)

    @property
    def reads(self) -> list[Path]:
        """The files that nothing may write."""
        config = self.config
        labels = getattr(self.decoder.config, "labels", None)
        named = config.path, labels, config.gpu_mlgo_file, config.litert_delegate
        plugins = Path(config.backend_path).glob("*.py") if config.backend_path else ()
        modules = self.decoder.code.reads if isinstance(self.decoder, PythonDecoder) else ()
        return [*(Path(file) for file in named if file), *plugins, *modules]


def _open(name: str, config: ModelConfig, where: Where) -> Processing | SoundProcessing:
    with (where / "path").blamed():
        given = [key for key in TaskOptions.__struct_fields__ if (where / key).is_written]
        file = open_for_task(config.path, config, given)
    input_keys = {
        key: value
        for key, value in msgspec.structs.asdict(config.input).items()
        if value is not None and (where / "input" / key).is_written
    }
    is_settled = (entry_for(config.path) is not None or takes_sound(file)) and not (where / "output").is_written
    output_keys = {} if is_settled else msgspec.to_builtins(config.output)
    return build_any_processing(Description(name, file, input_keys, output_keys, lambda key: (where / key).blamed()))
