"""Drawing what was found onto its picture."""

import colorsys
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from edgerun.vision.drawing.lettering import render_caption
from edgerun.vision.geometry.shapes import Point
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Mask, Record, attributes_of, best_label, listed, results_of

Color = tuple[int, int, int]

_BLACK = (0, 0, 0)
_WHITE = (255, 255, 255)
_ZONE_COLOR = (255, 220, 0)
_CROP_RESULT_COLOR = (90, 255, 160)
_MASK_OPACITY = 120  # Out of 255.
_SATURATION = 0.55  # Pale enough for black text.
_GOLDEN_RATIO = 0.618  # Steps of this share of the colour wheel keep neighbouring numbers far apart.
_MOST_BOLD_KEYPOINTS = 100  # More than this are drawn as a fine mesh.
_LEAST_KEYPOINT_SCORE = 0.3  # Below it, a model has not seen the point, and its place means nothing.
# The bones between COCO's 17 joints, which YOLO and MoveNet give: the head, the arms, the trunk and the legs.
_COCO_JOINTS = 17
_COCO_BONES = (
    *((0, 1), (0, 2), (1, 3), (2, 4)),
    *((5, 7), (7, 9), (6, 8), (8, 10)),
    *((5, 6), (5, 11), (6, 12), (11, 12)),
    *((11, 13), (13, 15), (12, 14), (14, 16)),
)
_LONGEST_CAPTION = 200  # Characters.
_FARTHEST = 1e6  # Pixels. Pillow cannot draw to a point much beyond this.
# Text and lines grow with the picture: these are how many of each would span its shorter side.
_TEXT_LINES_PER_SIDE = 36
_STROKES_PER_SIDE = 300
_SMALLEST_TEXT = 9  # Pixels.


def draw(
    picture: Picture, record: Record, masks: Iterable[Mask], *shapes: Mapping[str, Sequence[Point]]
) -> Image.Image:
    """Return a copy of the picture with the record on it, and any zones and lines, in fractions of the picture."""
    image = Image.fromarray(picture.rgb())
    for mask in masks:
        _tint(image, mask)
    pen = _Pen(image)
    for name, corners in (shape for named in shapes for shape in named.items()):
        pen.shape(name, [(across * image.width, down * image.height) for across, down in corners])
    for found in listed(record, "objects"):
        pen.object(found)
    top = 0
    for label in pen.results(results_of(record), _WHITE):
        top += pen.caption(label, 0, top, _WHITE, above=False)
    return image


def _color_of(key: object) -> Color:
    hue = key % 2**32 * _GOLDEN_RATIO if isinstance(key, int) else zlib.crc32(str(key).encode()) / 2**32
    red, green, blue = (round(255 * level) for level in colorsys.hsv_to_rgb(hue % 1, _SATURATION, 1))
    return red, green, blue


def _tint(image: Image.Image, mask: Mask) -> None:
    colors = ((*_color_of(number), _MASK_OPACITY) for number in range(1, mask.classes.max() + 1))
    palette = np.array([(0, 0, 0, 0), *colors], np.uint8)
    to_mask = np.linalg.pinv(np.reshape([*mask.to_picture, 0, 0, 1], (3, 3)))[:2].ravel().tolist()
    overlay = Image.fromarray(palette[mask.classes]).transform(image.size, Image.Transform.AFFINE, to_mask)
    image.paste(overlay, mask=overlay)


def _coordinates(rows: Any, count: int) -> list[list[float]]:
    """Return the first `count` numbers of each row, leaving out what is not a place that can be drawn."""
    try:
        table = np.array(rows, float)[:, :count].reshape(len(rows), count)
    except (TypeError, ValueError, IndexError, OverflowError):
        return []
    return table[(abs(table) < _FARTHEST).all(axis=1)].tolist()


def _points(rows: Any) -> list[Point]:
    return [(x, y) for x, y in _coordinates(rows, 2)]


