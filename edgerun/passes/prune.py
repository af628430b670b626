"""Dead code removal."""

from dataclasses import replace

from edgerun.graph import Graph
from edgerun.graph.graph import OpT


def prune(graph: Graph[OpT]) -> Graph[OpT]:
    """Drop the nodes that no output depends on, among them those whose results are constants."""
    needed = {x for x in graph.outputs if x.data is None}
    kept = []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs):
            kept.append(node)
            needed.update(node.sources)
    return replace(graph, nodes=tuple(reversed(kept)))
