"""Say which named areas each object is in, and when tracked ones enter and leave."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from edgerun.options import Fraction
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, Surroundings

Polygon = Annotated[tuple[tuple[Fraction, Fraction], ...], Meta(min_length=3, max_length=1024)]
_HEIGHTS = {"top": 0.0, "center": 0.5, "bottom": 1.0}
_INSIDE = 1e-6  # A box that is clipped to the frame's edge must still count for a zone that reaches it.


class ZonesConfig(StepConfig, frozen=True, kw_only=True, tag="zones"):
    polygons: Annotated[dict[str, Polygon], Meta(min_length=1)]
    anchor: Literal["bottom", "center", "top"] = "bottom"


@STEPS.add(ZonesConfig)
class Zones(Step):
    """A track leaves a zone when it is seen outside, or when the tracker gives it up: never for one missed frame."""

    ordered = True

    def __init__(self, config: ZonesConfig, around: Surroundings) -> None:
        from edgerun.pipeline.loops import contains

        super().__init__(config, around)
        self._contains, self._height = contains, _HEIGHTS[config.anchor]
        self._polygons = {name: np.array(points, np.float64) for name, points in config.polygons.items()}
        self._occupied: dict[int, list[str]] = {}

    async def process(self, item: Item) -> bool:
        item.outlines.update(self._polygons)
        now = {
            track: zones
            for track, zones in self._occupied.items()
            if item.live_tracks is None or track in item.live_tracks
        }
        found = False
        for one in item.record["objects"]:
            left, top, right, bottom = one["box"]
            point = (left + right) / 2 / item.frame.width, (top + (bottom - top) * self._height) / item.frame.height
            x, y = (min(max(value, _INSIDE), 1 - _INSIDE) for value in point)
            zones = [name for name, polygon in self._polygons.items() if self._contains(polygon, x, y)]
            one["zones"] = [*one.get("zones", ()), *zones]
            found |= bool(zones)
            if "track_id" in one:
                now[one["track_id"]] = zones
        for kind, before, after in (("exit", self._occupied, now), ("enter", now, self._occupied)):
            for track, zones in before.items():
                for zone in (zone for zone in zones if zone not in after.get(track, ())):
                    item.record.setdefault("events", []).append({"type": kind, "zone": zone, "track_id": track})
        self._occupied = {track: zones for track, zones in now.items() if zones}
        return found
