"""How OpenCL C spells types, numbers and vectors. A `width` of 1 means a scalar."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import FLOAT16, DType

MAX_WIDTH = 16
DOT_EXTENSION = "cl_arm_integer_dot_product_accumulate_int8"  # It gives `arm_dot_acc`.

# By size in bytes.
_FLOAT_NAMES = {2: "half", 4: "float"}
_INTEGER_NAMES = {1: "char", 2: "short", 4: "int", 8: "long"}


def scalar_type(dtype: DType) -> str:
    """Return the name of a type. A boolean is an unsigned byte."""
    if dtype.kind == "f":
        return _FLOAT_NAMES[dtype.itemsize]
    name = _INTEGER_NAMES[dtype.itemsize]
    return name if dtype.kind == "i" else f"u{name}"


def _width_suffix(width: int) -> str:
    return str(width) if width > 1 else ""


def vector_type(dtype: DType, width: int) -> str:
    return scalar_type(dtype) + _width_suffix(width)


def pointer_type(dtype: DType, writable: bool = False) -> str:
    qualifier = "" if writable else "const "
    return f"__global {qualifier}{scalar_type(dtype)} *"


def widest_vector(count: int) -> int:
    """Return the largest width that is a power of two and at most `count`, or 1 if there is none."""
    width = MAX_WIDTH
    while width > max(count, 1):
        width //= 2
    return width


def convert(value: str, dtype: DType, width: int) -> str:
    return f"convert_{vector_type(dtype, width)}({value})"


def vector_literal(elements: Sequence[str], dtype: DType, width: int) -> str:
    """Build a vector from an element for each lane, or from one for all of them."""
    return f"({vector_type(dtype, width)})({', '.join(elements)})"


def number(value: float, dtype: DType, width: int = 1) -> str:
    """Spell a number exactly, in every lane."""
    text = _float_literal(value) if dtype.kind == "f" else _integer_literal(int(value), dtype)
    return vector_literal([f"({scalar_type(dtype)})({text})"], dtype, width)


def _integer_literal(value: int, dtype: DType) -> str:
    if dtype.itemsize == 8:  # The least long cannot be written as it is, since its negative is no long.
        return f"({value + 1}L - 1)"
    return str(value)


def _float_literal(value: float) -> str:
    single = float(np.float32(value))
    if math.isnan(single):
        return "NAN"
    if math.isinf(single):
        return "INFINITY" if single > 0 else "-INFINITY"
    return f"{single.hex()}f"


def lane(vector: str, index: int, width: int) -> str:
    """Pick one lane of a vector of `width`."""
    return lanes(vector, index, 1) if width > 1 else vector


def lanes(vector: str, start: int, count: int) -> str:
    """Pick neighbouring lanes of a vector, as in `v.s4567`."""
    digits = "".join(f"{index:x}" for index in range(start, start + count))
    return f"{vector}.s{digits}"


def load(pointer: str, dtype: DType, width: int) -> str:
    """Return an expression that loads a vector. Half precision comes out as float, which needs no extension."""
    if dtype == FLOAT16:
        return f"vload_half{_width_suffix(width)}(0, {pointer})"
    return f"vload{width}(0, {pointer})" if width > 1 else f"*({pointer})"


def store(pointer: str, value: str, dtype: DType, width: int) -> str:
    """Return a statement that stores a vector. For half precision, `value` is of floats."""
    if dtype == FLOAT16:
        return f"vstore_half{_width_suffix(width)}({value}, 0, {pointer});"
    return f"vstore{width}({value}, 0, {pointer});" if width > 1 else f"*({pointer}) = {value};"


def is_within(index: str, size: int) -> str:
    """Test whether 0 <= index < size, in one unsigned comparison."""
    return f"(uint){index} < {size}"


def unravel(flat: str, shape: Sequence[int]) -> list[str]:
    """Return the index along each axis of element number `flat`, in row-major order."""
    index = []
    for axis, length in enumerate(shape):
        stride = math.prod(shape[axis + 1 :])
        index.append(f"({flat} / {stride} % {length})" if length > 1 else "0")
    return index
