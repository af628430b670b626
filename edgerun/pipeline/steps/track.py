"""Give each object an id that lasts from frame to frame."""

import itertools
from typing import Self

from edgerun.options import Count, Positive
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.vision.tracking.tracker import Tracker

_LEAST_HORIZON = 1.0  # Seconds for which a track is taken to keep its speed, if `max_age` is no longer.


class TrackConfig(StepConfig, frozen=True, kw_only=True, tag="track"):
    min_hits: Count = 1
    max_age: Positive = 1.0


@STEPS.add(TrackConfig)
class Track(Step):
    """Matches objects to where the tracks should be by now. A track ages from when its detector first misses it."""

    ordered = True
    marks = ("track_id", "track_label")

    def __init__(self, config: TrackConfig, context: StepContext) -> None:
        super().__init__(config, context)
        context.require_objects()
        self._min_hits = config.min_hits
        self._max_age = config.max_age
        self._tracker = Tracker()
        self._ids = itertools.count(1)

    def inherit(self, earlier: Self) -> None:
        self._tracker = earlier._tracker
        self._ids = earlier._ids

    def skip(self, item: Item) -> None:
        """Tracks still age, or under `when: detector` none would ever end."""
        present = {(one.get("model"), one.get("label")) for one in item.record["objects"]}
        self._tracker.miss(
            item.frame.clock,
            lambda track: track.model not in item.unsearched and (track.model, track.latest_label) not in present,
        )
        self._tracker.forget(item.frame.clock, self._max_age)
        self._report(item)

    async def process(self, item: Item) -> bool:
        objects = item.record["objects"]
        now = item.frame.clock
        self._tracker.miss(now, lambda track: track.model not in item.unsearched)  # Until it is matched below.
        self._tracker.forget(now, self._max_age)
        tracks = self._tracker.follow(objects, now, max(self._max_age, _LEAST_HORIZON))
        for one, track in zip(objects, tracks, strict=True):
            if track.id or track.hits >= self._min_hits:
                one["track_id"] = track.id = track.id or next(self._ids)
                if (label := track.usual_label) is not None:
                    one["track_label"] = label
        self._report(item)
        return any("track_id" in one for one in objects)

    def _report(self, item: Item) -> None:
        item.live_tracks = {track.id for track in self._tracker.tracks if track.id}
