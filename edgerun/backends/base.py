"""What a backend is: decide, compile once, run many times."""

from __future__ import annotations

import ctypes
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from edgerun.graph import Array, Graph, Node, TensorType

if TYPE_CHECKING:  # A start from compiled code does without the operators.
    from edgerun.ops import Operator


class CannotCompile(Exception):
    """From `compile`: the backend cannot run some operators after all, and the next one should have them."""

    def __init__(self, reason: str, operators: Collection[int]) -> None:
        super().__init__(reason, operators)
        self.reason = reason
        self.operators = operators  # By their indices in the file.


class Control(ctypes.Structure):
    """How a scheduler steers a running context. Native code reads it too."""

    _fields_ = (
        ("stop", ctypes.c_int32),  # Set from any thread: return at the next boundary between operators.
        ("cores", ctypes.c_int32),  # How many cores a run that starts now may use; 0 for no limit.
    )


class Buffer:
    """Memory for one tensor that the CPU, and perhaps a device, can use without a copy.

    It is made by `input_buffer`.
    """

    array: Array
    """The CPU's view. A device may move it, so fetch it anew after each run and keep no view of it."""

    def __init__(self, array: Array, memory: SharedMemory | None = None) -> None:
        self.array = array
        self._memory = memory

    def _seen_from(self, memory: SharedMemory | None) -> Array | Buffer:
        return self if memory is not None and memory is self._memory else self.array


class SharedMemory(Protocol):
    """A device's memory, if it is not simply the CPU's."""

    @property
    def why_copies(self) -> str | None:
        """None if the CPU can use the device's buffers in place."""

    def allocate(self, found: TensorType) -> Buffer: ...


class LayerTime(NamedTuple):
    """The measured time of one layer."""

    description: str
    operators: tuple[int, ...]  # The indices in the file of those whose work it does.
    seconds: float


class Context(Protocol):
    """Working memory for one request at a time."""

    def run(self, buffers: tuple[Any, ...], control: Control | None = None) -> bool:
        """Fill the outputs from the inputs; `buffers` holds the inputs and then the outputs, all contiguous.

        Each is an array, or a `Buffer` of the executable's own `memory`.

        Blocks until done (True) or stopped (False). Calling again with the same buffers resumes.
        """

    def rewind(self) -> None:
        """Forget a stopped run, so that the next call starts afresh."""

    def profile(self, buffers: tuple[Any, ...]) -> list[LayerTime]:
        """Run from start to end on one core, timing each layer."""


class Executable(Protocol):
    """A compiled subgraph. Code and weights are shared by its contexts and never change."""

    @property
    def notes(self) -> Sequence[str]:
        """Where precision was traded for speed."""

    @property
    def memory(self) -> SharedMemory | None: ...

    def new_context(self) -> Context: ...


class Backend(Protocol):
    """Made from a model's options and its `Cache`. The constructor raises `BackendError` if the device is not there."""

    @property
    def device(self) -> str:
        """Names the hardware and the settings that decide its speed."""

    def why_unsupported(self, node: Node[Operator]) -> str | None:
        """Return None if `node` runs here, and else a reason that can be shown to the user."""

    def compile(self, graph: Graph[Operator]) -> Executable:
        """Pack weights, plan memory and generate code, so that running only computes."""
