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

MAX_QUANTIZED_FACTORS = 9  # Each factor of a quantised product is a term of one formula, which must stay short.


def reduce_axes(builder: Builder, x: Tensor, axes: Sequence[int], kind: str, dtype: DType | None = None) -> Tensor:
    """Combine a stored tensor's values along sorted `axes`, which the result keeps with length 1."""
    dtype = x.dtype if dtype is None else dtype
    kept_shape = tuple(1 if axis in axes else length for axis, length in enumerate(x.shape))
    count = math.prod(x.shape[axis] for axis in axes)
    if count == 1:
        return builder.map(expr.load(x).cast(dtype), kept_shape)
    # The reduced axes are gathered in the middle of [outer, count, inner], where the last of them already is.
    before = [axis for axis in range(axes[-1]) if axis not in axes]
    inner = math.prod(x.shape[axes[-1] + 1 :])
    gathered = builder.transpose(x, [*before, *axes, *range(axes[-1] + 1, x.rank)])
    flat = builder.reshape(gathered, (x.type.size // count // inner, count, inner))
    shape = kept_shape if inner in (1, kept_shape[-1]) else (flat.shape[0], inner)
    return builder.reshape(builder.compute(Reduce, shape, expr.result(dtype), flat, kind), kept_shape)


def sum_type(dtype: DType, count: int) -> DType:
    """Return a dtype that holds the sum of `count` values, or of their differences from a zero point."""
    if dtype == FLOAT32:
        return FLOAT32
    value_range = 1 << (8 * dtype.itemsize)
    return INT32 if count * value_range <= INT32_MAX else INT64


@rule("SUM", "MEAN")
def total(builder: Builder, op: Reduction, out: TensorType, x: Tensor, axis: Tensor) -> Tensor:
    axes = op.axes(x, axis)
    count = op.count(x, axes)
    divisor = count if op.name == "MEAN" else 1
    dtype = x.dtype if x.dtype == INT32 and divisor == 1 else sum_type(x.dtype, count)
    sums = reduce_axes(builder, builder.stored(x), axes, "add", dtype)
    value = expr.load(sums)
    if x.dtype == FLOAT32:
        return builder.map(value if divisor == 1 else expr.mean(value, divisor), sums.shape)
    if is_quantized(out):
        value -= count * builder.zero_point(x.type)
        multiplier = cap_multiplier(x.type.scale / out.scale / divisor)
        return builder.map(builder.rounded(value.cast(FLOAT32) * multiplier, out), sums.shape)
    value -= count * builder.stored_value(out, 0)
    if divisor > 1:
        value /= divisor
    return builder.from_raw(value.cast(out.dtype), sums.shape)


@rule("REDUCE_PROD")
def product(builder: Builder, op: ReduceProd, out: TensorType, x: Tensor, axis: Tensor) -> Tensor:
    axes = op.axes(x, axis)
    if not is_quantized(out):
        products = reduce_axes(builder, builder.map(builder.raw(x), x.shape), axes, "mul")
        return builder.from_raw(expr.load(products), products.shape)
    count = op.count(x, axes)
    if count > MAX_QUANTIZED_FACTORS:
        raise Unsupported(f"a quantised product of more than {MAX_QUANTIZED_FACTORS} values, which rounds after each")
    multiplier, shift = map(int, wide_multiplier(np.array(op.multiplier(out, x.type, count))))

    def rescaled(value: expr.Expr) -> expr.Expr:
        return (value * multiplier + (1 << (shift - 1))).apply("shr", shift)

    kept = [i for i in range(x.rank) if i not in axes]
    rows = builder.reshape(builder.transpose(builder.stored(x), [*axes, *kept]), (count, out.size))
    factors = [
        expr.centered(expr.load(row), builder.zero_point(x.type), INT64)
        for row in builder.views(rows, list, [None] * count)
    ]
    value = factors[0]
    for factor in factors[1:]:
        value = rescaled(value * factor).clamp(INT32_MIN, INT32_MAX)
    stored = (rescaled(value) + out.zero_point).clamp(*expr.limits(out.dtype))
    return builder.from_raw(stored.cast(out.dtype), (out.size,))


def _ordered(builder: Builder, x: Tensor) -> Tensor:
    """Return the stored values in a dtype that has a maximum."""
    return builder.map(builder.raw(x).cast(UINT8), x.shape) if x.dtype == BOOL else builder.stored(x)


@rule("REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL")
def extreme(builder: Builder, op: Reduction, out: TensorType, x: Tensor, axis: Tensor) -> Tensor:
    kind = "max" if op.name in ("REDUCE_MAX", "REDUCE_ANY") else "min"
    extremes = reduce_axes(builder, _ordered(builder, x), op.axes(x, axis), kind)
    if x.dtype == FLOAT32 and isinstance(op, Extreme):  # TFLite's reference starts from a finite value.
        lowest, highest = op.limits(FLOAT32)
        start = lowest if kind == "max" else highest
        return builder.map(expr.load(extremes).apply(kind, float(start)), extremes.shape)
    return builder.map(expr.load(extremes).cast(builder.stored_dtype(out)), extremes.shape)


@rule("ARG_MAX", "ARG_MIN")
def index_of_extreme(builder: Builder, op: ArgExtreme, out: TensorType, x: Tensor, axis: Tensor) -> Tensor:
    along = single_axis(x, axis)
    values = _ordered(builder, x)
    count = x.shape[along]
    best = reduce_axes(builder, values, [along], "max" if op.largest else "min")
    dtype = INT16 if x.dtype.itemsize <= 2 and count <= 2**15 else INT32
    positions = expr.constant(np.arange(count, dtype=dtype).reshape(-1, *[1] * (x.rank - along - 1)))
    # The others stand in as the last index, so that the answer is in range even where a NaN equals nothing.
    is_best = expr.load(values).equals(expr.load(best))
    hits = builder.map(is_best.select(expr.load(positions), count - 1), x.shape)
    return builder.map(expr.load(reduce_axes(builder, hits, [along], "min")).cast(out.dtype), best.shape)
