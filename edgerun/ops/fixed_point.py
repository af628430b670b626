"""The integer arithmetic of LiteRT's quantised reference kernels, on int64 arrays."""

import numpy as np
from numpy.typing import ArrayLike

from edgerun.graph import Array, Tensor, TensorType

INT32_MIN = -(2**31)
INT32_MAX = 2**31 - 1

# Converters give a tensor that was all zeros in calibration a tiny scale, such as 3e-35, so a ratio of scales can have
# any size. This one saturates whatever is not zero, even in a mean of 2 ** 30 values, and leaves room in a float32.
SATURATING_MULTIPLIER = 2.0**62


def cap_multiplier(real: float) -> float:
    """Limit a ratio of scales to what float32 can compute with, which changes no result once it is saturated."""
    return min(max(real, -SATURATING_MULTIPLIER), SATURATING_MULTIPLIER)


def fits_float32(scale: float) -> bool:
    """Return whether float32 holds the inverse of this scale, and 2 ** 16 steps of it."""
    return 2.0**-126 <= scale <= 2.0**111


def round_half_away(x: ArrayLike) -> Array:
    """Round to the nearest integer with ties going away from zero, as C's `round` does."""
    x = np.asarray(x)
    whole = np.trunc(x)
    return whole + np.where(np.abs(x - whole) >= 0.5, np.sign(x), 0).astype(x.dtype)


def quantize_multiplier(real: ArrayLike) -> tuple[Array, Array]:
    """Express `real` as multiplier * 2 ** (shift - 31), with the multiplier in [2 ** 30, 2 ** 31)."""
    capped = np.clip(np.asarray(real, np.float64), -SATURATING_MULTIPLIER, SATURATING_MULTIPLIER)
    fraction, shift = np.frexp(capped)
    multiplier = round_half_away(fraction * 2**31).astype(np.int64)
    carried = multiplier == 2**31
    multiplier = np.where(carried, 2**30, multiplier)
    shift = shift.astype(np.int64) + carried
    vanishes = shift < -31
    return np.where(vanishes, 0, multiplier), np.where(vanishes, 0, shift)


def doubling_high_mul(a: ArrayLike, b: ArrayLike) -> Array:
    """Compute a * b / 2 ** 31 for 32-bit values, as gemmlowp's SaturatingRoundingDoublingHighMul does."""
    product = np.asarray(a, np.int64) * np.asarray(b, np.int64)
    return np.minimum((product + (1 << 30)) >> 31, INT32_MAX)


def rounding_shift(x: ArrayLike, shift: ArrayLike) -> Array:
    """Shift right and round ties away from zero, as gemmlowp's RoundingDivideByPOT does."""
    x = np.asarray(x, np.int64)
    shift = np.asarray(shift, np.int64)
    mask = (1 << shift) - 1
    remainder = x & mask
    threshold = (mask >> 1) + (x < 0)
    return (x >> shift) + (remainder > threshold)


def shift_left(x: ArrayLike, shift: ArrayLike) -> Array:
    """Multiply by a power of two, saturating at 32 bits."""
    narrowed = np.clip(np.asarray(x, np.int64), INT32_MIN, INT32_MAX)
    shifted = narrowed << np.minimum(np.asarray(shift, np.int64), 32)  # Any further, and int64 would overflow too.
    return np.clip(shifted, INT32_MIN, INT32_MAX)


def rescale(x: ArrayLike, real: ArrayLike) -> Array:
    """Multiply 32-bit values by `real` as LiteRT's MultiplyByQuantizedMultiplier does, which rounds twice.

    Where LiteRT's arithmetic would overflow, the result is the true product, saturated at 32 bits.
    """
    x = np.asarray(x, np.int64)
    multiplier, shift = quantize_multiplier(real)
    if np.all(shift <= 0):
        return rounding_shift(doubling_high_mul(x, multiplier), -shift)
    widened = shift_left(x, np.maximum(shift, 0))
    result = rounding_shift(doubling_high_mul(widened, multiplier), np.maximum(-shift, 0))
    overflowed = (widened == INT32_MIN) | (widened == INT32_MAX)
    true_product = np.clip(np.rint(x * np.ldexp(multiplier, shift - 31)), INT32_MIN, INT32_MAX)
    return np.where(overflowed, true_product.astype(np.int64), result)


def saturate(values: Array, out: TensorType) -> Array:
    """Convert values to the output's integer type, clamping those that do not fit."""
    limits = np.iinfo(out.dtype)
    return np.clip(values, limits.min, limits.max).astype(out.dtype)


def centered(x: Tensor) -> Array:
    """Return the values of a tensor with one scale, less its zero point."""
    return x.array.astype(np.int64) - x.type.zero_point


def dequantize(x: Tensor) -> Array:
    """Return the real values of a tensor as float32."""
    quant = x.type.quant
    if quant is None or x.dtype.kind == "f":
        return x.array.astype(np.float32, copy=False)
    per_channel_shape = [-1 if quant.per_channel and axis == quant.axis else 1 for axis in range(x.rank)]
    steps = x.array.astype(np.int64) - np.reshape(quant.zero_points, per_channel_shape)
    with np.errstate(over="ignore"):  # A huge scale gives infinities, as it does in LiteRT.
        return (steps * np.reshape(quant.scales, per_channel_shape)).astype(np.float32)
