"""A user's own function or class, which a `call` key names: finding it, checking it and calling it."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from edgerun.errors import BackendError, ConfigError, suggest

_ENGINE = "engine"  # A parameter of this name is given the engine, unless `args` has a value for it.
_RECORD = "record"  # A parameter of `track_ended` with this name is given the record of the frame.


class ArgumentsMisfit(ConfigError):
    """The function or class exists, but cannot be called with these `args`."""


class OwnCode:
    """A function or class that has been found and checked. Nothing of it has been called yet."""

    def __init__(self, call: str, args: Mapping[str, Any], parameters: Sequence[str]) -> None:
        """`call` is "PATH.py:NAME" or "FOLDER/MODULE:NAME". `parameters` name what each call will be given."""
        self.identity = call, args
        self.name = call.rpartition(":")[2]
        module, self._target = _find(call)
        self.reads = _files_beside(module)
        self._args = args
        self._takes_engine = False
        if isinstance(self._target, type):
            self._check_class(self._target, parameters)
        else:
            _refuse_async(self._target, self.name)
            self._check_arguments(parameters, f"function({', '.join(parameters)}, **args)")

    @property
    def hears_of_tracks(self) -> bool:
        return isinstance(self._target, type) and hasattr(self._target, "track_ended")

    def make(self, engine: object) -> "Instance":
        """Return what is to be called: a new object of the class, or the function with its `args`."""
        keywords = {**self._args, _ENGINE: engine} if self._takes_engine else self._args
        if not isinstance(self._target, type):
            return Instance(partial(self._target, **keywords))
        with _blamed_on_user():
            return Instance(self._target(**keywords))

    def _check_class(self, kind: type, parameters: Sequence[str]) -> None:
        if not any("__call__" in vars(base) for base in kind.__mro__):
            raise ConfigError(f"the class {self.name} needs a method __call__(self, {', '.join(parameters)})")
        for method in ("__call__", "track_ended", "close"):
            _refuse_async(getattr(kind, method, None), f"{self.name}.{method}")
        if inspect.isfunction(method_to_call := inspect.getattr_static(kind, "__call__")):
            try:
                inspect.signature(method_to_call).bind("self", *parameters)
            except TypeError as error:
                raise ConfigError(f"{self.name}.__call__ must take (self, {', '.join(parameters)}): {error}") from None
        self._check_arguments((), f"{self.name}(**args)")

    def _check_arguments(self, positional: Sequence[str], form: str) -> None:
        try:
            signature = inspect.signature(self._target)
        except ValueError:  # What is written in C may have no signature to check.
            return
        self._takes_engine = _ENGINE in signature.parameters and _ENGINE not in self._args
        try:
            signature.bind(*positional, **self._args, **({_ENGINE: None} if self._takes_engine else {}))
        except TypeError as error:
            raise ArgumentsMisfit(f"it cannot be called as {form}: {error}") from None


class Instance:
    """A user's object or function, ready to be called. Whatever it raises becomes a `BackendError` that says where."""

    def __init__(self, target: Callable[..., Any]) -> None:
        self._target = target
        self._live_tracks: set[int] = set()
        self._takes_record = False
        with suppress(AttributeError, TypeError, ValueError):  # It has no such method, or that has no signature.
            self._takes_record = _RECORD in inspect.signature(target.track_ended).parameters  # type: ignore[attr-defined]

    def __call__(self, *arguments: Any) -> Any:
        with _blamed_on_user():
            return self._target(*arguments)

    def note_tracks(self, live: set[int] | None, record: dict[str, Any] | None = None) -> None:
        """Call its `track_ended` for each track that was live at the last call of this, and is no longer.

        Without a `record`, a method that takes one is given an empty one, which goes nowhere.
        """
        if live is None or not hasattr(self._target, "track_ended"):
            return
        self._live_tracks |= live
        record = {"objects": [], "results": {}} if record is None else record
        keywords = {_RECORD: record} if self._takes_record else {}
        for track_id in sorted(self._live_tracks - live):
            self._live_tracks.remove(track_id)
            with _blamed_on_user():
                self._target.track_ended(track_id, **keywords)

    def close(self) -> None:
        """End the tracks that are left, and call its `close` if it has one."""
        try:
            self.note_tracks(set())
        finally:
            if hasattr(self._target, "close"):
                with _blamed_on_user():
                    self._target.close()


@contextmanager
def _blamed_on_user() -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # Even a cancellation or a KeyboardInterrupt is the user's code's own.
        raise BackendError(_describe(error)) from error


def _refuse_async(function: object, name: str) -> None:
    if inspect.iscoroutinefunction(function):
        raise ConfigError(f"{name} is called on a thread, so it cannot be async")


def _describe(error: BaseException) -> str:
    """Name the error and the last line of the user's own file that ran, rather than one deep in a library."""
    ours = (__file__, importlib.__file__, "<frozen")
    calls = [call for call in traceback.extract_tb(error.__traceback__) if not call.filename.startswith(ours)]
    places = [f" ({call.filename}:{call.lineno})" for call in calls if call.filename == calls[0].filename]
    message = message_of(error)
    return f"{type(error).__name__}{message and ': '}{message}{places[-1] if places else ''}"


def message_of(error: BaseException) -> str:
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


def _find(call: str) -> tuple[ModuleType, Callable[..., Any]]:
    folder, last_part = os.path.split(call)
    place, _, name = last_part.rpartition(":")
    if not place or not name:
        raise ConfigError('write it as "file.py:name" or "module:name", with the name of a function or a class')
    path = Path(folder, place).resolve()
    if place.endswith(".py") and not path.is_file():
        raise ConfigError(f"there is no file {path}")
    if str(path.parent) not in sys.path:  # So that modules beside it are found; last, so that they shadow nothing.
        sys.path.append(str(path.parent))
    was_imported = (_module_name(path) if place.endswith(".py") else place) in sys.modules
    try:
        module = _import_file(path) if place.endswith(".py") else importlib.import_module(place)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise ConfigError(f"cannot import {place}: {_describe(error)}") from error
    callables = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in callables:
        if was_imported and _file_defines(module, name):
            raise ConfigError(
                f"unknown function or class {name!r}. {place} was imported earlier, and a change to it needs a restart"
            )
        raise ConfigError(f"unknown function or class {name!r}. {suggest(name, callables)}")
    return module, callables[name]


def _file_defines(module: ModuleType, name: str) -> bool:
    """Whether the module's file, as it is now, defines or imports this name at its top level."""
    try:
        text = Path(getattr(module, "__file__", None) or "").read_text(errors="replace")
    except OSError:
        return False
    word = re.escape(name)
    return re.search(rf"^((def|class) +{word}\b|{word} *=|from .* import .*\b{word}\b)", text, re.MULTILINE) is not None


def _module_name(path: Path) -> str:
    return f"edgerun step {path}"


def _import_file(path: Path) -> ModuleType:
    """Import a file only once, so that all who call it share its globals as they would a module's."""
    name = _module_name(path)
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
