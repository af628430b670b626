"""The DETRs: DETR, RT-DETR, D-FINE, DEIM and RF-DETR. Each has a fixed number of queries, and a box for each.

Exports come in three forms:

- *Finished*: labels, boxes in pixels and scores. Its second input takes the picture's size.
- *Raw*: logits for each class, and boxes as a centre and a size in fractions.
- *Joined*, from Ultralytics: one table of such boxes, each with a score for each class, or with a score and a class.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.options import Fraction
from edgerun.vision.decoders import coco
from edgerun.vision.decoders.base import DECODERS, ModelFacts, Output, activate
from edgerun.vision.decoders.detector import IMAGENET_LEVELS, Candidates, Detector, DetectorConfig, corners
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.decoders.yolo_layout import BOX_VALUES, has_sigmoid_boxes

_MOST_QUERIES = 2000  # Other detectors have thousands of cells, and DETRs mostly 100 to 900 queries.
_RF_DETR_BOXES = "dets"  # The name that its exporter gives that output.


class DetrConfig(DetectorConfig, frozen=True, kw_only=True, tag="detr"):
    """The keys of the `detr` decoder."""

    threshold: Fraction = 0.4
    iou_threshold: Fraction = 0.7


class _Detr(Detector):
    """What the three forms share."""

    usual_input: Mapping[str, object] = {"resize": "stretch", "range": (0, 1)}

    def __init__(self, config: DetrConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["boxes", "scores", "classes"])
        self._iou_threshold = config.iou_threshold

    def may_be_coco(self, count: int | None) -> bool:
        return coco.is_coco_count(count)

    def _require_boxes(self) -> Output:
        def fits(shape: Shape) -> bool:
            return len(shape) == 3 and shape[::2] == (1, BOX_VALUES) and shape[1] <= _MOST_QUERIES

        return self.require("boxes", "[1, queries, 4]", fits, Origin.PROBABILITY)

    def _best_of_centres(self, centres: Array, scores: Array, classes: Array) -> Candidates | None:
        return self.best_of(corners(centres) * (self.model.size * 2), scores, classes, self._iou_threshold)


class _Finished(_Detr):
    """Reads the labels, boxes and scores that the model has chosen."""

    def __init__(self, config: DetrConfig, model: ModelFacts) -> None:
        super().__init__(config, model)
        self._boxes = self._require_boxes()
        shape = self._boxes.spec.shape[:2]
        self._classes = self.require("classes", str(list(shape)), shape.__eq__, Origin.WHOLE_NUMBER)
        self._scores = self.require("scores", str(list(shape)), shape.__eq__)
        self.load_labels(config, None)

    def may_be_coco(self, count: int | None) -> bool:
        """The outputs do not tell the number of classes, but the layers that score them do."""
        return any(node.outputs[0].shape[-1] == len(coco.NAMES) for node in self.model.nodes_named("FULLY_CONNECTED"))

    def is_unmistakable(self, has_labels: bool) -> bool:
        return self._classes.spec.dtype.kind == "i" and bool(self.model.nodes_named("BATCH_MATMUL"))

    def is_plausible(self) -> bool:
        return self.is_unmistakable(has_labels=False)

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        boxes, scores, classes = (one.real(outputs)[0] for one in (self._boxes, self._scores, self._classes))
        numbers = self.as_class_numbers(classes, self._classes)
        # The model lists a query's box once for each of its likely classes. Only the best of those is an object.
        passing = np.flatnonzero(scores >= self.threshold)
        worst_first = passing[scores[passing].argsort()]
        kept = sorted({boxes[i].tobytes(): i for i in worst_first}.values())
        return self.best_of(boxes[kept], scores[kept], numbers[kept], self._iou_threshold)


class _Raw(_Detr):
    """Reads a logit for each query and class."""

    def __init__(self, config: DetrConfig, model: ModelFacts) -> None:
        super().__init__(config, model)
        self._boxes = self._require_boxes()
        queries = self._boxes.spec.shape[1]
        self._logits = self.require("scores", f"[1, {queries}, classes]", lambda shape: shape[:-1] == (1, queries))
        self._are_logits = not self._logits.is_all(Origin.PROBABILITY)
        count = self._logits.spec.shape[2]
        if count in (coco.ID_COUNT, coco.ID_COUNT + 1) or self._boxes.spec.name == _RF_DETR_BOXES:
            self.usual_input = {"resize": "stretch", **IMAGENET_LEVELS}
        self.load_labels(config, count, may_have_spare=True)

    def is_unmistakable(self, has_labels: bool) -> bool:
        return bool(self.model.nodes_named("BATCH_MATMUL"))

    def is_plausible(self) -> bool:
        return self.is_unmistakable(has_labels=False)

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        chances = self._logits.real(outputs)[0]
        # The first DETR has a last class for "no object", which most queries choose. Its successors have none.
        has_no_object_class = bool(np.median(chances[:, -1]) > (0 if self._are_logits else 0.5))
        if self._are_logits:
            chances = activate(chances, "softmax" if has_no_object_class else "sigmoid")
        if has_no_object_class and chances.shape[1] > 1:
            chances = chances[:, :-1]
        return self._best_of_centres(self._boxes.real(outputs)[0], chances.max(axis=1), chances.argmax(axis=1))


class _Joined(_Detr):
    """Reads one table."""

    def __init__(self, config: DetrConfig, model: ModelFacts) -> None:
        super().__init__(config, model)

        def fits(shape: Shape) -> bool:
            return len(shape) == 3 and shape[0] == 1 and shape[1] <= _MOST_QUERIES and shape[2] > BOX_VALUES

        self._table = self.require("boxes", "[1, queries, 4 + classes] or [1, queries, 6]", fits)
        columns = self._table.spec.shape[2]
        self._has_classes = columns == BOX_VALUES + 2 and (self._table.origins[..., -1] != Origin.PROBABILITY).any()
        self.load_labels(config, None if self._has_classes else columns - BOX_VALUES)

    def is_unmistakable(self, has_labels: bool) -> bool:
        """Its boxes and its scores come from different layers, where a model that reads text has one."""
        ancestry = self._table.ancestry
        is_joined = ancestry is not None and len(np.unique(ancestry.producers()[0, 0])) > 1
        return is_joined and has_sigmoid_boxes(self._table.origins) and bool(self.model.nodes_named("BATCH_MATMUL"))

    def is_plausible(self) -> bool:
        return self.is_unmistakable(has_labels=False)

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        centres, rest = np.hsplit(self._table.real(outputs)[0], [BOX_VALUES])
        if self._has_classes:
            return self._best_of_centres(centres, rest[:, 0], self.as_class_numbers(rest[:, 1], self._table))
        return self._best_of_centres(centres, rest.max(axis=1), rest.argmax(axis=1))


@DECODERS.add(DetrConfig)
def detr(config: DetrConfig, model: ModelFacts) -> Detector:
    if len(model.outputs) == 1:
        return _Joined(config, model)
    is_finished = any(len(spec.shape) == 2 for spec in model.outputs)
    return _Finished(config, model) if is_finished else _Raw(config, model)
