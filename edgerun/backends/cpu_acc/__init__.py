"""CpuAcc: a whole-graph compiler to vector code. A subgraph becomes one native call over one planned arena.

`compiler.py` makes a `Program`, which is plain data, for any target. `executable.py` loads one into this process.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from edgerun.backends.cpu_acc.runtime.executable import Executable
from edgerun.backends.cpu_acc.runtime.incremental import IncrementalExecutable
from edgerun.backends.cpu_acc.runtime.loaded_driver import Runtime
from edgerun.backends.cpu_acc.runtime.program import IncrementalProgram, Program
from edgerun.backends.cpu_acc.settings import Settings, converts_halves, threads_per_request
from edgerun.cache import Cache
from edgerun.codegen.targets import Target, choose_target
from edgerun.graph import FLOAT16, Graph, Node
from edgerun.graph.digest import digest
from edgerun.graph.shades import Shades
from edgerun.options import ModelOptions

if TYPE_CHECKING:  # A start from compiled code does without the operators.
    from edgerun.ops import Operator


class CpuAcc:
    """The backend that generates vector code for the CPU."""

    def __init__(self, options: ModelOptions, cache: Cache, target: Target | None = None) -> None:
        """`target` may be a CPU whose code this machine cannot run, if only `program` is wanted."""
        self._settings = Settings.of(options, target or choose_target(options.cpu_target))
        self._threads = threads_per_request(options)
        self._cache = cache
        self.device = repr(self._settings)

    def why_unsupported(self, node: Node[Operator]) -> str | None:
        from edgerun.lowering.lower import try_node  # A warm start remembers the answers.
        from edgerun.ops import Unsupported

        if any(x.dtype == FLOAT16 for x in (*node.sources, *node.outputs)) and not converts_halves(
            self._settings.target
        ):
            return "this CPU has no instructions for float16"
        try:
            try_node(node)
        except Unsupported as reason:
            return str(reason)
        return None

    def program(self, graph: Graph[Operator]) -> Program:
        """Take the graph's program from the cache, which compiles it if it is not there."""
        encoded = self._cache.fetch(self._recipe(digest(graph)), _compile, graph, self._settings, is_model=True)
        return msgspec.msgpack.decode(encoded, type=Program)

    def compile(self, graph: Graph[Operator]) -> Executable:
        return self._executable(self.program(graph))

    def incremental_program(self, graph: Graph[Operator]) -> IncrementalProgram:
        """Take from the cache the graph's program that computes only what has changed."""
        recipe = b"incremental " + self._recipe(digest(graph))
        encoded = self._cache.fetch(recipe, _compile_incremental, graph, self._settings, is_model=True)
        return msgspec.msgpack.decode(encoded, type=IncrementalProgram)

    def compile_incremental(self, graph: Graph[Operator], shades: Shades | None) -> IncrementalExecutable:
        """`shades` are those of the graph's first input, if that is the camera's picture."""
        incremental = self.incremental_program(graph)
        return IncrementalExecutable(
            self.compile(graph), self._executable(incremental.program), incremental.layout, shades
        )

    def load(self, graph_digest: bytes) -> Executable | None:
        """Load the program of the graph with this digest, or return None if the cache does not have it."""
        if (encoded := self._cache.find(self._recipe(graph_digest))) is None:
            return None
        return self._executable(msgspec.msgpack.decode(encoded, type=Program))

    def _executable(self, program: Program) -> Executable:
        return Executable(program, Runtime.shared(self._cache), self._threads)

    def _recipe(self, graph_digest: bytes) -> bytes:
        return self.device.encode() + graph_digest


def _compile(graph: Graph[Operator], settings: Settings) -> bytes:
    from edgerun.backends.cpu_acc.compiler import compile_program  # A warm start has no use for the generators.

    return msgspec.msgpack.encode(compile_program(graph, settings))


def _compile_incremental(graph: Graph[Operator], settings: Settings) -> bytes:
    from edgerun.backends.cpu_acc.incremental.compiler import compile_incremental

    return msgspec.msgpack.encode(compile_incremental(graph, settings))
