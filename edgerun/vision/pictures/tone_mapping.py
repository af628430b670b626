"""HDR and wide-gamut video brought to the ordinary colours that models were trained on.

FFmpeg's own conversion takes seconds to prepare its table, even on a server. This one takes milliseconds.
"""

from functools import cache

import numpy as np
from PIL import Image, ImageFilter

from edgerun.graph import Array

# FFmpeg's numbers for transfer curves, which are those of ITU-T H.273.
_LINEAR = 8
_PQ = 16
_HLG = 18
_CONVERTED_CURVES = (_LINEAR, _PQ, _HLG)
LOGARITHMIC_CURVES = (9, 10, 17, 256)  # Cinema and camera curves, which are not converted.

# The chromaticities (x, y) of red, green and blue, by FFmpeg's number for the primaries.
_BT709_PRIMARIES = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060))
_BT2020_PRIMARIES = ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046))
_P3_PRIMARIES = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))
_WIDE_GAMUTS = {9: _BT2020_PRIMARIES, 11: _P3_PRIMARIES, 12: _P3_PRIMARIES}
_WHITE_POINT = (0.3127, 0.3290)  # D65.

_DISPLAY_GAMMA = 2.4  # Of an ordinary display, by ITU-R BT.1886.
_PAPER_WHITE_NITS = 203  # What counts as white in HDR, by ITU-R BT.2408.
_KNEE = 0.75  # As a share of paper white. Brighter light is squeezed into the rest of the range, instead of clipped.
_TABLE_POINTS = 33  # Along each axis: the usual size of a colour table.


def needs_tone_mapping(curve: int, primaries: int) -> bool:
    return curve in _CONVERTED_CURVES or primaries in _WIDE_GAMUTS


def tone_map(rgb: Array, curve: int, primaries: int) -> Array:
    """Convert uint8 RGB with this transfer curve and these primaries to BT.709."""
    image = Image.fromarray(rgb)
    if curve in _CONVERTED_CURVES:
        image = image.point(_levels(curve) * 3)
    if primaries in _WIDE_GAMUTS:
        image = image.filter(_gamut_table(primaries))
    return np.asarray(image)


@cache
def _levels(curve: int) -> list[int]:
    """Return the level on an ordinary display for each of a channel's 256."""
    signal = np.linspace(0, 1, 256)
    light = signal if curve == _LINEAR else _compress_highlights(_to_nits(signal, curve) / _PAPER_WHITE_NITS)
    return (255 * light ** (1 / _DISPLAY_GAMMA)).round().astype(int).tolist()


def _to_nits(signal: Array, curve: int) -> Array:
    """Undo PQ or HLG, with the constants of ITU-R BT.2100."""
    if curve == _PQ:
        root = signal ** (1 / 78.84375)
        return 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return 1000 * scene**1.2  # On the nominal display of 1000 nits.


def _compress_highlights(light: Array) -> Array:
    """Bend what is above the knee, so that it comes ever closer to 1."""
    excess = np.maximum(light - _KNEE, 0) / (1 - _KNEE)
    return np.minimum(light, _KNEE) + (1 - _KNEE) * excess / (1 + excess)


@cache
def _gamut_table(primaries: int) -> ImageFilter.Color3DLUT:
    levels = np.linspace(0, 1, _TABLE_POINTS)
    blue, green, red = np.meshgrid(levels, levels, levels, indexing="ij")  # In Pillow's table, red changes fastest.
    light = np.stack([red, green, blue], axis=-1) ** _DISPLAY_GAMMA
    to_bt709 = np.linalg.inv(_to_xyz(_BT709_PRIMARIES)) @ _to_xyz(_WIDE_GAMUTS[primaries])
    shown = (light @ to_bt709.T).clip(0, 1) ** (1 / _DISPLAY_GAMMA)
    return ImageFilter.Color3DLUT(_TABLE_POINTS, shown.astype(np.float32))


def _to_xyz(primaries: tuple[tuple[float, float], ...]) -> Array:
    """Return the matrix from linear RGB with these primaries to CIE XYZ."""
    *colors, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*primaries, _WHITE_POINT))
    columns = np.stack(colors, axis=1)
    return columns * np.linalg.solve(columns, white)
