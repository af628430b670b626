"""A deployment's models. Each is checked against its `input` and `output` before anything is compiled."""

from pathlib import Path

from edgerun.backends import check_backend_name
from edgerun.codegen.targets import choose_target
from edgerun.network.source import open_source
from edgerun.options import FilePath, ModelOptions, Priority
from edgerun.pipeline.config.where import Where
from edgerun.tasks.decoders.raw import RawConfig
from edgerun.tasks.feeder import Feeder
from edgerun.tasks.preprocess import InputConfig
from edgerun.tasks.processing import AnyDecoder, build_decoder, build_preprocessor


class ModelConfig(ModelOptions, frozen=True, kw_only=True):
    path: FilePath
    priority: Priority = "medium"
    input: InputConfig = InputConfig()
    output: AnyDecoder = RawConfig()


class DeployedModel:
    """Every pipeline that names it shares it, so its weights exist once."""

    feeder: Feeder  # Set once the engine has loaded the model.

    def __init__(self, name: str, config: ModelConfig, where: Where) -> None:
        self.config = config
        with (where / "backends").blamed():
            for backend in config.backends or ():
                check_backend_name(backend, config.backend_path)
        with (where / "cpu_target").blamed():
            choose_target(config.cpu_target)
        with (where / "path").blamed():
            self.file = open_source(config.path, config)
        with (where / "input").blamed():
            self.preprocessor = build_preprocessor(self.file, config.input, config)
        with (where / "output").blamed():
            self.decoder = build_decoder(self.file, config.output, name, self.preprocessor.size)

    @property
    def is_stateful(self) -> bool:
        return bool(self.file.graph.state)

    @property
    def reads(self) -> list[Path]:
        """The files that nothing may write."""
        config = self.config
        named = config.path, getattr(config.output, "labels", None), config.gpu_mlgo_file, config.litert_delegate
        plugins = Path(config.backend_path).glob("*.py") if config.backend_path else ()
        return [*(Path(file) for file in named if file), *plugins]
