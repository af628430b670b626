import numpy as np

from edgerun.ops.reduction import (
    ArgMax,
    ArgMin,
    Cumsum,
    Mean,
    ReduceAll,
    ReduceAny,
    ReduceMax,
    ReduceMin,
    ReduceProd,
    Sum,
)
from tests.ops.cases import case


def some_axes(b, rank):
    """Usually a few, in any order, negative or repeated; sometimes a scalar, or none."""
    axes = [b.integer(-rank, rank - 1) for _ in range(b.choice(0, 1, 1, 1, 2, 2, 3, 4))]
    return b.constant(axes[0] if len(axes) == 1 and b.choice(True, False) else axes, "int32")


def addends(b, shape, dtype):
    """Floats lean positive: a sum that cancels would leave rounding errors larger than its own scale."""
    return b.input(shape, dtype, data=b.random(shape, dtype) + 1.5 if dtype.kind == "f" else None)


def keep_dims(b):
    return b.choice(True, False)


@case("float32", "uint8", "int8", "int16", "int32", "int64")
def mean(b, dtype):
    x = addends(b, b.shape(), dtype)
    return b.op(Mean(keep_dims(b)), x, some_axes(b, x.rank), quant=b.choice("same", b.quant(dtype, 3)))


@case("float32", "uint8", "int8", "int16")
def mean_over_image(b, dtype):
    x = addends(b, (b.integer(1, 2), b.integer(1, 9), b.integer(1, 9), b.channels()), dtype)
    return b.op(Mean(keep_dims(b)), x, b.constant([1, 2]), quant=b.choice("same", b.quant(dtype, 3)))


@case("float32", "uint8", "int8", "int16", "int32", "int64")
def total(b, dtype):
    x = addends(b, b.shape(), dtype)
    axis = some_axes(b, x.rank)
    count = Sum.count(x, Sum().axes(x, axis))
    quant = b.quant(dtype, 4 * count**0.5 + count)
    return b.op(Sum(keep_dims(b)), x, axis, quant=b.choice("same", quant, quant, quant))


@case("float32", "int8", "int16", "int32", "int64")
def product(b, dtype):
    shape = (b.integer(1, 3), b.integer(1, 3), b.channels())
    data = b.rng.integers(-5, 6, shape) if dtype.kind == "i" and dtype.itemsize > 2 else None
    x = b.input(shape, dtype, b.quant(dtype, 1.5), data)
    return b.op(ReduceProd(keep_dims(b)), x, b.constant(b.choice([0], [-2], [1, 0])), quant=b.quant(dtype, 2))


@case("float32", "uint8", "int8", "int16", "int32", "int64", over=(ReduceMax, ReduceMin))
def extreme(b, op, dtype):
    x = b.input(b.shape(), dtype)
    return b.op(op(keep_dims(b)), x, some_axes(b, x.rank))


@case(over=(ReduceAny, ReduceAll))
def any_or_all(b, op):
    shape = b.shape()
    rare = b.rng.random(shape) < 0.1
    x = b.input(shape, "bool", data=rare if op is ReduceAny else ~rare)
    return b.op(op(keep_dims(b)), x, some_axes(b, x.rank))


@case("float32", "int8", "int32", over=(Mean, Sum, ReduceMax, ReduceMin), declined="no kernel takes empty tensors")
def reduce_nothing(b, op, dtype):
    return b.op(op(keep_dims(b)), b.input((b.integer(1, 3), 0, 2), dtype), b.constant([1]))


@case("float32", "uint8", "int8", "int32", "bool", over=(ArgMax, ArgMin))
def index_of_extreme(b, op, dtype):
    shape, index_type = b.shape(), np.dtype(b.choice("int32", "int64"))
    ties = b.rng.integers(0, 3, shape)
    x = b.input(shape, dtype, data=b.choice(None, ties))
    axis = b.constant([b.integer(-x.rank, x.rank - 1)], b.choice("int32", "int64"))
    return b.op(op(index_type), x, axis, dtype=index_type)


@case("float32", "int32", "int64")
def cumulative_sum(b, dtype):
    x = addends(b, b.shape(), dtype)
    op = Cumsum(exclusive=b.choice(True, False), reverse=b.choice(True, False))
    return b.op(op, x, b.constant(b.integer(-x.rank, x.rank - 1)))
