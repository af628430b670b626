"""YOLOs that give their boxes as corners in pixels: YOLO-NAS, and exports that end in a list of objects."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.vision.decoders import coco
from edgerun.vision.decoders.base import ModelFacts, Output, is_scalar
from edgerun.vision.decoders.detector import Candidates, Detector, DetectorConfig
from edgerun.vision.decoders.grid import NANODET_STRIDES, YOLO_STRIDES, cell_count
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.decoders.ultralytics import DETECTOR_INPUT
from edgerun.vision.decoders.yolo_layout import BOX_VALUES

_OVERLAP = 0.7  # YOLO-NAS's default.
_ROW_VALUES = 7  # The picture's number in the batch, a box, and then a score and a class in either order.


class CornerDetector(Detector):
    """A decoder for a model that gives each box as its corners, in pixels."""

    usual_input = DETECTOR_INPUT

    def __init__(self, config: DetectorConfig, model: ModelFacts, iou_threshold: float | None) -> None:
        super().__init__(config, model, ())
        self._iou_threshold = _OVERLAP if iou_threshold is None else iou_threshold

    def may_be_coco(self, count: int | None) -> bool:
        """Where the outputs do not tell the number of classes, the model's suppression does."""
        counts = [count] if count else [node.sources[-1].shape[0] for node in self.model.nodes_named("SUPPRESS")]
        return len(coco.NAMES) in counts

    def is_unmistakable(self, has_labels: bool) -> bool:
        return bool(self.model.nodes_named("SUPPRESS"))

    def is_plausible(self) -> bool:
        return self.is_unmistakable(has_labels=False)

    def _require_boxes(self) -> Output:
        return self.require("boxes", "[1, n, 4]", lambda shape: len(shape) == 3 and shape[::2] == (1, BOX_VALUES))


class YoloScores(CornerDetector):
    """Reads a box for each cell, and a score for each cell and class."""

    def __init__(self, config: DetectorConfig, model: ModelFacts, iou_threshold: float | None) -> None:
        super().__init__(config, model, iou_threshold)
        self._boxes = self._require_boxes()
        cells = self._boxes.spec.shape[1]
        grids = [cell_count(model.size, strides) for strides in YOLO_STRIDES]
        if all(cells % grid for grid in grids):  # An SSD without its post-processing has such outputs too.
            raise self.misfit(f"boxes for each cell of its grids, such as [1, {grids[0]}, 4]")

        def fits(shape: Shape) -> bool:
            return len(shape) == 3 and shape[0] == 1 and cells in shape[1:]

        self._scores = self.require("scores", f"[1, {cells}, classes]", fits)
        self._class_axis = 1 if self._scores.spec.shape[1] == cells else 0
        self.load_labels(config, self._scores.spec.shape[1 + self._class_axis])

    def has_finished_boxes(self) -> bool:
        return not self._boxes.is_all(Origin.LAYER) and not self._boxes.is_all(Origin.PROBABILITY)

    def has_picodet_layout(self) -> bool:
        return self._class_axis == 0 and self._boxes.spec.shape[1] == cell_count(self.model.size, NANODET_STRIDES)

    def is_unmistakable(self, has_labels: bool) -> bool:
        return self.has_finished_boxes() and self._scores.is_all(Origin.PROBABILITY) and not self.has_picodet_layout()

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        chances = np.moveaxis(self._scores.real(outputs)[0], self._class_axis, 1)
        scores = chances.max(axis=1)
        self.require_probabilities(scores)
        cells = np.flatnonzero(scores >= self.threshold)
        boxes = self._boxes.real(outputs)[0, cells]
        return self.best_of(boxes, scores[cells], chances[cells].argmax(axis=1), self._iou_threshold)


class YoloColumns(CornerDetector):
    """Reads a count, and the boxes, scores and classes of that many objects."""

    def __init__(self, config: DetectorConfig, model: ModelFacts, iou_threshold: float | None) -> None:
        super().__init__(config, model, iou_threshold)
        self._boxes = self._require_boxes()
        shape = self._boxes.spec.shape[:2]
        self._count = self.require("count", "[1, 1]", is_scalar, Origin.WHOLE_NUMBER)
        self._classes = self.require("classes", str(list(shape)), shape.__eq__, Origin.WHOLE_NUMBER)
        self._scores = self.require("scores", str(list(shape)), shape.__eq__)
        self.load_labels(config, None)

    def is_unmistakable(self, has_labels: bool) -> bool:
        return super().is_unmistakable(has_labels) and self._count.index == 0  # An SSD has its count later.

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        count = max(int(self._count.real(outputs).item()), 0)
        boxes, scores, classes = (one.real(outputs)[0, :count] for one in (self._boxes, self._scores, self._classes))
        return self.best_of(boxes, scores, self.as_class_numbers(classes, self._classes), self._iou_threshold)


class YoloRows(CornerDetector):
    """Reads a row for each object. YOLO-NAS puts the score before the class, and YOLOv7 after it."""

    def __init__(self, config: DetectorConfig, model: ModelFacts, iou_threshold: float | None) -> None:
        super().__init__(config, model, iou_threshold)
        self._rows = self.require("boxes", f"[n, {_ROW_VALUES}]", lambda shape: shape[1:] == (_ROW_VALUES,))
        self.load_labels(config, None)

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        rows = self._rows.real(outputs)
        scores, classes = rows[:, -2:].T
        if (classes % 1).any() or (scores > 1).any():
            scores, classes = classes, scores
        return self.best_of(rows[:, 1:-2], scores, self.as_class_numbers(classes, self._rows), self._iou_threshold)
