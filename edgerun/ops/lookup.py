"""The tables through which LiteRT applies real functions to quantised tensors."""

import ctypes
import math
from collections.abc import Callable
from functools import cache

import numpy as np

from edgerun.graph import Array, Tensor, TensorType
from edgerun.ops.base import require
from edgerun.ops.elementwise import Unary
from edgerun.ops.fixed_point import centered, fits_float32, round_half_away, saturate

Function = Callable[[Array], Array]
INT16_MIN, INT16_MAX = -(2**15), 2**15 - 1
SEGMENTS = 512


@cache
def libm(name: str) -> Function:
    """A float32 function of the C library, for filling tables.

    LiteRT fills its own with these. NumPy's differ in the last bits, which now and then moves an entry by a step.
    """
    scalar = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)((name, ctypes.pythonapi))
    return np.vectorize(scalar, otypes=[np.float32])


def int16_table(function: Function, low: np.floating, high: np.floating, out_range: np.floating) -> Array:
    """Samples of `function` at the ends of equal segments of [low, high], in the precision of those bounds."""
    step = (high - low) / SEGMENTS
    knots = low + np.arange(SEGMENTS + 1, dtype=low.dtype) * step
    gain = 2**16 / out_range
    exact = function(knots) * gain
    samples = round_half_away(exact[:-1])
    # Each sample is moved by half the error that interpolation would make in the middle of its segment.
    error = round_half_away((exact[1:] + samples) / 2) - round_half_away(function(knots[:-1] + step / 2) * gain)
    table = np.append(samples - round_half_away(error / 2), round_half_away(function(np.array([high])) * gain))
    table = np.where(np.isnan(table), np.nan_to_num(exact), table)  # Where an overflow left inf - inf.
    return np.clip(table, INT16_MIN, INT16_MAX).astype(np.int64)


def interpolate(table: Array, x: Array) -> Array:
    """Look int16 values up in an `int16_table`."""
    segment, offset = (x >> 7) + SEGMENTS // 2, x & 127
    slopes = np.diff(table).astype(np.int16).astype(np.int64)  # LiteRT lets a slope wrap.
    return (table[segment] + ((slopes[segment] * offset + 64) >> 7)).astype(np.int16).astype(np.int64)


class Tabulated(Unary):
    """A function whose quantised form is a table of its real values."""

    def check_scales(self, out: TensorType, x: TensorType) -> None:
        for found in (x, out):
            require(found.dtype.itemsize == 1 or found.zero_point == 0, f"a {found} tensor must have zero point 0")

    def sample(self, out: TensorType, x: Array) -> Array:
        """The real value to tabulate, which must be defined for every x."""
        return self.function(x)

    def quantized(self, out: TensorType, x: Tensor) -> Array:
        if fits_float32(x.type.scale) and fits_float32(out.scale):
            return self.quantized_like_litert(out, x)
        return self.quantized_in_float64(out, x)

    def quantized_like_litert(self, out: TensorType, x: Tensor) -> Array:
        """Compute the stored result with LiteRT's roundings, for scales that float32 can work with."""
        scale, out_scale = np.float32(x.type.scale), np.float32(out.scale)
        if x.dtype.itemsize == 1:
            real = self.sample(out, centered(x).astype(np.float32) * scale)
            return saturate(round_half_away(real * (1 / out_scale)) + out.zero_point, out)
        out_range = out_scale * INT16_MAX - out_scale * INT16_MIN
        table = int16_table(lambda knots: self.sample(out, knots), scale * INT16_MIN, scale * INT16_MAX, out_range)
        return interpolate(table, x.array.astype(np.int64))


@cache
def _sigmoid_table() -> Array:
    """sigmoid(i / 24) in steps of 2 ** -16, moved as in `int16_table`."""
    exact = 2**16 / (1 + np.exp(-np.arange(511) / 48))
    knots, middles = exact[::2], exact[1::2]
    error = (knots[:-1] + knots[1:]) / 2 - middles
    return np.append(np.round(knots[:-1] - error / 2), 2**16 - 1).astype(np.int64)


def exact_log2(scale: float) -> int | None:
    """The exponent of a scale that is a power of two, to LiteRT's tolerance."""
    exponent = math.log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None


def _sigmoid_argument(x: Tensor, exact_exponents: tuple[int, ...]) -> Array:
    """An int16 tensor in steps of 1 / (3 * 4096)."""
    exponent = exact_log2(x.type.scale)
    if exponent in exact_exponents:
        return centered(x) * (3 << (exponent + 12))
    multiplier, shift = min(x.type.scale * 3 * 4096, 2.0**31), 0
    while multiplier <= INT16_MAX / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    return (centered(x) * int(multiplier) + (1 << shift >> 1)) >> shift


def _sigmoid(magnitude: Array, fraction_bits: int, limit: int) -> Array:
    """The sigmoid table between its entries, in steps of 2 ** -(16 + fraction_bits); `limit` past its end."""
    table, index = _sigmoid_table(), magnitude >> fraction_bits
    below = np.minimum(index, 254)
    between = (table[below] << fraction_bits) + (magnitude & ((1 << fraction_bits) - 1)) * np.diff(table)[below]
    return np.where(index > 254, limit << fraction_bits, between)


def logistic_int16(x: Tensor) -> Array:
    """The logistic function in steps of 2 ** -15."""
    argument = _sigmoid_argument(x, exact_exponents=(-12,))
    value = _sigmoid(np.abs(argument), 9, limit=2**16 - 2)
    return (np.where(argument >= 0, value, 2**25 - value - 1) + 2**9) >> 10


def tanh_int16(x: Tensor) -> Array:
    """tanh(x) = 2 * sigmoid(2 * x) - 1, in steps of 2 ** -15."""
    argument = _sigmoid_argument(x, exact_exponents=(-12, -11))
    value = _sigmoid(np.abs(argument), 8, limit=2**16 - 1) - 2**23
    return (np.where(argument >= 0, value, -value - 1) + 2**7) >> 8
