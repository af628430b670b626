"""YOLO from v5 to 26: boxes, which may have keypoints, an angle or a mask, with suppression to do or done."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgerun.errors import ConfigError
from edgerun.graph import Array, Graph, Shape
from edgerun.ops import Operator
from edgerun.passes.sparse_head import LEAST_SCORE, with_sparse_head
from edgerun.passes.transposes import sink_transposes, without_round_trips
from edgerun.vision.decoders.base import ModelFacts
from edgerun.vision.decoders.detector import MOST_CANDIDATES, Candidates, Detector, corners
from edgerun.vision.decoders.instance_masks import Prototypes, prototype_axis
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.decoders.score_layers import ranked_score_layers, score_layers
from edgerun.vision.decoders.ultralytics import DETECTOR_INPUT, is_rt_detr
from edgerun.vision.decoders.yolo_config import USUAL_OVERLAP, YoloConfig
from edgerun.vision.decoders.yolo_layout import (
    BOX_VALUES,
    USUAL_END_TO_END_ROWS,
    Layout,
    expected_shapes,
    has_sigmoid_boxes,
    objectness_of,
    recognize_layout,
)
from edgerun.vision.geometry.shapes import suppress
from edgerun.vision.geometry.turned_boxes import suppress_turned, turned_corners

_USUAL_PROTOTYPES = 32
_LARGEST_FRACTION = 4  # In pixels, some box of the table reaches far past this; as fractions of the input, none does.
_ULTRALYTICS_OVERLAP = 0.7  # Its own `iou`. An end-to-end model's rare second box of one object overlaps by more.


class YoloTable(Detector):
    """Decodes a YOLO's table of boxes and scores."""

    usual_input = DETECTOR_INPUT
    clips_keypoints = True

    def __init__(self, config: YoloConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["boxes", "prototypes"])
        export = model.ultralytics
        self._task = export.task if export else None
        self._prototypes = self._find_prototypes()
        self._values_per_keypoint = 0
        if export is not None and self._task == "pose":
            if export.kpt_shape is None:
                raise ConfigError("the model's metadata says that it is for pose, but has no kpt_shape")
            self.keypoint_count, self._values_per_keypoint = export.kpt_shape
        self._extras = self._count_extras()

        def layout_of(shape: Shape) -> Layout | None:
            return recognize_layout(shape, model.size, self._extras, export)

        self._output = self.require("boxes", expected_shapes(model.size, self._extras), layout_of)
        self._layout = layout_of(self._output.spec.shape) or Layout("v8")
        self._objectness = None
        if self._layout.version == "v8" and export is None:
            self._objectness = objectness_of(self._output, self._layout, self._extras)
        if self._objectness is not None:
            self._layout = self._layout._replace(version="v5")
        self._is_suppressed = self._layout.version == "end to end"
        usual_overlap = _ULTRALYTICS_OVERLAP if self._is_suppressed or (export and export.task) else USUAL_OVERLAP
        self._iou_threshold = usual_overlap if config.iou_threshold is None else config.iou_threshold
        self._is_detr = self._is_suppressed and (is_rt_detr(export) or has_sigmoid_boxes(self._output.origins))
        self._has_centres = not self._is_suppressed or self._task == "obb" or self._is_detr
        self._first_extra = self._layout.as_table(self._output.origins).shape[1] - self._extras
        self._check_columns()
        self.load_labels(config, None if self._is_suppressed else self._first_extra - self._layout.first_class)

    def is_unmistakable(self, has_labels: bool) -> bool:
        has_any_number_of_rows = self._is_suppressed and self._output.spec.shape[1] != USUAL_END_TO_END_ROWS
        is_yolox = self._objectness == "learnt"  # Which wants another input.
        is_nanodet = (self._layout.as_table(self._output.origins)[:, -1] == Origin.LAYER).all() and not self._extras
        is_another = has_any_number_of_rows or is_yolox or self._is_detr or (is_nanodet and self._starts_with_scores())
        is_alone = len(self.outputs) == 1 + (self._prototypes is not None)
        return (is_alone or self._comes_with_raw_heads()) and not is_another

    def _comes_with_raw_heads(self) -> bool:
        """Older v5 and v7 exports also give the same values unfinished, as [1, anchors, rows, columns, values]."""
        heads = [one.origins for one in self.outputs if one is not self._output]
        return all(head.ndim == 5 for head in heads) and sum(head.size for head in heads) == self._output.origins.size

    def _starts_with_scores(self) -> bool:
        return bool((self._layout.as_table(self._output.origins)[:, 0] == Origin.PROBABILITY).all())

    def specialize(self, graph: Graph[Operator]) -> Graph[Operator]:
        if self.threshold < LEAST_SCORE or self._layout.version == "v5":
            return graph
        plain = without_round_trips(sink_transposes(graph))  # An ONNX export has transposes between its layers.
        table = plain.outputs[self._output.index]
        if self._is_suppressed:
            logits = ranked_score_layers(plain)
        else:
            logits = score_layers(plain, table, lambda x: self._layout.as_table(x)[:, BOX_VALUES : self._first_extra])
        sparse = with_sparse_head(plain, table, logits)
        return graph if sparse is plain else sparse

    def _find_prototypes(self) -> Prototypes | None:
        is_stated = self._task == "segment" or "prototypes" in self.config.outputs

        def fits(shape: Shape) -> bool:
            axis = prototype_axis(shape, self.model.size)
            return axis is not None and (is_stated or shape[axis] == _USUAL_PROTOTYPES)

        if not is_stated and (self._task is not None or self.config.outputs):
            return None
        find = self.require if is_stated else self.find
        output = find("prototypes", "[1, prototypes, height / 4, width / 4]", fits)
        return None if output is None else Prototypes(output, self.model.size)

    def _count_extras(self) -> int:
        """Return how many values end each row, after those of a plain detector."""
        if self._prototypes is not None:
            return self._prototypes.count
        return 1 if self._task == "obb" else self.keypoint_count * self._values_per_keypoint

    def _check_columns(self) -> None:
        """Refuse a model that has a detector's shape, but whose graph shows that it is something else."""
        origins = self._layout.as_table(self._output.origins)
        is_score = (origins[:, BOX_VALUES : self._first_extra] == Origin.PROBABILITY).all(axis=0)
        if not self._is_suppressed and is_score[0] and not is_score.all():
            raise ConfigError(
                f"only the first {is_score.argmin()} of the {len(is_score)} values after each box are scores; this "
                "seems to be a model for pose, masks or turned boxes, but lacks the metadata that would say which"
            )
        if is_score.all() and (origins[:, :BOX_VALUES] == Origin.LAYER).all():
            raise ConfigError("yolo reads finished boxes, but these are a layer's offsets from a grid; try type yolox")
        self.require_fine_scores(self._output, lambda output: self._layout.as_table(output)[:, BOX_VALUES])

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        table = self._layout.as_table(outputs[self._output.index])
        rows = self._promising_rows(table)
        scores, classes = self._scores_and_classes(rows)
        kept = self.keeps(scores, classes)[:MOST_CANDIDATES]
        if not len(kept):
            return None
        are_fractions = bool(self._output.dequantize(table[:, :BOX_VALUES].max()) <= _LARGEST_FRACTION)
        boxes = rows[:, :BOX_VALUES] * (self.model.unit_size * 2 if are_fractions else np.ones(BOX_VALUES))
        extras = rows[:, self._first_extra :]
        if self._task == "obb":
            return self._turned(np.hstack([boxes, extras])[kept], scores[kept], classes[kept])

        if self._has_centres:
            boxes = corners(boxes)
        kept = kept[suppress(boxes[kept], classes[kept], self._iou_threshold, self.max_objects)]
        found = Candidates(boxes[kept], scores[kept], classes[kept])
        if (prototypes := self._prototypes) is not None:
            return replace(found, outlines=lambda i: prototypes.outlines(outputs, extras[kept[i]], found.boxes[i]))
        return self._with_keypoints(found, extras[kept], are_fractions) if self.keypoint_count else found

    def _promising_rows(self, table: Array) -> Array:
        """Return the real values of the rows that may pass the threshold. Most score far too little to dequantise."""
        if self._layout.version == "v8" or self._objectness == "constant":
            upper_bounds = self._output.dequantize(table[:, self._layout.first_class : self._first_extra].max(axis=1))
        else:
            upper_bounds = self._output.dequantize(table[:, BOX_VALUES])
        self.require_probabilities(upper_bounds)
        return self._output.dequantize(table[upper_bounds >= self.threshold])

    def _scores_and_classes(self, rows: Array) -> tuple[Array, Array]:
        if self._is_suppressed:
            return rows[:, BOX_VALUES], self.as_class_numbers(rows[:, BOX_VALUES + 1], self._output)
        chances = rows[:, self._layout.first_class : self._first_extra]
        self.require_probabilities(chances)
        if self._layout.version == "v5":
            chances = chances * rows[:, BOX_VALUES, None]
        return chances.max(axis=1), chances.argmax(axis=1)

    def _turned(self, boxes: Array, scores: Array, classes: Array) -> Candidates:
        kept = suppress_turned(boxes, classes, self._iou_threshold, self.max_objects)
        points = turned_corners(boxes[kept])
        upright = np.hstack([points.min(axis=1), points.max(axis=1)])
        return Candidates(upright, scores[kept], classes[kept], corners=points)

    def _with_keypoints(self, found: Candidates, extras: Array, boxes_are_fractions: bool) -> Candidates:
        values = extras.reshape(len(extras), self.keypoint_count, self._values_per_keypoint)
        points = values[..., :2]
        # Some TFLite exports give their boxes as fractions, and yet their keypoints in pixels.
        if boxes_are_fractions and points.max() <= _LARGEST_FRACTION:
            points = points * self.model.unit_size
        return replace(found, keypoints=points, keypoint_scores=values[..., 2] if values.shape[2] > 2 else None)
