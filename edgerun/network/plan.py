"""The compiled stages of a network."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from edgerun.backends import Backend, Executable
from edgerun.graph import Graph, Node
from edgerun.network.assignment import Assignment
from edgerun.ops import Operator
from edgerun.passes.partition import partition


@dataclass(frozen=True, slots=True)
class Stage:
    """A stretch of the network on one backend."""

    backend: str
    operators: tuple[str, ...]  # Type names from the file. Operators folded at load are in no stage.
    replica: int = 0
    notes: tuple[str, ...] = ()  # Why operators fell back to this backend, and where precision was traded.


@dataclass(frozen=True, eq=False)
class Part:
    """A stage and what runs it."""

    stage: Stage
    graph: Graph[Operator]
    executable: Executable = field(repr=False)


def compile_parts(
    graph: Graph[Operator],
    placed: Mapping[Node[Operator], str],
    backends: Mapping[str, Backend],
    assignment: Assignment,
    replica: int = 0,
) -> tuple[Part, ...]:
    parts = []
    for name, subgraph in partition(graph, placed):
        executable = backends[name].compile(subgraph)
        better = list(backends)[: list(backends).index(name)]
        notes = [
            f"{node} is not on {other}: {reason}"
            for node in subgraph.nodes
            for other, reason in assignment.refusals[node].items()
            if other in better
        ]
        stage = Stage(name, tuple(node.op.name for node in subgraph.nodes), replica, (*notes, *executable.notes))
        parts.append(Part(stage, subgraph, executable))
    return tuple(parts)
