"""gemmlowp's exponential, logarithm, reciprocal and inverse square root, on int64 arrays of 32-bit values.

Qm stands for a 32-bit fixed-point number with m integer bits: its real value is raw / 2 ** (31 - m). The product of a
Qm and a Qn is a Q(m + n).
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from edgerun.graph import Array
from edgerun.ops.fixed_point import INT32_MAX, rounding_shift, shift_left
from edgerun.ops.fixed_point import doubling_high_mul as mul


def _fixed(real: float, integer_bits: int = 0) -> int:
    """Return the raw value of a real number as a Q(integer_bits)."""
    return round(real * 2 ** (31 - integer_bits))


def bit_length(x: ArrayLike) -> Array:
    """Return how many bits each non-negative value takes."""
    return np.frexp(np.asarray(x, np.float64))[1].astype(np.int64)


def multiply(x: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> Array:
    """Compute x * multiplier * 2 ** (shift - 31), rounding twice as `rescale` does."""
    left_shift = np.maximum(shift, 0)
    right_shift = np.maximum(np.negative(shift), 0)
    return rounding_shift(mul(shift_left(x, left_shift), multiplier), right_shift)


def exp_of_negative(x: Array) -> Array:
    """Compute the Q0 exponential of a Q5 that is not positive."""
    quarter = _fixed(0.25, 5)
    fraction = (x & (quarter - 1)) - quarter  # In [-1/4, 0), where a Taylor series around -1/8 suffices.
    offset = (fraction << 5) + _fixed(1 / 8)
    squared = mul(offset, offset)
    cubed = mul(squared, offset)
    fourth_power_over_4 = rounding_shift(mul(squared, squared), 2)
    higher_terms = rounding_shift(mul(fourth_power_over_4 + cubed, _fixed(1 / 3)) + squared, 1)
    center = _fixed(math.exp(-1 / 8))
    result = center + mul(center, offset + higher_terms)

    # What is left of x is a whole number of quarters, and each of its bits contributes a constant factor.
    quarters = (fraction - x) // quarter
    for bit in range(7):
        factor = _fixed(math.exp(-(2**bit) / 4))
        result = np.where((quarters >> bit) & 1, mul(result, factor), result)
    return np.where(x == 0, INT32_MAX, result)


def _one_over_one_plus(x: Array) -> Array:
    """Compute 1 / (1 + x) for a Q0, by three Newton steps in Q2."""
    half_denominator = (x + INT32_MAX + 1) >> 1
    estimate = _fixed(48 / 17, 2) + mul(half_denominator, _fixed(-32 / 17, 2))  # The best line through 1 / d.
    for _ in range(3):
        error = _fixed(1, 2) - mul(half_denominator, estimate)
        estimate = estimate + shift_left(mul(estimate, error), 2)
    return shift_left(estimate, 1)


def reciprocal(x: Array) -> tuple[Array, Array]:
    """Return a Q0 and an exponent such that 1 / x is the Q0 / 2 ** exponent. The integers x are positive."""
    exponent = bit_length(x) - 1
    normalized = (x << np.maximum(31 - exponent, 0)) >> np.maximum(exponent - 31, 0)
    return _one_over_one_plus(normalized - 2**31), exponent


def inverse_sqrt(x: Array) -> tuple[Array, Array]:
    """Return the multiplier and shift with which `multiply` divides by the square root of x. Zero counts as one."""
    pairs = (bit_length(np.maximum(x, 1)) - 28) >> 1  # Dividing by 4 ** pairs lands in [2 ** 27, 2 ** 29).
    normalized = (x << np.maximum(-2 * pairs, 0)) >> np.maximum(2 * pairs, 0)
    half = rounding_shift(normalized >> 1, 1)
    estimate = np.full_like(half, _fixed(1, 3))
    for _ in range(5):  # Newton steps in Q3.
        cube = shift_left(mul(mul(estimate, estimate), estimate), 6)
        estimate = shift_left(mul(_fixed(1.5, 3), estimate) - mul(half, cube), 3)
    exponent = -11 - pairs
    multiplier = mul(estimate, _fixed(math.sqrt(0.5))) << np.maximum(exponent, 0)
    shift = np.minimum(exponent, 0)
    return np.where(x <= 1, INT32_MAX, multiplier), np.where(x <= 1, 0, shift)


def log_of_at_least_one(x: Array) -> Array:
    """Compute the Q5 natural logarithm of a Q12 that is 1 or more."""
    x = np.minimum(x, INT32_MAX)
    sqrt_half = _fixed(0.5**0.5)
    root4_half = _fixed(0.5**0.25)

    # Write x as mantissa * 2 ** power, with the mantissa near root4_half.
    # Of two candidates, half an octave apart, one overflows.
    headroom_a = 31 - bit_length(x)
    headroom_b = 31 - bit_length(mul(x, sqrt_half))
    mantissa = np.minimum(shift_left(mul(x << headroom_a, sqrt_half), 1), shift_left(x, headroom_b))
    one = _fixed(1, 6)
    quarter = _fixed(0.25, 6)
    power = np.maximum((11 - headroom_a) * one + quarter, (12 - headroom_b) * one - quarter)

    # LiteRT's rational approximation of log(mantissa / root4_half).
    midpoint = (mantissa + root4_half + 1) >> 1
    distance = 2 * (mantissa - root4_half)
    squared = mul(distance, distance)
    numerator = mul(distance, mantissa) + mul(mul(distance, squared), _fixed(11 / 240 * 2**0.25))
    quadratic = _fixed(2 * 0.5**0.25 - 2**0.25) + distance + mul(_fixed(1 / 20 * 2**0.25), squared)
    denominator = mul(midpoint, quadratic) + mul(_fixed(0.25 * 2**0.25), distance)
    remainder = mul(rounding_shift(numerator, 6), _one_over_one_plus(denominator))
    return shift_left(mul(power, _fixed(math.log(2))) + remainder, 1)
