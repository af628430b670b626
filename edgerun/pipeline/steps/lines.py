"""Count the tracked objects that cross named lines, by direction and label."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from edgerun.options import Options
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.pipeline.steps.places import (
    Anchor,
    Corner,
    Sightings,
    SteadyBox,
    anchor_point,
    crossing,
    in_pixels,
    is_near_line,
)
from edgerun.vision.geometry.shapes import Point
from edgerun.vision.records import Record

Totals = Counter[tuple[str, str, str | None]]  # Crossings by line, direction and label.


class Directions(Options, frozen=True, kw_only=True):
    """The keys of `directions`."""

    left: Annotated[str, Meta(min_length=1)] = "left"
    right: Annotated[str, Meta(min_length=1)] = "right"


class LinesConfig(StepConfig, frozen=True, kw_only=True, tag="lines"):
    """The keys of a `lines` step."""

    lines: Annotated[dict[str, tuple[Corner, Corner]], Meta(min_length=1)]
    anchor: Anchor = "bottom"
    directions: Directions = Directions()


@dataclass
class _Walk:
    """What is remembered of one track."""

    box: SteadyBox = field(default_factory=SteadyBox)
    place: Point | None = None  # As shares of the frame, whose size may change.
    label: Any = None
    # For each line, its passes to the right less those to the left, since it was last clear of that line.
    passes: Counter[str] = field(default_factory=Counter)
    cleared: set[str] = field(default_factory=set)  # The lines that it has ever been clear of.


@dataclass
class _Memory:
    """The crossings so far, and the tracks by their ids."""

    totals: Totals = field(default_factory=Counter)
    walks: dict[int, _Walk] = field(default_factory=dict)
    sightings: Sightings = field(default_factory=Sightings)


@STEPS.add(LinesConfig)
class Lines(Step):
    """Counts crossings. One counts once the object is clear of the line, so standing on it counts nothing."""

    ordered = True
    makes_events = True
    anchor: Anchor
    memory: _Memory

    def __init__(self, config: LinesConfig, context: StepContext) -> None:
        super().__init__(config, context)
        context.require_tracks("a line is crossed by tracks")
        context.require_unused(self.name)
        for name, (start, end) in config.lines.items():
            if start == end:
                raise (context.where / "lines" / name).error("its two points are the same")
        context.require_new_places(config.lines, "lines")
        self.directions = config.directions.left, config.directions.right
        if len({*self.directions, "labels"}) < 3:
            raise (context.where / "directions").error("the two need different names, and neither can be `labels`")
        self.lines = config.lines
        self.memory = _Memory()
        self.anchor = config.anchor

    def skip(self, item: Item) -> None:
        if self._finish(item):
            item.add_results(self.name, self._summary())

    async def process(self, item: Item) -> bool:
        found = False
        for one in item.record["objects"]:
            if "track_id" in one:
                found |= self._move(item, one)
        found |= self._finish(item)
        item.add_results(self.name, self._summary())
        return found

    def _move(self, item: Item, found: Record) -> bool:
        """Follow a track to its new place, and say whether it has crossed a line."""
        width, height = item.frame.width, item.frame.height
        walk = self.memory.walks.get(found["track_id"]) or self.memory.walks.setdefault(found["track_id"], _Walk())
        anchor = anchor_point(walk.box.take(found["box"], item.frame), self.anchor, width, height)
        place = anchor.point[0] / width, anchor.point[1] / height
        walk.label = found.get("track_label", found.get("label"))
        clear = []
        for name, ends in self.lines.items():
            walk.passes[name] += crossing(ends[0], ends[1], walk.place or place, place)
            start, end = in_pixels(ends, width, height)
            if not is_near_line(start, end, anchor):
                clear.append(name)
        walk.place = place
        walk.cleared.update(clear)
        return self._count(item, found["track_id"], clear)

    def _count(self, item: Item, track: int, lines: Collection[str]) -> bool:
        walk = self.memory.walks[track]
        crossed = {name: passes for name in lines if (passes := walk.passes.pop(name, 0))}
        for name, passes in crossed.items():
            direction = self.directions[passes > 0]
            label = None if walk.label is None else str(walk.label)
            self.memory.totals[name, direction, label] += 1
            item.add_event({"type": "cross", "line": name, "direction": direction, "track_id": track, "label": label})
        return bool(crossed)

    def _finish(self, item: Item) -> bool:
        """Forget the tracks that have ended. One that came from afar and vanished just past a line has crossed it."""
        item.lines.update(self.lines)
        live = self.memory.sightings.live_tracks(item)
        found = False
        for track in [track for track in self.memory.walks if item.frame.is_last or track not in live]:
            found |= self._count(item, track, [name for name in self.lines if name in self.memory.walks[track].cleared])
            del self.memory.walks[track]
        return found

    def _summary(self) -> Record:
        summary: Record = {name: {**dict.fromkeys(self.directions, 0), "labels": {}} for name in self.lines}
        for (name, direction, label), count in self.memory.totals.items():
            if name in summary and direction in self.directions:
                summary[name][direction] += count
                if label is not None:
                    summary[name]["labels"].setdefault(label, dict.fromkeys(self.directions, 0))[direction] = count
        return summary
