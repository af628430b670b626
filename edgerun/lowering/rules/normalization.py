"""Operators that scale each row of the last axis by a function of that row."""

from functools import reduce

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, INT64, Array, DType, Quant, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.ops import Operator, Unsupported
from edgerun.ops.lookup import INT16_MAX
from edgerun.ops.normalization import Exponentials, L2Normalization, Softmax, int16_softmax_tables

_ONE = 2**19  # The reference sums the exponentials of 8-bit values as multiples of its inverse.
_MAX_INT16_ROW = 2**16  # Any longer, and its sum may not fit int32.


def _row_sums(b: Builder, x: Tensor, dtype: DType | None = None) -> Expr:
    return expr.load(reduce_axes(b, x, [x.rank - 1], "add", dtype))


def _for_each_row(b: Builder, value: Expr, x: Tensor) -> Expr:
    """Computed once for a row of `x`, not for each of its values."""
    return expr.load(b.map(value, (*x.shape[:-1], 1)))


def _less_maximum(b: Builder, x: Tensor, dtype: DType = FLOAT32) -> Expr:
    """The stored values less the largest of their row."""
    largest = reduce_axes(b, b.stored(x), [x.rank - 1], "max")
    return expr.load(b.stored(x)).cast(dtype) - _for_each_row(b, expr.load(largest).cast(dtype), x)


def _powers(b: Builder, x: Tensor, exponents: Expr) -> Tensor:
    """Rounded as the reference's are, which shows in the sum of a long row."""
    powers = exponents.apply("exp")
    return b.map(powers if x.dtype == FLOAT32 else (powers * _ONE).apply("round"), x.shape)


@rule("SOFTMAX")
def softmax(b: Builder, op: Softmax, out: TensorType, x: Tensor) -> Tensor:
    if x.dtype == INT16:
        return _softmax_int16(b, op, x)
    if x.dtype == FLOAT32:
        gain, whole = op.beta, 1
    else:  # The result spans its type, whatever quantisation it declares.
        limits = np.iinfo(out.dtype)
        gain, whole = min(op.beta * x.type.scale, 32), 2**limits.bits
        out = TensorType(out.shape, out.dtype, Quant.of(1 / whole, limits.min))
    powers = _powers(b, x, _less_maximum(b, x) * gain)
    inverse = _for_each_row(b, expr.number(whole) / _row_sums(b, powers), x)
    return b.map(b.rounded(expr.load(powers) * inverse, out, bounded=True), x.shape)


def _softmax_int16(b: Builder, op: Softmax, x: Tensor) -> Tensor:
    """The reference's integer arithmetic, step for step."""
    if x.shape[-1] > _MAX_INT16_ROW:
        raise Unsupported(f"int16 rows of more than {_MAX_INT16_ROW} values")
    table = op.int16_powers(x.type, np.arange(2**16)).astype(np.int16)
    varying = np.flatnonzero(table != table[-1]).max(initial=-1) + 1  # Indices are clamped, so the flat end can go.
    powers = b.map(expr.gather(-_less_maximum(b, x, INT32), table[: varying + 1]), x.shape)
    sums = _row_sums(b, powers, INT32)
    doublings = range(14, (x.shape[-1] * INT16_MAX).bit_length())  # A row's largest power is about 2 ** 15.
    top_bit = reduce(Expr.__add__, ((sums.like(1 << bit) <= sums).cast(INT32) for bit in doublings)) + 13
    exponent = _for_each_row(b, top_bit, x)
    mantissa = (sums.cast(INT64).apply("shl", 17).apply("shr", exponent.cast(INT64)).cast(INT32) + 1).apply("shr", 1)
    inverse = _for_each_row(b, _interpolate(int16_softmax_tables()[1], (mantissa - 2**16).clamp(0, 2**16 - 1)), x)
    shares = (expr.load(powers).cast(INT32) * inverse + exponent.like(1).apply("shl", exponent - 1)).apply(
        "shr", exponent
    )
    return b.map(shares.clamp(0, INT16_MAX).cast(INT16), x.shape)


def _interpolate(table: Array, position: Expr) -> Expr:
    """Between the entries of a table, which lie 128 positions apart."""
    segment, entries = position.apply("shr", 7), table.astype(np.int32)
    rise = expr.gather(segment, np.diff(entries)) * position.apply("and", 127)
    return expr.gather(segment, entries) + (rise + 64).apply("shr", 7)


@rule("LOG_SOFTMAX")
def log_softmax(b: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    below = _less_maximum(b, x)
    if x.dtype == FLOAT32:
        return b.map(below - _for_each_row(b, _row_sums(b, _powers(b, x, below)).apply("log"), x), x.shape)
    exponents = below * min(x.type.scale, 32)
    log_sums = _for_each_row(b, (_row_sums(b, _powers(b, x, exponents)) * (1 / _ONE)).apply("log"), x)
    counted = below.like(-min(Exponentials(x.type.scale).widest_gap, 255)) <= below
    return b.map(b.rounded(counted.select((exponents - log_sums) * 16, -255), out, bounded=True), x.shape)


@rule("L2_NORMALIZATION")
def l2_normalization(b: Builder, op: L2Normalization, out: TensorType, x: Tensor) -> Tensor:
    steps = b.steps(x)
    least, gain = (op.EPSILON, 1) if x.dtype == FLOAT32 else (1, 128)
    norms = _row_sums(b, b.map(steps * steps, x.shape)).apply("sqrt").apply("max", least)
    return b.map(b.rounded(steps * _for_each_row(b, norms.like(gain) / norms, x), out, bounded=True), x.shape)
