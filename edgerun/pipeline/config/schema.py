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

_CONTENTS = ("items", "additionalProperties")  # Where JSON Schema describes what a list or a mapping holds.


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
    for struct in schema["$defs"].values():
        for key in struct["properties"].keys() - {"type"}:
            _allow_variables(struct["properties"][key])
    schema["$defs"]["DeploymentConfig"]["patternProperties"] = {"^x-": {}}  # Somewhere to define anchors.
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _allow_variables(schema: dict[str, Any]) -> None:
    """Widen a value's schema to what the loader takes: ${VAR} for any single value, and a number where text goes."""
    for inner in (*schema.get("anyOf", ()), *schema.get("prefixItems", ()), *map(schema.get, _CONTENTS)):
        if isinstance(inner, dict):
            _allow_variables(inner)
    if schema.get("type") == "string":
        schema["type"] = ["string", "number", "boolean"]
    elif "enum" in schema or schema.get("type") in ("integer", "number", "boolean"):
        rule = {key: schema.pop(key) for key in list(schema) if key not in ("default", "description")}
        schema["anyOf"] = [rule, {"type": "string", "pattern": r"\$\{\w+\}"}]
