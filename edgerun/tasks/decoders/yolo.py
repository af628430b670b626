"""YOLO in its three layouts: v5 (with objectness), v8 to v11 (without), and end to end (already suppressed)."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from edgerun.errors import ConfigError
from edgerun.graph import Array, Shape
from edgerun.options import Fraction
from edgerun.tasks.decoders.base import DECODERS, ModelFacts
from edgerun.tasks.decoders.detector import Candidates, Detector, DetectorConfig, corners
from edgerun.tasks.geometry import suppress
from edgerun.tasks.origins import Origin

_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))  # Of the levels of each kind of model.
_V5_BOXES_PER_CELL = 3
_END_TO_END_ROW = 6  # A box, a score and a class number.
_END_TO_END_BOXES = 300  # In the usual export.
_MASK_PROTOTYPES = 32
_MOST_CANDIDATES = 3000
_LARGEST_FRACTION = 4  # In pixels, some box of the table reaches far past this; as fractions of the input, none does.
_COARSEST_SCORE_STEP = 0.5


class YoloConfig(DetectorConfig, frozen=True, kw_only=True, tag="yolo"):
    threshold: Fraction = 0.25
    iou_threshold: Fraction = 0.45


class _Layout(NamedTuple):
    version: Literal["v5", "v8", "end to end"]
    transposed: bool = False  # Whether the boxes run along the last axis.


@DECODERS.add(YoloConfig)
class Yolo(Detector):
    usual_resize = "letterbox"
    usual_range = (0, 1)

    def __init__(self, config: YoloConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["boxes"])
        self._iou_threshold = config.iou_threshold
        width, height = model.size
        self._cells = [sum(math.ceil(width / s) * math.ceil(height / s) for s in strides) for strides in _STRIDES]
        usual = self._cells[0]
        expected = f"[1, {_V5_BOXES_PER_CELL * usual}, 5 + classes], [1, 4 + classes, {usual}] or [1, n, 6]"
        self._output = self.require("boxes", expected, self._recognize)
        has_prototypes = any(len(spec.shape) == 4 and _MASK_PROTOTYPES in spec.shape[1::2] for spec in model.outputs)
        if has_prototypes and not config.outputs:
            raise self.misfit("a model for detection, without mask prototypes")
        self._layout = self._recognize(self._output.spec.shape) or _Layout("v8")
        self._first_class = 5 if self._layout.version == "v5" else 4
        self._check_columns()
        columns = self._as_table(self._output.origins).shape[1]
        self.load_labels(config, None if self._layout.version == "end to end" else columns - self._first_class)

    def is_unmistakable(self, has_labels: bool) -> bool:
        has_any_number_of_rows = (
            self._layout.version == "end to end" and self._output.spec.shape[1] != _END_TO_END_BOXES
        )
        return len(self.outputs) == 1 and not has_any_number_of_rows

    def _recognize(self, shape: Shape) -> _Layout | None:
        if len(shape) != 3 or shape[0] != 1:
            return None
        if shape[1:] == (_END_TO_END_BOXES, _END_TO_END_ROW):  # At 320 x 192, this is also a count of cells.
            return _Layout("end to end")
        for transposed in (True, False):
            boxes, columns = (shape[2], shape[1]) if transposed else shape[1:]
            if boxes in self._cells and columns > 4:
                return _Layout("v8", transposed)
            if boxes / _V5_BOXES_PER_CELL in self._cells and columns > 5:
                return _Layout("v5", transposed)
        return _Layout("end to end") if shape[2] == _END_TO_END_ROW else None

    def _as_table(self, output: Array) -> Array:
        """View the output with a row for each box."""
        return output[0].T if self._layout.transposed else output[0]

    def _check_columns(self) -> None:
        """Refuse a model that has a detector's shape, but whose graph shows that it is something else."""
        origins = self._as_table(self._output.origins)
        is_score = (origins[:, 4:] == Origin.PROBABILITY).all(axis=0)
        if self._layout.version != "end to end" and is_score[0] and not is_score.all():
            raise ConfigError(
                f"yolo reads detection models, but only the first {is_score.argmin()} of the {len(is_score)} values "
                "after each box are scores; this seems to be a model for pose, masks or turned boxes"
            )
        if is_score.all() and (origins[:, :4] == Origin.LAYER).all():
            raise ConfigError("yolo reads finished boxes, but these are a layer's offsets from a grid, as in YOLOX")
        if self._output.spec.scale > _COARSEST_SCORE_STEP:
            raise ConfigError(
                f"the output is quantised in steps of {self._output.spec.scale:.3g}, which leaves nothing of its "
                "scores; export the model with its boxes as fractions of the input"
            )

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        real = self._output.dequantize
        table = self._as_table(outputs[self._output.index])
        # Most boxes score far too little, so only the others are dequantised.
        upper_bounds = real(table[:, 4:].max(axis=1) if self._layout.version == "v8" else table[:, 4])
        self.require_probabilities(upper_bounds)
        rows = real(table[upper_bounds >= self.threshold])
        if self._layout.version == "end to end":
            boxes = rows[:, :4]
            scores = rows[:, 4]
            classes = self.as_class_numbers(rows[:, 5], self._output)
        else:
            chances = rows[:, self._first_class :]
            self.require_probabilities(chances)
            if self._layout.version == "v5":
                chances = chances * rows[:, 4:5]
            boxes = corners(rows)
            scores = chances.max(axis=1)
            classes = chances.argmax(axis=1)
        kept = self.keeps(scores, classes)[:_MOST_CANDIDATES]
        if not len(kept):
            return None
        are_fractions = real(table[:, :4].max()) <= _LARGEST_FRACTION
        boxes = boxes * (self.model.size * 2 if are_fractions else np.ones(4))
        if self._layout.version != "end to end":
            kept = kept[suppress(boxes[kept], classes[kept], self._iou_threshold, self.max_objects)]
        return Candidates(boxes[kept], scores[kept], classes[kept])
