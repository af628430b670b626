"""Whether an object has stayed put, and whether it has ever really moved."""

import math

from edgerun.vision.tracking.kalman import Box

_LEAST_MOVE = 0.35  # Of the root of a box's area. Detectors' boxes jitter by about a seventh of this.
_SIGHTINGS_AWAY = 2  # In a row, before a move is believed.
_STATIONARY_SECONDS = 10.0
_EDGE_PIXELS = 1


class Rest:
    """The place where one object has been since it last moved."""

    def __init__(self, box: Box, now: float) -> None:
        self.box = box
        self.has_moved = False
        self.is_stationary = False
        self._since = now
        self._sightings_away = 0

    def see(self, box: Box, now: float, size: tuple[int, int]) -> None:
        """Take note of a sighting, in a picture of this size."""
        self._sightings_away = self._sightings_away + 1 if self._is_away(box, size) else 0
        if self._sightings_away >= _SIGHTINGS_AWAY:
            self.box = box
            self.has_moved = True
            self._since = now
            self._sightings_away = 0
        self.is_stationary = now - self._since >= _STATIONARY_SECONDS

    def _is_away(self, box: Box, size: tuple[int, int]) -> bool:
        """Two opposite edges must both have moved, since one alone moves when something covers a part of the object.

        An object that comes in over the picture's edge shows only one, so it is enough if that moves inwards.
        """
        least = _LEAST_MOVE * math.sqrt(max(_area(self.box), _area(box)))
        for axis, limit in enumerate(size):
            start, end = self.box[axis], self.box[axis + 2]
            start_move, end_move = box[axis] - start, box[axis + 2] - end
            comes_in = (start < _EDGE_PIXELS and end_move > least) or (
                end > limit - _EDGE_PIXELS and start_move < -least
            )
            if comes_in or min(abs(start_move), abs(end_move)) > least:
                return True
        return False

    def shares_with(self, box: Box) -> tuple[float, float]:
        """Return the share of a box that lies in this place, and the share of this place that it covers."""
        rest = self.box
        shared = _area((max(rest[0], box[0]), max(rest[1], box[1]), min(rest[2], box[2]), min(rest[3], box[3])))
        return (shared / _area(box), shared / _area(rest)) if shared else (0, 0)


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)
