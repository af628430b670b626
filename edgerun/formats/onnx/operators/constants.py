"""Operators whose results are known at load."""

import math

import numpy as np

from edgerun.formats.onnx.builder import Builder, check_size, constant, known
from edgerun.formats.onnx.call import Call, translates
from edgerun.formats.onnx.reading import dtype_of
from edgerun.graph import BOOL, FLOAT32, INT64, Tensor
from edgerun.ops import Unsupported
from edgerun.ops.base import constant_ints


@translates("Constant")
def literal(b: Builder, call: Call) -> Tensor:
    for name, read, dtype in (
        ("value_float", call.real, FLOAT32),
        ("value_floats", call.reals, FLOAT32),
        ("value_int", call.integer, INT64),
        ("value_ints", call.integers, INT64),
    ):
        if call.has(name):
            return constant(read(name), dtype)
    if not call.has("value"):
        raise Unsupported("a value that is text or sparse")
    return constant(call.array("value"))


@translates("ConstantOfShape")
def constant_of_shape(b: Builder, call: Call, shape: Tensor) -> Tensor:
    value = constant(call.array("value", np.zeros(1, FLOAT32)))
    return b.broadcast(b.reshape(value, ()), constant_ints(shape))


@translates("Shape")
def shape_of(b: Builder, call: Call, x: Tensor) -> Tensor:
    return constant(x.shape[call.integer("start", 0) : call.integer("end", x.rank)], INT64)


@translates("Size")
def size_of(b: Builder, call: Call, x: Tensor) -> Tensor:
    return constant(x.type.size, INT64)


@translates("Range")
def range_of(b: Builder, call: Call, start: Tensor, limit: Tensor, step: Tensor) -> Tensor:
    call.ignore("stash_type")
    first, end, stride = (known(x, "range").item() for x in (start, limit, step))
    [count] = check_size([max(math.ceil((end - first) / stride), 0)], INT64)
    return constant(first + stride * np.arange(count), start.dtype)


@translates("EyeLike")
def eye_like(b: Builder, call: Call, x: Tensor) -> Tensor:
    rows, columns = x.shape
    dtype = dtype_of(call.integer("dtype")) if call.has("dtype") else x.dtype
    return constant(np.eye(rows, columns, call.integer("k", 0), dtype))


@translates("Dropout")
def dropout(
    b: Builder, call: Call, x: Tensor, ratio: Tensor | None = None, training: Tensor | None = None
) -> list[Tensor]:
    call.ignore("ratio", "seed")
    if training is not None and known(training, "mode").item():
        raise Unsupported("training mode")
    return [x, b.broadcast(constant(True, BOOL), x.shape)] if call.outputs > 1 else [x]
