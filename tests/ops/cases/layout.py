from edgerun.ops.layout import (
    BroadcastTo,
    DepthToSpace,
    Reverse,
    Slice,
    SpaceToDepth,
    Split,
    SplitV,
    StridedSlice,
    Tile,
    Transpose,
    Unpack,
)
from tests.ops.cases import case
from tests.ops.cases.shape import TYPES, any_axis

RUN_TIME_START = "where it starts is known only at run time"


def with_length(shape, axis, length):
    shape = list(shape)
    shape[axis] = length
    return shape


def mask(flags):
    return sum(bool(flag) << i for i, flag in enumerate(flags))


@case(*TYPES)
def transpose(b, dtype):
    x = b.input(b.shape(b.integer(1, 5), longest=5), dtype)
    return b.op(Transpose(), x, b.constant([axis - b.choice(0, 0, x.rank) for axis in b.rng.permutation(x.rank)]))


@case(*TYPES)
def slice_box(b, dtype):
    x, index = b.input(b.shape(b.integer(1, 5), longest=5), dtype), b.choice("int32", "int64")
    begin = [b.choice(0, b.integer(0, n - 1)) for n in x.shape]
    size = [b.choice(-1, b.integer(1, n - start)) for n, start in zip(x.shape, begin, strict=True)]
    return b.op(Slice(), x, b.constant(begin, index), b.constant(size, index))


@case("float32", "int8", declined=RUN_TIME_START)
def slice_at_run_time(b, dtype):
    x = b.input(b.shape(), dtype)
    size = [b.integer(1, n) for n in x.shape]
    begin = [b.integer(0, n - length) for n, length in zip(x.shape, size, strict=True)]
    return b.op(Slice(), x, b.input([x.rank], "int32", data=begin), b.constant(size))


def slice_entry(b, n):
    """(begin, end, stride) that picks something, written with negative or overshooting bounds at times."""
    low, high = sorted(b.integer(0, n - 1) for _ in range(2))
    stride = b.choice(1, 1, 2, 3, -1, -2)
    begin, end = (low, high + 1) if stride > 0 else (high, low - 1)
    end = {-1: -n - b.integer(1, 3), n: n + b.integer(0, 3)}.get(end, end - b.choice(0, n))
    return begin - b.choice(0, n), end, stride


@case(*TYPES)
def strided_slice(b, dtype):
    x = b.input(b.shape(), dtype)
    entries = [slice_entry(b, n) for n in x.shape[: b.choice(x.rank, b.integer(1, x.rank))]]
    begin_mask, end_mask = (mask(b.rng.random(len(entries)) < 0.3) for _ in range(2))
    shrink = mask(stride == 1 and b.choice(0, 1) for _, _, stride in entries)
    op = StridedSlice(begin_mask, end_mask, shrink_axis_mask=shrink)
    return b.op(op, x, *(b.constant(column) for column in zip(*entries, strict=True)))


@case("float32", "int8")
def strided_slice_with_ellipsis_and_new_axis(b, dtype):
    x = b.input(b.shape(), dtype)
    entries = [slice_entry(b, n) for n in x.shape]
    if b.choice(False, True, True):
        first = b.integer(0, x.rank - 1)
        entries[first : b.integer(first + 1, x.rank)] = [...]
    if b.choice(False, True, True):
        entries.insert(b.integer(0, len(entries)), None)
    op = StridedSlice(ellipsis_mask=mask(e is ... for e in entries), new_axis_mask=mask(e is None for e in entries))
    columns = zip(*((0, 0, 1) if e in (None, ...) else e for e in entries), strict=True)
    return b.op(op, x, *(b.constant(column) for column in columns))


