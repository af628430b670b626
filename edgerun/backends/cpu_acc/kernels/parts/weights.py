"""Weights that are stored in half the bytes, and widened again as they are loaded."""

import numpy as np

from edgerun.codegen.values import BF16, F32, I8, I16, U32, Value
from edgerun.graph import FLOAT16, Array


def narrow_weights(weights: Array, weight_format: str) -> Array:
    """Convert float32 weights to `weight_format`. Weights that are too large for float16 stay as they are."""
    if weight_format == "bfloat16":
        return to_bfloat16(weights)
    if weight_format == "float16" and np.abs(weights).max() <= np.finfo(FLOAT16).max:
        return weights.astype(FLOAT16)
    return weights


def to_bfloat16(weights: Array) -> Array:
    """Return the top half of each float32 as a uint16, rounded to the nearest with ties to even."""
    bits = weights.view(np.uint32)
    is_odd = (bits >> 16) & 1
    return ((bits + 0x7FFF + is_odd) >> 16).astype(np.uint16)


def widen_weights(stored: Value) -> Value:
    """Convert weights that were halved to float32 again, or to int16 if they are integers."""
    if stored.dtype == I8:
        return stored.astype(I16)
    if stored.dtype == BF16:
        return (stored.astype(U32) << 16).view(F32)
    return stored.astype(F32)
