"""Drawing a record onto its frame."""

import colorsys
import zlib
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgerun.graph import Array
from edgerun.pipeline.frame import Item, Record
from edgerun.pipeline.geometry import Affine
from edgerun.pipeline.records import best_label, listed, results_of

Color = tuple[int, int, int]
_DENSE = 100  # Keypoints. More than this are drawn as a fine mesh.
_ZONE_COLOR = (255, 220, 0)


def _color(key: object) -> Color:
    hue = (key * 0.618 if isinstance(key, int) else zlib.crc32(str(key).encode()) / 2**32) % 1
    red, green, blue = (
        round(255 * level) for level in colorsys.hsv_to_rgb(hue, 0.55, 1)
    )  # Pale enough for black text.
    return red, green, blue


@lru_cache(maxsize=16)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def annotate(item: Item) -> Image.Image:
    image = Image.fromarray(item.frame.rgb())
    for numbers, to_frame in item.masks:
        _tint(image, numbers, to_frame)
    pen = _Pen(image)
    for name, polygon in item.outlines.items():
        points = polygon * image.size
        pen.draw.polygon(points.ravel().tolist(), outline=_ZONE_COLOR, width=pen.width)
        pen.caption(name, points[0, 0], points[0, 1], _ZONE_COLOR)
    for found in listed(item.record, "objects"):
        pen.object(found)
    for i, line in enumerate(pen.results(results_of(item.record), (255, 255, 255))):
        pen.caption(line, 0, (i + 1) * (pen.size + 4), (255, 255, 255))
    return image


def _tint(image: Image.Image, numbers: Array, to_frame: Affine) -> None:
    palette = np.array([(0, 0, 0, 0), *((*_color(i), 120) for i in range(1, numbers.max() + 1))], np.uint8)
    to_mask = np.linalg.pinv(np.reshape([*to_frame, 0, 0, 1], (3, 3)))[:2].ravel().tolist()
    overlay = Image.fromarray(palette[numbers]).transform(image.size, Image.Transform.AFFINE, to_mask)
    image.paste(overlay, mask=overlay)


def _coordinates(rows: Any, count: int) -> list[list[float]]:
    """The first `count` numbers of each row. What is not a place that can be drawn is left out."""
    try:
        table = np.array(rows, float)[:, :count].reshape(len(rows), count)
    except (TypeError, ValueError, IndexError):
        return []
    return table[(abs(table) < 1e6).all(axis=1)].tolist()


class _Pen:
    def __init__(self, image: Image.Image) -> None:
        self.draw, self._image = ImageDraw.Draw(image), image
        self.size, self.width = max(min(image.size) // 36, 9), max(min(image.size) // 300, 1)

    def object(self, found: Record) -> None:
        color = _color(found.get("track_id", found.get("label")))
        words = [
            found.get("label"),
            "track_id" in found and f"#{found['track_id']}",
            isinstance(found.get("score"), Real) and f"{found['score']:.2f}",
            *self.results(results_of(found), (90, 255, 160)),
        ]
        self._points(found.get("keypoints"), color)
        for box in _coordinates([found.get("box")], 4):
            (left, right), (top, bottom) = sorted(box[::2]), sorted(box[1::2])
            self.draw.rectangle([left, top, right, bottom], None, color, self.width)
            self.caption(" ".join(str(word) for word in words if word), left, top, color)

    def results(self, results: Record, color: Color) -> list[str]:
        """Draw what has a place, and return the top label of what does not."""
        for result in results.values():
            if isinstance(result, dict):
                self._points(result.get("keypoints"), color)
            for found in listed(result, "objects"):
                self.object(found)
        return [str(label) for label in map(best_label, results.values()) if label is not None]

    def caption(self, text: str, x: float, y: float, color: Color) -> None:
        """Above (x, y), but within the picture."""
        font, text = _font(self.size), " ".join(text.split())[:200]
        width, height = self.draw.textlength(text, font) + 4, self.size + 4
        x, y = max(min(x, self._image.width - width), 0), max(y - height, 0)
        self.draw.rectangle([x, y, x + width, y + height], color)
        self.draw.text((x + 2, y + 1), text, (0, 0, 0), font)

    def _points(self, keypoints: Any, color: Color) -> None:
        points = [(x, y) for x, y in _coordinates(keypoints, 2)]
        radius = self.width - 1 if len(points) > _DENSE else self.width + 0.5
        if not radius:
            self.draw.point(points, color)
        for x, y in points if radius else ():
            self.draw.ellipse([x - radius, y - radius, x + radius, y + radius], color)
