"""Operators that pick by index. One that arrives at run time is clamped to its axis, where CpuRef would refuse it."""

import math
from functools import partial
from operator import itemgetter

import numpy as np
from numpy.lib.stride_tricks import as_strided

from edgerun.graph import FLOAT32, INT8, INT32, Array, Shape, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Scatter, Take
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.lowering.strided import dense_strides
from edgerun.ops import Operator, Unsupported
from edgerun.ops.indexing import Gather, ScatterNd
from edgerun.ops.onnx_only import ScatterLast
from edgerun.ops.padding import MirrorPad, pad_widths


def take(builder: Builder, x: Tensor, axis: int, indices: Tensor) -> Tensor:
    """Pick along an axis of a stored tensor by int32 indices of any shape, which count as one vector."""
    if not indices.type.size or not x.type.size:
        raise Unsupported("no kernel takes empty tensors")
    shape = (*x.shape[:axis], indices.type.size, *x.shape[axis + 1 :])
    if indices.data is not None and (steps := _progression(indices.data)) is not None:
        first = int(indices.data.flat[0])

        def pick(array: Array) -> Array:
            from_first = array[(slice(None),) * axis + (slice(first, None),)]
            index_strides = [step * array.strides[axis] for step in steps]
            strides = (*array.strides[:axis], *index_strides, *array.strides[axis + 1 :])
            return as_strided(from_first, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), strides)

        return builder.view(x, pick, shape)
    return builder.compute(Take, shape, expr.result(x.dtype), x, axis, builder.reshape(indices, (indices.type.size,)))


def take_fixed(builder: Builder, x: Tensor, axis: int, indices: Array) -> Tensor:
    """Pick along an axis of a stored tensor by indices that are known at load."""
    return take(builder, x, axis, expr.constant(indices.astype(np.int32)))


def _progression(indices: Array) -> list[int] | None:
    """Return the step along each axis if the indices advance evenly along all, as the frames of a signal do."""
    steps = []
    for axis in range(indices.ndim):
        differences = np.diff(indices, axis=axis)
        steps.append(int(differences.flat[0]) if differences.size else 0)
        if (differences != steps[-1]).any():
            return None
    return steps


def _positions(builder: Builder, indices: Tensor, lengths: Array, strides: Array, starts: Array) -> Tensor:
    """Compute starts + indices * strides as int32, with each index first clamped to its length. Arrays broadcast."""
    if indices.data is not None:
        return expr.constant((starts + indices.data * strides).astype(np.int32))
    value = builder.raw(indices) if indices.dtype.itemsize >= 4 else builder.raw(indices).cast(INT32)
    last = expr.load_constant(lengths - 1, value.dtype)
    stride = expr.load_constant(strides, value.dtype)
    start = expr.load_constant(starts, value.dtype)
    clamped = value.apply("max", 0).apply("min", last)
    return builder.map((start + clamped * stride).cast(INT32), indices.shape)


def _flat_positions(builder: Builder, indices: Tensor, lengths: Shape) -> Tensor:
    """Turn indices whose last axis runs over axes of these lengths into positions along one."""
    terms = _positions(builder, indices, np.array(lengths), np.array(dense_strides(lengths)), np.array(0))
    if terms.data is None:
        return reduce_axes(builder, terms, [terms.rank - 1], "add")
    return expr.constant(terms.data.sum(-1, np.int32))


