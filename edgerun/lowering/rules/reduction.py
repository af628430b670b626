"""Reductions along any axes."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import BOOL, FLOAT32, INT16, INT32, INT64, UINT8, DType, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Reduce
from edgerun.lowering.lower import rule
from edgerun.ops import Unsupported
from edgerun.ops.elementwise import is_quantized
from edgerun.ops.fixed_point import INT32_MAX, INT32_MIN, cap_multiplier
from edgerun.ops.reduction import ArgExtreme, Extreme, ReduceProd, Reduction, single_axis
from edgerun.ops.weighted import wide_multiplier

MAX_QUANTIZED_FACTORS = 9  # Each is a term of one formula.


def reduce_axes(b: Builder, x: Tensor, axes: Sequence[int], kind: str, dtype: DType | None = None) -> Tensor:
    """Combine a stored tensor's values along sorted `axes`, which the result keeps with length 1."""
    dtype = x.dtype if dtype is None else dtype
    kept_shape = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))
    count = math.prod(x.shape[axis] for axis in axes)
    if count == 1:
        return b.map(expr.load(x).cast(dtype), kept_shape)
    before = [axis for axis in range(axes[-1]) if axis not in axes]
    inner = math.prod(x.shape[axes[-1] + 1 :])
    gathered = b.transpose(x, [*before, *axes, *range(axes[-1] + 1, x.rank)])
    flat = b.reshape(gathered, (x.type.size // count // inner, count, inner))
    shape = kept_shape if inner in (1, kept_shape[-1]) else (flat.shape[0], inner)
    return b.reshape(b.compute(Reduce, shape, expr.result(dtype), flat, kind), kept_shape)


def sum_type(dtype: DType, count: int) -> DType:
    """One that holds the sum of `count` values, or of their differences from a zero point."""
    if dtype == FLOAT32:
        return FLOAT32
    return INT32 if count << 8 * dtype.itemsize < 2**31 else INT64


@rule("SUM", "MEAN")
def total(b: Builder, op: Reduction, out: TensorType, x: Tensor, axis: Tensor) -> Tensor:
    axes = op.axes(x, axis)
    count = op.count(x, axes)
    divisor = count if op.name == "MEAN" else 1
    dtype = x.dtype if x.dtype == INT32 and divisor == 1 else sum_type(x.dtype, count)
    sums = reduce_axes(b, b.stored(x), axes, "add", dtype)
    value = expr.load(sums)
    if x.dtype == FLOAT32:
        return b.map(value * (1 / divisor), sums.shape)
    value -= count * (b.zero_point(x.type) if is_quantized(out) else b.stored_value(out, 0))
    if is_quantized(out):
        multiplier = cap_multiplier(x.type.scale / out.scale / divisor)
        return b.map(b.rounded(value.cast(FLOAT32) * multiplier, out), sums.shape)
    return b.from_raw((value / divisor if divisor > 1 else value).cast(out.dtype), sums.shape)


@rule("REDUCE_PROD")
def product(b: Builder, op: ReduceProd, out: TensorType, x: Tensor, axis: Tensor) -> Tensor:
    axes = op.axes(x, axis)
    if not is_quantized(out):
        products = reduce_axes(b, b.map(b.raw(x), x.shape), axes, "mul")
        return b.from_raw(expr.load(products), products.shape)
    count = op.count(x, axes)
    if count > MAX_QUANTIZED_FACTORS:
        raise Unsupported(f"a quantised product of more than {MAX_QUANTIZED_FACTORS} values, which rounds after each")
    multiplier, shift = map(int, wide_multiplier(np.array(op.multiplier(out, x.type, count))))

    def rescaled(value: expr.Expr) -> expr.Expr:
        return (value * multiplier + (1 << shift - 1)).apply("shr", shift)

    kept = [i for i in range(x.rank) if i not in axes]
    rows = b.reshape(b.transpose(b.stored(x), [*axes, *kept]), (count, out.size))
    value, *factors = (
        expr.centered(expr.load(row), b.zero_point(x.type), INT64) for row in b.views(rows, list, [None] * count)
    )
    for factor in factors:
        value = rescaled(value * factor).clamp(INT32_MIN, INT32_MAX)
    stored = (rescaled(value) + out.zero_point).clamp(*expr.limits(out.dtype))
    return b.from_raw(stored.cast(out.dtype), (out.size,))


def _ordered(b: Builder, x: Tensor) -> Tensor:
    """The stored values, in a type that has a maximum."""
    return b.map(b.raw(x).cast(UINT8), x.shape) if x.dtype == BOOL else b.stored(x)


@rule("REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL")
def extreme(b: Builder, op: Reduction, out: TensorType, x: Tensor, axis: Tensor) -> Tensor:
    kind = "max" if op.name in ("REDUCE_MAX", "REDUCE_ANY") else "min"
    found = reduce_axes(b, _ordered(b, x), op.axes(x, axis), kind)
    if x.dtype == FLOAT32:  # The reference starts from a finite value.
        return b.map(expr.load(found).apply(kind, float(Extreme.limits(FLOAT32)[kind == "min"])), found.shape)
    return b.map(expr.load(found).cast(b.stored_dtype(out)), found.shape)


@rule("ARG_MAX", "ARG_MIN")
def index_of_extreme(b: Builder, op: ArgExtreme, out: TensorType, x: Tensor, axis: Tensor) -> Tensor:
    along, values = single_axis(x, axis), _ordered(b, x)
    count = x.shape[along]
    best = reduce_axes(b, values, [along], "max" if op.largest else "min")
    dtype = INT16 if x.dtype.itemsize <= 2 and count <= 2**15 else INT32
    positions = expr.constant(np.arange(count, dtype=dtype).reshape(-1, *[1] * (x.rank - along - 1)))
    # The others stand in as the last index, so that the answer is in range even where a NaN equals nothing.
    hits = b.map(expr.load(values).equals(expr.load(best)).select(expr.load(positions), count - 1), x.shape)
    return b.map(expr.load(reduce_axes(b, hits, [along], "min")).cast(out.dtype), best.shape)
