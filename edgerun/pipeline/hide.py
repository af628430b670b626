"""`hide`: covering people and places in every picture that leaves a pipeline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgerun.config.where import Where
from edgerun.options import Options
from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.steps.base import Step
from edgerun.pipeline.steps.labels import labels_named
from edgerun.pipeline.steps.places import in_pixels
from edgerun.pipeline.steps.zones import Polygon
from edgerun.vision.decoders.base import Classes
from edgerun.vision.geometry.shapes import Point, Rectangle, iou
from edgerun.vision.pictures.covered import CoveredPicture
from edgerun.vision.records import Record, listed

# Lengths are in sizes of the object, where a size is the root of its box's area.
_MARGIN = 0.15
_LEAST_SPEED = 0.3  # Sizes a second, by which the cover of an object that is not seen grows on every side...
_SPEED_ALLOWANCE = 1.5  # ...plus this many times the object's own speed.
_UNKNOWN_SPEED = 1.5  # Sizes a second: a brisk walk.
_HOLD_SECONDS = 2.0  # For which a cover stays and grows after a miss. It stays longer while its track lasts.
_LONGEST_BLIND = 1.0  # Seconds without a look, after which anybody may be anywhere.
_SAME_OBJECT = 0.3  # The overlap at which a box without an id continues a cover.


class HideConfig(Options, frozen=True, kw_only=True):
    """The keys of `hide`."""

    classes: Classes | None = None
    areas: tuple[Polygon, ...] | dict[str, Polygon] = ()


@dataclass(eq=False)
class _Cover:
    """Where an object was last seen."""

    box: Sequence[float]
    track: object
    speed: float = _UNKNOWN_SPEED
    unseen: float = 0.0  # Seconds in which it may have moved.
    missed: float = 0.0  # Seconds in which a detector has looked for it in vain.

    @property
    def size(self) -> float:
        return math.sqrt(max(abs((self.box[2] - self.box[0]) * (self.box[3] - self.box[1])), 1))

    def polygon(self, frame: Frame) -> list[Point]:
        growth = (_LEAST_SPEED + _SPEED_ALLOWANCE * self.speed) * min(self.unseen, _HOLD_SECONDS)
        margin = self.size * (_MARGIN + growth)
        left, right = max(min(self.box[::2]) - margin, -1), min(max(self.box[::2]) + margin, frame.width + 1)
        top, bottom = max(min(self.box[1::2]) - margin, -1), min(max(self.box[1::2]) + margin, frame.height + 1)
        return [(left, top), (right, top), (right, bottom), (left, bottom)]


def hidden_labels(config: HideConfig, steps: Sequence[Step], where: Where) -> set[str]:
    """Return the labels to hide. Refuse a `hide` that would hide less than it says."""
    if config.classes is None and not config.areas:
        raise where.error("give the `classes` or the `areas` to hide")
    return labels_named(config.classes or (), steps, where / "classes")


class Hider:
    """Covers one camera's frames, which it is given in order."""

    def __init__(self, config: HideConfig) -> None:
        self._areas = list(config.areas.values() if isinstance(config.areas, dict) else config.areas)
        self._covers: list[_Cover] = []
        self._clock = 0.0  # Of the latest frame.
        self._looked: dict[str, float] = {}  # When each detector last ran, or had no need to.

    def cover(self, item: Item, steps: Sequence[Step], labels: set[str]) -> None:
        """Give the item a covered frame in place of its own."""
        frame = item.frame
        finders = [step.name for step in steps if labels and _may_find(step, labels)]
        self._age(item, finders)
        for one in listed(item.record, "objects"):
            if {str(one.get("label")), str(one.get("track_label"))} & labels:
                self._see(one)
        self._covers = [
            one for one in self._covers if one.missed <= _HOLD_SECONDS or one.track in (item.live_tracks or ())
        ]
        polygons = [in_pixels(area, frame.width, frame.height) for area in self._areas]
        polygons += [one.polygon(frame) for one in self._covers]
        if self._is_blind(item, finders):
            polygons = [in_pixels([(0, 0), (1, 0), (1, 1), (0, 1)], frame.width, frame.height)]
        if polygons:
            item.frame = replace(frame, picture=CoveredPicture(frame.picture, polygons))

    def _age(self, item: Item, finders: Sequence[str]) -> None:
        seconds, self._clock = item.frame.clock - self._clock, item.frame.clock
        for name in finders:
            if name not in item.unwritten or (name in item.still and name in self._looked):
                self._looked[name] = self._clock
        if not item.still.issuperset(finders):
            for one in self._covers:
                one.unseen += max(seconds, 1e-6)
                one.missed += seconds if item.unwritten.isdisjoint(finders) else 0

    def _is_blind(self, item: Item, finders: Sequence[str]) -> bool:
        """Whether a detector is late, or has not looked for so long that it may have missed a newcomer."""
        waits = (self._clock - self._looked.get(name, -math.inf) for name in finders)
        return not item.late.isdisjoint(finders) or any(wait > _LONGEST_BLIND for wait in waits)

    def _see(self, found: Record) -> None:
        cover = _Cover(found["box"], found.get("track_id"))

        def likeness(other: _Cover) -> float:
            if cover.track is not None and other.track is not None:
                return float(cover.track == other.track)
            return iou(cover.box, other.box)

        earlier = max((one for one in self._covers if one.unseen), key=likeness, default=None)
        if earlier is not None and likeness(earlier) >= _SAME_OBJECT:
            self._covers.remove(earlier)
            moved = math.dist(Rectangle.of_box(*cover.box).centre, Rectangle.of_box(*earlier.box).centre)
            cover.speed = moved / cover.size / earlier.unseen
        self._covers.append(cover)


def _may_find(step: Step, labels: set[str]) -> bool:
    return step.makes_objects and (not step.classes or not labels.isdisjoint(step.classes.values()))
