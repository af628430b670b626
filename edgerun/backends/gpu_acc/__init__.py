"""GpuAcc: OpenCL C 1.2, generated for each layer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from edgerun.backends.base import Executable
from edgerun.backends.gpu_acc.devices import choose_device
from edgerun.backends.gpu_acc.mlgo import read_mlgo
from edgerun.backends.gpu_acc.tuning_file import TuningFile
from edgerun.cache import Cache
from edgerun.errors import ConfigError
from edgerun.graph import FLOAT16, Graph, Node
from edgerun.options import ModelOptions

if TYPE_CHECKING:  # A start from compiled code does without the operators.
    from edgerun.ops import Operator


class GpuAcc:
    """The OpenCL backend. Creating it reads the tuning files and opens the device."""

    def __init__(self, options: ModelOptions, cache: Cache) -> None:
        if options.gpu_tuning_level and options.gpu_tuning_file is None:
            raise ConfigError("gpu_tuning_level needs a gpu_tuning_file to keep what it finds")
        tunings = TuningFile(options.gpu_tuning_file, must_exist=not options.gpu_tuning_level)
        mlgo = None
        if options.gpu_mlgo_file is not None:
            mlgo = read_mlgo(options.gpu_mlgo_file)
        found = choose_device(options.gpu_device)

        from edgerun.backends.gpu_acc.compiler import Compiler  # Only now is pyopencl known to be there.

        self._compiler = Compiler(found, options, cache, tunings, mlgo)
        self.device = self._compiler.identity

    def why_unsupported(self, node: Node[Operator]) -> str | None:
        from edgerun.lowering.lower import try_node  # Not at the top: looking for a GPU imports this package.
        from edgerun.ops import Unsupported

        if any(x is not None and x.dtype == FLOAT16 for x in (*node.inputs, *node.outputs)):
            return "no kernel takes float16 tensors"
        try:
            return self._compiler.why_unsupported(try_node(node))
        except Unsupported as reason:
            return str(reason)

    def compile(self, graph: Graph[Operator]) -> Executable:
        return self._compiler.compile(graph)
