"""Say which named areas each object is in, and when tracked ones enter and leave."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

from edgerun.options import Fraction
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.pipeline.steps.places import (
    Anchor,
    AnchorPoint,
    Sightings,
    SteadyBox,
    anchor_point,
    contains,
    in_pixels,
    is_near_border,
)
from edgerun.vision.geometry.shapes import Point

Polygon = Annotated[tuple[tuple[Fraction, Fraction], ...], Meta(min_length=3, max_length=1024)]


class ZonesConfig(StepConfig, frozen=True, kw_only=True, tag="zones"):
    """The keys of a `zones` step."""

    polygons: Annotated[dict[str, Polygon], Meta(min_length=1)]
    anchor: Anchor = "bottom"


@dataclass
class _Stay:
    """A track's time in one zone, by the frames' clock."""

    entered: float
    last_inside: float


@dataclass
class _Memory:
    """What is remembered of each track, by its id."""

    stays: dict[int, dict[str, _Stay]] = field(default_factory=dict)  # By zone.
    boxes: defaultdict[int, SteadyBox] = field(default_factory=lambda: defaultdict(SteadyBox))
    sightings: Sightings = field(default_factory=Sightings)


@STEPS.add(ZonesConfig)
class Zones(Step):
    """Says who is in which zone.

    A track leaves a zone when it is seen well outside, or when it ends: never for jitter or one missed frame.
    """

    ordered = True
    marks = ("zones",)
    anchor: Anchor
    memory: _Memory

    def __init__(self, config: ZonesConfig, context: StepContext) -> None:
        super().__init__(config, context)
        context.require_objects()
        self.makes_events = context.has_tracks
        context.require_new_places(config.polygons, "polygons")
        self.zones = config.polygons
        self.anchor = config.anchor
        self.memory = _Memory()

    def skip(self, item: Item) -> None:
        self._exit_ended(item)
        self._finish(item)

    async def process(self, item: Item) -> bool:
        size = item.frame.width, item.frame.height
        polygons = {name: in_pixels(corners, *size) for name, corners in self.zones.items()}
        counts: Counter[str] = Counter()
        found = False
        self._exit_ended(item)
        moved: set[int] = set()  # A track may have two objects, if its detector gave one box two labels.
        for one in item.record["objects"]:
            track = one.get("track_id")
            box = one["box"] if track is None else self.memory.boxes[track].take(one["box"], item.frame)
            place = anchor_point(box, self.anchor, *size)
            zones = [name for name, polygon in polygons.items() if contains(polygon, place.point)]
            if track is not None:
                if track not in moved:
                    self._move(item, track, place, zones, polygons)
                moved.add(track)
                zones = [name for name in polygons if name in self.memory.stays.get(track, ())]
            elif not self.makes_events:
                counts.update(zones)
            one["zones"] = list(dict.fromkeys([*one.get("zones", ()), *zones]))
            found |= bool(zones)
        # A tracker knows of those who are hidden for a moment. Without one, only what is in this frame counts.
        counts.update(
            name for track, stays in self.memory.stays.items() if self.makes_events or track in moved for name in stays
        )
        item.add_results(self.name, {name: counts[name] for name in polygons})
        self._finish(item)
        return found

    def _move(
        self, item: Item, track: int, place: AnchorPoint, inside: Collection[str], polygons: Mapping[str, list[Point]]
    ) -> None:
        """Follow a track to its new place, which is in the zones of `inside`."""
        stays = self.memory.stays.setdefault(track, {})
        outside = [name for name in stays if name not in inside]
        lingering = [name for name in outside if name in polygons and is_near_border(polygons[name], place)]
        self._exit(item, track, [name for name in outside if name not in lingering])
        for name in inside:
            if name in stays:
                stays[name].last_inside = item.frame.clock
            # On the border between two zones, it is in the one that it came from.
            elif not (lingering and is_near_border(polygons[name], place)):
                stays[name] = _Stay(item.frame.clock, item.frame.clock)
                item.add_event({"type": "enter", "zone": name, "track_id": track})
        if not stays:
            del self.memory.stays[track]

    def _exit(self, item: Item, track: int, zones: Collection[str]) -> None:
        for name in zones:
            stay = self.memory.stays[track].pop(name)
            dwell = round(stay.last_inside - stay.entered, 3)
            item.add_event({"type": "exit", "zone": name, "track_id": track, "dwell": dwell})

    def _end(self, item: Item, tracks: Collection[int]) -> None:
        for track in tracks:
            self._exit(item, track, list(self.memory.stays[track]))
            del self.memory.stays[track]

    def _exit_ended(self, item: Item) -> None:
        live = self.memory.sightings.live_tracks(item)
        self._end(item, [track for track in self.memory.stays if track not in live])

    def _finish(self, item: Item) -> None:
        item.zones.update(self.zones)
        live = {one.get("track_id") for one in item.record["objects"]} if item.live_tracks is None else item.live_tracks
        for track in self.memory.boxes.keys() - live:
            del self.memory.boxes[track]
        if item.frame.is_last:
            self._end(item, list(self.memory.stays))
