"""A hash of everything in a graph that decides what it computes."""

import hashlib

from edgerun.graph.graph import Graph, Op
from edgerun.graph.tensor import Tensor


def digest(graph: Graph[Op]) -> bytes:
    """Where the graph has an `origin`, that stands for its values.

    This is quicker than reading them. It is also the same on every machine, which folded constants need not be.
    """
    found = hashlib.sha256(graph.origin)
    numbers: dict[Tensor | None, int] = {None: 0}

    def number(x: Tensor | None) -> int:
        """Number the tensors in the order of their first use, and hash each then."""
        if x is not None and x not in numbers:
            numbers[x] = len(numbers)
            found.update(repr((x.shape, x.dtype.str, x.data is None)).encode())
            if not graph.origin:
                found.update(_values(x))
        return numbers[x]

    found.update(repr([number(x) for x in graph.inputs]).encode())
    for node in graph.nodes:
        attributes = None if graph.origin else vars(node.op)
        inputs = [number(x) for x in node.inputs]
        outputs = [number(x) for x in node.outputs]
        found.update(repr((node.index, node.op.name, attributes, inputs, outputs)).encode())
    found.update(repr([number(x) for x in graph.outputs]).encode())
    return found.digest()


def _values(x: Tensor) -> bytes:
    quant = x.type.quant
    scaling = repr(quant and (quant.axis, quant.scales, quant.zero_points))
    block_scales = b"" if x.blocks is None else x.blocks.scales.tobytes()
    return scaling.encode() + block_scales + (b"" if x.data is None else x.data.tobytes())
