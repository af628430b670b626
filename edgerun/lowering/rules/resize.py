"""Resizing images, one axis at a time: first the columns, so that the larger pass runs along whole rows."""

import numpy as np

from edgerun.graph import FLOAT32, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Blend
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.indexing import take_fixed
from edgerun.lowering.rules.pooling import round_half_away
from edgerun.ops.resize import ResizeBilinear, ResizeNearestNeighbor


def _repeats(sources: Array, size: int) -> bool:
    """Return whether each of `size` inputs is copied the same number of times."""
    return np.array_equal(sources, np.arange(size).repeat(len(sources) // size))


def _nearest(builder: Builder, x: Tensor, out: TensorType, rows: Array, columns: Array) -> Tensor:
    batch, height, width, channels = x.shape
    if not _repeats(rows, height) or not _repeats(columns, width):
        return take_fixed(builder, take_fixed(builder, x, 2, columns), 1, rows)
    if height == width == 1:
        return builder.map(expr.load(x), out.shape)
    copies = (batch, height, len(rows) // height, width, len(columns) // width, channels)
    return builder.view(x, lambda array: np.broadcast_to(array[:, :, None, :, None], copies), out.shape)


@rule("RESIZE_NEAREST_NEIGHBOR")
def nearest(builder: Builder, op: ResizeNearestNeighbor, out: TensorType, x: Tensor, size: Tensor) -> Tensor:
    rows = op.sources(x.shape[1], out.shape[1])
    columns = op.sources(x.shape[2], out.shape[2])
    return _nearest(builder, builder.stored(x), out, rows, columns)


@rule("RESIZE_BILINEAR")
def bilinear(builder: Builder, op: ResizeBilinear, out: TensorType, x: Tensor, size: Tensor) -> Tensor:
    rows = op.sources(x.shape[1], out.shape[1], x.dtype)
    columns = op.sources(x.shape[2], out.shape[2], x.dtype)
    if all((blend.lower == blend.upper).all() for blend in (rows, columns)):
        return _nearest(builder, builder.stored(x), out, rows.lower, columns.lower)
    value = expr.result(FLOAT32)
    wide = builder.compute(Blend, (*x.shape[:2], *out.shape[2:]), value, builder.stored(x), 2, *columns)
    if x.dtype != FLOAT32:
        value = round_half_away(builder, value - builder.stored_value(out, 0), out)
    return builder.compute(Blend, out.shape, value, wide, 1, *rows)