class _Pen:
    """Draws lines and labels at a size that suits the picture."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self._draw = ImageDraw.Draw(image)
        self._translucent = ImageDraw.Draw(image, "RGBA")
        self._text_size = max(min(image.size) // _TEXT_LINES_PER_SIDE, _SMALLEST_TEXT)
        self._stroke = max(min(image.size) // _STROKES_PER_SIDE, 1)

    def shape(self, name: str, corners: list[Point]) -> None:
        self._outline(corners, _ZONE_COLOR)
        self.caption(name, *corners[0], _ZONE_COLOR)

    def object(self, found: Record) -> None:
        color = _color_of(found.get("track_id", found.get("label")))
        words = [] if found.get("label") is None else [str(found["label"])]
        if "track_id" in found:
            words.append(f"#{found['track_id']}")
        if isinstance(found.get("score"), Real):
            words.append(f"{found['score']:.2f}")
        attributes = attributes_of(found)
        words += map(str, attributes.values())
        words += self.results(results_of(found), _CROP_RESULT_COLOR, but=attributes)
        self._outlines(found.get("outlines"), color)
        self._keypoints(found, color)
        corners = _points(found.get("corners"))
        if len(corners) > 2:
            self._outline(corners, color)
            self.caption(" ".join(words), *min(corners, key=lambda corner: corner[1]), color)
            return
        for box in _coordinates([found.get("box")], 4):
            left, right = sorted(box[::2])
            top, bottom = sorted(box[1::2])
            self._draw.rectangle([left, top, right, bottom], None, color, self._stroke)
            self.caption(" ".join(words), left, top, color)

    def results(self, results: Record, color: Color, but: Collection[str] = ()) -> list[str]:
        """Draw the results that have a place, and return the top labels of those that do not and are not in `but`."""
        for result in results.values():
            if isinstance(result, dict):
                self._keypoints(result, color)
            for found in listed(result, "objects"):
                self.object(found)
        labels = (best_label(result) for name, result in results.items() if name not in but)
        return [str(label) for label in labels if label is not None]

    def caption(self, text: str, x: float, y: float, color: Color, above: bool = True) -> int:
        """Write above or below (x, y), but within the picture, and return the caption's height."""
        letters = render_caption(" ".join(text.split())[:_LONGEST_CAPTION], self._text_size)
        left = round(max(min(x, self._image.width - letters.width), 0))
        top = round(max(y - letters.height if above else y, 0))
        self._draw.rectangle([left, top, left + letters.width, top + letters.height], color)
        self._draw.bitmap((left, top), letters, _BLACK)
        return letters.height

    def _outline(self, polygon: list[Point], color: Color) -> None:
        self._draw.line([*polygon, polygon[0]], color, self._stroke)

    def _outlines(self, outlines: Any, color: Color) -> None:
        for polygon in map(_points, outlines if isinstance(outlines, list | tuple) else ()):
            if len(polygon) > 2:
                self._translucent.polygon(polygon, (*color, _MASK_OPACITY))
                self._outline(polygon, color)

    def _keypoints(self, owner: Record, color: Color) -> None:
        points = _points(owner.get("keypoints"))
        scores = _coordinates([owner.get("keypoint_scores")], len(points))
        is_seen = [score >= _LEAST_KEYPOINT_SCORE for score in scores[0]] if scores else [True] * len(points)
        for start, end in _COCO_BONES if len(points) == _COCO_JOINTS else ():
            if is_seen[start] and is_seen[end]:
                self._draw.line([points[start], points[end]], color, self._stroke)
        self._dots(list(compress(points, is_seen)), color)

    def _dots(self, points: list[Point], color: Color) -> None:
        radius = self._stroke - 1 if len(points) > _MOST_BOLD_KEYPOINTS else self._stroke + 0.5
        if not radius:
            self._draw.point(points, color)
            return
        for x, y in points:
            self._draw.ellipse([x - radius, y - radius, x + radius, y + radius], color)
