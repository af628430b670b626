"""The schema's enumerations in edgerun's terms, and checked access to its vectors."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from edgerun.errors import ModelError
from edgerun.formats.tflite import generated
from edgerun.graph import RESOURCE, Array, DType

MAX_ITEMS = 1 << 18  # Of tensors, operators or buffers in a file.
_MAX_NAME_BYTES = 1024  # Longer names are cut.


def _members(enumeration: type) -> dict[str, int]:
    return {name: code for name, code in vars(enumeration).items() if not name.startswith("_")}


OPERATOR_CODES = _members(generated.BuiltinOperator)
OPERATOR_NAMES = {code: name for name, code in OPERATOR_CODES.items()}
# For each table of options, the operator's field that holds it and its code there. One union could not list them all.
OPTIONS_PLACES = {
    name: (field, code)
    for field in ("BuiltinOptions", "BuiltinOptions2")
    for name, code in _members(getattr(generated, field)).items()
}
TYPE_NAMES = {code: name.lower() for name, code in _members(generated.TensorType).items()}

_NUMERIC = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool complex64"
DTYPES: dict[int, DType] = {getattr(generated.TensorType, name.upper()): np.dtype(name) for name in _NUMERIC.split()}
DTYPES[generated.TensorType.RESOURCE] = RESOURCE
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


def builtin_code(entry: Any) -> int:
    """Return the code in an `OperatorCode`. Old files set only its 8-bit field, which new ones cap at 127."""
    return max(entry.BuiltinCode(), entry.DeprecatedBuiltinCode())


def vector(table: Any, field: str) -> Array:
    """Return a vector of scalars without copying it. An absent one is empty."""
    found = getattr(table, f"{field}AsNumpy")()
    return found if isinstance(found, np.ndarray) else np.empty(0, np.uint8)


def tables(table: Any, field: str) -> list[Any]:
    """Return a vector of tables as a list."""
    count = getattr(table, f"{field}Length")()
    if count > MAX_ITEMS:
        raise ModelError(f"it lists {count} {field.lower()}, past the limit of {MAX_ITEMS}")
    return [getattr(table, field)(i) for i in range(count)]


def text(raw: bytes | None) -> str:
    return (raw or b"")[:_MAX_NAME_BYTES].decode(errors="replace")


def camel_case(name: str) -> str:
    """Return the name of the accessor for a field of the schema."""
    return name.title().replace("_", "")
