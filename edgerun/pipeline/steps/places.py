"""Where an object stands, in relation to the zones and lines that are drawn on the picture."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from edgerun.options import Fraction
from edgerun.vision.geometry.shapes import Point
from edgerun.vision.records import Record

Anchor = Literal["bottom", "center", "top"]
Corner = tuple[Fraction, Fraction]  # Across and down, as shares of the frame.

_HEIGHTS = {"top": 0.0, "center": 0.5, "bottom": 1.0}  # As shares of a box, from its top.
_INSIDE = 1e-3  # Pixels. A box that is clipped to the frame's edge must still count for a zone that reaches it.
_MARGIN = 0.2  # Of the root of a box's area. Detectors' boxes jitter by about a quarter of this.


class AnchorPoint(NamedTuple):
    """An object's place, in pixels."""

    point: Point
    margin: float  # How far the point must be from a border for its side to be beyond doubt.


def footing_of(found: Record, anchor: Anchor, width: int, height: int) -> AnchorPoint:
    left, top, right, bottom = found["box"]
    x = min(max((left + right) / 2, _INSIDE), width - _INSIDE)
    y = min(max(top + (bottom - top) * _HEIGHTS[anchor], _INSIDE), height - _INSIDE)
    return AnchorPoint((x, y), _MARGIN * math.sqrt(abs((right - left) * (bottom - top))))


def in_pixels(corners: Sequence[Corner], width: int, height: int) -> list[Point]:
    return [(across * width, down * height) for across, down in corners]


def contains(polygon: Sequence[Point], point: Point) -> bool:
    """A point is inside if a ray from it to the right crosses an odd number of edges."""
    x, y = point
    inside = False
    x0, y0 = polygon[-1]
    for x1, y1 in polygon:
        if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
            inside = not inside
        x0, y0 = x1, y1
    return inside


def is_near_border(polygon: Sequence[Point], footing: AnchorPoint) -> bool:
    return any(is_near_line(polygon[i - 1], polygon[i], footing) for i in range(len(polygon)))


def is_near_line(start: Point, end: Point, footing: AnchorPoint) -> bool:
    along = complex(*end) - complex(*start)
    offset = complex(*footing.point) - complex(*start)
    share = min(max((offset / along).real, 0), 1) if along else 0  # Of the way along, to the nearest point.
    return abs(offset - share * along) <= footing.margin


def crossing(start: Point, end: Point, before: Point, after: Point) -> int:
    """Return 1 if a move passes through the line to its right, facing from start to end, -1 to its left, and else 0."""
    sides = [_rightward(start, end, point) > 0 for point in (before, after)]
    if sides[0] == sides[1] or _rightward(before, after, start) * _rightward(before, after, end) > 0:
        return 0
    return 1 if sides[1] else -1


def _rightward(start: Point, end: Point, point: Point) -> float:
    """Return a number that is positive if the point is to the right on the picture, whose y runs down."""
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])
