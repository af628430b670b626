"""The buffers that one request's stages read and write."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array, Graph, Tensor
from edgerun.network.plan import Part
from edgerun.ops import Operator


class Workspace:
    """Holds the tensors that pass between stages. One request uses it at a time."""

    def __init__(self, graph: Graph[Operator], parts: Sequence[Part]) -> None:
        self._graph = graph
        results = set(graph.outputs)
        written = [x for part in parts for x in part.graph.outputs]
        self._results = [x for x in written if x in results]
        self._kept = {x: np.empty(x.shape, x.dtype) for x in written if x not in results}
        self._values: dict[Tensor, Array] = {}

    def begin(self, inputs: Sequence[Array]) -> None:
        self._values = self._kept | dict(zip(self._graph.inputs, inputs, strict=True))
        self._values.update((x, np.empty(x.shape, x.dtype)) for x in self._results)

    def buffers(self, part: Part) -> tuple[Array, ...]:
        return tuple(self._values[x] for x in (*part.graph.inputs, *part.graph.outputs))

    def finish(self) -> list[Array]:
        """The network's outputs, each with memory of its own."""
        values, self._values = self._values, {}
        unclaimed, outputs = set(self._results), []
        for x in self._graph.outputs:
            outputs.append(values[x] if x in unclaimed else values.get(x, x.data).copy())  # type: ignore[union-attr]
            unclaimed.discard(x)
        return outputs
