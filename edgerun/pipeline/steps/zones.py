"""Say which named areas each object is in, and when tracked ones enter and leave."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from edgerun.options import Fraction
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.tasks.records import Record

Polygon = Annotated[tuple[tuple[Fraction, Fraction], ...], Meta(min_length=3, max_length=1024)]
_HEIGHTS = {"top": 0.0, "center": 0.5, "bottom": 1.0}  # As shares of a box, from its top.
_INSIDE = 1e-6  # A box that is clipped to the frame's edge must still count for a zone that reaches it.


class ZonesConfig(StepConfig, frozen=True, kw_only=True, tag="zones"):
    polygons: Annotated[dict[str, Polygon], Meta(min_length=1)]
    anchor: Literal["bottom", "center", "top"] = "bottom"


@STEPS.add(ZonesConfig)
class Zones(Step):
    """A track leaves a zone when it is seen outside, or when the tracker gives it up: never for one missed frame."""

    ordered = True
    marks = "zones"

    def __init__(self, config: ZonesConfig, context: StepContext) -> None:
        from edgerun.pipeline.loops import contains

        super().__init__(config, context)
        context.require_objects()
        self.makes_events = any(step.marks == "track_id" for step in context.earlier)
        self._contains = contains
        self._anchor_height = _HEIGHTS[config.anchor]
        self._polygons = {name: np.array(points, np.float64) for name, points in config.polygons.items()}
        self._occupied: dict[int, list[str]] = {}  # The zones that each track is in.

    def skip(self, item: Item) -> None:
        self._update(item, {})

    async def process(self, item: Item) -> bool:
        found = False
        seen = {}
        for one in item.record["objects"]:
            zones = self._zones_of(one, item)
            one["zones"] = list(dict.fromkeys([*one.get("zones", ()), *zones]))
            found |= bool(zones)
            if "track_id" in one:
                seen[one["track_id"]] = zones
        self._update(item, seen)
        return found

    def _zones_of(self, found: Record, item: Item) -> list[str]:
        left, top, right, bottom = found["box"]
        across = (left + right) / 2 / item.frame.width
        down = (top + (bottom - top) * self._anchor_height) / item.frame.height
        x, y = (min(max(share, _INSIDE), 1 - _INSIDE) for share in (across, down))
        return [name for name, polygon in self._polygons.items() if self._contains(polygon, x, y)]

    def _update(self, item: Item, seen: dict[int, list[str]]) -> None:
        """Add the events, given the zones of the tracks that were seen in this frame."""
        item.zones.update(self._polygons)
        live = self._occupied if item.live_tracks is None else item.live_tracks
        now = {track: zones for track, zones in self._occupied.items() if track in live} | seen
        for kind, these, those in (("exit", self._occupied, now), ("enter", now, self._occupied)):
            for track, zones in these.items():
                for zone in zones:
                    if zone not in those.get(track, ()):
                        item.record.setdefault("events", []).append({"type": kind, "zone": zone, "track_id": track})
        self._occupied = {track: zones for track, zones in now.items() if zones}
