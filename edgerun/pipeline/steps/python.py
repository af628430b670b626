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
from typing import Any, NotRequired, Self, TypedDict

import msgspec
import trio

from edgerun.config.where import Where
from edgerun.errors import BackendError
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.vision.records import encode, listed, plain_copy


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
    makes_objects = True
    makes_events = True
    runs_user_code = True

    def __init__(self, config: PythonConfig, context: StepContext) -> None:
        super().__init__(config, context, config.call.rpartition(":")[2])
        context.require_unused(self.name)
        module, function = _find(config.call, context.where / "call")
        try:
            inspect.signature(function).bind("frame", "record", **config.args)
        except TypeError as error:
            problem = f"it cannot be called as function(frame, record, **args): {error}"
            raise (context.where / "args").error(problem) from None
        except ValueError:
            pass  # A function written in C may have no signature to check.
        self._function = partial(function, **config.args)
        self.reads = _files_beside(module)
        self._own_thread = trio.CapacityLimiter(1)  # If it hangs, it holds none of the threads that others need.
        self._deployed = set(context.models)
        self._own_models: set[str | None] = set()  # What the objects that it adds give as their `model`.

    def inherit(self, earlier: Self) -> None:
        self._own_models = earlier._own_models

    def skip(self, item: Item) -> None:
        item.unsearched |= self._own_models

    async def process(self, item: Item) -> bool:
        before = _models(item)
        found = await trio.to_thread.run_sync(self._call, item, abandon_on_cancel=True, limiter=self._own_thread)
        self._own_models |= _models(item) - before - self._deployed
        return found

    def _call(self, item: Item) -> bool:
        try:
            result = self._function(item.frame, item.record)
        except BaseException as error:  # Even a cancellation or a KeyboardInterrupt is this function's own.
            raise BackendError(_describe(error)) from error
        try:
            msgspec.json.decode(encode(item.record), type=_Record)
            if result is not None:
                result = item.record["results"][self.name] = plain_copy(result)
        except msgspec.ValidationError as error:
            raise BackendError(f"it left a record of the wrong form: {error}") from None
        except BaseException as error:  # Encoding calls the methods of whatever is in the record.
            raise BackendError(f"it left a record that cannot be written as JSON: {_message(error)}") from None
        return bool(result)


def _models(item: Item) -> set[str | None]:
    return {one.get("model") for one in listed(item.record, "objects")}


def _describe(error: BaseException) -> str:
    """Name the error and the last line of the user's own file that ran, rather than one deep in a library."""
    ours = (__file__, importlib.__file__, "<frozen")
    calls = [call for call in traceback.extract_tb(error.__traceback__) if not call.filename.startswith(ours)]
    places = [f" ({call.filename}:{call.lineno})" for call in calls if call.filename == calls[0].filename]
    message = _message(error)
    return f"{type(error).__name__}{message and ': '}{message}{places[-1] if places else ''}"


def _message(error: BaseException) -> str:
    """Return text that can be written anywhere, even if the error's own `__str__` fails."""
    try:
        return str(error).encode(errors="backslashreplace").decode()
    except BaseException:
        return ""


def _files_beside(module: ModuleType) -> list[Path]:
    """Return the module's file, and those of the other loaded modules in its folder or below."""
    if not (own := getattr(module, "__file__", None)):
        return []
    files = (getattr(other, "__dict__", {}).get("__file__") for other in sys.modules.copy().values())
    beside = (file for file in files if isinstance(file, str) and file.startswith(os.path.dirname(own) + os.sep))
    return [Path(file) for file in beside if "site-packages" not in file]


def _find(call: str, where: Where) -> tuple[ModuleType, Callable[..., Any]]:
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
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise where.error(f"cannot import {place}: {_describe(error)}") from error
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise where.unknown("function", name, functions)
    if inspect.iscoroutinefunction(functions[name]):
        raise where.error(f"{name} is called on a thread, so it cannot be async")
    return module, functions[name]


def _import_file(path: Path) -> ModuleType:
    """Import a file only once, so that its steps share its globals as they would a module's."""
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
