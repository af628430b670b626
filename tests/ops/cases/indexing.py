import numpy as np

from edgerun.graph import Quant
from edgerun.ops.indexing import DynamicUpdateSlice, EmbeddingLookup, Gather, GatherNd, OneHot, ScatterNd, TopK
from tests.ops.cases import NO_KERNEL, case
from tests.ops.cases.shape import TYPES


def indices(b, values, *dtypes):
    """As a constant or as an input, in one of these types."""
    dtype = b.choice(*dtypes)
    return b.constant(values, dtype) if b.choice(False, True) else b.input(np.shape(values), dtype, None, values)


def few(b, low, high):
    """A small shape whose rank is between `low` and `high`."""
    return tuple(b.integer(1, 4) for _ in range(b.integer(low, high)))


@case(*TYPES)
def gather(b, dtype):
    x = b.input(b.shape(), dtype)
    axis = b.integer(0, x.rank - 1)
    batch = b.choice(0, b.integer(0, axis))
    values = b.rng.integers(x.shape[axis], size=x.shape[:batch] + few(b, 0, 2))
    if batch < values.ndim and b.choice(False, True):
        batch -= values.ndim
    return b.op(Gather(axis - b.choice(0, x.rank), batch), x, indices(b, values, "int16", "int32", "int64"))


@case(*TYPES)
def gather_nd(b, dtype):
    x = b.input(b.shape(), dtype)
    depth = b.integer(1, x.rank)
    values = b.rng.integers(x.shape[:depth], size=(*few(b, 0, 2), depth))
    return b.op(GatherNd(), x, indices(b, values, "int16", "int32", "int64"))


@case("float32", "int32", "int64", declined=NO_KERNEL, declined_by=["GpuAcc"])
@case("uint8", "int8", "bool", declined="no kernel scatters")
def scatter_nd(b, dtype):
    shape, rows = b.shape(), few(b, 1, 2)
    depth = b.integer(1, len(shape))
    where = indices(b, b.rng.integers(shape[:depth], size=(*rows, depth)), "int32")
    return b.op(ScatterNd(), where, b.input(rows + shape[depth:], dtype), b.constant(shape))


def lookup(b, table, **output):
    ids = b.rng.integers(table.shape[0], size=b.integer(1, 9))
    return b.op(EmbeddingLookup(), b.input(ids.shape, "int32", data=ids), table, **output)


@case("float32", "uint8", "int8", "int32")
def embedding_lookup(b, dtype):
    return lookup(b, b.constant(b.random(b.shape(b.integer(2, 3)), dtype), quant=b.quant(dtype)))


@case("uint8", "int8")
def hybrid_embedding_lookup(b, dtype):
    shape = b.shape(b.integer(2, 3))
    scales = b.rng.uniform(0.01, 0.1, b.choice(1, shape[0])).astype(np.float32).tolist()
    table = b.constant(b.random(shape, dtype), quant=Quant(tuple(scales), (0,) * len(scales)))
    return lookup(b, table, dtype="float32")


@case("float32", "int32", "int64", "bool", declined=NO_KERNEL)
def one_hot(b, dtype):
    shape, depth = few(b, 0, 3), b.channels()
    picks = b.input(shape, b.choice("int32", "int64"), data=b.rng.integers(-1, depth + 1, shape))
    on, off = (b.constant(b.random((), dtype)) for _ in range(2))
    return b.op(OneHot(b.integer(-1, len(shape))), picks, b.constant(depth), on, off)


@case("float32", "int8", "int16", "int32", "int64", "bool", declined=NO_KERNEL)
def dynamic_update_slice(b, dtype):
    x = b.input(b.shape(), dtype)
    update = b.input([b.choice(n, b.integer(1, n)) for n in x.shape], dtype, x.type.quant)
    return b.op(DynamicUpdateSlice(), x, update, indices(b, [b.integer(-1, n) for n in x.shape], "int32", "int64"))


@case("int32", "int64", declined="values are ranked as float32")
@case("float32", "uint8", "int8", "int16", declined=NO_KERNEL, declined_by=["GpuAcc"])
def top_k(b, dtype):
    shape = b.shape()
    ties = b.rng.choice(b.random((5,), dtype), shape)
    x = b.input(shape, dtype, data=b.choice(None, ties))
    k = b.constant(b.integer(1, shape[-1]), b.choice("int32", "int16"))
    return b.node(TopK(), (x, k), [x.type, b.constant(0, b.choice("int32", "int16")).type])


@case("float32", "int8")
def gather_overlapping_frames(b, dtype):
    frames, length, hop = b.integer(1, 9), b.integer(1, 6), b.integer(0, 3)
    positions = b.integer(0, 2) + np.arange(frames)[:: b.choice(1, -1), None] * hop + np.arange(length)
    x = b.input((b.integer(1, 2), int(positions.max()) + b.integer(1, 3), b.channels()), dtype)
    return b.op(Gather(1), x, b.constant(positions, "int32"))
