"""YOLOX: for each cell of its grids a box, an objectness, and a score for each class."""

from collections.abc import Sequence

from edgerun.graph import Array, Shape
from edgerun.options import Fraction
from edgerun.vision.decoders.base import DECODERS, ModelFacts
from edgerun.vision.decoders.detector import MOST_CANDIDATES, Candidates, Detector, DetectorConfig, corners
from edgerun.vision.decoders.grid import YOLO_STRIDES, cell_count, grid_boxes, grid_cells
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.decoders.yolo_layout import Layout, objectness_of
from edgerun.vision.geometry.shapes import suppress

_OBJECTNESS = 4  # The column after the box.


class YoloxConfig(DetectorConfig, frozen=True, kw_only=True, tag="yolox"):
    """The keys of the `yolox` decoder."""

    threshold: Fraction = 0.25
    iou_threshold: Fraction = 0.45


@DECODERS.add(YoloxConfig)
class Yolox(Detector):
    """Decodes YOLOX's table."""

    usual_input = {"resize": "letterbox", "fill": 114, "color": "bgr", "range": (0, 255)}

    def __init__(self, config: YoloxConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["boxes"])
        by_count = {cell_count(model.size, strides): strides for strides in reversed(YOLO_STRIDES)}

        def fits(shape: Shape) -> bool:
            return len(shape) == 3 and shape[0] == 1 and shape[1] in by_count and shape[2] > _OBJECTNESS + 1

        self._output = self.require("boxes", f"[1, {cell_count(model.size, YOLO_STRIDES[0])}, 5 + classes]", fits)
        _, cells, columns = self._output.spec.shape
        self._top_lefts, self._sides = grid_cells(model.size, by_count[cells])
        self._iou_threshold = config.iou_threshold
        self.require_fine_scores(self._output, lambda output: output[..., _OBJECTNESS:])
        self.load_labels(config, columns - _OBJECTNESS - 1)

    def is_unmistakable(self, has_labels: bool) -> bool:
        """Other YOLOs have this shape too, but they finish their boxes, and learn no objectness for each cell."""
        origins = self._output.origins
        has_offsets = (origins[..., :_OBJECTNESS] == Origin.LAYER).all()
        has_scores = (origins[..., _OBJECTNESS:] == Origin.PROBABILITY).all()
        has_objectness = objectness_of(self._output, Layout("v8")) == "learnt"
        return len(self.outputs) == 1 and bool(has_scores and (has_offsets or has_objectness))

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        table = outputs[self._output.index][0]
        objectness = self._output.dequantize(table[:, _OBJECTNESS])
        self.require_probabilities(objectness)
        promising = objectness >= self.threshold
        rows = self._output.dequantize(table[promising])
        chances = rows[:, _OBJECTNESS + 1 :] * rows[:, _OBJECTNESS, None]
        scores = chances.max(axis=1)
        classes = chances.argmax(axis=1)
        kept = self.keeps(scores, classes)[:MOST_CANDIDATES]
        if not len(kept):
            return None
        # An export may do the grid's arithmetic itself. Its centres then span the input, and offsets never do.
        are_offsets = self._output.dequantize(table[:, :2].max()) < min(self.model.size) / 2
        boxes = corners(grid_boxes(rows, self._top_lefts[promising], self._sides[promising]) if are_offsets else rows)
        kept = kept[suppress(boxes[kept], classes[kept], self._iou_threshold, self.max_objects)]
        return Candidates(boxes[kept], scores[kept], classes[kept])
