"""The compiled stages of a network."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from edgerun.backends import Buffer, Executable
from edgerun.backends.base import CannotCompile, SharedMemory
from edgerun.cache import Cache
from edgerun.graph import Graph, Node, Tensor
from edgerun.network.assignment import assign, open_backends
from edgerun.network.source import Source, blaming
from edgerun.ops import Operator
from edgerun.options import ModelOptions
from edgerun.passes.partition import partition

log = logging.getLogger("edgerun")


@dataclass(frozen=True, slots=True)
class Stage:
    """A stretch of the network on one backend."""

    backend: str
    operators: tuple[str, ...]  # Type names from the file. Operators folded at load are in no stage.
    replica: int = 0
    notes: tuple[str, ...] = ()  # How its inputs arrive, why operators fell back to it, where precision was traded.


@dataclass(frozen=True, eq=False)
class Part:
    """A stage and what runs it."""

    stage: Stage
    graph: Graph[Operator]
    executable: Executable = field(repr=False)


@dataclass(frozen=True, eq=False)
class Chain:
    """A whole network as parts that run one after another."""

    graph: Graph[Operator]
    parts: tuple[Part, ...]
    imports: bool

    def allocate(self, x: Tensor) -> Buffer:
        """Memory for an input or a tensor between stages: a device's, if one that uses it can share it."""
        for part in self.parts if self.imports and x.type.size else ():
            memory = part.executable.memory
            if memory is not None and memory.why_copies is None and x in (*part.graph.inputs, *part.graph.outputs):
                return memory.allocate(x.type)
        return Buffer(np.zeros(x.shape, x.dtype))


class Planner:
    """Opens the backends for a model, and compiles it for any placement of its operators on them."""

    def __init__(self, source: Source, options: ModelOptions, cache: Cache) -> None:
        self.source, self.options, self.cache = source, options, cache
        self.backends = open_backends(options, cache)
        self._assignment = assign(source, self.backends, options, cache)
        with blaming(source.name):
            self._assignment.require_complete(source.subgraph)

    def choose(self, node: Node[Operator], favourite: str | None = None) -> str:
        candidates = self._assignment.candidates[node]
        return favourite if favourite is not None and favourite in candidates else candidates[0]

    def preferring(self, favourite: str | None = None, replica: int = 0) -> Chain:
        """Each operator on `favourite` if it can go there, and otherwise on the first backend that takes it."""
        return self.compile({node: self.choose(node, favourite) for node in self.source.graph.nodes}, replica)

    def compile(self, placed: Mapping[Node[Operator], str], replica: int = 0) -> Chain:
        """Operators that a backend turns out unable to compile go to their next choice."""
        parts: list[Part] = []
        for name, graph in partition(self.source.graph, placed):
            try:
                with blaming(self.source.name):
                    executable = self.backends[name].compile(graph)
            except CannotCompile as error:
                culprits = [node for node in graph.nodes if node.index in error.operators] or graph.nodes
                self._assignment.withdraw(culprits, name, error.reason)
                return self.compile({node: self.choose(node, wish) for node, wish in placed.items()}, replica)
            notes = (*self._hand_offs(parts, graph, executable), *self._fallbacks(name, graph), *executable.notes)
            log.debug("%s: stage %d runs %d operators on %s", self.source.name, len(parts), len(graph.nodes), name)
            parts.append(
                Part(Stage(name, tuple(node.op.name for node in graph.nodes), replica, notes), graph, executable)
            )
        return Chain(self.source.graph, tuple(parts), self.options.memory_import)

    def _fallbacks(self, name: str, graph: Graph[Operator]) -> list[str]:
        better = list(self.backends)[: list(self.backends).index(name)]
        refusals = ((node, *refusal) for node in graph.nodes for refusal in self._assignment.refusals[node].items())
        return [f"{node} is not on {other}: {reason}" for node, other, reason in refusals if other in better]

    def _hand_offs(self, earlier: Sequence[Part], graph: Graph[Operator], executable: Executable) -> list[str]:
        notes = []
        for i, part in enumerate(earlier):
            if size := sum(x.type.nbytes for x in set(part.graph.outputs).intersection(graph.inputs)):
                how = self._how(part.executable.memory or executable.memory)
                notes.append(f"{size} bytes from stage {i} ({part.stage.backend}) are {how}")
        return notes

    def _how(self, memory: SharedMemory | None) -> str:
        if not self.options.memory_import:
            return "copied: memory_import is off"
        if memory is None:
            return "imported: both stages run on the CPU"
        return f"copied: {memory.why_copies}" if memory.why_copies else "imported: the device shares the CPU's memory"
