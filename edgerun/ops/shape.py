"""Operators that rename a tensor's shape, compute with shapes, or make a tensor from one."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from edgerun.errors import InputError
from edgerun.graph import BOOL, COMPLEX64, FLOAT16, FLOAT32, INT32, MAX_RANK, Array, DType, Shape, Tensor, TensorType
from edgerun.integers import ceil_div
from edgerun.ops.base import (
    INDICES,
    QUANTIZED,
    Operator,
    ShapeError,
    broadcast,
    constant,
    constant_ints,
    normalize_axis,
    operator,
    require,
    require_dtype,
)

# The dtypes that an operator takes if it only moves values and never looks at them.
MOVABLE = (FLOAT32, FLOAT16, *QUANTIZED, *INDICES, BOOL, COMPLEX64, np.dtype(np.uint32))


def moved(out: TensorType, x: Tensor, shape: Shape | list[int]) -> TensorType:
    """Return the type of an output that holds stored values of `x`. As in LiteRT, a new scale rescales nothing."""
    return TensorType(tuple(shape), x.dtype, out.quant)


def constant_int(x: Tensor) -> int:
    """Return the value of an input that holds one integer and decides a shape."""
    require(x.type.size == 1, f"tensor {x} must hold one integer")
    return constant_ints(x)[0]


def constant_vector(x: Tensor, length: int | None = None) -> tuple[int, ...]:
    """Return the value of an input that holds an integer for each of some axes."""
    require(x.rank == 1 and x.shape[0] <= 2 * MAX_RANK, f"tensor {x} must be a vector with a value per axis")
    require(length in (None, x.shape[0]), f"tensor {x} must hold {length} values")
    return constant_ints(x)


def constant_shape(x: Tensor, length: int | None = None) -> Shape:
    """Return the value of an input that holds a length for each of some axes."""
    shape = constant_vector(x, length)
    require(min(shape, default=0) >= 0, f"the values {list(shape)} of tensor {x.name!r} must not be negative")
    return shape


@contextmanager
def blaming_input() -> Iterator[None]:
    """Turn `ShapeError` into `InputError`, for a check from `infer` that is applied to run-time values."""
    try:
        yield
    except ShapeError as error:
        raise InputError(str(error)) from None


class Reshaping(Operator):
    """An operator whose output is its first input's bytes under another shape."""

    dtypes = MOVABLE

    def reference(self, out: TensorType, x: Tensor, *_: Any) -> Array:
        return x.array.reshape(out.shape)


@operator("RESHAPE", "ReshapeOptions")
class Reshape(Reshaping):
    """The shape is the second input if that is an int32 vector, and else `new_shape`. One dimension may be -1."""

    new_shape: tuple[int, ...] = ()

    def infer(self, out: TensorType, x: Tensor, shape: Tensor | None = None) -> TensorType:
        if shape is not None and shape.rank == 1 and shape.dtype == INT32:
            wanted = constant_vector(shape)
        else:
            require(len(self.new_shape) <= MAX_RANK, f"new_shape has more than {MAX_RANK} dimensions")
            wanted = () if self.new_shape == (0,) else self.new_shape  # How old converters spell a scalar.
        problem = f"tensor {x} cannot take the shape {list(wanted)}"
        require(wanted.count(-1) <= 1 and min(wanted, default=0) >= -1, problem)
        # Where both shapes have a 0, the other dimensions still decide the free one.
        size = math.prod(length for length in x.shape if length) if 0 in wanted else x.type.size
        free_length = size // math.prod(length for length in wanted if length > 0)
        result = [free_length if length == -1 else length for length in wanted]
        require(math.prod(result) == x.type.size, problem)
        return moved(out, x, result)


