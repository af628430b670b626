"""A hash of everything in a graph that decides what it computes."""

import hashlib

import numpy as np

from edgerun.graph.graph import Graph, Op
from edgerun.graph.tensor import Tensor


def digest(graph: Graph[Op]) -> bytes:
    found = hashlib.sha256()
    numbers: dict[Tensor | None, int] = {None: 0}

    def note(x: Tensor | None) -> int:
        if x is not None and x not in numbers:
            numbers[x] = len(numbers)
            quant = x.type.quant
            found.update(f"{x.type} {x.data is None} {quant and (quant.axis, len(quant.scales))}".encode())
            found.update(np.array((quant.scales, quant.zero_points) if quant else (), np.float64).data)
            found.update(b"" if x.data is None else np.ascontiguousarray(x.data).data)
        return numbers[x]

    found.update(repr([note(x) for x in graph.inputs]).encode())
    for node in graph.nodes:
        ends = [note(x) for x in node.inputs], [note(x) for x in node.outputs]
        found.update(repr((node.index, node.op.name, vars(node.op), ends)).encode())
    found.update(repr([note(x) for x in graph.outputs]).encode())
    return found.digest()
