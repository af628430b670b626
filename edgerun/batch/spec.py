"""What is done to each recording: one pipeline's steps, and the models that they use."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from edgerun.config.document import read_document
from edgerun.deployment.history.config import HistoryConfig
from edgerun.errors import ConfigError, suggest
from edgerun.options import EngineOptions, Options, Positive
from edgerun.pipeline.chain import Chain
from edgerun.pipeline.hide import HideConfig
from edgerun.pipeline.models import DeployedModel, ModelConfig
from edgerun.pipeline.pipeline import AnyStep, PipelineConfig
from edgerun.pipeline.sources.base import SourceConfig
from edgerun.pipeline.steps.infer import InferConfig
from edgerun.pipeline.steps.listen import ListenConfig
from edgerun.vision.decoders.python import PythonDecoder

if TYPE_CHECKING:
    from edgerun.pipeline.steps.base import StepConfig


class _Source(Options, frozen=True, kw_only=True):
    """The keys of a source that hold for its recordings too. The others are not read, so no password is needed."""

    max_fps: Positive | None = None
    rotate: Literal[0, 90, 180, 270] = 0
    decode: Literal["auto", "all", "keyframes"] = "auto"
    hardware: bool | str = "auto"
    passed_over: ClassVar = SourceConfig.__struct_fields__


class _Pipeline(Options, frozen=True, kw_only=True):
    """The keys of a pipeline that a batch reads."""

    source: _Source = _Source()
    steps: tuple[AnyStep, ...] = ()
    hide: HideConfig | None = None
    passed_over: ClassVar = ("sinks",)


class _Deployment(Options, frozen=True, kw_only=True):
    """The keys of a deployment that a batch reads."""

    version: Literal[1] = 1
    engine: EngineOptions = EngineOptions()
    models: dict[str, ModelConfig] = {}
    pipelines: Annotated[dict[str, _Pipeline], Meta(min_length=1)]
    history: HistoryConfig | None = None
    passed_over: ClassVar = ("monitor",)


class BatchSpec:
    """One pipeline of a deployment, without its source and sinks.

    Building it checks the steps and opens their models, and compiles nothing.
    """

    def __init__(self, file: Path, pipeline: str | None) -> None:
        config, top = read_document(file.absolute(), _Deployment)
        if pipeline is None and len(config.pipelines) > 1:
            raise ConfigError(
                f"{file} has several pipelines; give --pipeline with one of {', '.join(config.pipelines)}"
            )
        self.name = next(iter(config.pipelines)) if pipeline is None else pipeline
        if self.name not in config.pipelines:
            raise ConfigError(f"--pipeline: {file} has none named {pipeline!r}. {suggest(self.name, config.pipelines)}")
        self.top = top
        self.where = top / "pipelines" / self.name
        self.engine = config.engine
        self.history = config.history
        self._source = config.pipelines[self.name].source
        self._hide = config.pipelines[self.name].hide
        self._steps = tuple(map(_without_deadline, config.pipelines[self.name].steps))
        used = {step.model for step in self._steps if isinstance(step, InferConfig | ListenConfig)}
        names = [name for name in config.models if name in used or not used <= config.models.keys()]
        self.models = {name: DeployedModel(name, config.models[name], top / "models" / name) for name in names}
        self.digest = self._digest(Chain(self._steps, self.where, self.models))

    def pipeline_for(self, path: str) -> PipelineConfig:
        source = SourceConfig(uri=path, **msgspec.structs.asdict(self._source))
        return PipelineConfig(source=source, steps=self._steps, hide=self._hide)

    def _digest(self, chain: Chain) -> str:
        """Return a hash of all that the records depend on, apart from the recording."""
        digest = hashlib.sha256(msgspec.json.encode([self.name, self._source, self._steps]))
        if self._hide is not None:
            digest.update(msgspec.json.encode(self._hide))
        for name, model in sorted(self.models.items()):
            settings = name, model.file.options, model.input_config, model.decoder.config, model.decoder.labels
            digest.update(model.file.data_hash + msgspec.json.encode(settings))
        decoders = (model.decoder for model in self.models.values())
        modules = {file for step in chain.steps for file in step.reads}
        modules.update(file for one in decoders if isinstance(one, PythonDecoder) for file in one.code.reads)
        for module in sorted(file for file in modules if not _is_edgeruns(file)):
            digest.update(module.read_bytes())
        return digest.hexdigest()


def _without_deadline(step: "StepConfig") -> "StepConfig":
    """A recording can wait, and its records must not depend on how busy the machine was."""
    return msgspec.structs.replace(step, timeout=None) if isinstance(step, InferConfig) else step


def _is_edgeruns(module: Path) -> bool:
    """A step in the top folder of a clone has edgerun's own modules beneath it."""
    return module.is_relative_to(Path(__file__).parent.parent)
