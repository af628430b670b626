"""A deployment's models. Each is checked against its `input` and `output` before anything is compiled."""

from pathlib import Path

from edgerun.backends import check_backend_name
from edgerun.codegen.targets import choose_target
from edgerun.network.model_file import ModelFile, open_model
from edgerun.options import FilePath, ModelOptions, Priority
from edgerun.pipeline.config.where import Where
from edgerun.tasks.decoders.base import DECODERS
from edgerun.tasks.decoders.raw import RawConfig
from edgerun.tasks.feeder import Feeder
from edgerun.tasks.preprocess import InputConfig
from edgerun.tasks.processing import AnyDecoder, Processing, build_preprocessor, model_facts


class ModelConfig(ModelOptions, frozen=True, kw_only=True):
    path: FilePath
    priority: Priority = "medium"
    input: InputConfig = InputConfig()
    output: AnyDecoder = RawConfig()


class DeployedModel:
    """Every pipeline that names it shares it, so its weights exist once."""

    feeder: Feeder  # Set once the engine has loaded the model.

    def __init__(self, name: str, config: ModelConfig, where: Where, file: ModelFile | None = None) -> None:
        """`file` is the model, if it has been opened already."""
        self.config = config
        with (where / "backends").blamed():
            for backend in config.backends or ():
                check_backend_name(backend, config.backend_path)
        with (where / "cpu_target").blamed():
            choose_target(config.cpu_target)
        with (where / "path").blamed():
            options = {key: getattr(config, key) for key in ModelOptions.__struct_fields__}
            given = [key for key in options if (where / key).is_written]
            self.file = file or open_model(config.path, ModelOptions(**options), given)
        with (where / "input").blamed():
            self.preprocessor = build_preprocessor(self.file, config.input)
        with (where / "output").blamed():
            self.decoder = DECODERS.build(config.output, model_facts(self.file, name))
        self.processing = Processing(name, self.file, self.preprocessor, self.decoder)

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
