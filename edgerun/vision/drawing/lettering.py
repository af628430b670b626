"""Text in any script, drawn the same on every machine. A board may have no fonts, so edgerun brings its own."""

import itertools
import unicodedata
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, features

from edgerun.notices import Notices

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_FONTS = Path(__file__).parent / "fonts"
_UNIFONT_GRID = 16  # Pixels. Its letters are drawn on a grid this high, and lose strokes at a smaller size.
_LAST_IN_BASIC_PLANE = "\uffff"  # Emoji and the rarer scripts follow, and are in Unifont's second file.
_NOT_A_CHARACTER = "\U0010ffff"  # No font has it, so it shows what a font draws for what it lacks.
_PADDING = 2  # Pixels around the text.
_notices = Notices()


@lru_cache(maxsize=256)
def render_caption(text: str, size: int) -> Image.Image:
    """Return a mask of the text on one line, `size` pixels high or as near as its script allows."""
    runs: list[tuple[str, Font]]
    if text.isascii():
        runs = [(text, _plain_font(size))]
    else:
        size = max(size, _UNIFONT_GRID)
        by_plane = itertools.groupby(unicodedata.normalize("NFC", text), lambda letter: letter > _LAST_IN_BASIC_PLANE)
        runs = [("".join(letters), _unifont(is_upper, size)) for is_upper, letters in by_plane]
        _report_what_is_lost(text, runs)
    widths = [round(font.getlength(run)) for run, font in runs]
    mask = Image.new("L", (sum(widths) + 2 * _PADDING, size + 2 * _PADDING))
    for (run, font), left in zip(runs, itertools.accumulate(widths, initial=_PADDING), strict=False):
        ImageDraw.Draw(mask).text((left, _PADDING // 2), run, 255, font)
    return mask


@lru_cache(maxsize=16)
def _plain_font(size: int) -> Font:
    """Pillow's own font, which has only ASCII."""
    return ImageFont.load_default(size)


@lru_cache(maxsize=4)
def _unifont(is_upper: bool, size: int) -> Font:
    return ImageFont.truetype(_FONTS / ("unifont_upper.woff2" if is_upper else "unifont.woff2"), size)


def _report_what_is_lost(text: str, runs: list[tuple[str, Font]]) -> None:
    if not features.check("raqm") and any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text):
        problem = f"{text!r} is drawn from left to right; install the FriBiDi library (Debian's libfribidi0)"
        _notices.warn(problem, "direction")
    for run, font in runs:
        lacking = bytes(font.getmask(_NOT_A_CHARACTER))
        if any(bytes(font.getmask(letter)) == lacking for letter in run):
            _notices.warn(f"{text!r} has a character that edgerun's font lacks, which is drawn as a box", "lacking")
