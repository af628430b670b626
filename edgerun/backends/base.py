"""What a backend is: decide, compile once, run many times."""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from edgerun.graph import Array, Graph, Node
from edgerun.ops import Operator


class Control(ctypes.Structure):
    """How a scheduler steers a running context. Native code reads it too."""

    _fields_ = (
        ("stop", ctypes.c_int32),  # Set from any thread: return at the next boundary between operators.
        ("cores", ctypes.c_int32),  # How many cores a run that starts now may use; 0 for no limit.
    )


class LayerTime(NamedTuple):
    description: str
    operators: tuple[int, ...]  # The indices in the file of those whose work it does.
    seconds: float


class Context(Protocol):
    """Working memory for one request at a time."""

    def run(self, buffers: tuple[Array, ...], control: Control | None = None) -> bool:
        """Fill the outputs from the inputs; `buffers` holds the inputs and then the outputs, all contiguous.

        Blocks until done (True) or stopped (False). Calling again with the same buffers resumes.
        """

    def rewind(self) -> None:
        """Forget a stopped run, so that the next call starts afresh."""

    def profile(self, buffers: tuple[Array, ...]) -> list[LayerTime]:
        """Run from start to end on one core, timing each layer."""


class Executable(Protocol):
    """A compiled subgraph. Code and weights are shared by its contexts and never change."""

    @property
    def notes(self) -> Sequence[str]:
        """Where precision was traded for speed."""

    def new_context(self) -> Context: ...


class Backend(Protocol):
    """Made from a model's options and its `Cache`. The constructor raises `BackendError` if the device is not there."""

    def why_unsupported(self, node: Node[Operator]) -> str | None:
        """None if `node` runs here, else a reason that can be shown to the user."""

    def compile(self, graph: Graph[Operator]) -> Executable:
        """Pack weights, plan memory and generate code, so that running only computes."""
