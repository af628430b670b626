"""Where the samples of a decoded picture lie in memory, and the matrix that makes RGB of them."""

from typing import NamedTuple

import numpy as np

from edgerun.graph import Array


class Component(NamedTuple):
    """Where to find one of a pixel's values, such as its Y or its red."""

    plane: int
    offset: int  # Bytes from the start of a row to its first sample.
    step: int  # Bytes from one sample to the next.
    halved_across: bool = False
    halved_down: bool = False


class PixelFormat(NamedTuple):
    """Where a format keeps each component of a pixel."""

    components: tuple[Component, ...]  # Y, U and V; R, G and B; or only grey.
    bits: int = 8  # Above 8, a sample is two bytes.
    is_yuv: bool = True


class Plane(NamedTuple):
    """One block of a picture's memory."""

    address: int
    pitch: int  # Bytes from one row to the next.
    size: int  # Bytes.


class Samples(NamedTuple):
    """A picture's memory, as the warp reads it."""

    format: str  # A key of `FORMATS`.
    width: int
    height: int
    planes: tuple[Plane, ...]
    owner: object  # Keeps the memory alive.
    colorspace: int = 0  # FFmpeg's numbers, which matter only for YUV.
    color_range: int = 0


def _planar(halved_across: bool, halved_down: bool, bits: int = 8) -> PixelFormat:
    sample_bytes = 1 if bits == 8 else 2
    chroma = (Component(plane, 0, sample_bytes, halved_across, halved_down) for plane in (1, 2))
    return PixelFormat((Component(0, 0, sample_bytes), *chroma), bits)


def _packed_rgb(order: str) -> PixelFormat:
    return PixelFormat(tuple(Component(0, order.index(color), len(order)) for color in "rgb"), is_yuv=False)


# Whether chroma is halved across, and down.
_SUBSAMPLING = {"420": (True, True), "422": (True, False), "444": (False, False), "440": (False, True)}

# The formats that the warp reads, by FFmpeg's names. Any other is converted to RGB first.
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
SHORTEST_ROW_BYTES = 4  # The warp loads this many at once.

# FFmpeg's numbers for colour matrices and ranges, which are those of ITU-T H.273.
_BT709 = 1
_FCC = 4
_BT601 = 5
_SMPTE240 = 7
_BT2020 = 9
_BT2020_CONSTANT_LUMINANCE = 10
_FULL_RANGE = 2

# The shares of red and of blue in luma.
BT601_LUMA = (0.299, 0.114)
_LUMA = {
    _BT709: (0.2126, 0.0722),
    _FCC: (0.30, 0.11),
    _BT601: BT601_LUMA,
    _SMPTE240: (0.212, 0.087),
    _BT2020: (0.2627, 0.0593),
}


def known_colorspace(tag: int) -> int:
    """Return the nearest matrix that can be converted. Untagged and exotic streams count as BT.601."""
    if tag == _BT2020_CONSTANT_LUMINANCE:
        return _BT2020
    return tag if tag in _LUMA else _BT601


def rgb_matrix(format_name: str, colorspace: int, color_range: int) -> Array:
    """Return the [3, 4] matrix from a pixel's three samples and a 1 to red, green and blue in 0 to 255."""
    pixels = FORMATS[format_name]
    if not pixels.is_yuv:
        return np.eye(3, 4) if len(pixels.components) == 3 else np.tile([1.0, 0, 0, 0], (3, 1))
    red, blue = _LUMA[known_colorspace(colorspace)]
    green = 1 - red - blue
    mix = [
        [1, 0, 2 * (1 - red)],
        [1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green],
        [1, 2 * (1 - blue), 0],
    ]
    # Black and the spans are in 8-bit levels, each of which is `unit` stored steps.
    unit = 2.0 ** (pixels.bits - 8)
    if color_range == _FULL_RANGE or format_name.startswith("yuvj"):
        black = 0
        spans = [(2**pixels.bits - 1) / unit] * 3
    else:
        black = 16
        spans = [219, 224, 224]
    gains = np.array(mix) * 255 / spans
    return np.column_stack([gains / unit, -gains @ [black, 128, 128]])
