"""The top of a deployment file. Each part defines its own keys, beside the code that uses them."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from edgerun.deployment.history.config import HistoryConfig
from edgerun.deployment.monitor.config import MonitorConfig
from edgerun.options import EngineOptions, Options
from edgerun.pipeline.models import ModelConfig
from edgerun.pipeline.pipeline import PipelineConfig

_CONTENTS = ("items", "additionalProperties")  # Where JSON Schema describes what a list or a mapping holds.


class DeploymentConfig(Options, frozen=True, kw_only=True):
    """The top-level keys."""

    version: Literal[1] = 1
    engine: EngineOptions = EngineOptions()
    models: dict[str, ModelConfig] = {}
    pipelines: Annotated[dict[str, PipelineConfig], Meta(min_length=1, max_length=256)]
    history: HistoryConfig | None = None
    monitor: MonitorConfig | None = None


def json_schema() -> dict[str, Any]:
    """Return the schema that editors complete and check a deployment file by."""
    schema = msgspec.json.schema(DeploymentConfig)
    for struct in schema["$defs"].values():
        for key in struct["properties"].keys() - {"type"}:
            _allow_variables(struct["properties"][key])
    output = schema["$defs"]["ModelConfig"]["properties"]["output"]
    output["anyOf"].append({"enum": list(output.pop("discriminator")["mapping"])})  # A type may stand alone...
    schema["$defs"]["AutoConfig"]["required"] = []  # ...or be left out.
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
