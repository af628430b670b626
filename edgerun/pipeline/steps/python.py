"""Call the user's own function."""

import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NotRequired, TypedDict

import msgspec
import trio

from edgerun.errors import BackendError
from edgerun.pipeline.config.where import Where
from edgerun.pipeline.frame import Item
from edgerun.pipeline.records import encode, listed
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, Surroundings


class PythonConfig(StepConfig, frozen=True, kw_only=True, tag="python"):
    call: str
    args: dict[str, Any] = {}


class _Object(TypedDict):
    box: tuple[float, float, float, float]
    model: NotRequired[str]
    label: NotRequired[str | int]
    score: NotRequired[float]
    track_id: NotRequired[int]
    zones: NotRequired[list[str]]
    results: NotRequired[dict[str, Any]]


class _Record(TypedDict):
    """What later steps and the sinks rely on."""

    objects: list[_Object]
    results: dict[str, Any]


@STEPS.add(PythonConfig)
class Python(Step):
    """The function changes the record in place. What it returns, unless that is None, goes into `results`."""

    ordered = True  # It may well have memory.
    makes_objects = makes_events = True

    def __init__(self, config: PythonConfig, around: Surroundings) -> None:
        super().__init__(config, around, config.call.rpartition(":")[2])
        around.require_unused(self.name)
        function = _find(config.call, around.where / "call")
        try:
            inspect.signature(function).bind("frame", "record", **config.args)
        except TypeError as error:
            problem = f"it cannot be called as function(frame, record, **args): {error}"
            raise (around.where / "args").error(problem) from None
        except ValueError:
            pass  # A function written in C may have no signature to check.
        self._function = partial(function, **config.args)
        self._deployed = set(around.models)
        self._own_models: set[str | None] = set()  # What the objects that it adds give as their `model`.

    def skip(self, item: Item) -> None:
        item.unsearched |= self._own_models

    async def process(self, item: Item) -> bool:
        before = _models(item)
        found = await trio.to_thread.run_sync(self._call, item, abandon_on_cancel=True)
        self._own_models |= _models(item) - before - self._deployed
        return found

    def _call(self, item: Item) -> bool:
        try:
            result = self._function(item.frame, item.record)
        except (Exception, SystemExit) as error:
            raise BackendError(_describe(error)) from error
        try:
            if result is not None:
                result = item.record["results"][self.name] = msgspec.json.decode(encode(result))
            msgspec.json.decode(encode(item.record), type=_Record)
        except msgspec.ValidationError as error:
            raise BackendError(f"it left a record of the wrong form: {error}") from None
        except (TypeError, KeyError, RecursionError) as error:
            raise BackendError(f"it left a record that cannot be written as JSON: {error}") from None
        return bool(result)


def _models(item: Item) -> set[str | None]:
    return {one.get("model") for one in listed(item.record, "objects")}


def _describe(error: BaseException) -> str:
    """With the last line of the user's own file that ran, rather than one deep in a library."""
    ours = (__file__, importlib.__file__, "<frozen")
    calls = [call for call in traceback.extract_tb(error.__traceback__) if not call.filename.startswith(ours)]
    places = [f" ({call.filename}:{call.lineno})" for call in calls if call.filename == calls[0].filename]
    return f"{type(error).__name__}: {error}{places[-1] if places else ''}"


def _find(call: str, where: Where) -> Callable[..., Any]:
    place, _, name = call.rpartition(":")
    if not place or not name:
        raise where.error('write it as "file.py:function" or "module:function"')
    path = (where.file.parent / os.path.expanduser(place)).resolve()
    if place.endswith(".py") and not path.is_file():
        raise where.error(f"there is no file {path}")
    if str(path.parent) not in sys.path:  # So that modules beside it are found; last, so that they shadow nothing.
        sys.path.append(str(path.parent))
    try:
        module = _import_file(path) if place.endswith(".py") else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise where.error(f"cannot import {place}: {_describe(error)}") from error
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise where.unknown("function", name, functions)
    if inspect.iscoroutinefunction(functions[name]):
        raise where.error(f"{name} is called on a thread, so it cannot be async")
    return functions[name]


def _import_file(path: Path) -> ModuleType:
    """Once for each file, so that its steps share its globals as they would a module's."""
    name = f"edgerun step {path}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
