"""Operator attributes to and from the schema's option tables, matched by field name."""

import dataclasses
import struct
from enum import IntEnum
from typing import Any, get_origin

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers

from edgerun.errors import ModelError
from edgerun.formats.tflite import generated
from edgerun.formats.tflite.schema import DTYPE_CODES, DTYPES, OPTIONS_PLACES, camel_case, text, vector
from edgerun.graph import Array
from edgerun.ops import Operator

MAX_CUSTOM_OPTIONS_BYTES = 1 << 16
MAX_LIST_LENGTH = 64  # An attribute that is a list has a value or two for each axis.


def attribute_types(cls: type[Operator]) -> dict[str, Any]:
    """Return the attributes that the options hold. `intermediates` is a field of the operator's entry instead."""
    if not dataclasses.is_dataclass(cls):
        return {}
    return {field.name: field.type for field in dataclasses.fields(cls) if field.name != "intermediates"}


def read_operator(cls: type[Operator], entry: Any) -> Operator:
    """Build the operator from its entry in the file. An absent attribute keeps its default."""
    if not attribute_types(cls):
        return cls()
    return make_operator(cls, custom_values(cls, _custom_bytes(entry)) if cls.custom else _table_values(cls, entry))


def make_operator(cls: type[Operator], stored: dict[str, Any]) -> Operator:
    """Build the operator from its attributes, each as the schema would store it."""
    types = attribute_types(cls)
    return cls(**{name: _convert(name, types[name], value) for name, value in stored.items()})


def _table_values(cls: type[Operator], entry: Any) -> dict[str, Any]:
    if cls.options is None:
        return {}
    field, code = OPTIONS_PLACES[cls.options]
    where = getattr(entry, field)()
    if where is None or getattr(entry, f"{field}Type")() != code:
        return {}
    table = getattr(generated, cls.options)()
    table.Init(where.Bytes, where.Pos)
    return {
        name: vector(table, camel_case(name)) if get_origin(kind) is tuple else getattr(table, camel_case(name))()
        for name, kind in attribute_types(cls).items()
    }


def stored_custom_options(entry: Any) -> Array:
    if entry.LargeCustomOptionsOffset() > 1:  # A converter that stores buffers by offset does the same with these.
        return np.frombuffer(
            entry._tab.Bytes, np.uint8, entry.LargeCustomOptionsSize(), entry.LargeCustomOptionsOffset()
        )
    return vector(entry, "CustomOptions")


def _custom_bytes(entry: Any) -> bytes:
    raw = stored_custom_options(entry)
    if len(raw) > MAX_CUSTOM_OPTIONS_BYTES:
        raise ModelError(f"its options take {len(raw)} bytes, past the limit of {MAX_CUSTOM_OPTIONS_BYTES}")
    return raw.tobytes()


def custom_values(cls: type[Operator], raw: bytes) -> dict[str, Any]:
    if cls.packed is not None:
        if len(raw) < struct.calcsize(cls.packed):
            raise ModelError(f"its options take {len(raw)} bytes, not {struct.calcsize(cls.packed)}")
        return dict(zip(attribute_types(cls), struct.unpack_from(cls.packed, raw), strict=True))
    try:
        # Only the known keys are read, and only flat values: a damaged map can nest without end.
        stored = flexbuffers.GetRoot(raw).AsMap
        keys = {stored.Keys[i].AsKey for i in range(min(len(stored), len(raw)))}
        found = {name: stored[name] for name in attribute_types(cls) if name in keys}
        return {name: _flat_value(ref, attribute_types(cls)[name]) for name, ref in found.items()}
    except (KeyError, TypeError, ValueError, IndexError, OverflowError, struct.error):
        raise ModelError("its options are not a readable FlexBuffers map") from None


def _flat_value(ref: Any, kind: Any) -> Any:
    if get_origin(kind) is tuple:
        items = ref.AsTypedVector if ref.IsTypedVector else ref.AsVector
        return np.array([items[i].AsInt for i in range(min(len(items), MAX_LIST_LENGTH + 1))], np.int32)
    if ref.IsString:
        return ref.AsString
    with np.errstate(over="ignore"):  # A map may hold a double, which LiteRT narrows.
        return np.float32(ref.AsFloat).item() if ref.IsFloat else ref.AsInt


def _convert(name: str, kind: Any, value: Any) -> Any:
    if get_origin(kind) is tuple and len(value) > MAX_LIST_LENGTH:
        raise ModelError(f"{name} lists {len(value)} values, past the limit of {MAX_LIST_LENGTH}")
    try:
        if get_origin(kind) is tuple:
            return tuple(value.tolist())
        if get_origin(kind) is np.dtype:
            return DTYPES[value]
        return text(value) if kind is str and not isinstance(value, str) else kind(value)
    except (KeyError, ValueError, OverflowError):
        raise ModelError(f"{name} cannot be {value!r}") from None


def write_options(builder: flatbuffers.Builder, op: Operator) -> int:
    """Write a built-in operator's option table, and return its offset."""
    values = {name: _encode(builder, getattr(op, name)) for name in attribute_types(type(op))}
    getattr(generated, f"{op.options}Start")(builder)
    for name, value in values.items():
        getattr(generated, f"{op.options}Add{camel_case(name)}")(builder, value)
    return getattr(generated, f"{op.options}End")(builder)


def _encode(builder: flatbuffers.Builder, value: Any) -> Any:
    if isinstance(value, tuple):
        return builder.CreateNumpyVector(np.array(value, np.int32))
    if isinstance(value, str):
        return builder.CreateString(value)
    return DTYPE_CODES[value] if isinstance(value, np.dtype) else value


def custom_options(op: Operator) -> bytes:
    """Return a custom operator's attributes as the file stores them."""
    values = {name: getattr(op, name) for name in attribute_types(type(op))}
    if op.packed is not None:
        return struct.pack(op.packed, *values.values())
    return bytes(flexbuffers.Dumps({name: int(v) if isinstance(v, IntEnum) else v for name, v in values.items()}))
