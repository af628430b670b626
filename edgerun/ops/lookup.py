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
INT16_MIN = -(2**15)
INT16_MAX = 2**15 - 1
SEGMENTS = 512  # LiteRT's int16 tables interpolate over this many segments, each of 128 input values.


@cache
def libm(name: str) -> Function:
    """Return a float32 function of the C library, for filling tables.

    LiteRT fills its own with these. NumPy's differ in the last bits, which now and then moves an entry by a step.
    """
    scalar = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)((name, ctypes.pythonapi))
    return np.vectorize(scalar, otypes=[np.float32])


def int16_table(function: Function, low: np.floating, high: np.floating, out_range: np.floating) -> Array:
    """Sample `function` at the ends of equal segments of [low, high], in the precision of those bounds."""
    step = (high - low) / SEGMENTS
    knots = low + np.arange(SEGMENTS + 1, dtype=low.dtype) * step
    gain = 2**16 / out_range
    exact = function(knots) * gain
    samples = round_half_away(exact[:-1])
    # Each sample is moved by half the error that interpolation would make in the middle of its segment.
    interpolated_middles = round_half_away((exact[1:] + samples) / 2)
    true_middles = round_half_away(function(knots[:-1] + step / 2) * gain)
    corrections = round_half_away((interpolated_middles - true_middles) / 2)
    last_sample = round_half_away(function(np.array([high])) * gain)
    table = np.append(samples - corrections, last_sample)
    table = np.where(np.isnan(table), np.nan_to_num(exact), table)  # Where an overflow left inf - inf.
    return np.clip(table, INT16_MIN, INT16_MAX).astype(np.int64)


def interpolate(table: Array, x: Array) -> Array:
    """Look int16 values up in an `int16_table`."""
    segment = (x >> 7) + SEGMENTS // 2
    offset = x & 127
    slopes = np.diff(table).astype(np.int16).astype(np.int64)  # LiteRT lets a slope wrap.
    rise = (slopes[segment] * offset + 64) >> 7
    return (table[segment] + rise).astype(np.int16).astype(np.int64)


class Tabulated(Unary):
    """A function whose quantised form is a table of its real values."""

    def check_scales(self, out: TensorType, x: TensorType) -> None:
        for side in (x, out):
            require(side.dtype.itemsize == 1 or side.zero_point == 0, f"a {side} tensor must have zero point 0")

    def sample(self, out: TensorType, x: Array) -> Array:
        """Compute the real values to tabulate, which must be defined for every x."""
        return self.function(x)

    def quantized(self, out: TensorType, x: Tensor) -> Array:
        if fits_float32(x.type.scale) and fits_float32(out.scale):
            return self.quantized_like_litert(out, x)
        return self.quantized_in_float64(out, x)

    def quantized_like_litert(self, out: TensorType, x: Tensor) -> Array:
        """Compute the stored result with LiteRT's roundings, for scales that float32 can work with."""
        scale = np.float32(x.type.scale)
        out_scale = np.float32(out.scale)
        if x.dtype.itemsize == 1:
            real = self.sample(out, centered(x).astype(np.float32) * scale)
            return saturate(round_half_away(real * (1 / out_scale)) + out.zero_point, out)
        out_range = out_scale * INT16_MAX - out_scale * INT16_MIN
        table = int16_table(lambda knots: self.sample(out, knots), scale * INT16_MIN, scale * INT16_MAX, out_range)
        return interpolate(table, x.array.astype(np.int64))


@cache
def _sigmoid_table() -> Array:
    """Tabulate sigmoid(i / 24) in steps of 2 ** -16, with the entries corrected as in `int16_table`."""
    exact = 2**16 / (1 + np.exp(-np.arange(511) / 48))
    knots = exact[::2]
    middles = exact[1::2]
    error = (knots[:-1] + knots[1:]) / 2 - middles
    return np.append(np.round(knots[:-1] - error / 2), 2**16 - 1).astype(np.int64)


def exact_log2(scale: float) -> int | None:
    """Return the exponent of a scale that is a power of two to LiteRT's tolerance, or else None."""
    exponent = math.log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None


def _sigmoid_argument(x: Tensor, exact_exponents: tuple[int, ...]) -> Array:
    """Convert an int16 tensor to steps of 1 / (3 * 4096), by which the sigmoid table is indexed."""
    exponent = exact_log2(x.type.scale)
    if exponent in exact_exponents:
        return centered(x) * (3 << (exponent + 12))
    multiplier = min(x.type.scale * 3 * 4096, 2.0**31)
    shift = 0
    while multiplier <= INT16_MAX / 2 and shift <= 30:
        multiplier *= 2
        shift += 1
    half = (1 << shift) >> 1
    return (centered(x) * int(multiplier) + half) >> shift


def _sigmoid(magnitude: Array, fraction_bits: int, limit: int) -> Array:
    """Interpolate the sigmoid table, in steps of 2 ** -(16 + fraction_bits). Past its end, the value is `limit`."""
    table = _sigmoid_table()
    last_segment = len(table) - 2
    index = magnitude >> fraction_bits
    fraction = magnitude & ((1 << fraction_bits) - 1)
    segment = np.minimum(index, last_segment)
    interpolated = (table[segment] << fraction_bits) + fraction * np.diff(table)[segment]
    return np.where(index > last_segment, limit << fraction_bits, interpolated)


def logistic_int16(x: Tensor) -> Array:
    """Compute the logistic function in steps of 2 ** -15."""
    argument = _sigmoid_argument(x, exact_exponents=(-12,))
    value = _sigmoid(np.abs(argument), 9, limit=2**16 - 2)
    return (np.where(argument >= 0, value, 2**25 - value - 1) + 2**9) >> 10


def tanh_int16(x: Tensor) -> Array:
    """Compute tanh(x) as 2 * sigmoid(2 * x) - 1, in steps of 2 ** -15."""
    argument = _sigmoid_argument(x, exact_exponents=(-12, -11))
    value = _sigmoid(np.abs(argument), 8, limit=2**16 - 1) - 2**23
    return (np.where(argument >= 0, value, -value - 1) + 2**7) >> 8
