"""Where the samples of a decoded picture lie, and the matrix that makes RGB of them."""

from typing import NamedTuple

import numpy as np

from edgerun.graph import Array


class Component(NamedTuple):
    plane: int
    offset: int  # Bytes, of the first sample in a row...
    step: int  # ...and between samples.
    halved_across: bool = False
    halved_down: bool = False


class PixelFormat(NamedTuple):
    components: tuple[Component, ...]  # Y, U and V; R, G and B; or only grey.
    bits: int = 8  # Above 8, a sample is two bytes.
    is_yuv: bool = True


def _planar(across: bool, down: bool, bits: int = 8) -> PixelFormat:
    size = 1 if bits == 8 else 2
    return PixelFormat((Component(0, 0, size), *(Component(i, 0, size, across, down) for i in (1, 2))), bits)


def _packed_rgb(order: str) -> PixelFormat:
    return PixelFormat(tuple(Component(0, order.index(c), len(order)) for c in "rgb"), is_yuv=False)


_SUBSAMPLING = {"420": (True, True), "422": (True, False), "444": (False, False), "440": (False, True)}

# Any other format goes through FFmpeg's conversion to RGB first.
FORMATS = {
    **{f"yuv{j}{name}p": _planar(*halved) for name, halved in _SUBSAMPLING.items() for j in ("", "j")},
    **{f"yuv{name}p{bits}le": _planar(*halved, bits) for name, halved in _SUBSAMPLING.items() for bits in (10, 12)},
    "nv12": PixelFormat((Component(0, 0, 1), Component(1, 0, 2, True, True), Component(1, 1, 2, True, True))),
    "nv21": PixelFormat((Component(0, 0, 1), Component(1, 1, 2, True, True), Component(1, 0, 2, True, True))),
    "p010le": PixelFormat((Component(0, 0, 2), Component(1, 0, 4, True, True), Component(1, 2, 4, True, True)), 16),
    "yuyv422": PixelFormat((Component(0, 0, 2), Component(0, 1, 4, True), Component(0, 3, 4, True))),
    "uyvy422": PixelFormat((Component(0, 1, 2), Component(0, 0, 4, True), Component(0, 2, 4, True))),
    "gray": PixelFormat((Component(0, 0, 1),), is_yuv=False),
    "rgb24": _packed_rgb("rgb"),
    "bgr24": _packed_rgb("bgr"),
    "rgba": _packed_rgb("rgba"),
    "bgra": _packed_rgb("bgra"),
}

# The shares of red and blue in luma, by FFmpeg's number for a colour space.
BT601 = (0.299, 0.114)
_LUMA = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 5: BT601, 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
_FULL_RANGE = 2


def known_colorspace(tag: int) -> int:
    """The nearest that can be converted. Both kinds of BT.2020 are one; untagged or exotic streams are BT.601."""
    return tag if tag in _LUMA else 9 if tag == 10 else 5


def rgb_matrix(name: str, colorspace: int, color_range: int) -> Array:
    """[3, 4]: from a pixel's three samples and 1 to red, green and blue in 0 to 255."""
    found = FORMATS[name]
    if not found.is_yuv:
        return np.eye(3, 4) if len(found.components) == 3 else np.tile([1.0, 0, 0, 0], (3, 1))
    red, blue = _LUMA[known_colorspace(colorspace)]
    green, unit = 1 - red - blue, 2.0 ** (found.bits - 8)
    full = color_range == _FULL_RANGE or name.startswith("yuvj")
    whole = (2**found.bits - 1) / unit
    black, luma_span, chroma_span = (0, whole, whole) if full else (16, 219, 224)
    mix = [
        [1, 0, 2 * (1 - red)],
        [1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green],
        [1, 2 * (1 - blue), 0],
    ]
    gains = np.array(mix) * 255 / [luma_span, chroma_span, chroma_span]
    return np.column_stack([gains / unit, -gains @ [black, 128, 128]])
