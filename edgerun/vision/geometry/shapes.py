"""Boxes, and maps from one picture to another. Coordinates are continuous: pixel (0, 0) covers 0 to 1."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgerun.graph import Array

Point = tuple[float, float]

_SUPPRESSION_BLOCK = 48  # Boxes that are compared with each other at once. A NumPy call costs as much as 1,000 pairs.


def iou(a: Sequence[float], b: Sequence[float]) -> float:
    """Return the intersection over union of two boxes."""
    shared_width = max(min(a[2], b[2]) - max(a[0], b[0]), 0.0)
    shared_height = max(min(a[3], b[3]) - max(a[1], b[1]), 0.0)
    shared = shared_width * shared_height
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / union if union > 0 else 0.0


def suppress(boxes: Array, classes: Array, threshold: float, limit: int) -> list[int]:
    """Of boxes sorted best first, return the indices of up to `limit` that no better one of their class overlaps."""
    sides = np.ascontiguousarray(boxes.T)
    remaining = np.arange(len(boxes))
    kept: list[int] = []
    while len(remaining) and len(kept) < limit:
        block, remaining = remaining[:_SUPPRESSION_BLOCK], remaining[_SUPPRESSION_BLOCK:]
        overlaps = _overlapping(sides, classes, block, block, threshold)
        is_kept = np.ones(len(block), bool)
        for i in range(len(block)):
            if is_kept[i]:
                is_kept[i + 1 :] &= ~overlaps[i, i + 1 :]
        kept += block[is_kept].tolist()
        if len(remaining):
            remaining = remaining[~_overlapping(sides, classes, block[is_kept], remaining, threshold).any(axis=0)]
    return kept[:limit]


def _overlapping(sides: Array, classes: Array, rows: Array, columns: Array, threshold: float) -> Array:
    """Return a table of whether two boxes of one class overlap by more than `threshold`. `sides` is [4, box]."""
    first = sides.take(rows, axis=1)[:, :, np.newaxis]  # Unlike indexing, `take` leaves each side contiguous.
    second = sides.take(columns, axis=1)[:, np.newaxis]
    width, height = np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0)
    shared = width * height
    first_area, second_area = ((right - left) * (bottom - top) for left, top, right, bottom in (first, second))
    return (shared > threshold * (first_area + second_area - shared)) & (classes[rows, np.newaxis] == classes[columns])


class Rectangle(NamedTuple):
    """A part of a picture, which may be turned."""

    centre: Point
    extent: Point  # Its width and height.
    turn: float = 0  # Clockwise, in radians.

    @classmethod
    def of_box(cls, left: float, top: float, right: float, bottom: float) -> "Rectangle":
        return cls(((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top))

    @classmethod
    def of_corners(cls, corners: Sequence[Sequence[float]]) -> "Rectangle":
        """Return the rectangle whose top left, top right, bottom right and bottom left are about these points."""
        first, second, third, fourth = (complex(*corner[:2]) for corner in corners)
        centre = (first + second + third + fourth) / 4
        along = (second - first + third - fourth) / 2
        across = (fourth - first + third - second) / 2
        return cls((centre.real, centre.imag), (abs(along), abs(across)), math.atan2(along.imag, along.real))

    def contains(self, x: float, y: float) -> bool:
        offset = complex(x - self.centre[0], y - self.centre[1]) * complex(math.cos(self.turn), -math.sin(self.turn))
        return 2 * abs(offset.real) <= self.extent[0] and 2 * abs(offset.imag) <= self.extent[1]

    def corners(self) -> Array:
        """Return its top left, top right, bottom right and bottom left."""
        return Affine.onto((1, 1), *self).points(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]))


class Affine(NamedTuple):
    """The map from (x, y) to (a x + b y + c, d x + e y + f)."""

    a: float
    b: float
    c: float
    d: float
    e: float
    f: float

    @classmethod
    def scaling(cls, across: float, down: float) -> "Affine":
        return cls(across, 0, 0, 0, down, 0)

    @classmethod
    def onto(cls, size: tuple[int, int], centre: Point, extent: Point, turn: float = 0) -> "Affine":
        """Map an image of `size` onto a rectangle that is turned clockwise by `turn` radians."""
        cos = math.cos(turn)
        sin = math.sin(turn)
        across = extent[0] / size[0]
        down = extent[1] / size[1]
        left = centre[0] - (cos * extent[0] - sin * extent[1]) / 2
        top = centre[1] - (sin * extent[0] + cos * extent[1]) / 2
        return cls(cos * across, -sin * down, left, sin * across, cos * down, top)

    def then(self, second: "Affine") -> "Affine":
        """Return the map that applies this one and then `second`."""
        a, b, c, d, e, f = self
        return Affine(
            second.a * a + second.b * d,
            second.a * b + second.b * e,
            second.a * c + second.b * f + second.c,
            second.d * a + second.e * d,
            second.d * b + second.e * e,
            second.d * c + second.e * f + second.f,
        )

    @property
    def scale(self) -> float:
        """How long a horizontal step of 1 becomes."""
        return math.hypot(self.a, self.d)

    @property
    def area_scale(self) -> float:
        """How large a square of side 1 becomes."""
        return abs(self.a * self.e - self.b * self.d)

    def points(self, points: Array) -> Array:
        """Map an array of shape [..., 2]."""
        return points @ np.array([[self.a, self.d], [self.b, self.e]]) + (self.c, self.f)

    def point(self, x: float, y: float) -> Point:
        """Map one point. For a few, this is much quicker than NumPy."""
        return self.a * x + self.b * y + self.c, self.d * x + self.e * y + self.f

    def box(self, left: float, top: float, right: float, bottom: float) -> list[float]:
        """Return the upright box around the mapped one."""
        xs, ys = zip(*(self.point(x, y) for x in (left, right) for y in (top, bottom)), strict=True)
        return [min(xs), min(ys), max(xs), max(ys)]
