"""Moving conversions ahead of the upsampling that feeds them, where there are fewer values to convert."""

from dataclasses import replace

from edgerun.graph import Graph, Node, Tensor
from edgerun.ops import Operator
from edgerun.ops.conversion import Quantize
from edgerun.ops.resize import ResizeNearestNeighbor


def convert_before_upsampling(graph: Graph[Operator]) -> Graph[Operator]:
    """A quantised detector upsamples a tensor, and then rescales it to join it with another."""
    readers = graph.consumers()
    moved = set()
    nodes = []
    for node in graph.nodes:
        if node in moved:
            continue
        conversion = _sole_conversion(node, readers[node.outputs[0]], graph) if node.outputs else None
        if conversion is None:
            nodes.append(node)
            continue
        [small] = node.sources
        [result] = conversion.outputs
        converted = Tensor(result.name, result.type.with_shape(small.shape))
        nodes.append(replace(conversion, inputs=(small,), outputs=(converted,)))
        nodes.append(replace(node, inputs=(converted, *node.inputs[1:]), outputs=(result,)))
        moved.add(conversion)
    return replace(graph, nodes=tuple(nodes))


def _sole_conversion(
    node: Node[Operator], readers: list[Node[Operator]], graph: Graph[Operator]
) -> Node[Operator] | None:
    """If the node only repeats values, and one conversion alone reads them, return that conversion."""
    if not isinstance(node.op, ResizeNearestNeighbor) or len(readers) != 1 or node.outputs[0] in graph.outputs:
        return None
    [small] = node.sources
    [large] = node.outputs
    [reader] = readers
    only_repeats = small.type.quant == large.type.quant and small.type.size < large.type.size
    quant = reader.outputs[0].type.quant
    is_plain_conversion = isinstance(reader.op, Quantize) and quant is not None and not quant.per_channel
    return reader if only_repeats and is_plain_conversion else None
