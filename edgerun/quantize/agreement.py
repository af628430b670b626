"""How far two models' answers agree. The first model is the reference, which is not to say that it is right."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from edgerun.errors import ConfigError
from edgerun.graph import Array
from edgerun.quantize.answers import SCORE_MARGIN, Answer, Answerer
from edgerun.vision.geometry.shapes import iou
from edgerun.vision.records import Record, listed

_SAME_OBJECT_OVERLAP = 0.5  # Intersection over union, as in PASCAL VOC.
_MOST_DECIBELS = 200  # Stands for no noise at all, since JSON has no infinity.


@dataclass(frozen=True)
class Figure:
    """One measure of agreement. The models are close if it is as good as `aim`, and differ if it is past `limit`."""

    key: str
    title: str
    style: str  # A format specification.
    aim: float
    limit: float

    def reaches(self, value: float, leniency: float) -> bool:
        bar = self.aim * (1 - leniency) + self.limit * leniency
        return value >= bar if self.aim > self.limit else value <= bar


# The limits are where the int8 files that users complain of begin. ONNX Runtime's YOLOX-Nano keeps 89% of the objects.
OBJECTS = Figure("objects_agree", "Objects that both find", ".1%", aim=0.985, limit=0.93)
OVERLAP = Figure("overlap", "Overlap of their boxes (IoU)", ".3f", aim=0.96, limit=0.9)
SCORES = Figure("score_error", "Difference in scores", ".3f", aim=0.05, limit=0.08)
CLASSES = Figure("classes_agree", "Clear top classes that agree", ".1%", aim=0.985, limit=0.9)
PIXELS = Figure("pixels_agree", "Pixels of the same class", ".2%", aim=0.99, limit=0.97)
KEYPOINTS = Figure("keypoint_error", "Keypoints' distance, of the object's size", ".2%", aim=0.01, limit=0.03)
SIGNAL = Figure("signal_to_noise", "Signal to noise of the worst output (dB)", ".1f", aim=30, limit=20)


class Agreement:
    """Adds up the differences between two models' answers, over any number of samples."""

    def __init__(self, reference: Answerer) -> None:
        self.samples = 0
        self.lost: Counter[str] = Counter()  # Clear objects or top classes that only the first model has, by label.
        self.gained: Counter[str] = Counter()  # Those that only the second has.
        self._clear_score = reference.clear_score
        self._values: dict[Figure, list[float]] = {}
        self._signal: Array | float = 0  # The sum of squares for each output.
        self._noise: Array | float = 0

    def add(self, first: Answer, second: Answer) -> float:
        """Compare the answers to one sample.

        Return how much they differ, in a unit that serves only to rank samples.
        """
        self.samples += 1
        results = first.result | second.result
        if "objects" in results:
            ones, others = listed(first.result, "objects"), listed(second.result, "objects")
            return self._match(ones, others, self.lost) + self._match(others, ones, self.gained)
        if first.details.masks and second.details.masks:
            return self._add_masks(first.details.masks[0].classes, second.details.masks[0].classes)
        if "classes" in results:
            ones, others = listed(first.result, "classes"), listed(second.result, "classes")
            return self._add_top_class(ones, others, self.lost) + self._add_top_class(others, ones, self.gained)
        if "keypoints" in results:
            return self._add_landmarks(first.result, second.result)
        return self._add_outputs(first, second)

    def figures(self) -> dict[Figure, float]:
        """Return each figure that the samples gave grounds for."""
        found = {figure: fmean(values) for figure, values in self._values.items()}
        if not found and np.any(self._signal):
            with np.errstate(divide="ignore", invalid="ignore"):
                ratios = np.where(self._noise == 0, np.inf, np.divide(self._signal, self._noise))
                decibels = np.nan_to_num(10 * np.log10(ratios.min()), nan=-_MOST_DECIBELS)
            found[SIGNAL] = float(decibels.clip(-_MOST_DECIBELS, _MOST_DECIBELS))
        return found

    def failures(self, leniency: float = 1) -> list[Figure]:
        """Return the figures that miss a bar, which goes from their aims to their limits as `leniency` goes to 1.

        One object lost or gained is put down to chance.
        """
        is_chance = self.lost.total() + self.gained.total() <= 1 and OVERLAP in self._values
        return [
            figure
            for figure, value in self.figures().items()
            if not figure.reaches(value, leniency) and not (is_chance and figure is OBJECTS)
        ]

    def count(self, figure: Figure) -> int:
        """Return how many values a figure is the mean of."""
        return len(self._values.get(figure, ())) or self.samples

    def _note(self, figure: Figure, value: float) -> float:
        self._values.setdefault(figure, []).append(value)
        return value

    def _match(self, ones: list[Record], others: list[Record], missing: Counter[str]) -> float:
        """Look for each clear object of one model among the other's."""
        difference = 0.0
        for one in (one for one in ones if one["score"] >= self._clear_score):
            namesakes = [other for other in others if other["label"] == one["label"]]
            twins = [other for other in namesakes if iou(one["box"], other["box"]) > _SAME_OBJECT_OVERLAP]
            if not self._note(OBJECTS, bool(twins)):
                missing[one["label"]] += 1
                difference += 1
                continue
            twin = max(twins, key=lambda other: iou(one["box"], other["box"]))
            difference += 1 - self._note(OVERLAP, iou(one["box"], twin["box"]))
            difference += self._note(SCORES, min(abs(one["score"] - other["score"]) for other in twins))
            if one.get("keypoints") and len(one["keypoints"]) == len(twin.get("keypoints", ())):
                difference += self._add_keypoints(one, twin, math.dist(one["box"][:2], one["box"][2:]))
        return difference

    def _add_keypoints(self, one: Record, other: Record, size: float) -> float:
        offsets = np.array(one["keypoints"])[:, :2] - np.array(other["keypoints"])[:, :2]
        # A joint that the model cannot see may be anywhere, so it counts by its score.
        weights = np.array(one.get("keypoint_scores", [1] * len(offsets))) + 1e-6
        return self._note(KEYPOINTS, float(np.average(np.hypot(*offsets.T), weights=weights)) / max(size, 1))

    def _add_landmarks(self, first: Record, second: Record) -> float:
        if not self._note(OBJECTS, len(first.get("keypoints", ())) == len(second.get("keypoints", ()))):
            (self.lost if first else self.gained)["landmarks"] += 1
            return 1
        return self._add_keypoints(first, second, math.hypot(*np.ptp(np.array(first["keypoints"])[:, :2], axis=0)))

    def _add_top_class(self, ones: list[Record], others: list[Record], missing: Counter[str]) -> float:
        if not ones:
            return 0
        best, *rest = ones
        scores = {other["label"]: other["score"] for other in others}
        difference = self._note(SCORES, abs(best["score"] - scores.get(best["label"], 0)))
        is_clear = best["score"] - (rest[0]["score"] if rest else 0) >= SCORE_MARGIN
        if is_clear and not self._note(CLASSES, next(iter(scores), None) == best["label"]):
            missing[best["label"]] += 1
            difference += 1
        return difference

    def _add_masks(self, first: Array, second: Array) -> float:
        if first.shape != second.shape:
            raise ConfigError(f"masks of {list(first.shape)} and of {list(second.shape)} cannot be compared")
        return 1 - self._note(PIXELS, float((first == second).mean()))

    def _add_outputs(self, first: Answer, second: Answer) -> float:
        shapes = [[list(x.shape) for x in answer.outputs] for answer in (first, second)]
        if shapes[0] != shapes[1]:
            raise ConfigError(f"outputs of {shapes[0]} and of {shapes[1]} cannot be compared")
        pairs = zip(first.outputs, second.outputs, strict=True)
        noise = np.array([np.square(one - other, dtype=float).sum() for one, other in pairs])
        self._signal += np.array([np.square(one, dtype=float).sum() for one in first.outputs])
        self._noise += noise
        return float(noise.sum())