@case("float32", "int8", over=["run_time_start"], declined=RUN_TIME_START)
@case("float32", "int8", over=["constant_start"])
def strided_slice_with_offset(b, form, dtype):
    x = b.input(b.shape(), dtype)
    lengths = [b.integer(1, n) for n in x.shape]
    starts = [b.integer(0, n - length) for n, length in zip(x.shape, lengths, strict=True)]
    begin = b.constant(starts) if form == "constant_start" else b.input([x.rank], "int32", data=starts)
    strides = [b.integer(1, 3) for _ in x.shape]
    return b.op(StridedSlice(offset=True), x, begin, b.constant(lengths), b.constant(strides))


@case(*TYPES)
def reverse(b, dtype):
    x = b.input(b.shape(), dtype)
    first = b.integer(0, x.rank - 1)  # LiteRT reverses only neighbouring axes.
    axes = [axis - b.choice(0, x.rank) for axis in range(first, b.integer(first + 1, x.rank))]
    return b.op(Reverse(), x, b.constant(axes))


@case(*TYPES)
def broadcast_to(b, dtype):
    shape = b.shape()
    x = b.input([b.choice(1, n) for n in shape[b.integer(0, len(shape)) :]], dtype)
    return b.op(BroadcastTo(), x, b.constant(shape, b.choice("int32", "int64")))


@case(*TYPES)
def tile(b, dtype):
    x = b.input(b.shape(longest=3), dtype)
    return b.op(Tile(), x, b.constant([b.integer(1, 3) for _ in x.shape], b.choice("int32", "int64")))


@case("float32", "uint8", "int8", "int32", "int64")
def depth_to_space(b, dtype):
    k = b.integer(1, 3)
    return b.op(DepthToSpace(k), b.input((b.integer(1, 2), b.integer(1, 4), 3, b.channels() * k * k), dtype))


@case("float32", "uint8", "int8", "int32", "int64")
def space_to_depth(b, dtype):
    k = b.integer(1, 3)
    return b.op(SpaceToDepth(k), b.input((b.integer(1, 2), b.integer(1, 4) * k, 3 * k, b.channels()), dtype))


@case("float32", "uint8", "int8", "int16", "int32", "int64")
def split(b, dtype):
    shape, count = b.shape(), b.integer(1, 4)
    axis = any_axis(b, len(shape))
    x = b.input(with_length(shape, axis, shape[axis] * count), dtype)
    return b.op(Split(count), b.constant(axis), x, count=count)


@case("float32", "uint8", "int8", "int16", "int32", "int64")
def split_unevenly(b, dtype):
    shape, sizes = b.shape(), [b.integer(1, 9) for _ in range(b.integer(1, 4))]
    axis = any_axis(b, len(shape))
    x = b.input(with_length(shape, axis, sum(sizes)), dtype)
    if b.choice(False, True):
        sizes[any_axis(b, len(sizes))] = -1
    return b.op(
        SplitV(len(sizes)), x, b.constant(sizes, b.choice("int32", "int64")), b.constant(axis), count=len(sizes)
    )


@case("float32", "uint8", "int8", "int16", "int32", "bool")
def unpack(b, dtype):
    shape, count = b.shape(), b.integer(1, 4)
    axis = any_axis(b, len(shape))
    return b.op(Unpack(count, axis), b.input(with_length(shape, axis, count), dtype), count=count)


@case("float32", "uint8", "int16", "int64", "bool")
def transpose_in_tiles(b, dtype):
    sides = [b.choice(2, 3, 4, 5, 9, 16, 21, 64, 77, 130) for _ in range(2)]
    x = b.input((b.integer(1, 2), sides[0], b.choice(1, 1, 3), sides[1]), dtype)
    return b.op(Transpose(), x, b.constant(b.choice([0, 3, 2, 1], [0, 3, 1, 2], [2, 3, 0, 1], [0, 2, 3, 1])))


@case("float32", "int8")
def depth_to_space_of_few_channels(b, dtype):
    size, channels = b.integer(2, 3), b.integer(1, 3)
    return b.op(DepthToSpace(size), b.input((1, b.integer(1, 4), b.integer(20, 80), size * size * channels), dtype))
