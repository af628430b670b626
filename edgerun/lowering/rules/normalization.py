"""Operators that scale each row of the last axis by a function of that row."""

from functools import reduce

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, INT64, Array, DType, Quant, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.elementwise import real_power
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.ops import Operator, Unsupported
from edgerun.ops.lookup import INT16_MAX
from edgerun.ops.normalization import (
    Exponentials,
    L2Normalization,
    LocalResponseNormalization,
    Softmax,
    int16_softmax_tables,
)

_ONE = 2**19  # The reference sums the exponentials of 8-bit values in a fixed-point format in which this is 1.
_MAX_GAIN = 32  # The reference's multiplier saturates here, where a gap of one step already has no share.
_MAX_RADIUS = 15  # Channels. A kernel reads all of a window's at once.
_USUAL_BETA = 0.75  # AlexNet's. Two square roots give that power.
_MAX_INT16_ROW = 2**16  # Any longer, and its sum may not fit int32.


def _row_sums(builder: Builder, x: Tensor, dtype: DType | None = None) -> Expr:
    return expr.load(reduce_axes(builder, x, [x.rank - 1], "add", dtype))


def _for_each_row(builder: Builder, value: Expr, x: Tensor) -> Expr:
    """Store a value once for each row of `x`, so that it is not computed again for each element."""
    return expr.load(builder.map(value, (*x.shape[:-1], 1)))


def _less_maximum(builder: Builder, x: Tensor, dtype: DType = FLOAT32) -> Expr:
    """Compute the stored values less the largest of their row."""
    largest = reduce_axes(builder, builder.stored(x), [x.rank - 1], "max")
    stored = expr.load(builder.stored(x))
    values = expr.centered(stored, 0, dtype) if x.dtype.itemsize == 1 and dtype == FLOAT32 else stored.cast(dtype)
    return values - _for_each_row(builder, expr.load(largest).cast(dtype), x)


def _powers(builder: Builder, x: Tensor, exponents: Expr) -> Tensor:
    """Store exponentials. Quantised ones are rounded as the reference's are, which shows in a long row's sum."""
    powers = exponents.apply("exp")
    return builder.map(powers if x.dtype == FLOAT32 else (powers * _ONE).apply("round"), x.shape)


@rule("SOFTMAX")
def softmax(builder: Builder, op: Softmax, out: TensorType, x: Tensor) -> Tensor:
    if x.dtype == INT16:
        return _softmax_int16(builder, op, x)
    if x.dtype == FLOAT32:
        gain = op.beta
        steps_in_one = 1
    else:  # The result spans its type, whatever quantisation it declares.
        limits = np.iinfo(out.dtype)
        gain = min(op.beta * x.type.scale, _MAX_GAIN)
        steps_in_one = 2**limits.bits
        out = TensorType(out.shape, out.dtype, Quant.of(1 / steps_in_one, limits.min))
    powers = _powers(builder, x, _less_maximum(builder, x) * gain)
    inverse = _for_each_row(builder, expr.number(steps_in_one) / _row_sums(builder, powers), x)
    return builder.map(builder.rounded(expr.load(powers) * inverse, out, bounded=True), x.shape)


