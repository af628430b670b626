"""An executable made of a plain function, for backends whose work edgerun cannot see into or interrupt."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edgerun.backends.base import Control, LayerTime
from edgerun.errors import BackendError
from edgerun.graph import Array, Graph
from edgerun.ops import Operator

Function = Callable[[Sequence[Array]], Sequence[Array]]  # From a graph's inputs to its outputs.


@dataclass(frozen=True)
class Executable:
    backend: str
    graph: Graph[Operator]
    new_function: Callable[[], Function]  # Called once for each context.
    notes = ()
    memory = None

    def new_context(self) -> "Context":
        return Context(self.backend, self.graph, self.new_function())


@dataclass(frozen=True)
class Context:
    backend: str
    graph: Graph[Operator]
    function: Function

    def run(self, buffers: tuple[Array, ...], control: Control | None = None) -> bool:
        inputs = [x.view() for x in buffers[: len(self.graph.inputs)]]
        outputs = buffers[len(self.graph.inputs) :]
        for x in inputs:
            x.flags.writeable = False
        try:
            results = [np.asarray(result) for result in self.function(inputs)]
        except Exception as error:
            raise BackendError(f"{self.backend} failed: {error}") from error
        got, wanted = ([f"{x.dtype}{list(x.shape)}" for x in arrays] for arrays in (results, outputs))
        if got != wanted:
            raise BackendError(f"{self.backend} gave {', '.join(got)} where the model has {', '.join(wanted)}")
        for output, result in zip(outputs, results, strict=True):
            np.copyto(output, result)
        return True

    def rewind(self) -> None:
        """A run is never stopped half way."""

    def profile(self, buffers: tuple[Array, ...]) -> list[LayerTime]:
        start = time.perf_counter()
        self.run(buffers)
        return [LayerTime(self.backend, tuple(node.index for node in self.graph.nodes), time.perf_counter() - start)]
