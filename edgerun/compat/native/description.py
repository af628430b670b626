"""The graph that `describe.c` sends, as edgerun's tensors and operators. What edgerun cannot read is left opaque."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from edgerun.compat.native.messages import MessageReader
from edgerun.compat.native.parameters import TYPE_CODES, read_parameters
from edgerun.errors import ModelError
from edgerun.formats.tflite import generated
from edgerun.formats.tflite.attributes import attribute_types, custom_values, make_operator
from edgerun.formats.tflite.schema import DTYPES, OPERATOR_NAMES
from edgerun.formats.tflite.sparse import Level, expand
from edgerun.formats.tflite.tensors import checked_quant, unpack_nibbles
from edgerun.graph import INT8, Node, Tensor, TensorType, opaque
from edgerun.ops import OPERATORS, Operator, ShapeError, Unknown, Unsupported
from edgerun.ops.recurrent import Recurrent

_LAST_PLAIN_QUANTIZATION = 1  # None or affine. The others are in blocks.
_UNREADABLE = opaque("unsupported")


@dataclass(frozen=True)
class Description:
    """Shapes are those that LiteRT has just now. A node's `index` is LiteRT's."""

    tensors: list[Tensor]
    nodes: list[Node[Operator]]


def read_description(message: MessageReader) -> Description:
    tensors = [_read_tensor(message) for _ in range(message.number())]
    return Description(tensors, [_read_node(message, index, tensors) for index in message.ints()])


def _read_tensor(message: MessageReader) -> Tensor:
    name = message.text()
    code = TYPE_CODES.get(message.number(), -1)
    is_variable = bool(message.number())
    shape = tuple(message.ints())
    dynamic_axes = tuple(axis for axis, length in enumerate(message.ints()) if length < 0)
    quantization = message.number()
    scales, zero_points, axis = message.array(np.float32), message.array(), message.number()
    raw = message.array(np.uint8)
    order, blocked = message.ints(), message.ints()
    levels = [_read_level(message) for _ in range(message.number())]

    dtype = DTYPES.get(code, _UNREADABLE)
    if code == generated.TensorType.INT4 and len(raw):
        dtype = INT8
        raw = unpack_nibbles(raw)
    unreadable = Tensor(name, TensorType(shape, _UNREADABLE))
    if dtype.kind == "V" or quantization > _LAST_PLAIN_QUANTIZATION:
        return unreadable
    try:
        quant = checked_quant(scales, zero_points, axis, shape, dtype) if len(scales) and dtype.kind in "iu" else None
        found = TensorType(shape, dtype, quant)
        values = raw[: len(raw) - len(raw) % dtype.itemsize].copy().view(dtype)  # The copy is aligned.
        data = None
        if levels:
            data = expand(values, shape, order, blocked, levels)
        elif len(raw):
            data = values[: found.size].reshape(shape)
    except (ModelError, ValueError):
        return unreadable
    return Tensor(name, found, data, is_variable, dynamic_axes)


def _read_level(message: MessageReader) -> Level:
    """A compressed level is sent with a size of 0."""
    size, segments, indices = message.number(), message.array(), message.array()
    return Level(size) if size else Level(size, segments, indices)


def _read_node(message: MessageReader, index: int, tensors: list[Tensor]) -> Node[Operator]:
    code = message.number()
    version = message.number()
    custom_name = message.text()
    inputs = tuple(None if i < 0 else tensors[i] for i in message.ints())
    outputs = tuple(tensors[i] for i in message.ints() if i >= 0)
    intermediates = tuple(tensors[i].type for i in message.ints())
    parameters = bytes(message.blob())
    custom_options = bytes(message.blob())

    is_custom = code == generated.BuiltinOperator.CUSTOM
    name = custom_name if is_custom else OPERATOR_NAMES.get(code, f"builtin operator {code}")
    op: Operator = Unknown(name)
    if (cls := OPERATORS.get(name)) is not None and cls.custom == is_custom:
        with suppress(ModelError, ShapeError, Unsupported):
            if is_custom and attribute_types(cls):
                op = make_operator(cls, custom_values(cls, custom_options))
            else:
                op = read_parameters(cls, version, parameters)
    if isinstance(op, Recurrent):
        op = replace(op, intermediates=intermediates)
    return Node(op, inputs, outputs, index)
