"""Cutting a graph into one subgraph per stretch of work on one backend."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from edgerun.graph import Graph, Node, Tensor
from edgerun.graph.graph import OpT


def partition(graph: Graph[OpT], placed: Mapping[Node[OpT], str]) -> list[tuple[str, Graph[OpT]]]:
    """Split `graph` by each node's backend into few parts, in an order that they can run in.

    A hand-off costs more than a small operator, so a part takes every node that is ready for its backend, even one
    that the file lists much later.
    """
    consumers = graph.consumers()
    position = {node: i for i, node in enumerate(graph.nodes)}
    given = set(graph.inputs)
    waiting = {node: len(set(node.sources) - given) for node in graph.nodes}  # How many inputs each still lacks.
    ready: defaultdict[str, list[int]] = defaultdict(list)  # For each backend, a heap of nodes' positions.
    for node in graph.nodes:
        if not waiting[node]:
            ready[placed[node]].append(position[node])

    parts = []
    while heads := [(queue[0], backend) for backend, queue in ready.items() if queue]:
        _, backend = min(heads)
        nodes = []
        while ready[backend]:
            node = graph.nodes[heapq.heappop(ready[backend])]
            nodes.append(node)
            readers = [reader for x in node.outputs for reader in consumers[x]]
            for reader in readers:
                waiting[reader] -= 1
                if not waiting[reader]:
                    heapq.heappush(ready[placed[reader]], position[reader])
        parts.append((backend, nodes))
    ranks = {x: i for i, x in enumerate(graph.inputs)} | {x: i for i, x in enumerate(graph.outputs)}
    subgraphs = []
    for backend, nodes in parts:
        # Inlined nodes share an index in the file, so only their positions tell two such parts apart.
        origin = graph.origin and graph.origin + repr([position[node] for node in nodes]).encode()
        subgraphs.append((backend, replace(_extract(nodes, consumers, ranks), origin=origin)))
    return subgraphs


def _extract(
    nodes: Sequence[Node[OpT]], consumers: Mapping[Tensor, list[Node[OpT]]], ranks: Mapping[Tensor, int]
) -> Graph[OpT]:
    """Return the subgraph of `nodes`. The whole graph's inputs and outputs, which `ranks` lists, keep their order."""
    members = set(nodes)
    written = dict.fromkeys(x for node in nodes for x in node.outputs)
    inputs = dict.fromkeys(x for node in nodes for x in node.sources if x not in written)
    outputs = [x for x in written if x in ranks or not members.issuperset(consumers[x])]

    def rank(x: Tensor) -> int:
        return ranks.get(x, len(ranks))

    return Graph(tuple(sorted(inputs, key=rank)), tuple(sorted(outputs, key=rank)), tuple(nodes))
