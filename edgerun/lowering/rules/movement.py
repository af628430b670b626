"""Operators that only move data, and so mostly become addresses."""

from collections.abc import Sequence
from typing import Any

from edgerun.graph import Tensor, TensorType
from edgerun.lowering.builder import Builder
from edgerun.lowering.lower import rule
from edgerun.lowering.tables import table_lookup
from edgerun.ops import OPERATORS, Operator, Unsupported
from edgerun.ops.joining import Concatenation, Pack, rescaling_table
from edgerun.ops.layout import Rearrangement
from edgerun.ops.padding import pad_widths


@rule("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def reshape(b: Builder, op: Operator, out: TensorType, x: Tensor, *_: Tensor | None) -> Tensor:
    return b.stored(x)


@rule(*(name for name, cls in OPERATORS.items() if issubclass(cls, Rearrangement)))
def rearrange(b: Builder, op: Rearrangement, out: Any, *inputs: Tensor) -> Tensor | Sequence[Tensor]:
    if not op.has_fixed_views(inputs):
        raise Unsupported("where it starts is known only at run time")
    shapes = [found.shape for found in (out if op.multiple_outputs else [out])]
    views = b.views(b.stored(inputs[op.data_input]), lambda array: op.views(array, *inputs), shapes)
    return views if op.multiple_outputs else views[0]


@rule("CONCATENATION")
def concatenate(b: Builder, op: Concatenation, out: TensorType, *inputs: Tensor) -> Tensor:
    def piece(x: Tensor) -> Tensor:
        table = rescaling_table(x.type, out)
        return b.reshape(b.stored(x) if table is None else table_lookup(b, x, table), x.shape or (1,))

    return b.concatenate([piece(x) for x in inputs if x.type.size], op.axis % len(out.shape))


@rule("PACK")
def pack(b: Builder, op: Pack, out: TensorType, *inputs: Tensor) -> Tensor:
    axis = op.axis % len(out.shape)
    return b.concatenate([b.reshape(b.stored(x), (*x.shape[:axis], 1, *x.shape[axis:])) for x in inputs], axis)


@rule("PAD", "PADV2")
def pad(b: Builder, op: Operator, out: TensorType, x: Tensor, widths: Tensor, value: Tensor | None = None) -> Tensor:
    if (value is not None and value.data is None) or not x.type.size:
        raise Unsupported("the value to pad with must be a constant, and the input not empty")
    fill = out.zero_point if value is None else value.array.item()
    return b.pad(b.stored(x), pad_widths(x, widths), b.stored_value(out, fill))
