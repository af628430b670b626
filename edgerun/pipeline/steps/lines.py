"""Count the tracked objects that cross named lines, by direction and label."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from msgspec import Meta

from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.pipeline.steps.places import Anchor, Corner, crossing, footing_of, in_pixels, is_near_line
from edgerun.vision.geometry.shapes import Point
from edgerun.vision.records import Record

DIRECTIONS = ("left", "right")
Totals = Counter[tuple[str, str, str | None]]  # Crossings by line, direction and label.


class LinesConfig(StepConfig, frozen=True, kw_only=True, tag="lines"):
    lines: Annotated[dict[str, tuple[Corner, Corner]], Meta(min_length=1)]
    anchor: Anchor = "bottom"


@dataclass
class _Walk:
    """What is remembered of one track."""

    place: Point  # As shares of the frame, whose size may change.
    label: Any = None
    # For each line, its passes to the right less those to the left, since it was last clear of that line.
    passes: Counter[str] = field(default_factory=Counter)
    cleared: set[str] = field(default_factory=set)  # The lines that it has ever been clear of.


@STEPS.add(LinesConfig)
class Lines(Step):
    """A crossing counts once the object is clear of the line, so standing on it counts nothing."""

    ordered = True
    makes_events = True

    def __init__(self, config: LinesConfig, context: StepContext) -> None:
        super().__init__(config, context)
        if not (context.has_tracks or any(step.runs_user_code for step in context.earlier)):
            raise context.where.error("a line is crossed by tracks; put a `track` step before this one")
        context.require_unused(self.name)
        for name, (start, end) in config.lines.items():
            if start == end:
                raise (context.where / "lines" / name).error("its two points are the same")
        self.lines = config.lines
        self.totals: Totals = Counter()
        self._anchor = config.anchor
        self._walks: dict[int, _Walk] = {}

    def inherit(self, earlier: Self) -> None:
        earlier.totals |= self.totals  # Which the history may have filled in for a line that is back.
        self.totals = earlier.totals
        self._walks = earlier._walks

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
        footing = footing_of(found, self._anchor, width, height)
        place = footing.point[0] / width, footing.point[1] / height
        walk = self._walks.setdefault(found["track_id"], _Walk(place))
        walk.label = found.get("track_label", found.get("label"))
        clear = []
        for name, ends in self.lines.items():
            walk.passes[name] += crossing(ends[0], ends[1], walk.place, place)
            start, end = in_pixels(ends, width, height)
            if not is_near_line(start, end, footing):
                clear.append(name)
        walk.place = place
        walk.cleared.update(clear)
        return self._count(item, found["track_id"], clear)

    def _count(self, item: Item, track: int, lines: Collection[str]) -> bool:
        walk = self._walks[track]
        crossed = {name: passes for name in lines if (passes := walk.passes.pop(name, 0))}
        for name, passes in crossed.items():
            direction = DIRECTIONS[passes > 0]
            label = None if walk.label is None else str(walk.label)
            self.totals[name, direction, label] += 1
            item.add_event({"type": "cross", "line": name, "direction": direction, "track_id": track, "label": label})
        return bool(crossed)

    def _finish(self, item: Item) -> bool:
        """Forget the tracks that have ended. One that came from afar and vanished just past a line has crossed it."""
        item.lines.update(self.lines)
        live = self._walks if item.live_tracks is None else item.live_tracks
        found = False
        for track in [track for track in self._walks if item.frame.is_last or track not in live]:
            found |= self._count(item, track, [name for name in self.lines if name in self._walks[track].cleared])
            del self._walks[track]
        return found

    def _summary(self) -> Record:
        summary: Record = {name: {**dict.fromkeys(DIRECTIONS, 0), "labels": {}} for name in self.lines}
        for (name, direction, label), count in self.totals.items():
            if name in summary:
                summary[name][direction] += count
                if label is not None:
                    summary[name]["labels"].setdefault(label, dict.fromkeys(DIRECTIONS, 0))[direction] = count
        return summary
