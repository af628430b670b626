"""The flags that stand for a task's `input` and `output` keys."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from edgerun.cli.common import given
from edgerun.errors import ConfigError
from edgerun.options import TaskOptions


def task_flags(function: Any) -> Any:
    """Add --input and --output."""
    output_help = "Its `output`, as in yolo or '{threshold: 0.3}'. Default: auto."
    input_help = "The model's `input` in YAML, as in '{range: [0, 1]}'."
    function = click.option("--output", metavar="TYPE|KEYS", help=output_help)(function)
    return click.option("--input", metavar="KEYS", help=input_help)(function)


def task_keywords(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords of `load_task`, from those two flags and the model options' own."""
    return {key: _yaml(f"--{key}", values[key]) for key in ("input", "output")} | given(values, TaskOptions)


def _yaml(flag: str, text: str | None) -> Any:
    if text is None:
        return None
    try:
        value = YAML(typ="safe", pure=True).load(text)
    except (YAMLError, RecursionError):
        raise ConfigError(f"{flag}: cannot read {text!r} as YAML; write it as '{{key: value, key: value}}'") from None
    if isinstance(value, str) and (Path(value).suffix or os.sep in value):
        raise ConfigError(f"{flag} describes the model, and takes no file; give the picture as SOURCE, or use --save")
    return value
