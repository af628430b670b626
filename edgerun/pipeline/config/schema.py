"""The top of a deployment file. Steps, sinks and decoders define their own keys."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta

from edgerun.options import EngineOptions, FilePath, ModelOptions, Options, Priority
from edgerun.pipeline.decoders.base import DECODERS, DecoderConfig
from edgerun.pipeline.decoders.raw import RawConfig
from edgerun.pipeline.preprocess import InputConfig
from edgerun.pipeline.sinks.base import SINKS, SinkConfig
from edgerun.pipeline.sources.config import SourceConfig
from edgerun.pipeline.steps.base import STEPS, StepConfig

if TYPE_CHECKING:
    AnyDecoder = DecoderConfig
    AnyStep = StepConfig
    AnySink = SinkConfig
else:
    AnyDecoder, AnyStep, AnySink = DECODERS.union(), STEPS.union(), SINKS.union()


class ModelConfig(ModelOptions, frozen=True, kw_only=True):
    path: FilePath
    priority: Priority = "medium"
    input: InputConfig = InputConfig()
    output: AnyDecoder = RawConfig()


class PipelineConfig(Options, frozen=True, kw_only=True):
    source: SourceConfig
    steps: tuple[AnyStep, ...] = ()
    sinks: tuple[AnySink, ...] = ()


class MonitorConfig(Options, frozen=True, kw_only=True):
    port: Annotated[int, Meta(ge=0, le=65535)]
    host: str = "127.0.0.1"


class DeploymentConfig(Options, frozen=True, kw_only=True):
    version: Literal[1] = 1
    engine: EngineOptions = EngineOptions()
    models: dict[str, ModelConfig] = {}
    pipelines: Annotated[dict[str, PipelineConfig], Meta(min_length=1, max_length=256)]
    monitor: MonitorConfig | None = None


def json_schema() -> dict[str, Any]:
    """For editors."""
    schema = msgspec.json.schema(DeploymentConfig)
    schema["$defs"]["DeploymentConfig"]["patternProperties"] = {"^x-": {}}  # Somewhere to define anchors.
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
