"""Loading a compiled model without parsing it.

Most models become a single CpuAcc stage. Running one takes only its program, and the outline of the graph that is kept
here beside it. Parsing, and importing the operators to do so, would be most of a start.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from edgerun.backends import default_backends
from edgerun.backends.cpu_acc import CpuAcc
from edgerun.cache import Cache
from edgerun.codegen.targets import Target, runnable_targets
from edgerun.graph import Graph, Quant, Shape, Tensor, TensorType
from edgerun.graph.digest import digest
from edgerun.network.content import Content
from edgerun.network.interface import Interface
from edgerun.network.plan import Plan
from edgerun.network.stage import CompiledStage, Stage

if TYPE_CHECKING:
    from edgerun.network.model_file import ModelFile
    from edgerun.ops import Operator

# With any other backends, opening and asking them may have effects that a start must not skip.
_PLAIN_BACKENDS = (("CpuAcc",), ("CpuAcc", "CpuRef"))


class _Tensor(msgspec.Struct, frozen=True):
    name: str
    shape: tuple[int, ...]
    dtype: str
    quant: Quant | None


class _Outline(msgspec.Struct, frozen=True):
    inputs: list[_Tensor]  # The state's come last, here and in the outputs.
    outputs: list[_Tensor]
    input_positions: dict[str, int]
    output_positions: dict[str, int]
    state: list[bytes]
    operators: tuple[str, ...]
    stage_digest: bytes  # By which its program is found.
    open_shapes: list[Shape] | None


def keep_outline(
    model: "ModelFile", stages: Sequence[tuple[str, "Graph[Operator]"]], cache: Cache, target: Target | None = None
) -> None:
    """Store the model's outline, if its stages (each a backend and a subgraph) are one that CpuAcc runs whole."""
    graph = model.graph
    ends = [(backend, stage.inputs, stage.outputs) for backend, stage in stages]
    is_numeric = all(x.dtype.kind != "V" for x in (*graph.inputs, *graph.outputs))
    is_whole = ends == [("CpuAcc", graph.inputs, graph.outputs)]
    if not (_has_plain_backends(model) and is_numeric and is_whole) or graph.varying:
        return
    _, stage = stages[0]
    outline = _Outline(
        inputs=[_Tensor(x.name, x.shape, x.dtype.name, x.type.quant) for x in graph.inputs],
        outputs=[_Tensor(x.name, x.shape, x.dtype.name, x.type.quant) for x in graph.outputs],
        input_positions=dict(model.interface.input_positions),
        output_positions=dict(model.interface.output_positions),
        state=[array.tobytes() for array in graph.state],
        operators=tuple(node.op.name for node in stage.nodes),
        stage_digest=digest(stage),
        open_shapes=model.open_shapes,
    )
    cache.remember(_recipe(model, CpuAcc(model.options, cache, target)), lambda: msgspec.msgpack.encode(outline))


def load_outlined(content: Content, cache: Cache) -> tuple[Interface, Plan, list[Shape] | None] | None:
    """Return the model ready to run, and its `open_shapes`. Return None if the cache lacks its outline or program."""
    if not (_has_plain_backends(content) and runnable_targets()):
        return None
    backend = CpuAcc(content.options, cache)
    if (stored := cache.find(_recipe(content, backend))) is None:
        return None
    outline = msgspec.msgpack.decode(stored, type=_Outline)
    if (executable := backend.load(outline.stage_digest)) is None:
        return None

    inputs = tuple(map(_tensor, outline.inputs))
    outputs = tuple(map(_tensor, outline.outputs))
    input_count = len(inputs) - len(outline.state)
    output_count = len(outputs) - len(outline.state)
    state = tuple(
        np.frombuffer(data, x.dtype).reshape(x.shape).copy()
        for x, data in zip(inputs[input_count:], outline.state, strict=True)
    )
    graph: Graph[Operator] = Graph(inputs, outputs, (), state)
    stage = CompiledStage(Stage("CpuAcc", outline.operators, 0, tuple(executable.notes)), graph, executable)
    interface = Interface(
        inputs[:input_count], outputs[:output_count], outline.input_positions, outline.output_positions
    )
    return interface, Plan(graph, [stage], content.options.memory_import), outline.open_shapes


def _has_plain_backends(content: Content) -> bool:
    return (content.options.backends or default_backends()) in _PLAIN_BACKENDS and not content.options.litert_delegate


def _recipe(content: Content, backend: CpuAcc) -> bytes:
    options = content.options
    choices = options.subgraph, options.input_shapes, options.force_unsupported, options.parse_unsupported
    return repr(("outline", backend.device, choices)).encode() + content.data_hash


def _tensor(stored: _Tensor) -> Tensor:
    return Tensor(stored.name, TensorType(stored.shape, np.dtype(stored.dtype), stored.quant))
