"""Combining several readings of one object into one answer."""

import math
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import numpy as np

from edgerun.graph import Array
from edgerun.vision.records import Record, listed

_SUREST = 0.999  # A higher score counts no more than this.
_LIKELY = 0.5  # The score that a classifier's only label needs, if it has no `threshold`.


class Reading(NamedTuple):
    """What a model made of one sighting."""

    result: Record
    array: Array | None  # The result's vector, or the score of each of its characters.
    weight: float  # How good the sighting was.


def combine(readings: Sequence[Reading]) -> Any:
    """Return the text or the label that the readings agree on most, or their mean vector, or None."""
    if texts := [reading for reading in readings if isinstance(reading.result.get("text"), str)]:
        return _vote_by_character(texts)
    if vectors := [weight * array for _, array, weight in readings if array is not None]:
        return unit_vector(np.sum(vectors, axis=0))
    votes: defaultdict[str | None, float] = defaultdict(float)
    for result, _, weight in readings:
        for one in listed(result, "classes") or listed(result, "objects"):
            label = one.get("label")
            strength = next((one[key] for key in ("score", "area") if one.get(key) is not None), 1)
            votes[None if label is None else str(label)] += weight * strength
    return max(votes, key=votes.__getitem__, default=None)


def yes_or_no(result: Record, threshold: float | None) -> Record:
    """Return a classifier's result for its only label as a whole vote, either for that label or for none."""
    least = _LIKELY if threshold is None else threshold
    labels = (one["label"] for one in result["classes"] if one["score"] >= least)
    return {"classes": [{"label": next(labels, None)}]}


def unit_vector(vector: Array) -> Array:
    return np.nan_to_num(vector / (np.linalg.norm(vector) or 1))


def _certainty(score: float) -> float:
    """A score of 0.99 counts twice as much as one of 0.9, since it is wrong a tenth as often."""
    return -math.log(1 - min(score, _SUREST))


def _vote_by_character(readings: Sequence[Reading]) -> str:
    """Vote on the length, and take the most typical text of that length. Then vote on each of its characters."""
    texts = [reading.result["text"] for reading in readings]
    weights = [reading.weight * _certainty(reading.result.get("score", 1)) for reading in readings]

    def support(text: str) -> float:
        ratios = (SequenceMatcher(None, text, other).ratio() for other in texts)
        return sum(weight * ratio for weight, ratio in zip(weights, ratios, strict=True))

    lengths: defaultdict[int, float] = defaultdict(float)
    for text, weight in zip(texts, weights, strict=True):
        lengths[len(text)] += weight
    chosen = max(texts, key=lambda text: (lengths[len(text)], support(text)))
    votes: list[defaultdict[str, float]] = [defaultdict(float) for _ in chosen]
    for text, (result, scores, weight) in zip(texts, readings, strict=True):
        for _, start, end, own_start, own_end in SequenceMatcher(None, chosen, text).get_opcodes():
            if end - start == own_end - own_start:
                for place, own in zip(range(start, end), range(own_start, own_end), strict=True):
                    score = result.get("score", 1) if scores is None else scores[own]
                    votes[place][text[own]] += weight * _certainty(score)
    return "".join(max(tally, key=tally.__getitem__) for tally in votes)


def joined_lines(lines: Sequence[Reading]) -> Reading:
    """Return several lines of one sighting as one text."""
    text = " ".join(line.result["text"] for line in lines)
    parts = [np.append(line.array, 1) for line in lines if line.array is not None]  # Each is followed by a space.
    scores = np.concatenate(parts)[:-1]
    return Reading({"text": text, "score": float(scores.mean())}, scores, lines[0].weight)


def best_score(result: Record) -> float:
    findings = [result, *listed(result, "classes"), *listed(result, "objects")]
    return max((one["score"] for one in findings if "score" in one), default=0)