def _softmax_int16(builder: Builder, op: Softmax, x: Tensor) -> Tensor:
    """Follow the reference's integer arithmetic, step for step."""
    if x.shape[-1] > _MAX_INT16_ROW:
        raise Unsupported(f"int16 rows of more than {_MAX_INT16_ROW} values")
    table = op.int16_powers(x.type, np.arange(2**16)).astype(np.int16)
    varying = np.flatnonzero(table != table[-1]).max(initial=-1) + 1  # Indices are clamped, so the flat end can go.
    powers = builder.map(expr.gather(-_less_maximum(builder, x, INT32), table[: varying + 1]), x.shape)
    sums = _row_sums(builder, powers, INT32)
    # The position of each sum's top bit is found by counting. A row's largest power is about 2 ** 15.
    possible_bits = range(14, (x.shape[-1] * INT16_MAX).bit_length())
    reached = [(sums.like(1 << bit) <= sums).cast(INT32) for bit in possible_bits]
    exponent = _for_each_row(builder, reduce(Expr.__add__, reached) + 13, x)

    doubled_mantissa = sums.cast(INT64).apply("shl", 17).apply("shr", exponent.cast(INT64)).cast(INT32)
    mantissa = (doubled_mantissa + 1).apply("shr", 1)  # In [1, 2], in steps of 2 ** -16.
    _, inverse_table = int16_softmax_tables()
    inverse = _for_each_row(builder, _interpolate(inverse_table, (mantissa - 2**16).clamp(0, 2**16 - 1)), x)
    half = exponent.like(1).apply("shl", exponent - 1)
    shares = (expr.load(powers).cast(INT32) * inverse + half).apply("shr", exponent)
    return builder.map(shares.clamp(0, INT16_MAX).cast(INT16), x.shape)


def _interpolate(table: Array, position: Expr) -> Expr:
    """Interpolate between the entries of a table, which lie 128 positions apart."""
    segment = position.apply("shr", 7)
    entries = table.astype(np.int32)
    rise = expr.gather(segment, np.diff(entries)) * position.apply("and", 127)
    return expr.gather(segment, entries) + (rise + 64).apply("shr", 7)


@rule("LOG_SOFTMAX")
def log_softmax(builder: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    below = _less_maximum(builder, x)
    if x.dtype == FLOAT32:
        sums = _row_sums(builder, _powers(builder, x, below))
        return builder.map(below - _for_each_row(builder, sums.apply("log"), x), x.shape)
    exponents = below * min(x.type.scale, _MAX_GAIN)
    sums = _row_sums(builder, _powers(builder, x, exponents)) * (1 / _ONE)
    log_sums = _for_each_row(builder, sums.apply("log"), x)
    widest_gap = min(Exponentials(x.type.scale).widest_gap, 255)
    counted = below.like(-widest_gap) <= below
    steps = counted.select((exponents - log_sums) * 16, -255)  # The output's scale is 1 / 16.
    return builder.map(builder.rounded(steps, out, bounded=True), x.shape)


@rule("L2_NORMALIZATION")
def l2_normalization(builder: Builder, op: L2Normalization, out: TensorType, x: Tensor) -> Tensor:
    steps = builder.steps(x)
    least_norm = op.EPSILON if x.dtype == FLOAT32 else 1
    gain = 1 if x.dtype == FLOAT32 else 128  # A quantised output's scale is 1 / 128.
    norms = _row_sums(builder, builder.map(steps * steps, x.shape)).apply("sqrt").apply("max", least_norm)
    factors = _for_each_row(builder, norms.like(gain) / norms, x)
    return builder.map(builder.rounded(steps * factors, out, bounded=True), x.shape)


@rule("LOCAL_RESPONSE_NORMALIZATION")
def local_response(builder: Builder, op: LocalResponseNormalization, out: TensorType, x: Tensor) -> Tensor:
    channels = x.shape[-1]
    radius = min(op.radius, channels - 1)
    if radius > _MAX_RADIUS:
        raise Unsupported(f"its radius must be at most {_MAX_RADIUS}")
    values = builder.raw(x)
    squares = builder.pad(builder.map(values * values, x.shape), [(0, 0)] * (x.rank - 1) + [(radius, radius)], 0)
    starts = range(2 * radius + 1)
    shifted = builder.views(squares, lambda array: [array[..., i : i + channels] for i in starts], [None] * len(starts))
    divisors = reduce(Expr.__add__, map(expr.load, shifted)) * op.alpha + op.bias
    if op.beta == _USUAL_BETA:
        root = divisors.apply("sqrt")
        return builder.map(values / (root * root.apply("sqrt")), x.shape)
    return builder.map(values * real_power(divisors, expr.number(-op.beta)), x.shape)
