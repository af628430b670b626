"""How OpenCL C spells types, numbers and vectors."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import FLOAT16, DType

_NAMES = {"f": {2: "half", 4: "float"}, "i": {1: "char", 2: "short", 4: "int", 8: "long"}}


def scalar_type(dtype: DType) -> str:
    """In memory; a boolean is a byte."""
    return _NAMES[dtype.kind][dtype.itemsize] if dtype.kind in "fi" else "u" + _NAMES["i"][dtype.itemsize]


def vector_type(dtype: DType, width: int) -> str:
    return scalar_type(dtype) + (str(width) if width > 1 else "")


def convert(value: str, dtype: DType, width: int, mode: str = "") -> str:
    return f"convert_{vector_type(dtype, width)}{mode}({value})"


def number(value: float, dtype: DType, width: int = 1) -> str:
    if dtype.kind != "f":
        # The least long is the negative of a number that is no long.
        text = f"({int(value) + 1}L - 1)" if dtype.itemsize == 8 else str(int(value))
    elif math.isfinite(single := float(np.float32(value))):
        text = f"{single.hex()}f"
    else:
        text = "NAN" if math.isnan(single) else "INFINITY" if single > 0 else "-INFINITY"
    return f"({vector_type(dtype, width)})(({scalar_type(dtype)})({text}))"


def lane(vector: str, index: int, width: int) -> str:
    return f"{vector}.s{index:x}" if width > 1 else vector


def load(pointer: str, dtype: DType, width: int) -> str:
    """Half precision comes out as float, which needs no extension."""
    if dtype == FLOAT16:
        return f"vload_half{width if width > 1 else ''}(0, {pointer})"
    return f"vload{width}(0, {pointer})" if width > 1 else f"*({pointer})"


def store(pointer: str, value: str, dtype: DType, width: int) -> str:
    if dtype == FLOAT16:
        return f"vstore_half{width if width > 1 else ''}({value}, 0, {pointer});"
    return f"vstore{width}({value}, 0, {pointer});" if width > 1 else f"*({pointer}) = {value};"


def unravel(flat: str, shape: Sequence[int]) -> list[str]:
    """The index, along each axis, of element number `flat`."""
    units = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return [f"({flat} / {unit} % {n})" if n > 1 else "0" for n, unit in zip(shape, units, strict=True)]
