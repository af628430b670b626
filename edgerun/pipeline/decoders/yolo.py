"""YOLO in its three layouts: v5 (with objectness), v8 to v11 (without), and end to end (already suppressed)."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.options import Fraction
from edgerun.pipeline.decoders.base import DECODERS, Candidates, Detector, DetectorConfig, ModelShape, corners

_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_MOST_CANDIDATES = 3000


class YoloConfig(DetectorConfig, frozen=True, kw_only=True, tag="yolo"):
    threshold: Fraction = 0.25
    iou_threshold: Fraction = 0.45


@DECODERS.add(YoloConfig)
class Yolo(Detector):
    def __init__(self, config: YoloConfig, model: ModelShape) -> None:
        from edgerun.pipeline.loops import suppress

        super().__init__(config, model, ["boxes"])
        self._suppress, self._iou_threshold = suppress, config.iou_threshold
        width, height = model.size
        self._cells = [sum(math.ceil(width / s) * math.ceil(height / s) for s in strides) for strides in _STRIDES]
        expected = f"[1, {3 * self._cells[0]}, 5 + classes], [1, 4 + classes, {self._cells[0]}] or [1, n, 6]"
        self._output = self.require("boxes", expected, self._recognize)
        if not config.outputs and any(len(spec.shape) == 4 and 32 in spec.shape[1::2] for spec in model.outputs):
            raise self.misfit("a model for detection, without mask prototypes")
        self._layout, self._transposed = self._recognize(self._output.spec.shape) or ("v8", False)
        self._first_class = 5 if self._layout == "v5" else 4
        values = self._output.spec.shape[1 if self._transposed else 2]
        self.load_labels(config, None if self._layout == "end to end" else values - self._first_class)

    def _recognize(self, shape: Shape) -> tuple[Literal["v5", "v8", "end to end"], bool] | None:
        """The layout, and whether the boxes run along the last axis."""
        if len(shape) != 3 or shape[0] != 1:
            return None
        if shape[1:] == (300, 6):  # The usual export, which at 320 x 192 is also a count of cells.
            return "end to end", False
        for transposed, (boxes, values) in ((True, shape[:0:-1]), (False, shape[1:])):
            if boxes in self._cells and values > 4:
                return "v8", transposed
            if boxes / 3 in self._cells and values > 5:
                return "v5", transposed
        return ("end to end", False) if shape[2] == 6 else None

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        real, table = self._output.dequantize, outputs[self._output.index][0]
        table = table.T if self._transposed else table
        # Most boxes fall at the first hurdle, so only the rest are dequantised.
        first = table[:, 4:].max(axis=1) if self._layout == "v8" else table[:, 4]
        rows = real(table[real(first) >= self.threshold])
        if self._layout == "end to end":
            boxes, scores, classes = rows[:, :4], rows[:, 4], rows[:, 5].round().astype(np.int64)
        else:
            chances = rows[:, self._first_class :] * (rows[:, 4:5] if self._layout == "v5" else 1)
            boxes, scores, classes = corners(rows), chances.max(axis=1), chances.argmax(axis=1)
        if not len(kept := self.keeps(scores, classes)[:_MOST_CANDIDATES]):
            return None
        # In pixels, some box of the table reaches far past 4; as fractions, none does.
        boxes = boxes * (self.model.size * 2 if real(table[:, :4].max()) <= 4 else np.ones(4))
        if self._layout != "end to end":
            kept = kept[self._suppress(boxes[kept], classes[kept], self._iou_threshold, self.max_objects)]
        return Candidates(boxes[kept], scores[kept], classes[kept])
