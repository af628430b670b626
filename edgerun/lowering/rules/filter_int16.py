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
from edgerun.lowering.rules.fixed_point import int64_constant, rescale_formula
from edgerun.ops import Unsupported
from edgerun.ops.base import Activation
from edgerun.ops.fixed_point import INT32_MAX, rescale
from edgerun.ops.weighted import MAX_BIAS, Rescaler, applied_multipliers, rescale_wide, wide_multiplier

_MAX_SUM = 1 << 40  # The product of a smaller sum and its multiplier fits int64.
_FRACTION_BITS = 46  # With these, anything that does not saturate int16 still fits int64.


def int16_filter(
    builder: Builder,
    out: TensorType,
    activation: Activation,
    factors: Array,
    bias: Array,
    multipliers: Array,
    rescaler: Rescaler,
    geometry: Geometry,
) -> Tensor:
    """Add the layers of an int16 filter, in the narrowest arithmetic that its largest possible sum allows."""
    weight_sum = int(geometry.channel_sums(np.abs(factors)).max())
    if weight_sum * 255 > INT32_MAX:
        raise Unsupported("its sums could overflow")
    largest_products = weight_sum << 15
    largest_sum = largest_products + max(int(bias.max()), -int(bias.min()))
    bounds = activation.stored_bounds(out)
    if rescaler is rescale_wide and (narrow := _rescale_wide_in_int32(bias, multipliers, largest_sum)) is not None:
        return geometry.layer(builder, narrow.clamp(*bounds).cast(INT16), factors)

    sums = expr.result(INT32).cast(INT64)
    zero_point = 0
    if largest_products > INT32_MAX:  # Then the input's high and low bytes are summed apart.
        values = expr.load(geometry.x)
        high_bytes = builder.from_raw(values.apply("shr", 8).cast(INT8), geometry.x.shape)
        low_bytes = builder.from_raw(values.cast(UINT8), geometry.x.shape)
        high_zero = builder.zero_point(TensorType((), INT8))
        high_sums = replace(geometry, x=high_bytes).layer(builder, expr.result(INT32), factors, zero_point=high_zero)
        sums += expr.load(high_sums).cast(INT64).apply("shl", 8)
        geometry = replace(geometry, x=low_bytes)
        zero_point = builder.zero_point(TensorType((), UINT8))

    if largest_sum >= _MAX_SUM:  # The bias is counted in the tiny steps of a dead input, too many to multiply in int64.
        total = (sums + int64_constant(np.clip(bias, -MAX_BIAS, MAX_BIAS))).cast(FLOAT32)
        steps = total * expr.load_constant(applied_multipliers(rescaler, multipliers))
        return geometry.layer(builder, builder.rounded(steps, out, activation), factors, zero_point=zero_point)
    if rescaler is rescale_wide:
        steps = _rescale_wide(sums, bias, multipliers)
    elif rescaler is rescale:
        steps = rescale_formula(sums + int64_constant(bias), multipliers)
    else:
        steps = _rescale_exactly(sums + int64_constant(bias), multipliers, largest_sum)
    if largest_sum * multipliers.max() < 2**30:  # Few machines compare 64-bit lanes quickly.
        steps = steps.cast(INT32)
    return geometry.layer(builder, steps.clamp(*bounds).cast(INT16), factors, zero_point=zero_point)


def _rescale_wide_in_int32(bias: Array, real: Array, largest_sum: int) -> Expr | None:
    """Apply `rescale_wide` to the layer's result plus `bias` in faster 32-bit arithmetic, if that is enough."""
    multiplier, shift = wide_multiplier(real)
    rounding = 1 << (shift - 1)
    if shift.min() < 15 or largest_sum + (int(rounding.max()) >> 15) + 2**16 >= 2**31:
        return None
    sums = expr.result(INT32)
    factor = expr.load_constant(multiplier, INT32)
    addend = bias * multiplier + rounding
    # The sums and the addend are cut at bit 15, so that the product of each part fits.
    low = sums.apply("and", 0x7FFF) * factor + expr.load_constant(addend & 0x7FFF, INT32)
    high = sums.apply("shr", 15) * factor + expr.load_constant(addend >> 15, INT32)
    return (high + low.apply("shr", 15)).apply("shr", expr.load_constant(shift - 15, INT32))


def _rescale_wide(sums: Expr, bias: Array, real: Array) -> Expr:
    """Apply `rescale_wide` to sums + bias."""
    multiplier, shift = wide_multiplier(real)
    addend = bias * multiplier + (1 << (shift - 1))
    return (sums * int64_constant(multiplier) + int64_constant(addend)).apply("shr", int64_constant(shift))


def _rescale_exactly(sums: Expr, real: Array, largest_sum: int) -> Expr:
    """Compute round_half_away(sums * real) as double precision gives it, from a multiplier in two words.

    The multiplier is rounded up, so that a product which double precision would round to a tie reaches it.
    """
    spare_bits = 62 - largest_sum.bit_length()
    fraction, whole = np.modf(np.ldexp(np.nextafter(real, np.inf), _FRACTION_BITS))
    high_word = int64_constant(whole)
    low_word = int64_constant(np.ceil(np.ldexp(fraction, spare_bits)))
    saturating_sum = np.ceil(2**15 / np.maximum(real, 2**15 / _MAX_SUM))
    magnitude = sums.apply("abs").apply("min", int64_constant(saturating_sum))
    product = magnitude * high_word + (magnitude * low_word).apply("shr", spare_bits)
    steps = (product + (1 << (_FRACTION_BITS - 1))).apply("shr", _FRACTION_BITS)
    return (sums < 0).select(-steps, steps)
