"""Operators that rename a shape or rearrange values."""

import math
from itertools import accumulate, pairwise

import numpy as np

from edgerun.formats.onnx.builder import Builder, check_size, constant, integers
from edgerun.formats.onnx.call import Call, translates
from edgerun.graph import Array, Tensor
from edgerun.integers import ceil_div
from edgerun.ops import ShapeError, Unsupported
from edgerun.ops.base import broadcast, constant_ints, normalize_axis, require, require_rank
from edgerun.ops.layout import Tile

_MOST_BORDER_SLICES = 8  # Each is a layer to compile. A wider border is picked by its indices.


@translates("Reshape")
def reshape(b: Builder, call: Call, x: Tensor, shape: Tensor) -> Tensor:
    zero_is_a_length = call.integer("allowzero", 0)
    wanted = constant_ints(shape)
    return b.reshape(x, [n if n or zero_is_a_length else x.shape[axis] for axis, n in enumerate(wanted)])


@translates("Flatten")
def flatten(b: Builder, call: Call, x: Tensor) -> Tensor:
    axis = call.integer("axis", 1)
    return b.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@translates("Squeeze")
def squeeze(b: Builder, call: Call, x: Tensor, axes: Tensor | None = None) -> Tensor:
    listed = call.setting("axes", axes) or [axis for axis, length in enumerate(x.shape) if length == 1]
    dropped = {normalize_axis(axis, x.rank) for axis in listed}
    return b.reshape(x, [length for axis, length in enumerate(x.shape) if axis not in dropped])


@translates("Unsqueeze")
def unsqueeze(b: Builder, call: Call, x: Tensor, axes: Tensor | None = None) -> Tensor:
    listed = call.setting("axes", axes) or []
    shape = list(x.shape)
    for axis in sorted(normalize_axis(axis, x.rank + len(listed)) for axis in listed):
        shape.insert(axis, 1)
    return b.reshape(x, shape)


