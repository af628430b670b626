"""CpuAcc: a whole-graph compiler to vector code. A subgraph becomes one native call over one planned arena."""

import msgspec

from edgerun.backends.cpu_acc.executable import Executable
from edgerun.backends.cpu_acc.program import Program
from edgerun.backends.cpu_acc.runtime import Runtime
from edgerun.backends.cpu_acc.settings import Settings
from edgerun.cache import Cache
from edgerun.graph import Graph, Node
from edgerun.graph.digest import digest
from edgerun.ops import Operator, Unsupported
from edgerun.options import ModelOptions


class CpuAcc:
    def __init__(self, options: ModelOptions, cache: Cache) -> None:
        self._settings, self._cache = Settings.of(options), cache
        self.device = repr(self._settings)

    def why_unsupported(self, node: Node[Operator]) -> str | None:
        from edgerun.lowering.lower import try_node  # A warm start remembers the answers.

        try:
            try_node(node)
        except Unsupported as reason:
            return str(reason)
        return None

    def compile(self, graph: Graph[Operator]) -> Executable:
        settings = self._settings
        encoded = self._cache.fetch(repr(settings).encode() + digest(graph), build, graph, settings)
        program = msgspec.msgpack.decode(encoded, type=Program)
        return Executable(program, Runtime.shared(self._cache))


def build(graph: Graph[Operator], settings: Settings) -> bytes:
    from edgerun.backends.cpu_acc.compiler import compile_program  # A warm start has no use for the generators.

    return msgspec.msgpack.encode(compile_program(graph, settings))
