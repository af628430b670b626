"""The schema's enumerations in edgerun's terms, and checked access to its vectors."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tflite

from edgerun.errors import ModelError
from edgerun.graph import RESOURCE, Array, DType

MAX_ITEMS = 1 << 18  # Of tensors, operators or buffers in a file.


def _members(enumeration: type) -> dict[str, int]:
    return {name: code for name, code in vars(enumeration).items() if not name.startswith("_")}


OPERATOR_CODES = _members(tflite.BuiltinOperator)
OPERATOR_NAMES = {code: name for name, code in OPERATOR_CODES.items()}
OPTIONS_CODES = _members(tflite.BuiltinOptions)
TYPE_NAMES = {code: name.lower() for name, code in _members(tflite.TensorType).items()}

_NUMERIC = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool complex64"
DTYPES: dict[int, DType] = {getattr(tflite.TensorType, name.upper()): np.dtype(name) for name in _NUMERIC.split()}
DTYPES[tflite.TensorType.RESOURCE] = RESOURCE
DTYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}


@contextmanager
def reading(where: str) -> Iterator[None]:
    """Say where a fault is. The generated accessors check nothing, and fail in these ways on a bad offset."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{where}: {error}") from None
    except (struct.error, TypeError, ValueError, IndexError, OverflowError):
        raise ModelError(f"{where}: the data runs outside the file, which is truncated or damaged") from None


def vector(table: Any, field: str) -> Array:
    """A vector of scalars, without a copy; empty when absent."""
    found = getattr(table, f"{field}AsNumpy")()
    return found if isinstance(found, np.ndarray) else np.empty(0, np.uint8)


def tables(table: Any, field: str) -> list[Any]:
    """A vector of tables."""
    count = getattr(table, f"{field}Length")()
    if count > MAX_ITEMS:
        raise ModelError(f"it lists {count} {field.lower()}, past the limit of {MAX_ITEMS}")
    return [getattr(table, field)(i) for i in range(count)]


def text(raw: bytes | None) -> str:
    return (raw or b"")[:1024].decode(errors="replace")


def camel_case(name: str) -> str:
    """The accessor for a field of the schema."""
    return name.title().replace("_", "")