@translates("Transpose")
def transpose(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.transpose(x, call.integers("perm", reversed(range(x.rank))))


@translates("Concat")
def concatenate(b: Builder, call: Call, first: Tensor, *others: Tensor) -> Tensor:
    return b.concatenate([first, *others], call.integer("axis"))


@translates("Split")
def split(b: Builder, call: Call, x: Tensor, lengths: Tensor | None = None) -> list[Tensor]:
    axis = normalize_axis(call.integer("axis", 0), x.rank)
    total = x.shape[axis]
    call.ignore("num_outputs")  # The node has as many.
    if (listed := call.setting("split", lengths)) is None:
        edges = [min(i * ceil_div(total, call.outputs), total) for i in range(call.outputs + 1)]
    else:
        require(sum(listed) == total and min(listed) >= 0, f"the lengths {listed} do not add up to {total}")
        edges = list(accumulate(listed[: call.outputs], initial=0))
    return [b.slice(x, {axis: range(start, stop)}) for start, stop in pairwise(edges)]


def slice_ranges(
    call: Call,
    x: Tensor,
    starts: Tensor | None = None,
    ends: Tensor | None = None,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> dict[int, range]:
    """Return the indices that a Slice takes along each axis that it names."""
    first = call.setting("starts", starts)
    last = call.setting("ends", ends)
    if first is None or last is None:
        raise ShapeError("it lacks its starts or its ends")
    named = [normalize_axis(axis, x.rank) for axis in call.setting("axes", axes) or range(len(first))]
    strides = call.setting("steps", steps) or [1] * len(first)
    ranges = {}
    for axis, start, end, step in zip(named, first, last, strides, strict=True):
        length = x.shape[axis]
        ranges[axis] = range(length)[max(start, -length) : end : step]  # Going backwards too, ONNX starts within it.
    return ranges


@translates("Slice")
def slice_of(
    b: Builder,
    call: Call,
    x: Tensor,
    starts: Tensor | None = None,
    ends: Tensor | None = None,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    return b.slice(x, slice_ranges(call, x, starts, ends, axes, steps))


@translates("Expand")
def expand(b: Builder, call: Call, x: Tensor, shape: Tensor) -> Tensor:
    return b.broadcast(x, broadcast(x.shape, check_size(constant_ints(shape), x.dtype)))


@translates("Tile")
def tile(b: Builder, call: Call, x: Tensor, repeats: Tensor) -> Tensor:
    return b.emit(Tile(), x, integers(constant_ints(repeats)))


def pad_value(call: Call, x: Tensor, given: Tensor | None) -> Tensor | None:
    """Return what a Pad fills with, or None for zeros. Old versions have it as an attribute."""
    if call.has("value"):
        return constant(call.real("value"), x.dtype)
    return given if given is not None and given.type.size else None


@translates("Pad")
def pad(
    b: Builder,
    call: Call,
    x: Tensor,
    pads: Tensor | None = None,
    value: Tensor | None = None,
    axes: Tensor | None = None,
) -> Tensor:
    flat = call.setting("pads", pads) or []
    named = [normalize_axis(axis, x.rank) for axis in call.setting("axes", axes) or range(x.rank)]
    by_axis = dict(zip(named, zip(flat[: len(named)], flat[len(named) :], strict=True), strict=True))
    widths = [by_axis.get(axis, (0, 0)) for axis in range(x.rank)]
    fits = all(length + before + after >= 0 for length, (before, after) in zip(x.shape, widths, strict=True))
    require(fits, f"its pads cut more than tensor {x} has")
    mode = call.word("mode", "constant")
    if mode == "constant":
        return b.pad(x, widths, pad_value(call, x, value))
    if mode not in ("edge", "reflect", "wrap"):
        raise Unsupported(f"mode {mode!r}")
    x = b.pad(x, [(min(before, 0), min(after, 0)) for before, after in widths])
    for axis, pair in reversed(list(enumerate(widths))):
        if max(pair) > 0:
            check_size([x.shape[axis] + sum(map(abs, pair))])
            before, after = (max(width, 0) for width in pair)
            sources = np.pad(np.arange(x.shape[axis]), (before, after), mode)  # type: ignore[call-overload]
            borders = [_border(b, x, part, axis) for part in (sources[:before], sources[len(sources) - after :])]
            x = b.concatenate([*borders[0], x, *borders[1]], axis)
    return x


def _border(b: Builder, x: Tensor, sources: Array, axis: int) -> list[Tensor]:
    """Return the pieces of a border. They are slices if that can be, since transposes sink through those."""
    if len(sources) > _MOST_BORDER_SLICES:
        return [b.take(x, sources, axis)]
    return [b.slice(x, {axis: range(source, source + 1)}) for source in sources.tolist()]


@translates("DepthToSpace")
def depth_to_space(b: Builder, call: Call, x: Tensor) -> Tensor:
    require_rank(x, 4)
    batch, channels, height, width = x.shape
    side = call.integer("blocksize")
    depth = channels // side**2
    pixels = b.move_axis(x, 1, -1)  # As the convolutions around it have them.
    if _has_channels_first(call):
        blocks = b.transpose(b.reshape(pixels, (batch, height, width, depth, side, side)), (0, 1, 4, 2, 5, 3))
    else:
        blocks = b.transpose(b.reshape(pixels, (batch, height, width, side, side, depth)), (0, 1, 3, 2, 4, 5))
    return b.move_axis(b.reshape(blocks, (batch, height * side, width * side, depth)), -1, 1)


@translates("SpaceToDepth")
def space_to_depth(b: Builder, call: Call, x: Tensor) -> Tensor:
    require_rank(x, 4)
    batch, channels, height, width = x.shape
    side = call.integer("blocksize")
    blocks = b.reshape(b.move_axis(x, 1, -1), (batch, height // side, side, width // side, side, channels))
    gathered = b.transpose(blocks, (0, 1, 3, 5, 2, 4) if _has_channels_first(call) else (0, 1, 3, 2, 4, 5))
    return b.move_axis(b.reshape(gathered, (batch, height // side, width // side, channels * side**2)), -1, 1)


def _has_channels_first(call: Call) -> bool:
    """Return whether a depth is ordered as [channel, row, column] rather than as [row, column, channel]."""
    return {"DCR": False, "CRD": True}[call.word("mode", "DCR")]


@translates("Trilu")
def triangle(b: Builder, call: Call, x: Tensor, offset: Tensor | None = None) -> Tensor:
    [diagonal] = constant_ints(offset) if offset else [0]
    rows, columns = x.shape[-2:]
    above = np.arange(columns, dtype=np.int32) - np.arange(rows, dtype=np.int32)[:, None]
    return b.select(constant(above >= diagonal if call.integer("upper", 1) else above <= diagonal), x, 0)
