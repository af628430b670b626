"""PicoDet's exports that compute their own boxes. Its raw export is read as a NanoDet is."""

from collections.abc import Sequence

from edgerun.graph import Array
from edgerun.vision.decoders.base import ModelFacts, is_scalar
from edgerun.vision.decoders.detector import IMAGENET_LEVELS, Candidates, DetectorConfig
from edgerun.vision.decoders.grid import NANODET_STRIDES, cell_count
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.decoders.yolo_lists import CornerDetector, YoloScores

PICODET_INPUT: dict[str, object] = {"resize": "stretch", **IMAGENET_LEVELS}
_ROW_VALUES = 6  # A class, a score and a box.


class PicodetScores(YoloScores):
    """Reads the export without suppression: a box for each cell, and a score for each class and cell."""

    usual_input = PICODET_INPUT

    def is_unmistakable(self, has_labels: bool) -> bool:
        """Its score is the root of a product of two probabilities, so the graph shows only that it is no logit."""
        are_logits = self._scores.is_all(Origin.LAYER, Origin.LOGIT)
        return self.has_finished_boxes() and self.has_picodet_layout() and not are_logits


class PicodetRows(CornerDetector):
    """Reads PaddleDetection's usual export: a row for each object, and how many there are."""

    usual_input = PICODET_INPUT

    def __init__(self, config: DetectorConfig, model: ModelFacts, iou_threshold: float) -> None:
        super().__init__(config, model, iou_threshold)
        self._rows = self.require("boxes", f"[n, {_ROW_VALUES}]", lambda shape: shape[1:] == (_ROW_VALUES,))
        self._count = self.require("count", "[1]", is_scalar)
        self.load_labels(config, None)

    def is_unmistakable(self, has_labels: bool) -> bool:
        """Paddle's other detectors give such rows too, but they have other grids and take other input."""
        cells = cell_count(self.model.size, NANODET_STRIDES)
        return any(node.sources[-1].shape[1] == cells for node in self.model.nodes_named("SUPPRESS"))

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        count = max(int(self._count.real(outputs).item()), 0)
        rows = self._rows.real(outputs)[:count]
        classes = self.as_class_numbers(rows[:, 0], self._rows)
        return self.best_of(rows[:, 2:], rows[:, 1], classes, self._iou_threshold)
