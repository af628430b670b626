"""What one line of text says, from a score for each character at each place along it, as PP-OCR's recognisers give.

Class 0 stands for no character, and a character that is repeated at neighbouring places counts once (CTC).
"""

import heapq
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from edgerun.errors import ConfigError
from edgerun.files import decode_text
from edgerun.graph import Array
from edgerun.options import FilePath, Fraction
from edgerun.vision.decoders.base import DECODERS, Decoder, DecoderConfig, ModelFacts, Window, activate
from edgerun.vision.decoders.labels import read_label_file
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.records import Record

_LEAST_CHANCE = 0.02  # Of a character that is tried in place of the likeliest, to make a text fit `pattern`.
_MOST_READINGS = 64  # That are tried for that.
# Mean chances of a line's characters.
_SURE = 0.95  # Under this, a line is read a second time, turned by half a turn.
_CLEAR = 0.9  # Under this, that second reading is not taken.


class TextConfig(DecoderConfig, frozen=True, kw_only=True, tag="text"):
    """The keys of the `text` decoder."""

    labels: FilePath | None = None
    threshold: Fraction = 0.5
    pattern: Annotated[str, Meta(min_length=1, max_length=1000)] | None = None


class _Choice(NamedTuple):
    """A character that may stand at one place."""

    chance: float
    character: str


@DECODERS.add(TextConfig)
class Text(Decoder):
    """Gives the likeliest text, or the likeliest that fits the `pattern`."""

    usual_input = {"resize": "pad", "color": "bgr", "range": (-1, 1), "fill": 128}

    def __init__(self, config: TextConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["scores"])
        self._scores = self.require("scores", "[1, places, characters]", lambda shape: shape[:-2] == (1,))
        self._are_logits = not self._scores.is_all(Origin.PROBABILITY)
        self._threshold = config.threshold
        self.labels = dict(enumerate(self._characters(config)))
        try:
            self.pattern = re.compile(config.pattern) if config.pattern else None
        except (re.error, RecursionError, OverflowError) as error:
            raise ConfigError(f"pattern: this is not a regular expression: {error}") from None

    def _characters(self, config: TextConfig) -> list[str]:
        origin = config.labels or "the list in the model"
        listed = read_label_file(config.labels) if config.labels else self.model.characters
        if listed is None:
            raise self.misfit("a file of its characters as `labels`, and scores of [1, places, characters]")
        characters = ["", *re.split(r"\r\n?|\n", decode_text(listed, origin).rstrip("\r\n"))]
        count = self._scores.spec.shape[2]
        if count - len(characters) not in (0, 1):
            raise ConfigError(f"labels: {origin} has {len(characters) - 1} characters, but the model has {count - 1}")
        return [*characters, " "][:count]  # The lists leave out the space, which is the last class.

    def is_unmistakable(self, has_labels: bool) -> bool:
        return True  # Its list of characters fits.

    def may_be_upside_down(self, outputs: Sequence[Array]) -> bool:
        return self._certainty(outputs) < _SURE

    def reads_better(self, turned: Sequence[Array], upright: Sequence[Array]) -> bool:
        """Whether to take the outputs for a line that was turned over, in place of those for it as it was found."""
        return self._certainty(turned) > max(self._certainty(upright), _CLEAR)

    def _certainty(self, outputs: Sequence[Array]) -> float:
        places = self._places(outputs)
        return sum(float(chances.max()) for chances in places) / max(len(places), 1)

    def _places(self, outputs: Sequence[Array]) -> list[Array]:
        """Return the chances at each place where a character starts."""
        chances = activate(self._scores.real(outputs)[0], "softmax" if self._are_logits else "none")
        best = chances.argmax(axis=1)
        starts = np.flatnonzero(np.diff(best, prepend=0) != 0)
        return [chances[place] for place in starts if best[place]]

    def decode(self, outputs: Sequence[Array], window: Window) -> Record | None:
        for reading in islice(self._readings(self._places(outputs)), _MOST_READINGS):
            text = "".join(choice.character for choice in reading)
            scores = np.array([choice.chance for choice in reading for _ in choice.character])
            if (kept := self._fitting(text)) and scores[kept].mean() >= self._threshold:
                result = {"text": "".join(text[i] for i in kept), "score": round(float(scores[kept].mean()), 3)}
                window.details.note_array(result, scores[kept])
                return result
        return None

    def _fitting(self, text: str) -> list[int]:
        """Return the positions of the characters to report. Spaces are left out if only then the pattern fits."""
        solid = [i for i, character in enumerate(text) if not character.isspace()]
        trimmed = list(range(solid[0], solid[-1] + 1)) if solid else []
        for kept in (trimmed, solid):
            if self.pattern is None or self.pattern.fullmatch("".join(text[i] for i in kept)):
                return kept
        return []

    def _readings(self, places: Sequence[Array]) -> Iterator[list[_Choice]]:
        """Yield a character for each place, with the likeliest reading first. Without a pattern, there is one."""
        choices = [self._choices(place) for place in places]
        first = (0,) * len(choices)
        waiting = [(0.0, first)]
        seen = {first}
        while waiting:
            cost, ranks = heapq.heappop(waiting)
            yield [options[rank] for options, rank in zip(choices, ranks, strict=True)]
            for i, (options, rank) in enumerate(zip(choices, ranks, strict=True)):
                if rank + 1 < len(options) and (other := (*ranks[:i], rank + 1, *ranks[i + 1 :])) not in seen:
                    seen.add(other)
                    heapq.heappush(waiting, (cost + math.log(options[rank].chance / options[rank + 1].chance), other))

    def _choices(self, chances: Array) -> list[_Choice]:
        numbers = {int(chances.argmax()), *(np.flatnonzero(chances >= _LEAST_CHANCE).tolist() if self.pattern else ())}
        return sorted((_Choice(float(chances[number]), self.labels[number]) for number in numbers), reverse=True)
