"""Pools. One whose window covers the whole image is a reduction."""

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, Array, Tensor, TensorType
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

_MAX_EXACT_INT16_TERMS = 512  # float32 can add up this many int16 values without rounding.
_TIE_NUDGE = 1 + 2**-21  # This factor, a few float32 roundings from 1, moves a tie away from zero.


def round_half_away(builder: Builder, raw: Expr, out: TensorType, activation: Activation = Activation.NONE) -> Expr:
    """Round a float32 formula that is in the range of the file's integers, with ties going away from zero."""
    low, high = activation.stored_bounds(out)
    rounding = Rounding(
        zero_point=builder.stored_value(out, 0),
        low=builder.stored_value(out, int(low)),
        high=builder.stored_value(out, int(high)),
        bounded=True,
    )
    return expr.quantize(raw * _TIE_NUDGE, builder.stored_dtype(out), rounding)


def _is_global(op: Pool2D, x: Tensor) -> bool:
    return all(window_sizes(slide).tolist() == [slide.size] for slide in op.slides(x))


def _pool(builder: Builder, op: Pool2D, out: TensorType, x: Tensor, value: Expr, kind: str) -> Tensor:
    rows, columns = op.slides(x)
    batch, height, width, channels = x.shape
    if _is_global(op, x):
        flat = builder.reshape(x, (batch, height * width, channels))
        return builder.compute(Reduce, out.shape, value, flat, "add" if kind == "sum" else kind)
    if columns.taps > MAX_WINDOW:
        raise Unsupported(f"its window is more than {MAX_WINDOW} wide")
    return builder.compute(Pool, out.shape, value, x, rows, columns, kind)


def _counts(op: Pool2D, x: Tensor) -> Array:
    """Return how many inputs go into each output, as [rows, columns, 1]."""
    rows, columns = op.slides(x)
    return np.multiply.outer(window_sizes(rows), window_sizes(columns))[..., None]


@rule("MAX_POOL_2D")
def max_pool(builder: Builder, op: Pool2D, out: TensorType, x: Tensor) -> Tensor:
    low, high = op.fused_activation_function.stored_bounds(out)
    value = expr.result(builder.stored_dtype(out)).clamp(
        builder.stored_value(out, low), builder.stored_value(out, high)
    )
    return _pool(builder, op, out, builder.stored(x), value, "max")


@rule("AVERAGE_POOL_2D")
def average_pool(builder: Builder, op: Pool2D, out: TensorType, x: Tensor) -> Tensor:
    counts = _counts(op, x)
    inverse_counts = expr.load_constant(1 / counts, FLOAT32)
    sums = expr.result(FLOAT32)
    activation = op.fused_activation_function
    if x.dtype == FLOAT32:
        value = builder.rounded(expr.mean(sums, counts), out, activation)
    elif x.dtype == INT16:
        value = _exact_mean(op, x, counts).clamp(*activation.stored_bounds(out)).cast(INT16)
    else:
        if builder.flips(x.dtype):  # Ties must go away from the zero of the file's own dtype.
            sums -= expr.load_constant(counts * builder.stored_value(out, 0), FLOAT32)
        value = round_half_away(builder, sums * inverse_counts, out, activation)
    return _pool(builder, op, out, builder.stored(x), value, "sum")


def _exact_mean(op: Pool2D, x: Tensor, counts: Array) -> Expr:
    """Average int16 values in integers. Their steps are too fine for float32 to round as the reference does."""
    if _is_global(op, x):
        sums = expr.result(sum_type(x.dtype, int(counts.max())))
    elif counts.max() <= _MAX_EXACT_INT16_TERMS:
        sums = expr.result(FLOAT32).cast(INT32)
    else:
        raise Unsupported(f"its window holds more than {_MAX_EXACT_INT16_TERMS} int16 values")
    half = expr.load_constant(counts // 2, sums.dtype)
    return (sums + (sums < 0).select(-half, half)) / expr.load_constant(counts, sums.dtype)


@rule("L2_POOL_2D")
def l2_pool(builder: Builder, op: Pool2D, out: TensorType, x: Tensor) -> Tensor:
    mean = expr.result(FLOAT32) * expr.load_constant(1 / _counts(op, x), FLOAT32)
    value = builder.rounded(mean.apply("sqrt"), out, op.fused_activation_function)
    return _pool(builder, op, out, builder.map(builder.real(x) * builder.real(x)), value, "sum")
