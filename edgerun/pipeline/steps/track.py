"""Give each object an id that lasts from frame to frame."""

import itertools
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from edgerun.options import Count, Positive
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.vision.tracking.tracker import Track, Tracker

_SECONDS_BETWEEN_LOOKS = 5.0  # While nothing moves, a detector with tracks still runs this often.
_LONGEST_UNWATCHED = 20.0  # Seconds for which a track outlasts any other `when` that keeps its detector from running.


class TrackConfig(StepConfig, frozen=True, kw_only=True, tag="track"):
    """The keys of a `track` step."""

    min_hits: Count | None = None
    max_age: Positive = 1.0


@dataclass
class _Memory:
    """The tracks, and the ids that are still unused."""

    tracker: Tracker = field(default_factory=Tracker)
    ids: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    latest_look: float = 0.0  # When all its detectors last ran, on the frames' clock.


@STEPS.add(TrackConfig)
class TrackStep(Step):
    """Matches objects to where the tracks should be by now. A track ages from when its detector first misses it."""

    ordered = True
    makes_tracks = True
    marks = ("track_id", "track_label", "stationary")
    memory: _Memory

    def __init__(self, config: TrackConfig, context: StepContext) -> None:
        super().__init__(config, context)
        context.require_objects()
        self.memory = _Memory()
        self._min_hits = config.min_hits
        self._max_age = config.max_age

    def wants_another_look(self, models: Set[str | None], now: float) -> bool:
        """One miss must not end a track, and one that is never looked for must not last for ever."""
        tracks = (track for track in self.memory.tracker.tracks if track.model in models)
        return any(self._wants_look(track, now) for track in tracks)

    def _wants_look(self, track: Track, now: float) -> bool:
        if track.is_hidden:
            return now - self.memory.latest_look >= _SECONDS_BETWEEN_LOOKS
        return track.missed is not None or now - track.seen >= _SECONDS_BETWEEN_LOOKS

    def skip(self, item: Item) -> None:
        """Tracks still age, or under `when: detector` none would ever end."""
        present = {(one.get("model"), one.get("label")) for one in item.record["objects"]}

        def is_missed(track: Track) -> bool:
            return _is_looked_for(track, item) and (track.model, track.latest_label) not in present

        self.memory.tracker.advance(item.frame.clock, self._max_age, is_missed)
        self._report(item)

    async def process(self, item: Item) -> bool:
        objects = item.record["objects"]
        tracker = self.memory.tracker
        tracker.advance(item.frame.clock, self._max_age, lambda track: _is_looked_for(track, item))
        boxes = [item.details.box_of(one) for one in objects]
        tracks = tracker.follow(objects, boxes, (item.frame.width, item.frame.height)) if objects else []
        for one, track in zip(objects, tracks, strict=True):
            if track.id or (track.is_confirmed if self._min_hits is None else track.hits >= self._min_hits):
                one["track_id"] = track.id = track.id or next(self.memory.ids)
                if (label := track.usual_label) is not None:
                    one["track_label"] = label
                if track.rest.is_stationary:
                    one["stationary"] = True
                if track.rest.has_moved:
                    item.moved_tracks.add(track.id)
        self._report(item)
        return any("track_id" in one for one in objects)

    def _report(self, item: Item) -> None:
        if not item.unsearched:
            self.memory.latest_look = item.frame.clock
        item.live_tracks = {track.id for track in self.memory.tracker.tracks if track.id and not track.is_left_behind}


def _is_looked_for(track: Track, item: Item) -> bool:
    if track.model in item.unwatched:
        return item.frame.clock - track.seen > _LONGEST_UNWATCHED
    return track.model not in item.unsearched
