"""gemmlowp's sigmoid and tanh for 16-bit values, as tables to index with the signed value itself.

Qm stands for a 16-bit fixed-point number with m integer bits: its real value is raw / 2 ** (15 - m).
"""

import math
from functools import cache

import numpy as np

from edgerun.graph import Array
from edgerun.ops.fixed_point import rounding_shift

ONE = 2**15 - 1  # This is as near to 1 as a Q0 gets.


@cache
def sigmoid_table() -> Array:
    """Tabulate the Q0 sigmoid of each Q3."""
    x = _all_values()
    upper_half = _saturate(_twice_reciprocal(_exp_of_negative(-np.abs(x), 3)) << 1)
    return np.select([x > 0, x < 0], [upper_half, ONE - upper_half], _fixed(0.5)).astype(np.int16)


@cache
def tanh_table(integer_bits: int) -> Array:
    """Tabulate the Q0 tanh of each value of a format with 0 to 6 integer bits."""
    x = _all_values()
    decay = _exp_of_negative(-np.abs(x), integer_bits + 1)  # One more integer bit doubles the argument.
    magnitude = _saturate((_twice_reciprocal(decay) - _fixed(1, 2)) << 2)
    return (np.sign(x) * magnitude).astype(np.int16)


def _all_values() -> Array:
    """Return every int16 in the order of its bits, so that a negative value indexes a table from the end."""
    return np.arange(1 << 16).astype(np.int16).astype(np.int64)


def _fixed(real: float, integer_bits: int = 0) -> int:
    return round(real * 2 ** (15 - integer_bits))


def _saturate(x: Array) -> Array:
    return np.clip(x, -ONE - 1, ONE)


def _mul(a: Array, b: Array | int) -> Array:
    return _saturate(np.right_shift(a * b + (1 << 14), 15))


def _exp_of_negative(x: Array, integer_bits: int) -> Array:
    """Compute the Q0 exponential of a value that is not positive."""
    quarter = _fixed(0.25, integer_bits)
    fraction = (x & (quarter - 1)) - quarter  # In [-1/4, 0), where a Taylor series around -1/8 suffices.
    offset = (fraction << integer_bits) + _fixed(1 / 8)
    squared = _mul(offset, offset)
    cubed = _mul(squared, offset)
    fourth_power_over_4 = rounding_shift(_mul(squared, squared), 2)
    higher_terms = rounding_shift(_mul(fourth_power_over_4 + cubed, _fixed(1 / 3)) + squared, 1)
    center = _fixed(math.exp(-1 / 8))
    result = _saturate(center + _mul(offset + higher_terms, center))

    # What is left of x is a whole number of quarters, and each of its bits contributes a constant factor.
    quarters = (fraction - x) // quarter
    for bit in range(integer_bits + 2):
        factor = _fixed(math.exp(-(2**bit) / 4))
        result = np.where((quarters >> bit) & 1, _mul(result, factor), result)
    return np.where(x == 0, ONE, result)


def _twice_reciprocal(x: Array) -> Array:
    """Compute 2 / (1 + x) for a Q0, as a Q2, by three Newton steps."""
    half_denominator = (x + ONE + 1) >> 1
    estimate = _fixed(48 / 17, 2) + _mul(half_denominator, _fixed(-32 / 17, 2))
    for _ in range(3):
        error = _fixed(1, 2) - _mul(half_denominator, estimate)
        estimate = estimate + _saturate(_mul(estimate, error) << 2)
    return estimate
