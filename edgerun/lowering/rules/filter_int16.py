"""Filters of int16 inputs and int8 weights, in LiteRT's own integer arithmetic.

A step of int16 is so fine that float32 would round a fair share of the outputs the other way.
"""

from dataclasses import replace

import numpy as np

from edgerun.graph import INT8, INT16, INT32, INT64, UINT8, Array, DType, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.rules.filter_geometry import Geometry
from edgerun.ops import Unsupported
from edgerun.ops.base import Activation
from edgerun.ops.fixed_point import quantize_multiplier, rescale
from edgerun.ops.weighted import Rescaler, rescale_wide, wide_multiplier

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
    if reach * 255 >= 2**31 or largest >= _MAX_SUM:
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

    if rescaler is rescale_wide:
        steps = _rescale_wide(sums, bias, multipliers)
    elif rescaler is rescale:
        steps = _rescale(sums + _vector(bias), multipliers)
    else:
        steps = _rescale_exactly(sums + _vector(bias), multipliers, largest)
    if largest * multipliers.max() < 2**30:  # Few machines compare 64-bit lanes quickly.
        steps = steps.cast(INT32)
    return at.layer(b, steps.clamp(*activation.stored_bounds(out)).cast(INT16), factors, zero_point=zero_point)


def _vector(values: Array, dtype: DType = INT64) -> Expr:
    return expr.load(expr.constant(values.astype(dtype)))


def _rescale_wide_in_words(bias: Array, real: Array, largest: int) -> Expr | None:
    """`rescale_wide` of the layer's result plus `bias` in 32-bit arithmetic, which is faster, if that is enough."""
    multiplier, shift = wide_multiplier(real)
    rounding = 1 << (shift - 1)
    if shift.min() < 15 or largest + (int(rounding.max()) >> 15) + 2**16 >= 2**31:
        return None
    sums, factor, addend = expr.result(INT32), _vector(multiplier, INT32), bias * multiplier + rounding
    low = sums.apply("and", 0x7FFF) * factor + _vector(addend & 0x7FFF, INT32)
    high = sums.apply("shr", 15) * factor + _vector(addend >> 15, INT32)
    return (high + low.apply("shr", 15)).apply("shr", _vector(shift - 15, INT32))


def _rescale_wide(sums: Expr, bias: Array, real: Array) -> Expr:
    """`rescale_wide` of sums + bias."""
    multiplier, shift = wide_multiplier(real)
    return (sums * _vector(multiplier) + _vector(bias * multiplier + (1 << (shift - 1)))).apply("shr", _vector(shift))


def _rescale(sums: Expr, real: Array) -> Expr:
    """`fixed_point.rescale`, which rounds twice."""
    multiplier, shift = quantize_multiplier(real)
    left, right = np.maximum(shift, 0), np.maximum(-shift, 0)
    if left.any():  # Sums past this saturate, and their products would not fit.
        sums = sums.apply("min", _vector(2**31 >> left)).apply("max", _vector(-(2**31) >> left))
    high = (sums * _vector(multiplier << left) + (1 << 30)).apply("shr", 31).apply("min", 2**31 - 1)
    half = (1 << right) >> 1
    return (high + (high < 0).select(_vector(np.maximum(half - 1, 0)), _vector(half))).apply("shr", _vector(right))


def _rescale_exactly(sums: Expr, real: Array, largest: int) -> Expr:
    """round_half_away(sums * real) as double precision gives it, from a multiplier in two words.

    The multiplier is rounded up, so that a product which double precision would round to a tie reaches it.
    """
    spare = 62 - largest.bit_length()
    fraction, whole = np.modf(np.ldexp(np.nextafter(real, np.inf), _FRACTION_BITS))
    saturating = np.ceil(2**15 / np.maximum(real, 2**15 / _MAX_SUM))
    size = sums.apply("abs").apply("min", _vector(saturating))
    product = size * _vector(whole) + (size * _vector(np.ceil(np.ldexp(fraction, spare)))).apply("shr", spare)
    steps = (product + (1 << _FRACTION_BITS - 1)).apply("shr", _FRACTION_BITS)
    return (sums < 0).select(-steps, steps)