@rule("GATHER")
def gather(builder: Builder, op: Gather, out: TensorType, x: Tensor, indices: Tensor) -> Tensor:
    batch, axis = op.axes(x, indices)
    items = math.prod(x.shape[:batch])
    length = x.shape[axis]
    if items == 1 and indices.dtype == INT32:
        return take(builder, builder.stored(x), axis, builder.stored(indices))
    starts = np.arange(items).reshape(x.shape[:batch] + (1,) * (indices.rank - batch)) * length
    positions = _positions(builder, indices, np.array(length), np.array(1), starts)
    if items == 1:
        return take(builder, builder.stored(x), axis, positions)
    # The items' axes are laid end to end, and each item's indices moved to its own stretch.
    between = math.prod(x.shape[batch:axis])
    inner = math.prod(x.shape[axis + 1 :])
    swap_first_two = (1, 0, 2, 3)
    by_item = builder.reshape(builder.stored(x), (items, between, length, inner))
    table = builder.reshape(builder.transpose(by_item, swap_first_two), (between, items * length, inner))
    picked = take(builder, table, 1, positions)
    picked = builder.reshape(picked, (between, items, indices.type.size // items, inner))
    return builder.transpose(picked, swap_first_two)


@rule("GATHER_ND")
def gather_nd(builder: Builder, op: Operator, out: TensorType, x: Tensor, indices: Tensor) -> Tensor:
    if not indices.type.size:
        raise Unsupported("no kernel takes empty tensors")
    depth = indices.shape[-1]
    lengths = x.shape[:depth]
    slice_size = math.prod(x.shape[depth:])
    rows = _flat_positions(builder, indices, lengths)
    return take(builder, builder.reshape(builder.stored(x), (math.prod(lengths), slice_size)), 0, rows)


@rule("EMBEDDING_LOOKUP")
def embedding_lookup(builder: Builder, op: Operator, out: TensorType, ids: Tensor, table: Tensor) -> Tensor:
    rows = take(builder, builder.stored(table), 0, builder.stored(ids))
    quant = table.type.quant
    if table.blocks is not None:
        scales = expr.constant(table.blocks.scales.astype(np.float32)[..., None])
        rows = builder.reshape(rows, (ids.shape[0], scales.shape[1], table.blocks.block_size))
    elif quant is None or out.dtype == table.dtype:
        return rows
    else:
        scales = expr.constant(np.array(quant.scales, np.float32).reshape(-1, *[1] * (table.rank - 1)))
    scale = expr.load(take(builder, scales, 0, builder.stored(ids)) if scales.shape[0] > 1 else scales)
    raw = expr.flip(expr.load(rows)) if builder.flips(table.dtype) else expr.load(rows)
    return builder.map(raw.cast(INT8).cast(FLOAT32) * scale, rows.shape)  # Old converters label signed weights uint8.


@rule("MIRROR_PAD")
def mirror_pad(builder: Builder, op: MirrorPad, out: TensorType, x: Tensor, paddings: Tensor) -> Tensor:
    result = builder.stored(x)
    for axis, widths in reversed(list(enumerate(pad_widths(x, paddings)))):
        before, after = widths
        length = x.shape[axis]
        gap = int(op.mode.numpy_mode == "reflect")  # The edge itself is not repeated.
        mirrored = builder.view(result, partial(np.flip, axis=axis))
        cuts = slice(length - gap - before, length - gap), slice(gap, gap + after)
        first, last = (builder.view(mirrored, itemgetter((*[slice(None)] * axis, cut))) for cut in cuts)
        result = builder.concatenate([first, result, last], axis)
    return result


@rule("SCATTER_ND")
def scatter_nd(builder: Builder, op: ScatterNd, out: TensorType, indices: Tensor, updates: Tensor, _: Tensor) -> Tensor:
    if out.dtype.itemsize < 4 or not out.size or not indices.type.size:
        raise Unsupported(f"no kernel scatters {out.dtype} values, or none at all")
    lengths = out.shape[: indices.shape[-1]]
    rows = builder.reshape(positions := _flat_positions(builder, indices, lengths), (positions.type.size,))
    shape = math.prod(lengths), math.prod(out.shape[len(lengths) :])
    values = builder.reshape(builder.stored(updates), (rows.type.size, shape[1]))
    return builder.compute(Scatter, shape, expr.result(out.dtype), rows, values, not isinstance(op, ScatterLast))
