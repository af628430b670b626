"""Turning a graph of operators into layers, by the rule for each operator."""

from collections.abc import Callable
from typing import Any, TypeVar

from edgerun.graph import (
    BOOL,
    COMPLEX64,
    FLOAT16,
    FLOAT32,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    DType,
    Graph,
    Node,
    Tensor,
)
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Layer, Lowered, Map, View
from edgerun.lowering.strided import Strided
from edgerun.lowering.tables import Tables
from edgerun.ops import Operator, Unsupported
from edgerun.ops.stand_in import StandIn
from edgerun.passes.attention_pieces import attention_in_pieces
from edgerun.passes.simplify import simplify
from edgerun.passes.upsampling import convert_before_upsampling

DTYPES = (FLOAT32, UINT8, INT8, INT16, INT32, INT64, BOOL)
_RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
_OPERATORS_OF_OTHER_DTYPES: dict[DType, tuple[str, ...]] = {
    COMPLEX64: ("RFFT2D", "COMPLEX_ABS", *_RESHAPES),
    FLOAT16: ("CAST", "TRANSPOSE", *_RESHAPES),
}

Rule = TypeVar("Rule", bound=Callable[..., Any])
_RULES: dict[str, Callable[..., Any]] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    """Register `function(builder, op, out, *inputs)`, whose last arguments are those of the reference kernel.

    It returns the stored tensor of each output, in any shape of the right size, or raises `Unsupported`.
    """

    def register(function: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return register


def try_node(node: Node[Operator]) -> list[Layer]:
    """Return the layers that this node would need on its own, or raise `Unsupported` with the reason."""
    builder = Builder()
    _lower_node(builder, Tables(), node)
    return builder.layers


def lower(graph: Graph[Operator], byte_type: DType | None = None, score_bytes: int | None = None) -> Lowered:
    """Lower a graph that `try_node` accepts throughout. `Builder` explains `byte_type`.

    With `score_bytes`, attention is computed in pieces that have about so many bytes of scores.
    """
    builder = Builder(byte_type)
    tables = Tables()
    simpler = convert_before_upsampling(simplify(graph))
    for node in (simpler if score_bytes is None else attention_in_pieces(simpler, score_bytes)).nodes:
        _lower_node(builder, tables, node)
    inputs = tuple(builder.stored(x) if x.dtype == COMPLEX64 else x for x in graph.inputs)
    outputs = tuple(_deliver(builder, x) for x in graph.outputs)
    return Lowered(inputs, outputs, tuple(builder.layers))


def _lower_node(builder: Builder, tables: Tables, node: Node[Operator]) -> None:
    import edgerun.lowering.rules  # noqa: F401 - fills the registry, and needs this module to do so.

    builder.origin = (node.index,)
    if isinstance(node.op, StandIn):
        raise Unsupported(node.op.reason)
    for x in (*node.sources, *node.outputs):
        if x.dtype not in DTYPES and node.op.name not in _OPERATORS_OF_OTHER_DTYPES.get(x.dtype, ()):
            raise Unsupported(f"no kernel takes {x.dtype} tensors")
    if any(not x.type.size for x in node.sources):
        raise Unsupported("no kernel takes empty tensors")
    if (tabulated := tables.lower(builder, node)) is not None:
        results = [tabulated]
    elif node.op.name not in _RULES:
        raise Unsupported("it has no kernel")
    elif node.op.multiple_outputs:
        results = _RULES[node.op.name](builder, node.op, [x.type for x in node.outputs], *node.inputs)
    else:
        results = [_RULES[node.op.name](builder, node.op, node.outputs[0].type, *node.inputs)]
    for x, stored in zip(node.outputs, results, strict=True):
        builder.bind(x, stored)


def _deliver(builder: Builder, x: Tensor) -> Tensor:
    """Add a layer that writes an output of the graph as the file has it."""
    stored = builder.stored(x)
    if builder.flips(x.dtype) or stored.data is not None:
        return builder.compute(Map, stored.shape, builder.raw(x))
    return builder.add(View, stored.shape, stored.dtype, stored, Strided.dense(stored.shape))
