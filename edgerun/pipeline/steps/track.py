"""Give each object an id that lasts from frame to frame."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from edgerun.graph import Array
from edgerun.options import Count, Positive
from edgerun.pipeline.frame import Item
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.tasks.records import Record, box_of

_AGILITY = 0.5  # How much of a surprise in position goes into the velocity.
_CLOCK_ERROR = 1e-6  # A file's clock is a sum of rounded intervals.


class TrackConfig(StepConfig, frozen=True, kw_only=True, tag="track"):
    min_hits: Count = 1
    max_age: Positive = 1.0


@dataclass(eq=False)
class _Track:
    model: str
    kind: int
    box: Array
    seen: float  # When, by the frames' clock.
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    hits: int = 1
    id: int | None = None
    missed: float | None = None  # When its detector first looked for it in vain.

    def expected(self, now: float, horizon: float) -> Array:
        """Return where its box should be by now, looking no more than `horizon` seconds ahead."""
        return self.box + np.tile(self.velocity, 2) * min(now - self.seen, horizon)

    def update(self, box: Array, now: float) -> None:
        if now > self.seen:
            measured = (box - self.box).reshape(2, 2).mean(axis=0) / (now - self.seen)
            self.velocity += (measured - self.velocity) * (1 if self.hits == 1 else _AGILITY)
        self.box = box
        self.seen = now
        self.hits += 1
        self.missed = None


@STEPS.add(TrackConfig)
class Track(Step):
    """Matches objects to where the tracks should be by now. A track ages from when its detector first misses it."""

    ordered = True
    marks = "track_id"

    def __init__(self, config: TrackConfig, context: StepContext) -> None:
        from edgerun.pipeline.loops import match

        super().__init__(config, context)
        context.require_objects()
        self._match = match
        self._min_hits = config.min_hits
        self._max_age = config.max_age
        self._tracks: list[_Track] = []
        self._ids = itertools.count(1)

    def skip(self, item: Item) -> None:
        """Tracks still age, or under `when: detector` none would ever end."""
        present = set(map(_kind, item.record["objects"]))
        self._age(item, [track for track in self._tracks if track.kind not in present])
        self._report(item)

    async def process(self, item: Item) -> bool:
        objects = item.record["objects"]
        now = item.frame.clock
        self._age(item, self._tracks)  # Those that are matched below are young again.
        boxes = np.array([box_of(one) for one in objects], np.float64).reshape(-1, 4)
        kinds = np.array([_kind(one) for one in objects], np.int64)
        expected = np.array([track.expected(now, self._max_age) for track in self._tracks]).reshape(-1, 4)
        partners = self._match(expected, np.array([track.kind for track in self._tracks], np.int64), boxes, kinds)
        for one, box, partner in zip(objects, boxes, partners.tolist(), strict=True):
            if partner < 0:
                track = _Track(one.get("model"), _kind(one), box, now)
                self._tracks.append(track)
            else:
                track = self._tracks[partner]
                track.update(box, now)
            if track.hits >= self._min_hits:
                one["track_id"] = track.id = track.id or next(self._ids)
        self._report(item)
        return any("track_id" in one for one in objects)

    def _age(self, item: Item, unseen: list[_Track]) -> None:
        now = item.frame.clock
        for track in unseen:
            if track.missed is None and track.model not in item.unsearched:
                track.missed = now
        oldest = now - self._max_age - _CLOCK_ERROR
        self._tracks = [track for track in self._tracks if track.missed is None or track.missed >= oldest]

    def _report(self, item: Item) -> None:
        item.live_tracks = {track.id for track in self._tracks if track.id}


def _kind(found: Record) -> int:
    """Only objects of one model and label can continue each other."""
    return hash((found.get("model"), found.get("label")))
