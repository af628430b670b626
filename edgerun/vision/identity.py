"""Who an embedding is of: somebody with a name, or a stranger who has been seen before.

All vectors have a length of 1, so the product of two is their cosine similarity.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgerun.graph import Array

_MARGIN = 0.05  # Of similarity. A name must beat every other by this, and a stranger must miss every name by this.
_MOST_STRANGERS = 2000  # Tracks. Past this, those that were seen longest ago are forgotten.


class Likeness(NamedTuple):
    """How a vector compares with a gallery."""

    name: str | None  # If it is certain.
    similarity: float
    is_stranger: bool  # Whether it is certainly none of them.


def compare(vector: Array, gallery: Mapping[str, Array], threshold: float) -> Likeness:
    """`gallery` has a vector for each picture of each name."""
    scores = sorted(((float((vectors @ vector).max()), name) for name, vectors in gallery.items()), reverse=True)
    (best, name), (second, _) = [*scores, (-np.inf, ""), (-np.inf, "")][:2]
    is_certain = best >= threshold and best - second >= _MARGIN
    return Likeness(name if is_certain else None, best, best < threshold - _MARGIN)


@dataclass(eq=False)
class Appearance:
    """One track of a stranger. Its times are seconds on a clock that the cameras share."""

    camera: object
    first_seen: float
    last_seen: float
    vector: Array
    number: int | None = None

    def excludes(self, other: "Appearance") -> bool:
        """Whether one camera saw both at once, so that they cannot be the same."""
        is_simultaneous = self.first_seen <= other.last_seen and other.first_seen <= self.last_seen
        return self.camera is other.camera and is_simultaneous


class Strangers:
    """The recent tracks without a name, of all the cameras that share one model."""

    def __init__(self) -> None:
        self._known: list[Appearance] = []
        self._numbers = itertools.count(1)

    def __len__(self) -> int:
        return len(self._known)

    def identify(self, one: Appearance, threshold: float) -> None:
        """Give a track the number of the earlier one that it is most like, or else a number of its own.

        It is called again when the track's vector has changed, which may change its number.
        """
        if one not in self._known:
            self._known.append(one)
        if len(self._known) > _MOST_STRANGERS:
            self._known.remove(min(self._known, key=lambda other: other.last_seen))
        taken = {other.number for other in self._known if other is not one and one.excludes(other)}
        earlier_ones = list(itertools.takewhile(lambda other: other is not one, self._known))
        scores = [
            (float(other.vector @ one.vector), other.number) for other in earlier_ones if other.number not in taken
        ]
        similarity, number = max(scores, default=(-np.inf, None))
        if similarity >= threshold:
            one.number = number
        elif one.number is None or any(other.number == one.number for other in earlier_ones):
            one.number = next(self._numbers)

    def drop(self, one: Appearance) -> None:
        if one in self._known:
            self._known.remove(one)

    def forget_before(self, moment: float) -> None:
        self._known = [one for one in self._known if one.last_seen >= moment]
