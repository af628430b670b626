"""Running two models on the same samples, and reporting how their answers and their times differ."""

import heapq
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from edgerun.progress import Progress
from edgerun.quantize.agreement import Agreement
from edgerun.quantize.answers import Answer, Answerer
from edgerun.quantize.samples import Sample

if TYPE_CHECKING:
    from PIL.Image import Image

WORST_SAMPLES = 5  # That are kept to be shown.


@dataclass(frozen=True, order=True)
class Difference:
    """A sample on which the models disagree."""

    amount: float
    sample: Sample = field(compare=False)
    answers: tuple[Answer, Answer] = field(compare=False)

    def draw(self) -> "Image":
        """Return the sample's picture twice, side by side, with each model's answer drawn on it."""
        from PIL import Image  # Arrays can be compared without it.

        from edgerun.vision.drawing.annotation import draw

        picture = self.sample.data
        assert not isinstance(picture, tuple)
        both = Image.new("RGB", (2 * picture.width, picture.height))
        for side, answer in enumerate(self.answers):
            record = answer.result if "objects" in answer.result else {"results": {"": answer.result}}
            both.paste(draw(picture, record, answer.details.masks), (side * picture.width, 0))
        return both


@dataclass(frozen=True)
class Comparison:
    """What the second of two models loses, gains and moves."""

    agreement: Agreement
    seconds: tuple[float, float]  # Each model's median for a sample.
    worst: list[Difference]  # The largest first.

    def to_dict(self) -> dict[str, Any]:
        agreement = self.agreement
        return {
            "samples": agreement.samples,
            **{figure.key: value for figure, value in agreement.figures().items()},
            "lost": dict(agreement.lost.most_common()),
            "gained": dict(agreement.gained.most_common()),
            "milliseconds": [round(seconds * 1e3, 3) for seconds in self.seconds],
            "worst": [difference.sample.place for difference in self.worst],
        }


def compare(
    reference: Answerer,
    first: Callable[[Sample], Answer],
    second: Callable[[Sample], Answer],
    samples: Iterable[Sample],
    most: int,
    average: Callable[[Iterable[float]], float] = statistics.median,
) -> Comparison:
    """Run the models in turn on each sample, of which there are 1 to `most`. `average` is for their times."""
    agreement = Agreement(reference)
    times: list[list[float]] = []
    worst: list[Difference] = []
    with Progress("Comparing the answers", most) as progress:
        for sample in samples:
            # Whichever runs first finds the sample outside the cache, so they take turns at that.
            answers = (second(sample), first(sample))[::-1] if len(times) % 2 else (first(sample), second(sample))
            times.append([answer.seconds for answer in answers])
            if amount := agreement.add(*answers):
                worst = heapq.nlargest(WORST_SAMPLES, [*worst, Difference(amount, sample, answers)])
            progress.advance(1)
    first_seconds, second_seconds = map(average, zip(*times[1:] or times, strict=True))  # The first is cold.
    return Comparison(agreement, (first_seconds, second_seconds), worst)
