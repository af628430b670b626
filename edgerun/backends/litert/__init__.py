"""LiteRt: a subgraph written back to a flatbuffer and run in LiteRT. The way to custom operators and to NPUs."""

from functools import partial

from edgerun.backends.litert.runtime import load_delegate, open_interpreter, require, run, why_unsupported
from edgerun.backends.opaque import Executable, Function
from edgerun.cache import Cache
from edgerun.errors import BackendError, ModelError
from edgerun.formats.tflite import write_module
from edgerun.graph import Graph, Module, Node
from edgerun.ops import Operator
from edgerun.options import ModelOptions


class LiteRt:
    """The backend that hands operators to LiteRT."""

    def __init__(self, options: ModelOptions, cache: Cache) -> None:
        require(BackendError)
        self._library = options.litert_delegate
        self._threads = options.threads or 1
        self._delegates = [load_delegate(self._library, options.litert_delegate_options)] if self._library else []
        self.device = f"LiteRT {self._threads} {self._library} {options.litert_delegate_options}"

    def why_unsupported(self, node: Node[Operator]) -> str | None:
        return why_unsupported(node)

    def compile(self, graph: Graph[Operator]) -> Executable:
        model = write_module(Module((graph,)))
        spare = [open_interpreter(model, self._threads, self._delegates)]  # Now, so that a refusal comes at load.
        for x, detail in zip(graph.outputs, spare[0].get_output_details(), strict=True):
            if (shape := tuple(detail["shape"].tolist())) != x.shape:
                raise ModelError(f"LiteRT gives tensor {x} the shape {list(shape)}")

        def new_function() -> Function:
            return partial(run, spare.pop() if spare else open_interpreter(model, self._threads, self._delegates))

        return Executable("LiteRt", graph, new_function)
