"""Running a graph on the reference kernels, a node at a time."""

from collections.abc import Iterator, Sequence

from edgerun.errors import InputError
from edgerun.graph import Array, Graph, Node, Tensor
from edgerun.ops.base import Operator, evaluate


def steps(graph: Graph[Operator], values: dict[Tensor, Array]) -> Iterator[Node[Operator]]:
    """Run and yield each node in turn. `values` starts with the inputs, and holds each tensor while it is needed."""
    last_reader = {x: node for node in graph.nodes for x in node.sources}
    results = set(graph.outputs)
    for node in graph.nodes:
        inputs = [x if x is None or x.data is not None else Tensor(x.name, x.type, values[x]) for x in node.inputs]
        try:
            arrays = evaluate(node.op, inputs, [x.type for x in node.outputs])
        except InputError as error:
            raise InputError(f"{node}: {error}") from None
        values.update(zip(node.outputs, arrays, strict=True))
        yield node
        for x in set(node.sources) - results:
            if last_reader[x] is node:
                del values[x]


def interpret(graph: Graph[Operator], inputs: Sequence[Array]) -> list[Array]:
    """Run the graph and return its outputs, which may share memory with its inputs and constants."""
    values = dict(zip(graph.inputs, inputs, strict=True))
    for _ in steps(graph, values):
        pass
    return [values[x] if x.data is None else x.data for x in graph.outputs]
