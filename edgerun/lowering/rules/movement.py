"""Operators that only move data, and so mostly become addresses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgerun.graph import Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Take
from edgerun.lowering.lower import rule
from edgerun.lowering.tables import table_lookup
from edgerun.ops import OPERATORS, Operator, Unsupported
from edgerun.ops.joining import Concatenation, Pack, rescaling_table
from edgerun.ops.layout import Rearrangement
from edgerun.ops.padding import pad_widths
from edgerun.ops.space_batch import (
    batch_to_blocks,
    blocks_to_batch,
    cropped,
    image_blocks,
    image_margins,
    image_shape,
    interleaved_shape,
)

_SHORT_ROW = 8  # Elements. A padded row up to this long is written in one piece.


@rule("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def reshape(builder: Builder, op: Operator, out: TensorType, x: Tensor, *_: Tensor | None) -> Tensor:
    return builder.stored(x)


@rule(*(name for name, cls in OPERATORS.items() if issubclass(cls, Rearrangement)))
def rearrange(builder: Builder, op: Rearrangement, out: Any, *inputs: Tensor) -> Tensor | Sequence[Tensor]:
    if not op.has_fixed_views(inputs):
        raise Unsupported("where it starts is known only at run time")
    outs = out if op.multiple_outputs else [out]
    shapes = [output.shape for output in outs]
    views = builder.views(builder.stored(inputs[op.data_input]), lambda array: op.views(array, *inputs), shapes)
    return views if op.multiple_outputs else views[0]


@rule("CONCATENATION")
def concatenate(builder: Builder, op: Concatenation, out: TensorType, *inputs: Tensor) -> Tensor:
    def piece(x: Tensor) -> Tensor:
        table = rescaling_table(x.type, out)
        stored = builder.stored(x) if table is None else table_lookup(builder, x, table)
        return builder.reshape(stored, x.shape or (1,))

    return builder.concatenate([piece(x) for x in inputs if x.type.size], op.axis % len(out.shape))


@rule("PACK")
def pack(builder: Builder, op: Pack, out: TensorType, *inputs: Tensor) -> Tensor:
    axis = op.axis % len(out.shape)
    pieces = [builder.reshape(builder.stored(x), (*x.shape[:axis], 1, *x.shape[axis:])) for x in inputs]
    return builder.concatenate(pieces, axis)


@rule("PAD", "PADV2")
def pad(
    builder: Builder, op: Operator, out: TensorType, x: Tensor, widths: Tensor, value: Tensor | None = None
) -> Tensor:
    if (value is not None and value.data is None) or not x.type.size:
        raise Unsupported("the value to pad with must be a constant, and the input not empty")
    fill = out.zero_point if value is None else value.array.item()
    return _pad(builder, builder.stored(x), pad_widths(x, widths), builder.stored_value(out, fill))


def _pad(builder: Builder, x: Tensor, widths: list[tuple[int, int]], fill: float) -> Tensor:
    if x.rank > 1 and any(widths[-1]):
        before, after = widths[-1]
        length = before + x.shape[-1] + after
        if length <= _SHORT_ROW:  # Writing the values and the border apart would take a store for every few bytes.
            sources = np.arange(length, dtype=np.int32) - before
            inside = expr.load_constant((sources >= 0) & (sources < x.shape[-1]))
            value = inside.select(expr.result(x.dtype), fill)
            x = builder.compute(Take, (*x.shape[:-1], length), value, x, x.rank - 1, expr.constant(sources))
            widths = [*widths[:-1], (0, 0)]
    return builder.pad(x, widths, fill)


@rule("SPACE_TO_BATCH_ND")
def space_to_batch(
    builder: Builder, op: Operator, out: TensorType, x: Tensor, block: Tensor, paddings: Tensor
) -> Tensor:
    rows, columns = image_blocks(x, block, paddings)
    images = builder.reshape(builder.stored(x), image_shape(x))
    padded = builder.pad(images, image_margins(rows, columns), builder.zero_point(out))
    return builder.view(padded, lambda array: blocks_to_batch(array, rows, columns), out.shape)


@rule("BATCH_TO_SPACE_ND")
def batch_to_space(builder: Builder, op: Operator, out: TensorType, x: Tensor, block: Tensor, crops: Tensor) -> Tensor:
    rows, columns = image_blocks(x, block, crops)

    def interleave(array: Array) -> Array:
        return batch_to_blocks(array.reshape(image_shape(x)), rows, columns)

    whole = builder.view(builder.stored(x), interleave, interleaved_shape(x, rows, columns))
    return builder.view(whole, lambda array: cropped(array, rows, columns), out.shape)
