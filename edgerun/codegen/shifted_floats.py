"""Conversions between integers and floats by addition, for cores on which the real ones are slow.

From 2**23 to 2**24, a float32 has steps of exactly 1. So adding 1.5 * 2**23 to a smaller number rounds it to the
nearest integer, with ties to even, and leaves that integer in the low bits of the sum. It works in reverse too. The
results are those of the conversion instructions, bit for bit.

A Cortex-A76 converts one vector every two cycles, on one of its two vector pipes, but adds two in each cycle.
"""

import numpy as np

from edgerun.codegen.values import F16, F32, I16, DType, Value

SHIFT = 1.5 * 2**23
SHIFT_BITS = int(np.float32(SHIFT).view(np.int32))
LARGEST_INTEGER = 2**22 - 1  # That `to_float` can take.
LARGEST_STEPS = 2**15 - 512  # That `to_bytes` can take. This leaves room in an int16 for rounding and a zero point.
# The same for float16, which has steps of 1 from 2**10 to 2**11.
HALF_SHIFT = 1.5 * 2**10
_HALF_SHIFT_BITS = int(np.float16(HALF_SHIFT).view(np.int16))


def bytes_to_halves(stored: Value, zero_point: int) -> Value:
    """Subtract the zero point from 8-bit integers, and convert them to float16."""
    return (stored.astype(I16) + (_HALF_SHIFT_BITS - zero_point)).view(F16) - HALF_SHIFT


def shifted_halves_to_bytes(x: Value, zero_point: int, dtype: DType) -> Value:
    """Do as `to_bytes` does, for float16 values of any size to which `HALF_SHIFT` has been added.

    Past the range with steps of 1, the bits of the sum still rise with its value, so they are clamped to the right end.
    """
    words = x.view(I16).intrinsic("ssub.sat", _HALF_SHIFT_BITS - zero_point)
    limits = np.iinfo(dtype)
    return words.maximum(limits.min).minimum(limits.max).astype(dtype)


def to_float(shifted: Value) -> Value:
    """Convert int32 values to which `SHIFT_BITS` have been added."""
    return shifted.view(F32) - SHIFT


def to_bytes(x: Value, zero_point: int, dtype: DType) -> Value:
    """Round floats, add the zero point, and clamp the sums into an 8-bit type."""
    odd = zero_point % 2  # Added before rounding, an odd number would turn the ties the other way.
    words = x.add_unfused(SHIFT + zero_point - odd).view(I16)[0::2]
    if odd:
        words += 1
    limits = np.iinfo(dtype)
    return words.maximum(limits.min).minimum(limits.max).astype(dtype)
