"""Pools."""

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, Array, DType, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr, Rounding
from edgerun.lowering.layers import Pool, Reduce
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filters import MAX_WINDOW
from edgerun.lowering.rules.reduction import sum_type
from edgerun.ops import Unsupported
from edgerun.ops.base import Activation
from edgerun.ops.pooling import Pool2D, window_sizes

_MAX_EXACT_INT16_TERMS = 512  # That float32 can add up without rounding.


def round_half_away(b: Builder, raw: Expr, out: TensorType, activation: Activation = Activation.NONE) -> Expr:
    """What to store for a float32 in the range of the file's integers. A nudge outward settles the many ties."""
    zero, low, high = (b.stored_value(out, int(value)) for value in (0, *activation.stored_bounds(out)))
    return expr.quantize(raw * (1 + 2**-21), b.stored_dtype(out), Rounding(zero, low, high, bounded=True))


def _is_global(op: Pool2D, x: Tensor) -> bool:
    return all(window_sizes(slide).tolist() == [slide.size] for slide in op.slides(x))


def _pool(b: Builder, op: Pool2D, out: TensorType, x: Tensor, value: Expr, kind: str) -> Tensor:
    rows, columns = op.slides(x)
    batch, height, width, channels = x.shape
    if _is_global(op, x):
        flat = b.reshape(x, (batch, height * width, channels))
        return b.compute(Reduce, out.shape, value, flat, "add" if kind == "sum" else kind)
    if columns.taps > MAX_WINDOW:
        raise Unsupported(f"its window is more than {MAX_WINDOW} wide")
    return b.compute(Pool, out.shape, value, x, rows, columns, kind)


def _counts(op: Pool2D, x: Tensor) -> Array:
    """How many inputs go into each output."""
    return np.multiply.outer(*map(window_sizes, op.slides(x)))[..., None]


def _known(values: Array, dtype: DType = FLOAT32) -> Expr:
    return expr.load(expr.constant(values.astype(dtype)))


@rule("MAX_POOL_2D")
def max_pool(b: Builder, op: Pool2D, out: TensorType, x: Tensor) -> Tensor:
    low, high = (b.stored_value(out, bound) for bound in op.fused_activation_function.stored_bounds(out))
    return _pool(b, op, out, b.stored(x), expr.result(b.stored_dtype(out)).clamp(low, high), "max")


@rule("AVERAGE_POOL_2D")
def average_pool(b: Builder, op: Pool2D, out: TensorType, x: Tensor) -> Tensor:
    counts, sums, activation = _counts(op, x), expr.result(FLOAT32), op.fused_activation_function
    if x.dtype == FLOAT32:
        value = b.rounded(sums * _known(1 / counts), out, activation)
    elif x.dtype == INT16:
        value = _exact_mean(op, x, counts).clamp(*activation.stored_bounds(out)).cast(INT16)
    else:
        raw_sums = sums - _known(counts * b.stored_value(out, 0)) if b.flips(x.dtype) else sums
        value = round_half_away(b, raw_sums * _known(1 / counts), out, activation)
    return _pool(b, op, out, b.stored(x), value, "sum")


def _exact_mean(op: Pool2D, x: Tensor, counts: Array) -> Expr:
    """Of int16 values, whose steps are too fine for a float32 quotient to round as the reference does."""
    if _is_global(op, x):
        sums = expr.result(sum_type(x.dtype, int(counts.max())))
    elif counts.max() <= _MAX_EXACT_INT16_TERMS:
        sums = expr.result(FLOAT32).cast(INT32)
    else:
        raise Unsupported(f"its window holds more than {_MAX_EXACT_INT16_TERMS} int16 values")
    half = _known(counts // 2, sums.dtype)
    return (sums + (sums < 0).select(-half, half)) / _known(counts, sums.dtype)


@rule("L2_POOL_2D")
def l2_pool(b: Builder, op: Pool2D, out: TensorType, x: Tensor) -> Tensor:
    mean = expr.result(FLOAT32) * _known(1 / _counts(op, x))
    value = b.rounded(mean.apply("sqrt"), out, op.fused_activation_function)
    return _pool(b, op, out, b.map(b.real(x) * b.real(x)), value, "sum")
