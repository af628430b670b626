"""The integer arithmetic of LiteRT's quantised reference kernels, on int64 arrays."""

import numpy as np
from numpy.typing import ArrayLike

from edgerun.graph import Array, Tensor, TensorType


def round_half_away(x: ArrayLike) -> Array:
    """C's `round`."""
    x = np.asarray(x)
    whole = np.trunc(x)
    return whole + np.where(np.abs(x - whole) >= 0.5, np.sign(x), 0).astype(x.dtype)


def quantize_multiplier(real: ArrayLike) -> tuple[Array, Array]:
    """Express `real` as multiplier * 2 ** (shift - 31), with the multiplier in [2 ** 30, 2 ** 31)."""
    fraction, shift = np.frexp(np.asarray(real, np.float64))
    multiplier = round_half_away(fraction * 2**31).astype(np.int64)
    carried = multiplier == 2**31
    multiplier, shift = np.where(carried, 2**30, multiplier), shift.astype(np.int64) + carried
    vanishes = shift < -31
    return np.where(vanishes, 0, multiplier), np.where(vanishes, 0, shift)


def doubling_high_mul(a: ArrayLike, b: ArrayLike) -> Array:
    """gemmlowp's SaturatingRoundingDoublingHighMul for 32-bit values."""
    return np.minimum((np.asarray(a, np.int64) * np.asarray(b, np.int64) + (1 << 30)) >> 31, 2**31 - 1)


def rounding_shift(x: ArrayLike, shift: ArrayLike) -> Array:
    """gemmlowp's RoundingDivideByPOT: ties go away from zero."""
    x, shift = np.asarray(x, np.int64), np.asarray(shift, np.int64)
    mask = (1 << shift) - 1
    return (x >> shift) + ((x & mask) > (mask >> 1) + (x < 0))


def rescale(x: ArrayLike, real: ArrayLike) -> Array:
    """MultiplyByQuantizedMultiplier for 32-bit values, in the double-rounding mode that LiteRT is built with."""
    multiplier, shift = quantize_multiplier(real)
    widened = np.asarray(x, np.int64) << np.maximum(shift, 0)
    if np.any(shift > 0):  # LiteRT would overflow here.
        widened = np.clip(widened, -(2**31), 2**31 - 1)
    return rounding_shift(doubling_high_mul(widened, multiplier), np.maximum(-shift, 0))


def saturate(values: Array, out: TensorType) -> Array:
    limits = np.iinfo(out.dtype)
    return np.clip(values, limits.min, limits.max).astype(out.dtype)


def centered(x: Tensor) -> Array:
    """A per-tensor quantised tensor's values less its zero point."""
    return x.array.astype(np.int64) - x.type.zero_point


def dequantize(x: Tensor) -> Array:
    """The real values of a tensor, as float32."""
    quant = x.type.quant
    if quant is None or x.dtype.kind == "f":
        return x.array.astype(np.float32, copy=False)
    along = [-1 if quant.per_channel and axis == quant.axis else 1 for axis in range(x.rank)]
    steps = x.array.astype(np.int64) - np.reshape(quant.zero_points, along)
    return (steps * np.reshape(quant.scales, along)).astype(np.float32)
