"""The tracks of one camera: how they start, go on and end."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgerun.graph import Array
from edgerun.vision.records import Record, box_of
from edgerun.vision.tracking.kalman import Estimates, centred, cornered
from edgerun.vision.tracking.matching import UNMATCHED, Detected, Expected, match, originals

_STRONG_SCORE = 0.5
_CLOCK_ERROR = 1e-6  # Seconds. A file's clock is a sum of rounded intervals.
# Seconds. Frames that come closer than this came in a burst, from a network or a program, and were taken further apart.
_SHORTEST_STEP = 1 / 30
_FARTHEST_PIXEL = 1e9


@dataclass(eq=False)
class Track:
    model: str | None
    seen: float  # When, by the frames' clock.
    latest_label: Any = None
    labels: Counter[Any] = field(default_factory=Counter)  # How often it has had each.
    id: int | None = None  # It has none until it has been seen often enough.
    missed: float | None = None  # When its detector first looked for it in vain.

    @property
    def hits(self) -> int:
        return self.labels.total()

    @property
    def usual_label(self) -> Any:
        return max(self.labels, key=self.labels.__getitem__)


class Tracker:
    """The rows of its arrays are in the order of `tracks`, and hold what was known when each was last seen."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._last_boxes = np.empty((0, 4))
        self._estimates = Estimates.starting_at(self._last_boxes)

    def forget(self, now: float, max_age: float) -> None:
        """End the tracks that were first missed more than `max_age` seconds ago."""
        oldest = now - max_age - _CLOCK_ERROR
        kept = [i for i, track in enumerate(self.tracks) if track.missed is None or track.missed >= oldest]
        if len(kept) < len(self.tracks):
            self.tracks = [self.tracks[i] for i in kept]
            self._last_boxes = self._last_boxes[kept]
            self._estimates = self._estimates[np.array(kept, int)]

    def miss(self, now: float, was_looked_for: Callable[[Track], bool]) -> None:
        """Start the ageing of these tracks."""
        for track in self.tracks:
            if track.missed is None and was_looked_for(track):
                track.missed = now

    def follow(self, objects: Sequence[Record], now: float, horizon: float) -> list[Track]:
        """Return each object's track, which may be new. No track is predicted more than `horizon` seconds ahead."""
        if not objects:
            return []
        scores = np.array([one.get("score", 1) for one in objects], float)
        boxes = np.array([box_of(one) for one in objects], float).clip(-_FARTHEST_PIXEL, _FARTHEST_PIXEL)
        detected = Detected(
            centred(boxes),
            _numbered([one.get("model") for one in objects]),
            _numbered([one.get("label") for one in objects]),
            scores >= _STRONG_SCORE,
        )
        firsts = originals(detected, scores)
        is_twin = firsts != np.arange(len(objects))
        expected = self._expected(now, horizon)
        partners = match(expected, detected, ignored=is_twin)

        continuing = np.flatnonzero(partners != UNMATCHED)
        starting = np.flatnonzero((partners == UNMATCHED) & ~is_twin)
        unseen = np.setdiff1d(np.arange(len(self.tracks)), partners)
        seen = np.concatenate([continuing, starting])
        self._estimates = Estimates.joined(
            expected.estimates[partners[continuing]].corrected(detected.values[continuing]),
            Estimates.starting_at(detected.values[starting]),
            self._estimates[unseen],
        )
        self._last_boxes = np.concatenate([cornered(detected.values[seen]), self._last_boxes[unseen]])

        by_object = {i: self._sight(objects[i], partners.item(i), now) for i in seen.tolist()}
        self.tracks = [*by_object.values(), *(self.tracks[i] for i in unseen.tolist())]
        return [by_object[first] for first in firsts.tolist()]

    def _expected(self, now: float, horizon: float) -> Expected:
        tracks = self.tracks
        seconds = np.array([max(min(now - track.seen, horizon), _SHORTEST_STEP) for track in tracks])
        return Expected(
            self._estimates.after(seconds[:, None]),
            self._last_boxes,
            _numbered([track.model for track in tracks]),
            _numbered([track.latest_label for track in tracks]),
            np.array([track.missed is not None and track.missed < now for track in tracks], bool),
        )

    def _sight(self, found: Record, partner: int, now: float) -> Track:
        track = Track(found.get("model"), now) if partner == UNMATCHED else self.tracks[partner]
        track.seen = now
        track.missed = None
        track.latest_label = found.get("label")
        track.labels[track.latest_label] += 1
        return track


def _numbered(names: Sequence[Any]) -> Array:
    return np.array([hash(name) for name in names], np.int64)