@operator("SQUEEZE", "SqueezeOptions")
class Squeeze(Reshaping):
    """Drop the listed axes, or every axis of length 1 if none is listed."""

    squeeze_dims: tuple[int, ...] = ()

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        require(len(self.squeeze_dims) <= MAX_RANK, f"squeeze_dims lists more than {MAX_RANK} axes")
        ones = {axis for axis, length in enumerate(x.shape) if length == 1}
        dropped = {normalize_axis(axis, x.rank) for axis in self.squeeze_dims} or ones
        require(dropped <= ones, f"axes {list(self.squeeze_dims)} of tensor {x} must have length 1")
        return moved(out, x, [length for axis, length in enumerate(x.shape) if axis not in dropped])


@operator("EXPAND_DIMS", "ExpandDimsOptions")
class ExpandDims(Reshaping):
    def infer(self, out: TensorType, x: Tensor, axis: Tensor) -> TensorType:
        position = normalize_axis(constant_int(axis), x.rank + 1)
        return moved(out, x, (*x.shape[:position], 1, *x.shape[position:]))


@operator("SHAPE", "ShapeOptions")
class ShapeOf(Operator):
    out_type: DType = INT32

    dtypes = MOVABLE
    shape_only = True

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        require(self.out_type in INDICES, f"out_type must be int32 or int64, not {self.out_type}")
        return TensorType((x.rank,), self.out_type)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        return np.array(x.shape, out.dtype)


@operator("RANK", "RankOptions")
class Rank(Operator):
    dtypes = MOVABLE
    shape_only = True

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        return TensorType((), INT32)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        return np.array(x.rank, INT32)


@operator("BROADCAST_ARGS")
class BroadcastArgs(Operator):
    """Compute the shape that two shapes broadcast to."""

    dtypes = INDICES

    def infer(self, out: TensorType, a: Tensor, b: Tensor) -> TensorType:
        require_dtype(b, a.dtype)
        for x in (a, b):
            require(x.rank == 1 and x.shape[0] <= MAX_RANK, f"tensor {x} must be a shape")
        return TensorType(max(a.shape, b.shape), a.dtype)

    def reference(self, out: TensorType, a: Tensor, b: Tensor) -> Array:
        with blaming_input():
            return np.array(broadcast(constant_shape(a), constant_shape(b)), out.dtype)


@operator("FILL", "FillOptions")
class Fill(Operator):
    dtypes = MOVABLE
    data_input = 1

    def infer(self, out: TensorType, shape: Tensor, value: Tensor) -> TensorType:
        require(value.type.size == 1, f"tensor {value} must hold one value")
        return moved(out, value, constant_shape(shape))

    def reference(self, out: TensorType, shape: Tensor, value: Tensor) -> Array:
        return np.full(out.shape, value.array.reshape(()))


@operator("ZEROS_LIKE", "ZerosLikeOptions")
class ZerosLike(Operator):
    dtypes = (FLOAT32, *INDICES)
    shape_only = True

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        return moved(out, x, x.shape)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        return np.zeros(out.shape, out.dtype)


@operator("RANGE", "RangeOptions")
class Range(Operator):
    dtypes = (FLOAT32, *INDICES)

    def infer(self, out: TensorType, start: Tensor, limit: Tensor, delta: Tensor) -> TensorType:
        for x in (start, limit, delta):
            require(x.type.size == 1 and x.dtype == start.dtype, f"tensor {x} must be one {start.dtype} value")
        first = constant(start).item()
        end = constant(limit).item()
        step = constant(delta).item()
        problem = f"steps of {step} do not lead from {first} to {end}"
        require((step > 0 and first <= end) or (step < 0 and first >= end), problem)
        if start.dtype != FLOAT32:
            return moved(out, start, [ceil_div(abs(end - first), abs(step))])
        with np.errstate(all="ignore"):
            count = (np.float32(end) - np.float32(first)) / np.float32(step)
        require(np.isfinite(count), problem)
        return moved(out, start, [math.ceil(count)])

    def reference(self, out: TensorType, start: Tensor, limit: Tensor, delta: Tensor) -> Array:
        # LiteRT adds the step again and again, so rounding errors build up along the range.
        steps = np.full(out.shape, delta.array.item(), out.dtype)
        steps[:1] = start.array.item()
        return np.cumsum(steps, dtype=out.dtype, out=steps)
