"""CpuRef: every operator's NumPy reference kernel. It defines the right answer, and is the fallback."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgerun.backends.base import Control, LayerTime
from edgerun.cache import Cache
from edgerun.graph import Array, Graph, Node
from edgerun.ops import Operator
from edgerun.ops.interpreter import steps
from edgerun.ops.stand_in import StandIn
from edgerun.options import ModelOptions


class CpuRef:
    """The backend that runs the NumPy reference kernels."""

    device = "NumPy"

    def __init__(self, options: ModelOptions, cache: Cache) -> None:
        """No option changes the reference, and it compiles nothing."""

    def why_unsupported(self, node: Node[Operator]) -> str | None:
        return node.op.reason if isinstance(node.op, StandIn) else None

    def compile(self, graph: Graph[Operator]) -> "Executable":
        return Executable(graph)


@dataclass(frozen=True)
class Executable:
    graph: Graph[Operator]
    notes = ()
    memory = None

    def new_context(self) -> "Context":
        return Context(self.graph)


class Context:
    def __init__(self, graph: Graph[Operator]) -> None:
        self._graph = graph
        self._stopped: Iterator[Node[Operator]] | None = None

    def run(self, buffers: tuple[Array, ...], control: Control | None = None) -> bool:
        remaining = self._stopped or self._steps(buffers)
        self._stopped = None
        for _ in remaining:
            if control is not None and control.stop:
                self._stopped = remaining
                return False
        return True

    def rewind(self) -> None:
        self._stopped = None

    def profile(self, buffers: tuple[Array, ...]) -> list[LayerTime]:
        times = []
        start = time.perf_counter()
        for node in self._steps(buffers):
            times.append(
                LayerTime(f"{node.op.name} {node.outputs[0].type}", (node.index,), time.perf_counter() - start)
            )
            start = time.perf_counter()
        return times

    def _steps(self, buffers: tuple[Array, ...]) -> Iterator[Node[Operator]]:
        graph = self._graph
        values = dict(zip(graph.inputs, buffers, strict=False))
        yield from steps(graph, values)
        for x, buffer in zip(graph.outputs, buffers[len(graph.inputs) :], strict=True):
            np.copyto(buffer, values[x])
