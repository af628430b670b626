"""Small rewrites of what converters leave around activations, attention, concatenations and a detector's head.

Each rule looks at a node and the nodes that write its inputs. It returns the nodes to put in its place, or None. What
nothing reads afterwards is pruned. Results change only in how floats are rounded.
"""

from collections.abc import Sequence
from dataclasses import replace

from edgerun.graph import Graph, Node, Tensor
from edgerun.ops import Operator
from edgerun.passes.prune import prune
from edgerun.passes.simplify.activations import gelu_of_erf
from edgerun.passes.simplify.attention import product_of_many_vectors, transpose_smaller_matrix
from edgerun.passes.simplify.heads import flatten_before_transposing, logistic_after_choosing
from edgerun.passes.simplify.joins import join_of_slices, mix_before_upsampling, slice_of_join
from edgerun.passes.simplify.nodes import Nodes, Rule
from edgerun.passes.simplify.planes import plane_by_plane
from edgerun.passes.transposes import sink_transposes, without_round_trips


def simplify(graph: Graph[Operator]) -> Graph[Operator]:
    """Return an equivalent graph with the same inputs and outputs."""
    graph = _apply(graph, [gelu_of_erf, product_of_many_vectors, flatten_before_transposing])
    graph = _apply(graph, [transpose_smaller_matrix])
    graph = without_round_trips(sink_transposes(graph))
    return _apply(
        graph, [slice_of_join, join_of_slices, logistic_after_choosing, mix_before_upsampling, plane_by_plane]
    )


def _apply(graph: Graph[Operator], rules: Sequence[Rule]) -> Graph[Operator]:
    writers: dict[Tensor, Node[Operator]] = {}
    nodes: Nodes = []
    for node in graph.nodes:
        is_plain = not any(x.type.quant and x.type.quant.per_channel for x in (*node.sources, *node.outputs))
        replacements = (rule(node, writers) for rule in rules if is_plain and node.sources)
        for new in next(filter(None, replacements), [node]):
            nodes.append(new)
            writers.update(dict.fromkeys(new.outputs, new))
    return prune(replace(graph, nodes=tuple(nodes)))
