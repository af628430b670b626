"""Filters of int16 inputs and int8 weights, in LiteRT's own integer arithmetic.

A step of int16 is so fine that float32 would round a fair share of the outputs the other way.
"""

from dataclasses import replace

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT16, INT32, INT64, UINT8, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.rules.filter_geometry import Geometry
from edgerun.lowering.rules.fixed_point import integers, rescale_formula
from edgerun.ops import Unsupported
from edgerun.ops.base import Activation
from edgerun.ops.fixed_point import rescale
from edgerun.ops.weighted import MAX_BIAS, Rescaler, applied_multipliers, rescale_wide, wide_multiplier

_MAX_SUM = 1 << 40
_FRACTION_BITS = 46  # With these, anything that does not saturate int16 still fits int64.


def int16_filter(
    b: Builder,
    out: TensorType,
    activation: Activation,
    factors: Array,
    bias: Array,
    multipliers: Array,
    rescaler: Rescaler,
    at: Geometry,
) -> Tensor:
    reach = int(at.channel_sums(np.abs(factors)).max())
    largest = (reach << 15) + max(int(bias.max()), -int(bias.min()))
    if reach * 255 >= 2**31:
        raise Unsupported("its sums could overflow")
    if rescaler is rescale_wide and (narrow := _rescale_wide_in_words(bias, multipliers, largest)) is not None:
        return at.layer(b, narrow.clamp(*activation.stored_bounds(out)).cast(INT16), factors)

    sums, zero_point = expr.result(INT32).cast(INT64), 0
    if reach << 15 >= 2**31:  # Then the input's high and low bytes are summed apart.
        words = expr.load(at.x)
        high, low = (b.from_raw(v, at.x.shape) for v in (words.apply("shr", 8).cast(INT8), words.cast(UINT8)))
        high_zero, zero_point = (b.zero_point(TensorType((), dtype)) for dtype in (INT8, UINT8))
        upper = replace(at, x=high).layer(b, expr.result(INT32), factors, zero_point=high_zero)
        sums, at = sums + expr.load(upper).cast(INT64).apply("shl", 8), replace(at, x=low)

    if largest >= _MAX_SUM:  # The bias is counted in the tiny steps of a dead input, too many to multiply in int64.
        total = (sums + integers(np.clip(bias, -MAX_BIAS, MAX_BIAS))).cast(FLOAT32)
        steps = total * expr.load(expr.constant(applied_multipliers(rescaler, multipliers)))
        return at.layer(b, b.rounded(steps, out, activation), factors, zero_point=zero_point)
    if rescaler is rescale_wide:
        steps = _rescale_wide(sums, bias, multipliers)
    elif rescaler is rescale:
        steps = rescale_formula(sums + integers(bias), multipliers)
    else:
        steps = _rescale_exactly(sums + integers(bias), multipliers, largest)
    if largest * multipliers.max() < 2**30:  # Few machines compare 64-bit lanes quickly.
        steps = steps.cast(INT32)
    return at.layer(b, steps.clamp(*activation.stored_bounds(out)).cast(INT16), factors, zero_point=zero_point)


def _rescale_wide_in_words(bias: Array, real: Array, largest: int) -> Expr | None:
    """`rescale_wide` of the layer's result plus `bias` in 32-bit arithmetic, which is faster, if that is enough."""
    multiplier, shift = wide_multiplier(real)
    rounding = 1 << (shift - 1)
    if shift.min() < 15 or largest + (int(rounding.max()) >> 15) + 2**16 >= 2**31:
        return None
    sums, factor, addend = expr.result(INT32), integers(multiplier, INT32), bias * multiplier + rounding
    low = sums.apply("and", 0x7FFF) * factor + integers(addend & 0x7FFF, INT32)
    high = sums.apply("shr", 15) * factor + integers(addend >> 15, INT32)
    return (high + low.apply("shr", 15)).apply("shr", integers(shift - 15, INT32))


def _rescale_wide(sums: Expr, bias: Array, real: Array) -> Expr:
    """`rescale_wide` of sums + bias."""
    multiplier, shift = wide_multiplier(real)
    addend = bias * multiplier + (1 << (shift - 1))
    return (sums * integers(multiplier) + integers(addend)).apply("shr", integers(shift))


def _rescale_exactly(sums: Expr, real: Array, largest: int) -> Expr:
    """round_half_away(sums * real) as double precision gives it, from a multiplier in two words.

    The multiplier is rounded up, so that a product which double precision would round to a tie reaches it.
    """
    spare = 62 - largest.bit_length()
    fraction, whole = np.modf(np.ldexp(np.nextafter(real, np.inf), _FRACTION_BITS))
    saturating = np.ceil(2**15 / np.maximum(real, 2**15 / _MAX_SUM))
    size = sums.apply("abs").apply("min", integers(saturating))
    product = size * integers(whole) + (size * integers(np.ceil(np.ldexp(fraction, spare)))).apply("shr", spare)
    steps = (product + (1 << _FRACTION_BITS - 1)).apply("shr", _FRACTION_BITS)
    return (sums < 0).select(-steps, steps)
