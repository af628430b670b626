"""Operators that only move data, and so mostly become addresses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgerun.graph import Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Take
from edgerun.lowering.lower import rule
from edgerun.lowering.tables import table_lookup
from edgerun.ops import OPERATORS, Operator, Unsupported
from edgerun.ops.joining import Concatenation, Pack, rescaling_table
from edgerun.ops.layout import Rearrangement
from edgerun.ops.padding import pad_widths
from edgerun.ops.space_batch import spatial_blocks

_SHORT_ROW = 8  # Elements.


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
    return _pad(b, b.stored(x), pad_widths(x, widths), b.stored_value(out, fill))


def _pad(b: Builder, x: Tensor, widths: list[tuple[int, int]], fill: float) -> Tensor:
    if x.rank > 1 and any(widths[-1]) and (length := x.shape[-1] + sum(widths[-1])) <= _SHORT_ROW:
        # Writing the values and the border apart would take a store for every few bytes.
        sources = np.arange(length, dtype=np.int32) - widths[-1][0]
        inside = expr.load(expr.constant((sources >= 0) & (sources < x.shape[-1])))
        value = inside.select(expr.result(x.dtype), fill)
        x = b.compute(Take, (*x.shape[:-1], length), value, x, x.rank - 1, expr.constant(sources))
        widths = [*widths[:-1], (0, 0)]
    return b.pad(x, widths, fill)


def _blocks(x: Tensor, block: Tensor, margins: Tensor) -> list[tuple[int, int, int]]:
    """A sequence is an image of width 1."""
    return [*spatial_blocks(x, block, margins), (1, 0, 0)][:2]


@rule("SPACE_TO_BATCH_ND")
def space_to_batch(b: Builder, op: Operator, out: TensorType, x: Tensor, block: Tensor, paddings: Tensor) -> Tensor:
    (kh, top, bottom), (kw, left, right) = _blocks(x, block, paddings)
    image = b.reshape(b.stored(x), x.shape if x.rank == 4 else (*x.shape[:2], 1, x.shape[2]))
    padded = b.pad(image, [(0, 0), (top, bottom), (left, right), (0, 0)], b.zero_point(out))
    n, h, w, c = padded.shape
    return b.view(padded, lambda a: a.reshape(n, h // kh, kh, w // kw, kw, c).transpose(2, 4, 0, 1, 3, 5), out.shape)


@rule("BATCH_TO_SPACE_ND")
def batch_to_space(b: Builder, op: Operator, out: TensorType, x: Tensor, block: Tensor, crops: Tensor) -> Tensor:
    (kh, top, bottom), (kw, left, right) = _blocks(x, block, crops)
    n, h, w, c = out.shape[0], x.shape[1], x.shape[2] if x.rank == 4 else 1, x.shape[-1]
    shape = (n, h * kh, w * kw, c)
    whole = b.view(b.stored(x), lambda a: a.reshape(kh, kw, n, h, w, c).transpose(2, 3, 0, 4, 1, 5), shape)
    return b.view(whole, lambda a: a[:, top : h * kh - bottom, left : w * kw - right], out.shape)
