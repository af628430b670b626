"""Where an object stands, in relation to the zones and lines that are drawn on the picture."""

import math
from collections.abc import Sequence, Set
from typing import Literal, NamedTuple

from edgerun.options import Fraction
from edgerun.pipeline.frame import UNSEEN_SECONDS, Frame, Item
from edgerun.vision.geometry.shapes import Point

Anchor = Literal["bottom", "center", "top"]
Corner = tuple[Fraction, Fraction]  # Across and down, as shares of the frame.

_HEIGHTS = {"top": 0.0, "center": 0.5, "bottom": 1.0}  # As shares of a box, from its top.
_INSIDE = 1e-3  # Pixels. A box that is clipped to the frame's edge must still count for a zone that reaches it.
_MARGIN = 0.2  # Of the root of a box's area. Detectors' boxes jitter by about a quarter of this.
_STILL_SHARE = 0.4  # An edge has stayed if it has moved less than this share of what the opposite edge has.
_LONGEST_DOUBT = 1.0  # Seconds for which a sudden change of a box's length is not believed.


class AnchorPoint(NamedTuple):
    """An object's place, in pixels."""

    point: Point
    margin: float  # How far the point must be from a border for its side to be beyond doubt.


def anchor_point(box: Sequence[float], anchor: Anchor, width: int, height: int) -> AnchorPoint:
    left, top, right, bottom = box
    x = min(max((left + right) / 2, _INSIDE), width - _INSIDE)
    y = min(max(top + (bottom - top) * _HEIGHTS[anchor], _INSIDE), height - _INSIDE)
    return AnchorPoint((x, y), _MARGIN * math.sqrt(abs((right - left) * (bottom - top))))


class SteadyBox:
    """One track's box, without the short spells in which a detector cuts it short or stretches it.

    Such a spell begins when one edge jumps and the opposite edge does not, as when a car hides somebody's legs. The
    box then keeps its earlier length from the edge that stayed. A change that lasts is real, and is accepted.
    """

    def __init__(self) -> None:
        self._spans: list[_Span] = []  # Across and down.

    def take(self, box: Sequence[float], frame: Frame) -> list[float]:
        """Return the box to go by, given the track's next sighting."""
        seen = [_Span(box[0], box[2]), _Span(box[1], box[3])]
        if self._spans:
            least_jump = _MARGIN * math.sqrt(abs(self._spans[0].length * self._spans[1].length))
            limits = frame.width, frame.height
            seen = [
                _steadied(earlier, now, least_jump, limit, frame.clock)
                for earlier, now, limit in zip(self._spans, seen, limits, strict=True)
            ]
        across, down = self._spans = seen
        return [across.start, down.start, across.end, down.end]


class _Span(NamedTuple):
    """A box's extent along one axis, in pixels."""

    start: float
    end: float
    doubted_since: float | None = None  # When the detector's boxes began to differ from it, on the frames' clock.

    @property
    def length(self) -> float:
        return self.end - self.start


def _steadied(earlier: _Span, seen: _Span, least_jump: float, limit: int, now: float) -> _Span:
    since = now if earlier.doubted_since is None else earlier.doubted_since
    if abs(seen.length - earlier.length) <= least_jump or now - since >= _LONGEST_DOUBT:
        return seen
    start_move, end_move = abs(seen.start - earlier.start), abs(seen.end - earlier.end)
    # An edge that lies on the frame's own stays there while an object comes into view, or leaves it.
    if start_move < _STILL_SHARE * end_move and seen.start > 0:
        return _Span(seen.start, seen.start + earlier.length, since)
    if end_move < _STILL_SHARE * start_move and seen.end < limit:
        return _Span(seen.end - earlier.length, seen.end, since)
    return seen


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


def is_near_border(polygon: Sequence[Point], place: AnchorPoint) -> bool:
    return any(is_near_line(polygon[i - 1], polygon[i], place) for i in range(len(polygon)))


def is_near_line(start: Point, end: Point, place: AnchorPoint) -> bool:
    along = complex(*end) - complex(*start)
    offset = complex(*place.point) - complex(*start)
    share = min(max((offset / along).real, 0), 1) if along else 0  # Of the way along, to the nearest point.
    return abs(offset - share * along) <= place.margin


def crossing(start: Point, end: Point, before: Point, after: Point) -> int:
    """Return 1 if a move passes through the line to its right, facing from start to end, -1 to its left, and else 0."""
    sides = [_rightward(start, end, point) > 0 for point in (before, after)]
    if sides[0] == sides[1] or _rightward(before, after, start) * _rightward(before, after, end) > 0:
        return 0
    return 1 if sides[1] else -1


def _rightward(start: Point, end: Point, point: Point) -> float:
    """Return a number that is positive if the point is to the right on the picture, whose y runs down."""
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])


class _Sighting(NamedTuple):
    """The latest time at which an id was seen, or was not looked for."""

    clock: float  # Seconds, on the frames' clock.
    model: str | None


class Sightings:
    """Remembers when each id was last seen, since nothing says when a user's step has ended one."""

    def __init__(self) -> None:
        self._latest: dict[int, _Sighting] = {}

    def live_tracks(self, item: Item) -> Set[int]:
        """Take note of a frame, and return the ids that have not ended. None ages while its detector is skipped."""
        if item.live_tracks is not None:
            return item.live_tracks
        now = item.frame.clock
        for track, sighting in list(self._latest.items()):
            if sighting.model in item.unsearched:
                self._latest[track] = _Sighting(now, sighting.model)
            elif now - sighting.clock > UNSEEN_SECONDS:
                del self._latest[track]
        for one in item.record["objects"]:
            if "track_id" in one:
                self._latest[one["track_id"]] = _Sighting(now, one.get("model"))
        return self._latest.keys()
