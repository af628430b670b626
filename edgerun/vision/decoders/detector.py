"""What the decoders that find objects share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edgerun.graph import Array
from edgerun.options import Count, Fraction
from edgerun.vision.decoders.base import Decoder, LabelledConfig, ModelFacts, Output, ScoresLost, Window, rounded
from edgerun.vision.geometry.shapes import suppress
from edgerun.vision.records import Record

MOST_CANDIDATES = 3000  # That enter suppression, whose time grows with their square.
_MOST_OBJECTS = 100
_MOST_ULTRALYTICS_OBJECTS = 300  # Its own `max_det`.
_COARSEST_SCORE_STEP = 0.25  # With a coarser quantisation, a score has four values at most.
# For pixels of 0 to 255, in the order red, green and blue.
IMAGENET_LEVELS = {"mean": (123.675, 116.28, 103.53), "std": (58.395, 57.12, 57.375)}
_WHOLE_NUMBER_SLACK = 1e-3  # For a class number that is stored as a float.


class DetectorConfig(LabelledConfig, frozen=True, kw_only=True):
    """The keys of a decoder that finds objects."""

    threshold: Fraction = 0.5
    max_objects: Count | None = None


@dataclass(frozen=True)
class Candidates:
    """Detections in the pixels of the model's input, best first."""

    boxes: Array  # [n, 4] of left, top, right and bottom.
    scores: Array
    classes: Array
    keypoints: Array | None = None  # [n, points, 2]
    keypoint_scores: Array | None = None
    corners: Array | None = None  # [n, 4, 2], for turned boxes.
    outlines: Callable[[int], list[Array]] | None = None  # Traces one object's mask, if that object is reported.


class Detector(Decoder):
    """A decoder whose findings are a record's `objects`."""

    finds_objects = True
    keypoint_count = 0
    clips_keypoints = False  # Whether one that is outside the picture is moved to its edge.

    def __init__(self, config: DetectorConfig, model: ModelFacts, roles: Sequence[str]) -> None:
        super().__init__(config, model, roles)
        self.threshold = config.threshold
        self.max_objects = config.max_objects or (_MOST_ULTRALYTICS_OBJECTS if model.ultralytics else _MOST_OBJECTS)

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        """Return what passes the threshold, or None if nothing does."""
        raise NotImplementedError

    def keeps(self, scores: Array, classes: Array) -> Array:
        """Return the indices that pass the threshold and the class filter, best first."""
        self.require_probabilities(scores)
        passing = scores >= self.threshold
        if self.wanted is not None:
            passing &= np.isin(classes, self.wanted)
        kept = np.flatnonzero(passing)
        return kept[(-scores[kept]).argsort(kind="stable")]

    def best_of(self, boxes: Array, scores: Array, classes: Array, iou_threshold: float) -> Candidates | None:
        """Return the boxes that pass the threshold, and that no better one of their class overlaps."""
        kept = self.keeps(scores, classes)[:MOST_CANDIDATES]
        kept = kept[suppress(boxes[kept], classes[kept], iou_threshold, self.max_objects)]
        return Candidates(boxes[kept], scores[kept], classes[kept]) if len(kept) else None

    def require_fine_scores(self, output: Output, scores_of: Callable[[Array], Array]) -> None:
        """Refuse scores that share a quantisation with boxes in pixels. `scores_of` picks them from the output."""
        step = output.spec.scale if output.ancestry is None else float(scores_of(output.ancestry.steps()).max())
        if step > _COARSEST_SCORE_STEP:
            raise ScoresLost(
                f"the output is quantised in steps of {step:.3g}, which leaves nothing of its scores; export the "
                "model with its boxes as fractions of the input, or leave its last operators in float"
            )

    def as_class_numbers(self, values: Array, output: Output) -> Array:
        """Round real values of this output to integers, refusing any that cannot be a class number."""
        numbers = values.round()
        is_whole = np.abs(values - numbers) <= output.spec.scale + _WHOLE_NUMBER_SLACK
        if not is_whole.all():
            raise self.misread(f"a class number of {values[~is_whole][0]:.3g}")
        return numbers.astype(np.int64)

    def detect(self, outputs: Sequence[Array], window: Window) -> list[Record]:
        """Return the objects, in the picture's pixels."""
        if (found := self.candidates(outputs)) is None:
            return []
        objects: list[Record] = []
        for i, in_input in enumerate(found.boxes.tolist()):
            if len(objects) == self.max_objects:
                break
            left, top, right, bottom = box = window.to_picture.box(*in_input)
            # A box that lies wholly in a letterbox's bars is no object.
            is_in_picture = left < window.picture_width and top < window.picture_height and right > 0 and bottom > 0
            if is_in_picture and math.isfinite(sum(in_input)):
                objects.append(self._describe(found, i, box, window))
        return objects

    def decode(self, outputs: Sequence[Array], window: Window) -> Record | None:
        return {"objects": self.detect(outputs, window)}

    def _describe(self, found: Candidates, i: int, box: list[float], window: Window) -> Record:
        label = self.label(int(found.classes.item(i)))
        one: Record = {"model": self.model.name, "label": label, "score": round(found.scores.item(i), 3)}
        place_box(one, box, window)
        if found.keypoints is not None:
            one["keypoints"] = _in_picture(found.keypoints[i], window, self.clips_keypoints)
        if found.keypoint_scores is not None:
            one["keypoint_scores"] = rounded(found.keypoint_scores[i])
        if found.corners is not None:
            one["corners"] = _in_picture(found.corners[i], window, clip=False)
        if found.outlines is not None:
            one["outlines"] = [_in_picture(polygon, window, clip=True) for polygon in found.outlines(i)]
        return one


def place_box(found: Record, box: list[float], window: Window) -> None:
    """Give an object its box, clipped to the picture and rounded. The whole box is kept for cropping and tracking."""
    limits = [float(window.picture_width), float(window.picture_height)] * 2
    found["box"] = [round(min(max(side, 0.0), limit), 1) for side, limit in zip(box, limits, strict=True)]
    window.details.note_whole_box(found, box)


def _in_picture(points: Array, window: Window, clip: bool) -> list[list[float]]:
    """Map points from the model's input to the picture, and round them for a record."""
    mapped = window.to_picture.points(points)
    if clip:
        mapped = mapped.clip(0, (window.picture_width, window.picture_height))
    return mapped.round(1).tolist()


def corners(boxes: Array) -> Array:
    """Turn rows that start with a centre and a size into [n, 4] of left, top, right and bottom."""
    half = np.abs(boxes[:, 2:4]) / 2
    return np.concatenate([boxes[:, :2] - half, boxes[:, :2] + half], axis=1)
