"""The warp's generated code. Each vector of output pixels is mapped into the picture and sampled bilinearly."""

from typing import NamedTuple

import numpy as np

from edgerun.codegen import simd
from edgerun.codegen.function import Function
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import F32, I32, I64, U32, DType, Index, Value, concat
from edgerun.vision.pictures.pixels import Component, PixelFormat
from edgerun.vision.warp.arguments import FLOAT_FIELDS, PLANE_INTEGERS, Layout

_WORD_BYTES = 4  # Samples are gathered in words, which often hold a sample's right-hand neighbour too.


class _Pair(NamedTuple):
    """A vector of points, or a size."""

    x: Value
    y: Value


def generate(pixels: PixelFormat, layout: Layout, target: Target) -> Function:
    function = Function(target, 2)
    lanes = target.lanes
    leftover = layout.width % lanes
    whole_vectors_end = layout.width - leftover

    def emit_block(row: Index, column: Index, count: int) -> None:
        channels = _compute_channels(function, pixels, layout, lanes, row, column)
        first_pixel = row * layout.width + column
        _store(function.arguments[1].cast(layout.dtype), layout, channels, first_pixel, lanes, count)

    for row in function.range(0, layout.height):
        for column in function.range(0, whole_vectors_end, lanes):
            emit_block(row, column, lanes)
        if leftover:
            emit_block(row, whole_vectors_end, leftover)
    return function


def _load_field(function: Function, name: str, lanes: int) -> list[Value]:
    """Load each float of a field of the arguments, repeated across a vector."""
    names = list(FLOAT_FIELDS)
    floats_before = sum(FLOAT_FIELDS[earlier] for earlier in names[: names.index(name)])
    offset = PLANE_INTEGERS * I64.itemsize + floats_before * F32.itemsize
    start = (function.arguments[0] + offset).cast(F32, readonly=True)
    return [(start + i).load().repeat(lanes) for i in range(FLOAT_FIELDS[name])]


def _compute_channels(
    function: Function, pixels: PixelFormat, layout: Layout, lanes: int, row: Index, column: Index
) -> list[Value]:
    """Return a vector for each of the model's channels, for the pixels of `row` from `column` on."""
    size = _Pair(*_load_field(function, "size", lanes))
    affine = _load_field(function, "affine", lanes)
    [margin] = _load_field(function, "margin", lanes)
    across = function.constant(np.arange(lanes) + 0.5, F32) + function.index(column).astype(F32)
    down = function.index(row).astype(F32) + 0.5
    at = _Pair(*(affine[i] * across + (affine[i + 1] * down + affine[i + 2]) for i in (0, 3)))
    inside = (at.x >= -margin) & (at.x <= size.x + margin) & (at.y >= -margin) & (at.y <= size.y + margin)

    planes = function.arguments[0].cast(I64, readonly=True)
    samples = [_sample(planes + 3 * i, part, pixels.bits, at, size) for i, part in enumerate(pixels.components)]

    colors = _load_field(function, "colors", lanes)
    gains = _load_field(function, "gain", lanes)
    biases = _load_field(function, "bias", lanes)
    [fill] = _load_field(function, "fill", lanes)
    channels = []
    for channel in range(layout.channels):
        *weights, level = colors[4 * channel : 4 * channel + 4]
        for weight, sample in zip(weights, samples, strict=False):  # A grey picture has one sample.
            level += weight * sample
        channels.append(inside.select(level.maximum(0).minimum(255), fill) * gains[channel] + biases[channel])
    return channels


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
    steps = simd.round_to_int(real.minimum(2**30))
    return steps if dtype == I32 else simd.saturate(steps, 0, dtype)


def _neighbours(position: Value, size: Value, halved: bool, first_centre: float) -> tuple[Value, Value, Value]:
    """Return the samples on either side along one axis, and how far the position is from the first to the second."""
    if halved:
        position = position * 0.5
        size = (size * 0.5).intrinsic("ceil")
    position = position - first_centre
    position = (position > 0).select(position, 0).minimum(size - 1)  # This also takes a NaN to 0.
    first = position.astype(I32)
    return first, (first + 1).minimum((size - 1).astype(I32)), position - first.astype(F32)


def _sample(plane: Pointer, component: Component, bits: int, at: _Pair, size: _Pair) -> Value:
    """Interpolate one component. Halved chroma sits on the even columns and between the rows, as video has it."""
    base = plane.load_pointer(U32, readonly=True)
    pitch = (plane + 1).load().astype(I32)
    last_word = (plane + 2).load().astype(I32) - _WORD_BYTES
    left, right, across = _neighbours(at.x, size.x, component.halved_across, 0.25 if component.halved_across else 0.5)
    top, bottom, down = _neighbours(at.y, size.y, component.halved_down, 0.5)
    sample_bytes = 1 if bits == 8 else 2
    sample_mask = (1 << 8 * sample_bytes) - 1

    def word_at(row: Value, column: Value) -> Value:
        """Load the bytes from this sample on. Near the end of the plane, the load moves back instead of overrunning."""
        offset = row * pitch + column * component.step + component.offset
        start = offset.minimum(last_word)
        return base.gather(start) >> ((offset - start) << 3).view(U32)

    def along(row: Value) -> Value:
        first = word_at(row, left)
        if component.step + sample_bytes <= _WORD_BYTES:
            second = first >> 8 * component.step  # At the right edge this is no sample, but it has no weight there.
        else:
            second = word_at(row, right)
        a, b = ((word & sample_mask).view(I32).astype(F32) for word in (first, second))
        return a + (b - a) * across

    upper = along(top)
    return upper + (along(bottom) - upper) * down
