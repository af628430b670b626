import math

import numpy as np

from edgerun.ops.shape import BroadcastArgs, ExpandDims, Fill, Range, Rank, Reshape, ShapeOf, Squeeze, ZerosLike
from tests.ops.cases import NO_KERNEL, case

TYPES = ("float32", "uint8", "int8", "int16", "int32", "int64", "bool")


def any_axis(b, rank):
    return b.integer(-rank, rank - 1)


@case(*TYPES)
def reshape(b, dtype):
    x = b.input(b.shape(), dtype)
    cut = b.integer(0, x.rank)
    shape = [math.prod(x.shape[cut:]), 1, math.prod(x.shape[:cut])]
    if b.choice(False, True):
        shape[b.integer(0, 2)] = -1
    return b.op(Reshape(), x, b.constant(shape)) if b.choice(False, True) else b.op(Reshape(tuple(shape)), x)


@case("float32")
def reshape_to_scalar(b, dtype):
    x = b.input((1,) * b.integer(0, 3), dtype)
    return b.op(Reshape(), x, b.constant([], "int32")) if b.choice(False, True) else b.op(Reshape((0,)), x)


@case(*TYPES)
def squeeze(b, dtype):
    x = b.input([b.choice(1, n) for n in b.shape()], dtype)
    axes = [axis - b.choice(0, x.rank) for axis, n in enumerate(x.shape) if n == 1 and b.choice(False, True)]
    return b.op(Squeeze(tuple(axes)), x)


@case(*TYPES)
def expand_dims(b, dtype):
    x = b.input(b.shape(b.integer(0, 4)), dtype)
    axis = any_axis(b, x.rank + 1)
    return b.op(ExpandDims(), x, b.constant(b.choice(axis, [axis]), b.choice("int32", "int64")))


@case("int32", "int64", folded=True)
def shape_of(b, dtype):
    return b.op(ShapeOf(dtype), b.input(b.shape(), b.choice(*TYPES)), dtype=dtype, quant=None)


@case("float32", "int8", folded=True)
def rank(b, dtype):
    return b.op(Rank(), b.input(b.shape(b.integer(0, 5)), dtype), dtype="int32")


@case("int32", "int64", declined=NO_KERNEL)
def broadcast_args(b, dtype):
    whole = b.shape(4)
    shapes = [[b.choice(1, n) for n in whole[b.integer(0, 3) :]] for _ in range(2)]
    return b.op(BroadcastArgs(), *(b.input([len(shape)], dtype, data=shape) for shape in shapes))


@case("float32", "int8", "int16", "int32", "int64", "bool", declined=NO_KERNEL)
def fill(b, dtype):
    return b.op(Fill(), b.constant(b.shape(), b.choice("int32", "int64")), b.input((), dtype))


@case("float32", "int32", "int64", folded=True)
def zeros_like(b, dtype):
    return b.op(ZerosLike(), b.input(b.shape(), dtype))


@case("float32", "int32", "int64", folded=True)
def range_of_steps(b, dtype):
    start, step, length = b.rng.uniform(-20, 20), b.choice(-1, 1) * b.rng.uniform(1, 4), b.rng.uniform(2, 90)
    values = np.array([start, start + step * length, step]).astype(dtype)
    return b.op(Range(), *(b.constant(value) for value in values))
