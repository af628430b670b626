"""Boxes, and maps from a model's input to the frame. Coordinates are continuous: pixel (0, 0) covers 0 to 1."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgerun.graph import Array


def iou(a: Sequence[float] | Array, b: Sequence[float] | Array) -> float:
    """Intersection over union. `loops` compiles this too, so it keeps to what numba takes."""
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0.0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0.0)
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / union if union > 0 else 0.0


class Affine(NamedTuple):
    """(x, y) becomes (a x + b y + c, d x + e y + f)."""

    a: float
    b: float
    c: float
    d: float
    e: float
    f: float

    @classmethod
    def onto(
        cls, size: tuple[int, int], centre: tuple[float, float], extent: tuple[float, float], turn: float = 0
    ) -> "Affine":
        """From an image of `size` onto a rectangle that is turned clockwise by `turn` radians."""
        cos, sin = math.cos(turn), math.sin(turn)
        across, down = extent[0] / size[0], extent[1] / size[1]
        left = centre[0] - (cos * extent[0] - sin * extent[1]) / 2
        top = centre[1] - (sin * extent[0] + cos * extent[1]) / 2
        return cls(cos * across, -sin * down, left, sin * across, cos * down, top)

    def then(self, o: "Affine") -> "Affine":
        a, b, c, d, e, f = self
        return Affine(
            o.a * a + o.b * d, o.a * b + o.b * e, o.a * c + o.b * f + o.c,
            o.d * a + o.e * d, o.d * b + o.e * e, o.d * c + o.e * f + o.f,
        )  # fmt: skip

    @property
    def scale(self) -> float:
        return math.hypot(self.a, self.d)

    def points(self, points: Array) -> Array:
        """Map [..., 2]."""
        return points @ np.array([[self.a, self.d], [self.b, self.e]]) + (self.c, self.f)

    def point(self, x: float, y: float) -> tuple[float, float]:
        """For a few points, this is much quicker than NumPy."""
        return self.a * x + self.b * y + self.c, self.d * x + self.e * y + self.f

    def box(self, left: float, top: float, right: float, bottom: float) -> list[float]:
        """The upright box around a mapped one."""
        xs, ys = zip(*(self.point(x, y) for x in (left, right) for y in (top, bottom)), strict=True)
        return [min(xs), min(ys), max(xs), max(ys)]
