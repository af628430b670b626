"""Whether an object has stayed put, and whether it has ever really moved.

Things that stand still can seem to move: something covers a part of one, or a track passes from one that is missed to
its neighbour. So a move counts only if it goes on, and does not end where something else is known to stand.
"""

import math
from collections.abc import Callable

from edgerun.vision.geometry.shapes import iou
from edgerun.vision.tracking.kalman import Box

_LEAST_MOVE = 0.35  # Of the root of a box's area. Detectors' boxes jitter by about a seventh of this.
_LEAST_MOVE_AFTER_JUMP = 0.15  # In the same unit.
_SMOOTH_OVERLAP = 0.65  # Two sightings in a row that have a smaller intersection over union are a jump.
_LEAST_GROWTH = 1.6  # Of both sides, without a jump. Somebody who walks straight at the camera only grows.
_SIGHTINGS_AWAY = 2  # In a row, before a move is believed.
_SETTLING_SECONDS = 2.0  # After this long away from its place with no move believed, an object has a new place.
_STATIONARY_SECONDS = 10.0
_EDGE = 0.02  # Of the picture's side. Detectors end a box this far short of the edge that cuts its object.


class Rest:
    """The place where one object has been since it last moved."""

    def __init__(self, box: Box, now: float) -> None:
        self.has_moved = False
        self.is_stationary = False
        self._latest = box
        self._settle(box, now)

    def see(self, box: Box, now: float, size: tuple[int, int], is_taken: Callable[[Box], bool]) -> None:
        """Take note of a sighting, in a picture of this size. `is_taken` says whether something else stands there."""
        is_jump = iou(self._latest, box) < _SMOOTH_OVERLAP
        self._latest = box
        if is_jump:
            self._after_jump = box
        if _has_shifted(self.box, box, _LEAST_MOVE, size) or _has_grown(self._after_jump, box):
            self._see_away(box, now, size, is_jump, is_taken)
        else:
            self._sightings_away = 0
        self.is_stationary = now - self._since >= _STATIONARY_SECONDS

    def _see_away(
        self, box: Box, now: float, size: tuple[int, int], is_jump: bool, is_taken: Callable[[Box], bool]
    ) -> None:
        if not self._sightings_away:
            self._left = now
            self._landing = box if is_jump else None
        self._sightings_away += 1
        goes_on = self._landing is None or _has_shifted(self._landing, box, _LEAST_MOVE_AFTER_JUMP, size)
        is_move = self._sightings_away >= _SIGHTINGS_AWAY and goes_on and not is_taken(box)
        self.has_moved |= is_move
        if is_move or now - self._left > _SETTLING_SECONDS:
            self._settle(box, now)

    def _settle(self, box: Box, now: float) -> None:
        self.box = box
        self._since = now
        self._after_jump = box
        self._sightings_away = 0

    def shares_with(self, box: Box) -> tuple[float, float]:
        """Return the share of a box that lies in this place, and the share of this place that it covers."""
        rest = self.box
        shared = _area((max(rest[0], box[0]), max(rest[1], box[1]), min(rest[2], box[2]), min(rest[3], box[3])))
        return (shared / _area(box), shared / _area(rest)) if shared else (0, 0)


def _has_shifted(before: Box, after: Box, sizes: float, picture: tuple[int, int]) -> bool:
    """Two opposite edges must both have moved, since one alone moves when something covers a part of the object.

    An object that comes in over the picture's edge shows only one, so it is enough if that moves inwards.
    """
    least = sizes * math.sqrt(max(_area(before), _area(after)))
    for axis, limit in enumerate(picture):
        start, end = before[axis], before[axis + 2]
        start_move, end_move = after[axis] - start, after[axis + 2] - end
        comes_in = (start < _EDGE * limit and end_move > least) or (end > (1 - _EDGE) * limit and start_move < -least)
        if comes_in or min(abs(start_move), abs(end_move)) > least:
            return True
    return False


def _has_grown(before: Box, after: Box) -> bool:
    return all(after[axis + 2] - after[axis] > _LEAST_GROWTH * (before[axis + 2] - before[axis]) for axis in (0, 1))


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)
