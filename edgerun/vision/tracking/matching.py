"""Deciding which detection continues which track."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgerun.graph import Array
from edgerun.vision.geometry.box_pairs import overlaps, touching_pairs
from edgerun.vision.tracking.assignment import best_pairs
from edgerun.vision.tracking.kalman import Estimates, cornered, sizes

UNMATCHED = -1

# Intersections over union.
_LEAST_OVERLAP = 0.1
_LEAST_OVERLAP_ACROSS_LABELS = 0.5  # A rider and the bicycle share less than this.
_LEAST_OVERLAP_WHERE_LAST_SEEN = 0.4
_SAME_OBJECT = 0.85  # Two boxes of one frame that share this much are one object under two labels.

# Two who overlap stand at different distances, which their heights tell. The ratio of those counts to this power.
_HEIGHT_POWER = 3

_GATE = 3.5  # Standard deviations from the predicted centre.
_FARTHEST = 3.0  # Sizes from the predicted centre, however unsure that is...
_FARTHEST_ONCE_MISSED = 1.0  # ...and for a track that was looked for in vain, which may well be gone.
_MOST_GROWTH = 1.6  # Of a side. A box that does not overlap its prediction must at least be like it.


class Expected(NamedTuple):
    """The tracks, a row for each."""

    estimates: Estimates
    last_boxes: Array
    models: Array  # A number that stands for the detector...
    labels: Array  # ...and one for the latest label.
    was_missed: Array


class Detected(NamedTuple):
    """A frame's objects, a row for each."""

    values: Array  # Centred boxes.
    models: Array
    labels: Array
    is_strong: Array


# Takes the indices of tracks and detections, and gives each pair's worth, which is 0 if they cannot be one object.
_Worth = Callable[[Array, Array], Array]


def match(expected: Expected, detected: Detected, ignored: Array) -> Array:
    """For each detection, return the index of the track that it continues, or `UNMATCHED`.

    The surest evidence is used first. Each round sees only what those before it have left.
    """
    predicted = cornered(expected.estimates.value)
    boxes = cornered(detected.values)
    reach = _reach(expected)

    def by_overlap(with_boxes: Array, least: float, any_label: bool = False) -> _Worth:
        def worth(tracks: Array, found: Array) -> Array:
            overlap = overlaps(with_boxes[tracks], boxes[found])
            may_be = (overlap >= least) & (any_label | (expected.labels[tracks] == detected.labels[found]))
            heights = detected.values[found, 3] / expected.estimates.value[tracks, 3]
            return may_be * overlap * np.minimum(heights, 1 / heights) ** _HEIGHT_POWER

        return worth

    def by_distance(tracks: Array, found: Array) -> Array:
        value = expected.estimates.value[tracks]
        distance = np.hypot(*((detected.values[found, :2] - value[:, :2]) / reach[tracks]).T)
        is_alike = (np.abs(np.log(detected.values[found, 2:] / value[:, 2:])) < np.log(_MOST_GROWTH)).all(axis=1)
        return np.maximum(1 - distance, 0) * (is_alike & (expected.labels[tracks] == detected.labels[found]))

    centres = expected.estimates.value[:, :2]
    rounds = [
        (predicted, by_overlap(predicted, _LEAST_OVERLAP), detected.is_strong),
        (predicted, by_overlap(predicted, _LEAST_OVERLAP), True),
        (predicted, by_overlap(predicted, _LEAST_OVERLAP_ACROSS_LABELS, any_label=True), True),
        (expected.last_boxes, by_overlap(expected.last_boxes, _LEAST_OVERLAP_WHERE_LAST_SEEN), True),
        (np.hstack([centres - reach, centres + reach]), by_distance, True),
    ]
    partners = np.full(len(boxes), UNMATCHED)
    is_free = np.ones(len(predicted), bool)
    for search_boxes, worth, takes_part in rounds:
        free_tracks = np.flatnonzero(is_free)
        free_found = np.flatnonzero((partners == UNMATCHED) & ~ignored & takes_part)
        if not (len(free_tracks) and len(free_found)):
            continue
        i, j = touching_pairs(search_boxes[free_tracks], boxes[free_found])
        tracks = free_tracks[i]
        found = free_found[j]
        worths = worth(tracks, found) * (expected.models[tracks] == detected.models[found])
        possible = np.flatnonzero(worths > 0)
        chosen = possible[best_pairs(tracks[possible], found[possible], worths[possible])]
        partners[found[chosen]] = tracks[chosen]
        is_free[tracks[chosen]] = False
    return partners


def _reach(expected: Expected) -> Array:
    """Return a column with how many pixels from its prediction each track may be. It grows with the uncertainty."""
    deviation = np.sqrt(expected.estimates.surprise_variance[:, :1])
    farthest = np.where(expected.was_missed, _FARTHEST_ONCE_MISSED, _FARTHEST)[:, None]
    return np.minimum(_GATE * deviation, farthest) * sizes(expected.estimates.value)


def originals(detected: Detected, scores: Array) -> Array:
    """For each detection, return its own index, or that of a better one that is the same box under another label."""
    own = np.arange(len(scores))
    if len(set(detected.labels.tolist())) < 2:
        return own
    boxes = cornered(detected.values)
    better, worse = touching_pairs(boxes, boxes)
    is_better = (scores[better] > scores[worse]) | ((scores[better] == scores[worse]) & (better < worse))
    is_relabelled = (detected.labels[better] != detected.labels[worse]) & (
        detected.models[better] == detected.models[worse]
    )
    is_twin = is_better & is_relabelled & (overlaps(boxes[better], boxes[worse]) >= _SAME_OBJECT)
    own[worse[is_twin]] = better[is_twin]
    while (own[own] != own).any():
        own = own[own]
    return own
