"""What both of the warp's paths generate alike: reading the arguments, finding neighbours, and writing pixels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgerun.codegen import simd
from edgerun.codegen.function import Function
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import F32, I32, I64, DType, Index, Value, concat
from edgerun.vision.pictures.pixels import Component
from edgerun.vision.warp.arguments import FLOAT_FIELDS, PLANE_INTEGERS, Layout


class Pair(NamedTuple):
    """A vector of points, or a size."""

    x: Value
    y: Value


class WarpCode:
    """A warp's function under construction. Every value in it is a vector of `lanes`."""

    def __init__(self, function: Function, layout: Layout, lanes: int) -> None:
        self.function = function
        self.layout = layout
        self.lanes = lanes

    def field(self, name: str) -> list[Value]:
        """Load each float of a field of the arguments."""
        names = list(FLOAT_FIELDS)
        floats_before = sum(FLOAT_FIELDS[earlier] for earlier in names[: names.index(name)])
        offset = PLANE_INTEGERS * I64.itemsize + floats_before * F32.itemsize
        start = (self.function.arguments[0] + offset).cast(F32, readonly=True)
        return [(start + i).load().repeat(self.lanes) for i in range(FLOAT_FIELDS[name])]

    def size(self) -> Pair:
        return Pair(*self.field("size"))

    def plane(self, component: int) -> Pointer:
        """Return where the arguments have a component's address, row pitch and plane size."""
        return self.function.arguments[0].cast(I64, readonly=True) + 3 * component

    def position(self, row: Index, column: Index) -> Pair:
        """Return the points of the picture that the pixels of `row` show, from `column` on."""
        affine = self.field("affine")
        across = self.function.constant(np.arange(self.lanes) + 0.5, F32) + self.function.index(column).astype(F32)
        down = self.function.index(row).astype(F32) + 0.5
        return Pair(*(affine[i] * across + (affine[i + 1] * down + affine[i + 2]) for i in (0, 3)))

    def is_inside(self, position: Value, size: Value) -> Value:
        [margin] = self.field("margin")
        return (position >= -margin) & (position <= size + margin)

    def blocks(self) -> Iterator[tuple[Index, int]]:
        """Loop along a row of the output. Yield the first column of each vector, and how many of its pixels count."""
        leftover = self.layout.width % self.lanes
        whole_vectors_end = self.layout.width - leftover
        for column in self.function.range(0, whole_vectors_end, self.lanes):
            yield column, self.lanes
        if leftover:
            yield whole_vectors_end, leftover

    def colors(self, samples: Sequence[Value]) -> list[Value]:
        """Turn the picture's components into what the model's channels store, short of rounding."""
        matrix = self.field("colors")
        levels = []
        for channel in range(self.layout.channels):
            *weights, level = matrix[4 * channel : 4 * channel + 4]
            for weight, sample in zip(weights, samples, strict=False):  # A grey picture has one sample.
                level += weight * sample
            levels.append(level.maximum(self.field("low")[channel]).minimum(self.field("high")[channel]))
        return levels

    def or_fill(self, inside: Value, levels: Sequence[Value]) -> list[Value]:
        return [inside.select(level, fill) for level, fill in zip(levels, self.field("fill"), strict=False)]

    def write(self, channels: list[Value], row: Index, column: Index, count: int) -> None:
        """Round the channels, and store the first `count` pixels."""
        out = self.function.arguments[1].cast(self.layout.dtype)
        _store(out, self.layout, channels, row * self.layout.width + column, self.lanes, count)


def _store(out: Pointer, layout: Layout, channels: list[Value], first_pixel: Index, lanes: int, count: int) -> None:
    """Store the first `count` pixels of the vectors."""
    if layout.planar:
        for i, channel in enumerate(channels):
            (out + first_pixel + i * layout.width * layout.height).store(_quantize(channel, layout.dtype)[:count])
    else:
        interleaved = [channel * lanes + pixel for pixel in range(count) for channel in range(layout.channels)]
        (out + first_pixel * layout.channels).store(_quantize(concat(channels), layout.dtype).shuffle(interleaved))


def _quantize(real: Value, dtype: DType) -> Value:
    if dtype == F32:
        return real
    steps = simd.round_to_int(real.minimum(2**30) if real.function.target.is_x86 else real)  # Arm saturates.
    return steps if dtype == I32 else simd.saturate(steps, 0, dtype)


def columns_around(x: Value, width: Value, component: Component) -> tuple[Value, Value, Value]:
    """Return the samples to the left and to the right, and how far `x` is from the first to the second.

    Halved chroma sits on the even columns, as video has it.
    """
    return _neighbours(x, width, component.halved_across, 0.25 if component.halved_across else 0.5)


def rows_around(y: Value, height: Value, component: Component) -> tuple[Value, Value, Value]:
    """Do the same for the samples above and below. Halved chroma sits between the rows."""
    return _neighbours(y, height, component.halved_down, 0.5)


def _neighbours(position: Value, size: Value, halved: bool, first_centre: float) -> tuple[Value, Value, Value]:
    if halved:
        position = position * 0.5
        size = (size * 0.5).intrinsic("ceil")
    position = position - first_centre
    position = (position > 0).select(position, 0).minimum(size - 1)  # This also takes a NaN to 0.
    first = position.astype(I32)
    return first, (first + 1).minimum((size - 1).astype(I32)), position - first.astype(F32)
