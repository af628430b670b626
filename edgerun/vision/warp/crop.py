"""The part of a picture around an object, for a second model to look at."""

import math
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from edgerun.options import Number, Options
from edgerun.vision.geometry.shapes import Rectangle
from edgerun.vision.records import Record

KeypointIndex = Annotated[int, Meta(ge=0)]


class Align(Options, frozen=True, kw_only=True):
    """The keys of `crop.align`."""

    keypoints: tuple[KeypointIndex, KeypointIndex]
    angle: Number = 0


class Crop(Options, frozen=True, kw_only=True):
    """The keys of `crop`."""

    scale: Annotated[float, Meta(gt=0, le=100)] = 1
    square: bool = False
    shift: tuple[Number, Number] = (0, 0)
    align: Align | None = None


def crop_around(found: Record, box: Sequence[float], crop: Crop) -> Rectangle:
    """Return the crop around an object, whose box before clipping is given. A turned box is straightened."""
    is_turned = len(found.get("corners", ())) == 4
    (x, y), (width, height), turn = Rectangle.of_corners(found["corners"]) if is_turned else Rectangle.of_box(*box)
    if crop.align is not None:
        start, end = (found["keypoints"][i] for i in crop.align.keypoints)
        turn = math.radians(crop.align.angle) + math.atan2(end[1] - start[1], end[0] - start[0])
    across = crop.shift[0] * width
    down = crop.shift[1] * height
    x += across * math.cos(turn) - down * math.sin(turn)
    y += across * math.sin(turn) + down * math.cos(turn)
    if crop.square:
        width = height = max(width, height)
    return Rectangle((x, y), (width * crop.scale, height * crop.scale), turn)
