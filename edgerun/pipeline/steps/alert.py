"""One event for each visit of an object that has really moved."""

import math
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.pipeline.steps.labels import labels_named
from edgerun.vision.decoders.base import Classes
from edgerun.vision.geometry.shapes import Rectangle, iou
from edgerun.vision.records import Record, sighting_quality

# A new track goes on with the visit of one that vanished this few seconds ago, near enough to where it appears.
_LONGEST_ABSENCE = 15.0
_LONGEST_ABSENCE_AT_REST = 5.0  # If it was stationary, since it has then been missed only as it set off.
_NEAR = 1.5  # Sizes of the object, where a size is the root of its box's area.
_SPEED = 1.0  # Sizes a second, by which that grows...
_FARTHEST = 5.0  # ...up to this.
_EDGE = 0.02  # Of the picture's side. A box that ends within this is cut by the edge.
_SAME_PLACE = 0.3  # The overlap at which two boxes of different labels may be one object.
_SECONDS_OUTSIDE = 30.0  # Of being seen outside the zones, after which coming back is a new visit.
_PICTURE_SECONDS = 3.0  # An earlier picture than this is not the alert's.


class AlertConfig(StepConfig, frozen=True, kw_only=True, tag="alert"):
    """The keys of an `alert` step."""

    classes: Classes | None = None
    zones: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    cooldown: Annotated[float, Meta(ge=0, le=1e9)] = 0


@dataclass
class _Visit:
    """One object's time in view, which may span several tracks. Its times are on the frames' clock."""

    latest: Record  # Its box and its label.
    seen: float
    is_reported: bool = False
    last_inside: float = -math.inf
    best: Item | None = None  # Its best recent picture, until it is reported.
    quality: float = 0.0

    def may_go_on_as(self, found: Record, frame: Frame) -> bool:
        absence = frame.clock - self.seen
        longest, speed = (_LONGEST_ABSENCE_AT_REST, 0) if self.latest["stationary"] else (_LONGEST_ABSENCE, _SPEED)
        if not 0 < absence <= longest:
            return False
        if _label(found) != self.latest["label"]:
            return iou(found["box"], self.latest["box"]) >= _SAME_PLACE
        if _edges(self.latest, frame) - _edges(found, frame):  # It went out of the picture, and would come back there.
            speed = 0
        return self.distance_to(found) <= min(_NEAR + speed * absence, _FARTHEST)

    def distance_to(self, found: Record) -> float:
        """Return how many of its own sizes lie between it and an object."""
        here, there = Rectangle.of_box(*self.latest["box"]), Rectangle.of_box(*found["box"])
        return math.dist(here.centre, there.centre) / math.sqrt(max(math.prod(here.extent), 1))


@dataclass
class _Memory:
    """The visits by the id of their latest track, and when each label last gave an alert."""

    visits: dict[int, _Visit] = field(default_factory=dict)
    alerted: dict[str, float] = field(default_factory=dict)


@STEPS.add(AlertConfig)
class Alert(Step):
    """Reports a visit once its object has moved, and is in one of the zones."""

    ordered = True
    makes_events = True
    makes_alerts = True
    memory: _Memory

    def __init__(self, config: AlertConfig, context: StepContext) -> None:
        super().__init__(config, context)
        if not context.has_tracks:
            raise context.where.error("an alert is for a track that has moved; put a `track` step before this one")
        context.require_unused(self.name)
        known = [zone for step in context.earlier for zone in step.zones]
        for zone in config.zones or ():
            if zone not in known:
                raise (context.where / "zones").unknown("zone of an earlier step", zone, known)
        self._config = config
        if config.classes is not None:
            self.labels = sorted(labels_named(config.classes, context.earlier, context.where / "classes"))
        self.memory = _Memory()

    async def process(self, item: Item) -> bool:
        now = item.frame.clock
        visits = self.memory.visits
        tracked = [one for one in item.record["objects"] if "track_id" in one]
        for one in tracked:  # First, so that no new track takes the visit of one that is still here.
            if one["track_id"] in visits:
                visits[one["track_id"]].seen = now
        alerts = [self._follow(one, item) for one in tracked if not self.labels or _label(one) in self.labels]
        for track, visit in list(visits.items()):
            if visit.best is not None and now - visit.best.frame.clock > _PICTURE_SECONDS:
                visit.best = None
            if now - visit.seen > _LONGEST_ABSENCE and track not in (item.live_tracks or ()):
                del visits[track]
        return any(alerts)

    def _follow(self, found: Record, item: Item) -> bool:
        """Take note of a sighting, and say whether it gives an alert."""
        now = item.frame.clock
        visit = self._visit_of(found, item.frame)
        visit.latest = {"box": list(found["box"]), "label": _label(found), "stationary": "stationary" in found}
        visit.seen = now
        zones = [zone for zone in found.get("zones", ()) if zone in (self._config.zones or [zone])]
        is_inside = bool(zones) or self._config.zones is None
        if is_inside:
            visit.last_inside = now
        elif now - visit.last_inside > _SECONDS_OUTSIDE:
            visit.is_reported = False
        if visit.is_reported or "stationary" in found:
            return False
        quality = sighting_quality(found, item.frame.width, item.frame.height)
        if visit.best is None or quality >= visit.quality:
            visit.best, visit.quality = item, quality
        if not (is_inside and found["track_id"] in item.moved_tracks):
            return False
        best, visit.best = visit.best, None
        visit.is_reported = True
        label = _label(found)
        if now - self.memory.alerted.get(label, -math.inf) < self._config.cooldown:
            return False
        self.memory.alerted[label] = now
        event = {"type": "alert", "name": self.name, "label": label, "zone": next(iter(zones), None)}
        item.add_event(event | {"track_id": found["track_id"]})
        item.best = item.best or (None if best is item else best)
        return True

    def _visit_of(self, found: Record, frame: Frame) -> _Visit:
        visits = self.memory.visits
        if found["track_id"] not in visits:
            earlier = [track for track, visit in visits.items() if visit.may_go_on_as(found, frame)]
            nearest = min(earlier, key=lambda track: visits[track].distance_to(found), default=None)
            # A visit that has given no alert may be a sign's, which would keep it going for ever.
            if nearest is None or not visits[nearest].is_reported:
                visits[found["track_id"]] = _Visit({}, frame.clock)
            else:  # The earlier track keeps it too, since it may only have been hidden.
                visits[found["track_id"]] = visits[nearest]
        return visits[found["track_id"]]


def _edges(found: Record, frame: Frame) -> set[int]:
    """Return the edges of the picture that cut an object, numbered as a box's sides are."""
    left, top, right, bottom = found["box"]
    gaps = left / frame.width, top / frame.height, 1 - right / frame.width, 1 - bottom / frame.height
    return {side for side, gap in enumerate(gaps) if gap < _EDGE}


def _label(found: Record) -> str:
    return str(found.get("track_label", found.get("label")))
