"""Who an embedding is of: somebody with a name, or a stranger who has been seen before."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgerun.graph import Array
from edgerun.vision.voting import unit_vector

# As a share of the way from the threshold to 1. A name must beat every other by this, and a stranger miss all by this.
_MARGIN = 0.15
# Two different people's cosine similarity is about 0 for most embedders of faces, and 0.8 for some of bodies. Taking
# the average individual from each vector brings it to 0 for all. The thresholds are from `benchmarks.identity`.
_ENOUGH_INDIVIDUALS = 6  # For that average.
_MOST_INDIVIDUALS = 200  # Past this, earlier ones count for less and less.
_CENTRED_THRESHOLD = 0.65
_CAUTIOUS_THRESHOLD = 0.96  # Until the average is known.
_CAUTIOUS_DOUBT = 0.11  # So far under that, a track may still be of a name. An embedder of bodies puts others near 0.8.
_SHORTEST_VECTOR = 1e-9
_MOST_STRANGERS = 2000  # Tracks. Past this, those that were seen longest ago are forgotten.


class Measure(NamedTuple):
    """How alike two vectors are, and how alike they must be."""

    threshold: float
    centre: Array | float = 0.0
    doubt: float = 0.0  # How far under the threshold a match may be, while the threshold is only a cautious guess.

    def similarities(self, vectors: Array, vector: Array) -> Array:
        """Compare each row of `vectors` with `vector`, by the cosine of their angle as seen from the centre."""
        rows = vectors - self.centre
        return rows @ unit_vector(vector - self.centre) / np.maximum(np.linalg.norm(rows, axis=1), _SHORTEST_VECTOR)


class Population:
    """The average of the individuals that an embedder has seen, which gives a measure that suits it."""

    def __init__(self) -> None:
        self._count = 0
        self._average: Array | float = 0.0

    def add(self, vector: Array) -> None:
        """Add one who is known to differ from some others, so that a single frequent visitor is never the average."""
        self._count = min(self._count + 1, _MOST_INDIVIDUALS)
        self._average = self._average + (vector - self._average) / self._count

    @property
    def measure(self) -> Measure:
        if self._count < _ENOUGH_INDIVIDUALS:
            return Measure(_CAUTIOUS_THRESHOLD, doubt=_CAUTIOUS_DOUBT)
        return Measure(_CENTRED_THRESHOLD, self._average)


class Likeness(NamedTuple):
    """How a vector compares with a gallery."""

    name: str | None  # If it is certain.
    similarity: float
    is_stranger: bool  # Whether it is certainly none of them.


def compare(vector: Array, gallery: Mapping[str, Array], measure: Measure) -> Likeness:
    """`gallery` has a vector for each picture of each name, and one for their mean."""
    threshold = measure.threshold
    scores = [(float(measure.similarities(vectors, vector).max()), name) for name, vectors in gallery.items()]
    scores.sort(reverse=True)
    (best, name), (second, _) = [*scores, (-np.inf, ""), (-np.inf, "")][:2]
    margin = _MARGIN * (1 - threshold)
    is_certain = best >= threshold and best - second >= margin
    return Likeness(name if is_certain else None, best, best < threshold - max(margin, measure.doubt))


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

    def identify(self, one: Appearance, measure: Measure) -> None:
        """Give a track the number of the earlier one that it is most like, or else a number of its own.

        It is called again when the track's vector has changed, which may change its number.
        """
        if one not in self._known:
            self._known.append(one)
        if len(self._known) > _MOST_STRANGERS:
            self._known.remove(min(self._known, key=lambda other: other.last_seen))
        taken = {other.number for other in self._known if other is not one and one.excludes(other)}
        earlier_ones = list(itertools.takewhile(lambda other: other is not one, self._known))
        candidates = [other for other in earlier_ones if other.number not in taken]
        vectors = np.reshape([other.vector for other in candidates], (-1, len(one.vector)))
        similarities = measure.similarities(vectors, one.vector)
        if similarities.max(initial=-np.inf) >= measure.threshold:
            one.number = candidates[similarities.argmax()].number
        elif one.number is None or any(other.number == one.number for other in earlier_ones):
            one.number = next(self._numbers)

    def drop(self, one: Appearance) -> None:
        if one in self._known:
            self._known.remove(one)

    def forget_before(self, moment: float) -> None:
        self._known = [one for one in self._known if one.last_seen >= moment]
