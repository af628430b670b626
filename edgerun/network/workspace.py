"""The buffers that one request's stages read and write."""

from collections.abc import Sequence

import numpy as np

from edgerun.backends import Buffer
from edgerun.graph import Array, Tensor
from edgerun.network.interface import Input
from edgerun.network.plan import Chain, Part


class Workspace:
    """Holds the tensors that pass between stages. Whichever stage has the request owns them, so none is copied."""

    def __init__(self, chain: Chain) -> None:
        self._graph, self._imports = chain.graph, chain.imports
        results = set(chain.graph.outputs)
        written = [x for part in chain.parts for x in part.graph.outputs]
        self._results = [x for x in written if x in results]
        self._between: dict[Tensor, Input] = {x: chain.allocate(x) for x in written if x not in results}
        self._values: dict[Tensor, Input] = {}

    def begin(self, inputs: Sequence[Input]) -> None:
        self._values = self._between | dict(zip(self._graph.inputs, inputs, strict=True))
        for x in self._results:
            self._values[x] = np.empty(x.shape, x.dtype)

    def buffers(self, part: Part) -> tuple[Input, ...]:
        """What a context of `part` runs on."""
        memory, found = part.executable.memory, []
        for x in part.graph.inputs + part.graph.outputs:
            value = self._values[x]
            if not self._imports and memory is None and x in self._between and x in part.graph.inputs:
                value = as_array(value).copy()
            found.append(value._seen_from(memory) if isinstance(value, Buffer) else value)
        return tuple(found)

    def finish(self) -> list[Array]:
        """The network's outputs, each with memory of its own."""
        unclaimed, outputs = set(self._results), []
        for x in self._graph.outputs:
            array = x.data if x.data is not None else as_array(self._values[x])
            outputs.append(array if x in unclaimed else array.copy())
            unclaimed.discard(x)
        return outputs

    def clear(self) -> None:
        """Let go of the caller's arrays."""
        self._values = {}


def as_array(value: Input) -> Array:
    return value.array if isinstance(value, Buffer) else value
