"""The tracks of one camera: how they start, go on and end."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from edgerun.graph import Array
from edgerun.vision.geometry.shapes import iou
from edgerun.vision.records import Record
from edgerun.vision.tracking.kalman import Box, Estimate, centred, cornered
from edgerun.vision.tracking.matching import Detected, Expected, match, originals
from edgerun.vision.tracking.rest import Rest

_CLOCK_ERROR = 1e-6  # Seconds. A file's clock is a sum of rounded intervals.
# Seconds. Frames that come closer than this came in a burst, from a network or a program, and were taken further apart.
_SHORTEST_STEP = 1 / 30
_FARTHEST_OUTSIDE = 0.1  # Of its own side, by which the centre of a track that is missed may be outside the picture.
_HORIZON = 1.0  # Seconds for which a track is taken to keep its speed, if `max_age` is no longer.
_SURE_SCORE = 0.6  # One sighting with this score confirms a track...
_ENOUGH_EVIDENCE = 1.25  # ...and so do weaker ones whose scores add up to this.
_EVIDENCE_AFTER_MISS = 0.65  # The share of that sum which each miss leaves.
_FARTHEST_PIXEL = 1e9
# A pause between frames is an outage if it is longer than both of these.
_OUTAGE_SECONDS = 2.0
_OUTAGE_INTERVALS = 4  # Of the longest of the recent ones.
_RECENT_INTERVALS = 3
_LONGEST_OUTAGE = 30.0  # Seconds. After a shorter one, what is still in the same place keeps its track.
_LONGEST_HIDDEN = 300.0  # Seconds for which the track of a stationary object outlasts being missed.
# A box shows a stationary object again if this share of it lies in the object's place, and it covers enough of that.
_LEAST_INSIDE = 0.7
_LEAST_COVER = 0.25  # If it has the same label...
_LEAST_COVER_ACROSS_LABELS = 0.7  # ...and if not.
_LEAST_OVERLAP_ON_LEAVING = 0.1  # Of a stationary object's place, with its first box after a short miss.
_SAME_PLACE = 0.6  # The intersection over union of two boxes of one thing that stands still.
_REMEMBERED_SECONDS = 60.0  # For which the place of a track that never moved is known after it has ended...
_MOST_REMEMBERED = 100  # ...and how many such places are.


@dataclass(eq=False)
class Track:
    """One object, over the frames in which it has been seen. Its times are on the frames' clock."""

    model: str | None
    estimate: Estimate  # As of when it was last seen.
    last_box: Box
    seen: float
    rest: Rest
    latest_label: Any = None
    labels: Counter[Any] = field(default_factory=Counter)  # How often it has had each.
    id: int | None = None  # It has none until it has been seen often enough.
    missed: float | None = None  # When its detector first looked for it in vain.
    evidence: float = 0.0  # That it is a real object. It rises with each sighting's score, and falls with each miss.
    is_confirmed: bool = False  # Whether that has ever been enough.
    predates_outage: bool = False  # Whether there has been one since it was last looked for.

    @property
    def is_left_behind(self) -> bool:
        """Whether it was not where it had been, at the first look after an outage."""
        return self.predates_outage and self.missed is not None

    @property
    def is_hidden(self) -> bool:
        """Whether it is stationary and is being missed. Only a sighting in its own place continues it then."""
        return self.rest.is_stationary and self.missed is not None and not self.predates_outage

    def is_shown_by(self, found: Detected) -> bool:
        inside, cover = self.rest.shares_with(found.box)
        least_cover = _LEAST_COVER if found.label == self.usual_label else _LEAST_COVER_ACROSS_LABELS
        return found.model == self.model and inside >= _LEAST_INSIDE and cover >= least_cover

    @property
    def hits(self) -> int:
        return self.labels.total()

    @property
    def usual_label(self) -> Any:
        return max(self.labels, key=self.labels.__getitem__)


