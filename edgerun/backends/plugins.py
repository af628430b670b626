"""Backends from other packages and from a folder. docs/plugins.md has what they may rely on."""

import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from edgerun.backends.opaque import Executable
from edgerun.errors import BackendError, ConfigError
from edgerun.graph import Array, Graph, Node
from edgerun.ops import Operator

API_VERSION = 1
_GROUP = "edgerun.backends"


def find_plugins(folder: str | None) -> dict[str, Callable[[], ModuleType]]:
    """Return a function that imports each plug-in, by its name. Nothing is imported until a model lists it."""
    found: dict[str, Callable[[], ModuleType]] = {point.name: point.load for point in entry_points(group=_GROUP)}
    if folder is None:
        return found
    if not Path(folder).is_dir():
        raise ConfigError(f"backend_path: {folder} is not a folder")
    return found | {path.stem: partial(_import_file, path) for path in Path(folder).glob("*.py")}


def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"edgerun_backend_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BackendError(f"{what} raised {type(error).__name__}: {error}") from error


class Plugin:
    """A plug-in's `Backend`, made to fit the protocol that the built-in ones follow."""

    def __init__(self, name: str, load: Callable[[], ModuleType]) -> None:
        with _blaming("importing it"):
            module = load()
        if (version := getattr(module, "API_VERSION", None)) != API_VERSION:
            raise BackendError(f"its API_VERSION is {version!r}, and this edgerun takes {API_VERSION}")
        with _blaming("making its Backend"):
            self._backend = module.Backend()
        self._name = name
        self.device = f"plug-in {name}"

    def why_unsupported(self, node: Node[Operator]) -> str | None:
        with _blaming(f"{self._name}.why_unsupported, for {node},"):
            return self._backend.why_unsupported(node)

    def compile(self, graph: Graph[Operator]) -> Executable:
        with _blaming(f"{self._name}.compile"):
            function = self._backend.compile(graph)
        lock = threading.Lock()

        def one_at_a_time(inputs: Sequence[Array]) -> list[Array]:
            with lock:
                return [result.copy() for result in function(inputs)]  # It may reuse its arrays for the next call.

        return Executable(self._name, graph, lambda: one_at_a_time)
