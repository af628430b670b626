"""Operators that pick by index. One that arrives at run time is clamped to its axis, where CpuRef would refuse it."""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from edgerun.graph import FLOAT32, INT8, INT32, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Take
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.lowering.strided import dense_strides
from edgerun.ops import Operator, Unsupported
from edgerun.ops.indexing import Gather
from edgerun.ops.padding import MirrorMode, MirrorPad, pad_widths


def take(b: Builder, x: Tensor, axis: int, indices: Tensor) -> Tensor:
    """Pick along an axis of a stored tensor by int32 indices of any shape, which count as one vector."""
    if not indices.type.size or not x.type.size:
        raise Unsupported("no kernel takes empty tensors")
    shape = (*x.shape[:axis], indices.type.size, *x.shape[axis + 1 :])
    if indices.data is not None and (steps := _progression(indices.data)) is not None:
        first = int(indices.data.flat[0])

        def pick(array: Array) -> Array:
            rest = array[(slice(None),) * axis + (slice(first, None),)]
            strides = (*array.strides[:axis], *(n * array.strides[axis] for n in steps), *array.strides[axis + 1 :])
            return as_strided(rest, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), strides)

        return b.view(x, pick, shape)
    return b.compute(Take, shape, expr.result(x.dtype), x, axis, b.reshape(indices, (indices.type.size,)))


def take_fixed(b: Builder, x: Tensor, axis: int, indices: Array) -> Tensor:
    return take(b, x, axis, expr.constant(indices.astype(np.int32)))


def _progression(indices: Array) -> list[int] | None:
    """The step along each axis, if the indices advance evenly along all of them, as the frames of a signal do."""
    steps = []
    for axis in range(indices.ndim):
        differences = np.diff(indices, axis=axis)
        steps.append(int(differences.flat[0]) if differences.size else 0)
        if (differences != steps[-1]).any():
            return None
    return steps


def _positions(b: Builder, indices: Tensor, lengths: Array, strides: Array, starts: Array) -> Tensor:
    """starts + indices * strides as int32, with each index first clamped to its length. The arrays broadcast."""
    if indices.data is not None:
        return expr.constant((starts + indices.data * strides).astype(np.int32))
    value = b.raw(indices) if indices.dtype.itemsize >= 4 else b.raw(indices).cast(INT32)
    last, stride, start = (expr.load(expr.constant(a.astype(value.dtype))) for a in (lengths - 1, strides, starts))
    return b.map((start + value.apply("max", 0).apply("min", last) * stride).cast(INT32), indices.shape)


@rule("GATHER")
def gather(b: Builder, op: Gather, out: TensorType, x: Tensor, indices: Tensor) -> Tensor:
    batch, axis = op.axes(x, indices)
    items, length = math.prod(x.shape[:batch]), x.shape[axis]
    if items == 1 and indices.dtype == INT32:
        return take(b, b.stored(x), axis, b.stored(indices))
    starts = np.arange(items).reshape(x.shape[:batch] + (1,) * (indices.rank - batch)) * length
    positions = _positions(b, indices, np.array(length), np.array(1), starts)
    if items == 1:
        return take(b, b.stored(x), axis, positions)
    # The items' axes are laid end to end, and each item's indices moved to its own stretch.
    between, inner = math.prod(x.shape[batch:axis]), math.prod(x.shape[axis + 1 :])
    table = b.transpose(b.reshape(b.stored(x), (items, between, length, inner)), (1, 0, 2, 3))
    picked = take(b, b.reshape(table, (between, items * length, inner)), 1, positions)
    return b.transpose(b.reshape(picked, (between, items, indices.type.size // items, inner)), (1, 0, 2, 3))


@rule("GATHER_ND")
def gather_nd(b: Builder, op: Operator, out: TensorType, x: Tensor, indices: Tensor) -> Tensor:
    if not indices.type.size:
        raise Unsupported("no kernel takes empty tensors")
    lengths, rest = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
    terms = _positions(b, indices, np.array(lengths), np.array(dense_strides(lengths)), np.array(0))
    if terms.data is None:
        rows = reduce_axes(b, terms, [terms.rank - 1], "add")
    else:
        rows = expr.constant(terms.data.sum(-1, np.int32))
    return take(b, b.reshape(b.stored(x), (math.prod(lengths), math.prod(rest))), 0, rows)


@rule("EMBEDDING_LOOKUP")
def embedding_lookup(b: Builder, op: Operator, out: TensorType, ids: Tensor, table: Tensor) -> Tensor:
    rows, quant = take(b, b.stored(table), 0, b.stored(ids)), table.type.quant
    if quant is None or out.dtype == table.dtype:
        return rows
    scales = expr.constant(np.array(quant.scales, np.float32).reshape(-1, *[1] * (table.rank - 1)))
    scale = expr.load(take(b, scales, 0, b.stored(ids)) if quant.per_channel else scales)
    raw = expr.flip(expr.load(rows)) if b.flips(table.dtype) else expr.load(rows)
    return b.map(raw.cast(INT8).cast(FLOAT32) * scale, out.shape)  # Old converters label signed weights uint8.


@rule("MIRROR_PAD")
def mirror_pad(b: Builder, op: MirrorPad, out: TensorType, x: Tensor, paddings: Tensor) -> Tensor:
    result = b.stored(x)
    for axis, widths in reversed(list(enumerate(pad_widths(x, paddings)))):
        sources = np.pad(np.arange(x.shape[axis]), widths, "reflect" if op.mode == MirrorMode.REFLECT else "symmetric")
        result = take_fixed(b, result, axis, sources)
    return result