class Tracker:
    """Follows the objects of one camera. For each frame, call `advance`, and then `follow` if there are objects."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._hidden: list[Track] = []  # Those that were hidden before this frame.
        self._ended: deque[Track] = deque(maxlen=_MOST_REMEMBERED)  # Those that never moved.
        # Those that stand or have lately stood, with the sides of their places. They are found once for a frame.
        self._standing: tuple[list[Track], Array] | None = None
        self._now: float | None = None
        self._max_age = 0.0
        self._size = (0, 0)  # Of the picture.
        self._latest_outage = 0.0  # Its seconds, if the latest interval was one.
        self._intervals: deque[float] = deque(maxlen=_RECENT_INTERVALS)

    def advance(self, now: float, max_age: float, is_looked_for: Callable[[Track], bool]) -> None:
        """Go on to a frame, and end the tracks that have been missed for over `max_age` seconds.

        A track that is looked for in this frame counts as missed, until `follow` finds it.
        """
        self._note_interval(0.0 if self._now is None else now - self._now, max_age)
        self._now = now
        self._max_age = max_age
        self._hidden = [track for track in self.tracks if track.is_hidden]
        kept = []
        for track in self.tracks:
            oldest = now - (max(max_age, _LONGEST_HIDDEN) if track.is_hidden else max_age) - _CLOCK_ERROR
            has_ended = track.is_left_behind or (track.missed is not None and track.missed < oldest)
            if not has_ended:
                if track.missed is not None:
                    track.evidence *= _EVIDENCE_AFTER_MISS
                kept.append(track)
                if track.missed is None and is_looked_for(track):
                    track.missed = now
            elif not track.rest.has_moved:
                self._ended.append(track)
        while self._ended and now - self._ended[0].seen > _REMEMBERED_SECONDS:
            self._ended.popleft()
        self.tracks = kept
        self._hidden = [track for track in self._hidden if track in kept]

    def follow(self, objects: Sequence[Record], boxes: Sequence[Sequence[float]], size: tuple[int, int]) -> list[Track]:
        """Return each object's track, which may be new.

        `boxes` are the objects' boxes before clipping, in a picture of this size.
        """
        self._size = size
        self._standing = None
        found = [_detected(one, box) for one, box in zip(objects, boxes, strict=True)]
        firsts = originals(found)
        distinct = [i for i, first in enumerate(firsts) if first == i]
        tracks: dict[int, Track] = {}
        in_sight = [track for track in self.tracks if track not in self._hidden]
        for follows_outage in (True, False):
            if candidates := [track for track in in_sight if track.predates_outage is follows_outage]:
                tracks |= self._continue(candidates, found, [i for i in distinct if i not in tracks], follows_outage)
        for i in distinct:
            if self._hidden and (hidden := self._uncover(found[i], tracks.get(i))):
                tracks[i] = hidden
        for i in distinct:
            if self._hidden and i not in tracks and (leaving := self._leaving(found[i])):
                tracks[i] = leaving
            if i not in tracks:
                rest = Rest(found[i].box, self._now or 0.0)
                tracks[i] = Track(found[i].model, Estimate.starting_at(found[i].values), found[i].box, 0.0, rest)
                self.tracks.append(tracks[i])
            self._sight(tracks[i], found[i])
        return [tracks[first] for first in firsts]

    def _uncover(self, found: Detected, rival: Track | None) -> Track | None:
        """Return the hidden track that a detection shows again. `rival` is the track that it has been matched with.

        A rival that has moved is passing in front, or has taken the place. Any other is a part of the same object.
        """
        hidden = next((track for track in self._hidden if track.is_shown_by(found)), None)
        if hidden is None:
            return None
        if rival is not None and (rival.rest.has_moved or rival.rest.is_stationary):
            if (
                rival.rest.is_stationary
                and rival.rest.has_moved
                and hidden.rest.shares_with(found.box)[1] >= _LEAST_INSIDE
            ):
                self._hidden.remove(hidden)
                self.tracks.remove(hidden)
            return None
        if rival is not None:
            self.tracks.remove(rival)
        self._hidden.remove(hidden)
        hidden.estimate = Estimate.starting_at(found.values)
        return hidden

    def _leaving(self, found: Detected) -> Track | None:
        """Return the stationary track whose object was missed for a moment just as it set off."""
        for track in self._hidden:
            is_recent = (self._now or 0.0) - (track.missed or 0.0) <= self._max_age + _CLOCK_ERROR
            is_alike = (found.model, found.label) == (track.model, track.usual_label)
            is_near = iou(track.rest.box, found.box) >= _LEAST_OVERLAP_ON_LEAVING
            if is_recent and is_alike and is_near and not self._is_taken(track, found.box):
                self._hidden.remove(track)
                track.estimate = Estimate.starting_at(found.values)
                return track
        return None

    def _is_taken(self, track: Track, box: Box) -> bool:
        """Whether a box is where something other than this track's object stands, or has lately stood."""
        if self._standing is None:
            tracks = [one for one in (*self.tracks, *self._ended) if one.rest.is_stationary or not one.rest.has_moved]
            self._standing = tracks, np.reshape([one.rest.box for one in tracks], (-1, 4)).T.copy()
        tracks, (left, top, right, bottom) = self._standing
        touching = np.flatnonzero((left < box[2]) & (top < box[3]) & (right > box[0]) & (bottom > box[1]))
        return any(tracks[i] is not track and iou(tracks[i].rest.box, box) >= _SAME_PLACE for i in touching)

    def _is_neighbour(self, track: Track, box: Box) -> bool:
        """Whether a box that has been matched with a stationary track shows the stationary object beside it."""
        if not track.rest.is_stationary or iou(track.rest.box, box) >= _SAME_PLACE:
            return False
        return any(one.rest.is_stationary and iou(one.rest.box, box) >= _SAME_PLACE for one in self.tracks)

    def _continue(
        self, tracks: list[Track], found: list[Detected], indices: list[int], follows_outage: bool
    ) -> dict[int, Track]:
        """Match these tracks with the detections of these indices, and correct the estimates of those that match."""
        pairs = [(track, one) for track in tracks if not self._has_left(one := self._expected(track))]
        tracks = [track for track, _ in pairs]
        expected = [one for _, one in pairs]
        continued = {}
        for position, partner in match(expected, [found[i] for i in indices], follows_outage).items():
            if self._is_neighbour(tracks[partner], found[indices[position]].box):
                continue
            values = found[indices[position]].values
            track = continued[indices[position]] = tracks[partner]
            track.estimate = (
                Estimate.starting_at(values) if follows_outage else expected[partner].estimate.corrected(values)
            )
        return continued

    def _expected(self, track: Track) -> Expected:
        assert self._now is not None
        seconds = max(min(self._now - track.seen, max(self._max_age, _HORIZON)), _SHORTEST_STEP)
        estimate = track.estimate.after(seconds)
        missed_seconds = 0.0 if track.missed is None else self._now - track.missed
        return Expected(
            estimate,
            cornered(estimate.value),
            track.last_box,
            track.model,
            track.latest_label,
            missed_seconds,
            track.is_confirmed,
        )

    def _has_left(self, track: Expected) -> bool:
        """Whether it is missed where it would be outside the picture. Whoever appears there next is somebody else."""
        x, y, width, height = track.estimate.value
        outside = max(-x / width, (x - self._size[0]) / width, -y / height, (y - self._size[1]) / height)
        return track.missed_seconds > 0 and outside > _FARTHEST_OUTSIDE

    def _sight(self, track: Track, found: Detected) -> None:
        assert self._now is not None
        track.seen = self._now
        track.missed = None
        track.predates_outage = False
        track.last_box = found.box
        track.rest.see(found.box, self._now, self._size, partial(self._is_taken, track))
        track.latest_label = found.label
        track.labels[found.label] += 1
        track.evidence += found.score
        track.is_confirmed |= found.score >= _SURE_SCORE or track.evidence >= _ENOUGH_EVIDENCE

    def _note_interval(self, seconds: float, max_age: float) -> None:
        """A user who lets tracks be hidden for `max_age` seconds accepts as long a pause."""
        usual = max(self._intervals, default=0.0)
        if seconds > max(_OUTAGE_SECONDS, max_age, _OUTAGE_INTERVALS * usual) and (usual or seconds > _LONGEST_OUTAGE):
            self.tracks = self.tracks if seconds <= _LONGEST_OUTAGE else []
            for track in self.tracks:
                track.predates_outage = True
            # Outages in a row are a slow camera, and one alone says nothing of the usual interval.
            seconds, self._latest_outage = min(seconds, self._latest_outage), seconds
        else:
            self._latest_outage = 0.0
        self._intervals.append(seconds)


def _detected(found: Record, box: Sequence[float]) -> Detected:
    if max(map(abs, box)) > _FARTHEST_PIXEL:
        box = [min(max(side, -_FARTHEST_PIXEL), _FARTHEST_PIXEL) for side in box]
    values = centred((box[0], box[1], box[2], box[3]))
    return Detected(values, cornered(values), found.get("model"), found.get("label"), found.get("score", 1))
