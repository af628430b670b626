"""From an opened model to a `Plan`: choose a backend for each operator, cut the graph into stages, and compile each."""

import logging
from collections.abc import Mapping, Sequence

from edgerun.backends import Backend, Executable
from edgerun.backends.base import CannotCompile, SharedMemory
from edgerun.backends.cpu_acc import CpuAcc
from edgerun.backends.cpu_acc.runtime.program import IncrementalProgram, Program
from edgerun.cache import Cache
from edgerun.graph import Graph, Node
from edgerun.network.assignment import assign, open_backends
from edgerun.network.content import blaming
from edgerun.network.model_file import ModelFile
from edgerun.network.plan import Plan
from edgerun.network.stage import CompiledStage, Stage
from edgerun.ops import Operator
from edgerun.passes.partition import partition

log = logging.getLogger("edgerun")


class Planner:
    """Opens the backends for a model, and compiles it for any placement of its operators on them."""

    def __init__(
        self, model: ModelFile, cache: Cache | None = None, backends: Mapping[str, Backend] | None = None
    ) -> None:
        """`backends` are those of `open_backends`, if they are open already or are for another machine."""
        self.model = model
        self.cache = cache or model.open_cache()
        self.backends = backends or open_backends(model.options, self.cache)
        self._assignment = assign(model, self.backends, self.cache)
        with blaming(model.name):
            self._assignment.require_complete(model.subgraph)

    def choose(self, node: Node[Operator], favourite: str | None = None) -> str:
        """Return `favourite` if it takes the node, and otherwise the first backend that does."""
        candidates = self._assignment.candidates[node]
        return favourite if favourite is not None and favourite in candidates else candidates[0]

    def refusals(self, backend: str) -> dict[Node[Operator], str]:
        """Return why the backend does not take each of the nodes that it does not."""
        return {node: why[backend] for node, why in self._assignment.refusals.items() if backend in why}

    def stages(self) -> list[tuple[str, Graph[Operator]]]:
        """Return the backend and the subgraph of each stage of `preferring`, and compile nothing."""
        return list(partition(self.model.graph, {node: self.choose(node) for node in self.model.graph.nodes}))

    def program(self, graph: Graph[Operator]) -> Program:
        """Return CpuAcc's code for a stage as plain data, which another process or machine can load."""
        with blaming(self.model.name):
            return self._cpu_acc.program(graph)

    def incremental_program(self, graph: Graph[Operator]) -> IncrementalProgram:
        """Return the same for the code that computes only what has changed."""
        with blaming(self.model.name):
            return self._cpu_acc.incremental_program(graph)

    @property
    def _cpu_acc(self) -> CpuAcc:
        backend = self.backends["CpuAcc"]
        assert isinstance(backend, CpuAcc)
        return backend

    def preferring(self, favourite: str | None = None, replica: int = 0) -> Plan:
        """Compile the plan that has each operator where `choose` puts it."""
        return self.compile({node: self.choose(node, favourite) for node in self.model.graph.nodes}, replica)

    def compile(self, placed: Mapping[Node[Operator], str], replica: int = 0) -> Plan:
        """Compile a plan with each operator on the backend given, or on its next choice if that one fails to."""
        stages: list[CompiledStage] = []
        for backend, graph in partition(self.model.graph, placed):
            try:
                with blaming(self.model.name):
                    executable = self._compile_stage(backend, graph)
            except CannotCompile as error:
                culprits = [node for node in graph.nodes if node.index in error.operators] or graph.nodes
                self._assignment.withdraw(culprits, backend, error.reason)
                return self.compile({node: self.choose(node, wish) for node, wish in placed.items()}, replica)
            log.debug("%s: stage %d runs %d operators on %s", self.model.name, len(stages), len(graph.nodes), backend)
            notes = (*self._hand_offs(stages, graph, executable), *self._fallbacks(backend, graph), *executable.notes)
            description = Stage(backend, tuple(node.op.name for node in graph.nodes), replica, notes)
            stages.append(CompiledStage(description, graph, executable))
        return Plan(self.model.graph, stages, self.model.options.memory_import)

    def _compile_stage(self, backend: str, graph: Graph[Operator]) -> Executable:
        if self.model.is_incremental and backend == "CpuAcc":
            takes_picture = graph.inputs[:1] == self.model.graph.inputs[:1]
            return self._cpu_acc.compile_incremental(graph, self.model.shades if takes_picture else None)
        return self.backends[backend].compile(graph)

    def _fallbacks(self, backend: str, graph: Graph[Operator]) -> list[str]:
        """Say why each of a stage's operators is not on a backend that was listed earlier."""
        listed = list(self.backends)
        preferred = listed[: listed.index(backend)]
        return [
            f"{node} is not on {other}: {reason}"
            for node in graph.nodes
            for other, reason in self._assignment.refusals[node].items()
            if other in preferred
        ]

    def _hand_offs(self, earlier: Sequence[CompiledStage], graph: Graph[Operator], executable: Executable) -> list[str]:
        """Say how a stage gets its inputs from earlier ones."""
        notes = []
        for i, stage in enumerate(earlier):
            if size := sum(x.type.nbytes for x in set(stage.graph.outputs).intersection(graph.inputs)):
                how = self._how_passed(stage.executable.memory or executable.memory)
                notes.append(f"{size} bytes from stage {i} ({stage.backend}) are {how}")
        return notes

    def _how_passed(self, memory: SharedMemory | None) -> str:
        if not self.model.options.memory_import:
            return "copied: memory_import is off"
        if memory is None:
            return "imported: both stages run on the CPU"
        return f"copied: {memory.why_copies}" if memory.why_copies else "imported: the device shares the CPU's memory"
