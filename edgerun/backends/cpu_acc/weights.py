"""Float weights in half the bytes, widened as they are loaded."""

import numpy as np

from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import F32, U16, U32, Value
from edgerun.graph import FLOAT16, Array


def narrow(weights: Array, weight_format: str) -> Array:
    if weight_format == "bfloat16":  # The top half of a float32, rounded to even.
        bits = weights.view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
    if weight_format == "float16" and np.abs(weights).max() <= np.finfo(FLOAT16).max:
        return weights.astype(FLOAT16)
    return weights


def load_weights(pointer: Pointer, lanes: int) -> Value:
    stored = pointer.load(lanes)
    if stored.dtype == U16:
        return (stored.astype(U32) << 16).view(F32)
    return stored.astype(F32) if stored.dtype == FLOAT16 else stored
