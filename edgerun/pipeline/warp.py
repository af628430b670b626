"""The one generated pass from a decoded picture to a model's input: warp, colour, normalise and quantise."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from edgerun.cache import Cache
from edgerun.codegen import simd
from edgerun.codegen.function import Function
from edgerun.codegen.library import Library
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import F32, I32, I64, U32, DType, Index, Value, concat
from edgerun.pipeline.pixels import Component, PixelFormat

# The kernel's first argument: each component's address, row pitch and plane size; then the floats.
ARGUMENTS = np.dtype(
    [
        ("planes", np.int64, (3, 3)),
        ("size", np.float32, 2),
        ("affine", np.float32, 6),
        ("colors", np.float32, (3, 4)),
        ("gain", np.float32, 3),
        ("bias", np.float32, 3),
        ("margin", np.float32),  # How far outside the picture its edge is repeated; beyond that is black.
    ]
)


class Layout(NamedTuple):
    """Of the model's input."""

    width: int
    height: int
    channels: int
    planar: bool
    dtype: DType


@cache
def warp_for(pixels: PixelFormat, layout: Layout, target: Target, folder: str | bool) -> Callable[[bytes, int], None]:
    """A function of the packed `ARGUMENTS` and the address of the model's input."""
    code = Cache(folder).fetch(repr(("warp", pixels, layout, target)).encode(), _build, pixels, layout, target)
    return Library(code).function("warp", None, ctypes.c_char_p, ctypes.c_void_p)


def _build(pixels: PixelFormat, layout: Layout, target: Target) -> bytes:
    from edgerun.codegen.jit import compile_library  # A warm start has no use for LLVM.

    f = Function(target, 2)
    lanes, out = target.lanes, f.arguments[1].cast(layout.dtype)

    offsets = {name: place[1] for name, place in dict(ARGUMENTS.fields or ()).items()}

    def field(name: str, dtype: DType = F32) -> Pointer:
        return (f.arguments[0] + offsets[name]).cast(dtype, readonly=True)

    def floats(name: str, count: int) -> list[Value]:
        return [(field(name) + i).load().repeat(lanes) for i in range(count)]

    def block(row: Index, column: Index, count: int) -> None:
        (width, height), affine, [margin] = floats("size", 2), floats("affine", 6), floats("margin", 1)
        u = f.constant(np.arange(lanes) + 0.5, F32) + f.index(column).astype(F32)
        v = f.index(row).astype(F32) + 0.5
        x, y = (affine[i] * u + (affine[i + 1] * v + affine[i + 2]) for i in (0, 3))
        inside = (x >= -margin) & (x <= width + margin) & (y >= -margin) & (y <= height + margin)
        samples = [
            _sample(field("planes", I64) + 3 * i, component, pixels.bits, (x, y), (width, height))
            for i, component in enumerate(pixels.components)
        ]
        colors, channels = floats("colors", 12), []
        for c, gain, bias in zip(range(layout.channels), floats("gain", 3), floats("bias", 3), strict=False):
            level = colors[4 * c + 3]
            for i, sample in enumerate(samples):
                level += colors[4 * c + i] * sample
            channels.append(inside.select(level.maximum(0).minimum(255), 0) * gain + bias)
        first = row * layout.width + column
        if layout.planar:
            for c, channel in enumerate(channels):
                (out + first + c * layout.width * layout.height).store(_stored(channel, layout.dtype)[:count])
        else:
            order = [c * lanes + i for i in range(count) for c in range(layout.channels)]
            (out + first * layout.channels).store(_stored(concat(channels), layout.dtype).shuffle(order))

    for row in f.range(0, layout.height):
        for column in f.range(0, layout.width - layout.width % lanes, lanes):
            block(row, column, lanes)
        if rest := layout.width % lanes:
            block(row, layout.width - rest, rest)
    return compile_library([("warp", f)], target)


def _stored(real: Value, dtype: DType) -> Value:
    if dtype == F32:
        return real
    steps = simd.round_to_int(real.minimum(2**30))
    return steps if dtype == I32 else simd.saturate(steps, 0, dtype)


def _neighbours(position: Value, size: Value, halved: bool, shift: float) -> tuple[Value, Value, Value]:
    """The samples on either side along one axis, and how far the position is from the first to the second."""
    if halved:
        position, size = position * 0.5, (size * 0.5).intrinsic("ceil")
    position = position - shift
    position = (position > 0).select(position, 0).minimum(size - 1)  # Which also takes a NaN to 0.
    first = position.astype(I32)
    return first, (first + 1).minimum((size - 1).astype(I32)), position - first.astype(F32)


def _sample(plane: Pointer, c: Component, bits: int, at: tuple[Value, Value], size: tuple[Value, Value]) -> Value:
    """Bilinear. Halved chroma sits on the even columns and between the rows, as video has it."""
    base = plane.load_pointer(U32, readonly=True)
    pitch, last_word = (plane + 1).load().astype(I32), (plane + 2).load().astype(I32) - 4
    left, right, across = _neighbours(at[0], size[0], c.halved_across, 0.25 if c.halved_across else 0.5)
    top, bottom, down = _neighbours(at[1], size[1], c.halved_down, 0.5)
    sample_bytes = 1 if bits == 8 else 2
    mask = (1 << 8 * sample_bytes) - 1

    def word(offset: Value) -> Value:
        """The bytes from `offset` on. Near the end of the plane, the load moves back rather than overrun it."""
        start = offset.minimum(last_word)
        return base.gather(start) >> ((offset - start) << 3).view(U32)

    def line(y: Value) -> Value:
        first = word(y * pitch + left * c.step + c.offset)
        # Where there is no second sample, whatever stands in for it has no weight.
        second = first >> 8 * c.step if c.step + sample_bytes <= 4 else word(y * pitch + right * c.step + c.offset)
        a, b = ((value & mask).view(I32).astype(F32) for value in (first, second))
        return a + (b - a) * across

    upper = line(top)
    return upper + (line(bottom) - upper) * down
