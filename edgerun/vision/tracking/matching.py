"""Deciding which detection continues which track."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgerun.vision.geometry.box_pairs import touching_pairs
from edgerun.vision.geometry.shapes import iou
from edgerun.vision.tracking.assignment import Pair, best_pairs
from edgerun.vision.tracking.kalman import Box, Centred, Estimate

_STRONG_SCORE = 0.4  # Detections that score this much are matched first.

# Intersections over union.
_LEAST_OVERLAP = 0.1
_LEAST_OVERLAP_ACROSS_LABELS = 0.5  # A rider and the bicycle share less than this.
_LEAST_OVERLAP_WHERE_LAST_SEEN = 0.25
_LEAST_OVERLAP_AFTER_TURN = 0.5
_LEAST_OVERLAP_AFTER_OUTAGE = 0.7
_SAME_OBJECT = 0.85  # Two boxes of one frame that share this much are one object under two labels.

# Two who overlap stand at different distances, which their heights tell. The ratio of those counts to this power.
_HEIGHT_POWER = 3.0

_UNCONFIRMED_CLAIM = 0.5  # Of a confirmed track's.
_CLAIM_DECAY = 0.3  # For each second that a track has been missed.
_FASTEST_TO_STOP = 1.4  # Sizes a second. What was faster than this has not stopped while hidden.

_GATE = 4.7  # Standard deviations from the predicted centre.
_FARTHEST = 4.5  # Sizes from the predicted centre, however unsure that is...
_FARTHEST_ONCE_MISSED = 1.1  # ...and for a track that was looked for in vain, which may well be gone.
_MOST_GROWTH = 1.75  # Of a side. A box that does not overlap its prediction must at least be like it.
_MOST_PAIRS_IN_PYTHON = 400  # With more, NumPy finds those that touch sooner than a loop does.


class Expected(NamedTuple):
    """A track, as predicted for the frame's time."""

    estimate: Estimate
    box: Box
    last_box: Box
    model: str | None
    label: Any
    missed_seconds: float  # Since its detector first looked for it in vain.
    is_confirmed: bool

    @property
    def claim(self) -> float:
        """The factor by which its pairs count, when it competes with another track for a detection."""
        return (1 if self.is_confirmed else _UNCONFIRMED_CLAIM) / (1 + _CLAIM_DECAY * self.missed_seconds)

    @property
    def reach(self) -> float:
        """How many pixels from its prediction it may be. That grows with the uncertainty."""
        farthest = _FARTHEST_ONCE_MISSED if self.missed_seconds else _FARTHEST
        return min(_GATE * self.estimate.centre_deviation, farthest) * self.estimate.size


class Detected(NamedTuple):
    """One of a frame's objects."""

    values: Centred
    box: Box
    model: str | None
    label: Any
    score: float


# Gives a pair's worth, which is 0 if the two cannot be one object.
_Worth = Callable[[Expected, Detected], float]


def match(tracks: Sequence[Expected], found: Sequence[Detected], follows_outage: bool) -> dict[int, int]:
    """Return, by the index of a detection, the index of the track that it continues.

    The surest evidence is used first. Each round sees only what those before it have left.
    """
    pairs = [(i, j) for i, j in _near_pairs(tracks, found) if tracks[i].model == found[j].model]
    claims = [track.claim for track in tracks]
    partners: dict[int, int] = {}
    for worth in (_by_staying_put,) if follows_outage else _ROUNDS:
        worths = {(i, j): value * claims[i] for i, j in pairs if (value := worth(tracks[i], found[j])) > 0}
        partners.update((j, i) for i, j in best_pairs(worths))
        taken = set(partners.values())
        if not (pairs := [(i, j) for i, j in pairs if i not in taken and j not in partners]):
            break
    return partners


def originals(found: Sequence[Detected]) -> list[int]:
    """For each detection, return its own index, or that of a better one that is the same box under another label."""
    own = list(range(len(found)))
    if len({one.label for one in found}) < 2:
        return own
    boxes = [one.box for one in found]
    best_first = sorted(_touching(boxes, boxes), key=lambda pair: (-found[pair[1]].score, pair[1]))
    for i, j in best_first:
        better, worse = found[i], found[j]
        is_relabelled = better.label != worse.label and better.model == worse.model
        if is_relabelled and (better.score, j) > (worse.score, i) and iou(better.box, worse.box) >= _SAME_OBJECT:
            own[j] = own[i]
    return own


def _near_pairs(tracks: Sequence[Expected], found: Sequence[Detected]) -> list[Pair]:
    """Return the pairs that any round could match."""
    regions = []
    for track in tracks:
        x, y, _, _ = track.estimate.value
        reach = track.reach
        box, last = track.box, track.last_box
        left, top = min(box[0], last[0], x - reach), min(box[1], last[1], y - reach)
        regions.append((left, top, max(box[2], last[2], x + reach), max(box[3], last[3], y + reach)))
    return _touching(regions, [one.box for one in found])


def _touching(first: Sequence[Box], second: Sequence[Box]) -> list[Pair]:
    if len(first) * len(second) > _MOST_PAIRS_IN_PYTHON:
        rows, columns = touching_pairs(np.array(first), np.array(second))
        return list(zip(rows.tolist(), columns.tolist(), strict=True))
    return [
        (i, j)
        for i, a in enumerate(first)
        for j, b in enumerate(second)
        if a[0] <= b[2] and b[0] <= a[2] and a[1] <= b[3] and b[1] <= a[3]
    ]


def _by_overlap(box: Box, least: float, track: Expected, found: Detected) -> float:
    shared = iou(box, found.box)
    if shared < least:
        return 0.0
    heights = found.values[3] / track.estimate.value[3]
    return shared * min(heights, 1 / heights) ** _HEIGHT_POWER


def _by_prediction_if_strong(track: Expected, found: Detected) -> float:
    return _by_prediction(track, found) if found.score >= _STRONG_SCORE else 0.0


def _by_prediction(track: Expected, found: Detected) -> float:
    return _by_overlap(track.box, _LEAST_OVERLAP, track, found) if track.label == found.label else 0.0


def _by_prediction_across_labels(track: Expected, found: Detected) -> float:
    return _by_overlap(track.box, _LEAST_OVERLAP_ACROSS_LABELS, track, found)


def _by_last_sighting(track: Expected, found: Detected) -> float:
    """This is for somebody who stopped while hidden, or who turned more sharply than the estimate can follow."""
    is_fast = math.hypot(*track.estimate.velocity[:2]) > _FASTEST_TO_STOP * track.estimate.size
    if track.label != found.label or (is_fast and track.missed_seconds):
        return 0.0
    least = _LEAST_OVERLAP_AFTER_TURN if is_fast else _LEAST_OVERLAP_WHERE_LAST_SEEN
    return _by_overlap(track.last_box, least, track, found)


def _by_distance(track: Expected, found: Detected) -> float:
    x, y, width, height = track.estimate.value
    growths = found.values[2] / width, found.values[3] / height
    if track.label != found.label or not all(1 / _MOST_GROWTH < growth < _MOST_GROWTH for growth in growths):
        return 0.0
    return 1 - math.hypot(found.values[0] - x, found.values[1] - y) / track.reach


def _by_staying_put(track: Expected, found: Detected) -> float:
    """After an outage, nothing is known of where anybody has gone."""
    return _by_overlap(track.last_box, _LEAST_OVERLAP_AFTER_OUTAGE, track, found)


_ROUNDS: Sequence[_Worth] = (
    _by_prediction_if_strong,
    _by_prediction,
    _by_prediction_across_labels,
    _by_last_sighting,
    _by_distance,
)
