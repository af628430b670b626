"""A YOLO from v3 to v7 that ends in a raw output for each stride, with a few anchors for each cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgerun.errors import ConfigError
from edgerun.graph import Array
from edgerun.vision.decoders import coco
from edgerun.vision.decoders.base import Activation, ModelFacts, Output, activate
from edgerun.vision.decoders.detector import Candidates, Detector, corners
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.decoders.ultralytics import DETECTOR_INPUT
from edgerun.vision.decoders.yolo_config import USUAL_OVERLAP, YoloConfig

# Widths and heights in pixels, a line for each stride from the finest on, as each version's own settings have them.
V7_ANCHORS = (  # And v4's.
    *((12, 16), (19, 36), (40, 28)),
    *((36, 75), (76, 55), (72, 146)),
    *((142, 110), (192, 243), (459, 401)),
)
_V5_ANCHORS = (  # And v3's.
    *((10, 13), (16, 30), (33, 23)),
    *((30, 61), (62, 45), (59, 119)),
    *((116, 90), (156, 198), (373, 326)),
)
_P6_ANCHORS = (  # Of the models of v5 and v7 that have a fourth output, at a stride of 64.
    *((19, 27), (44, 40), (38, 94)),
    *((96, 68), (86, 152), (180, 137)),
    *((140, 301), (303, 264), (238, 542)),
    *((436, 615), (739, 380), (925, 792)),
)
_TINY_ANCHORS = ((23, 27), (37, 58), (81, 82), (81, 82), (135, 169), (344, 319))  # Of v3-tiny and v4-tiny.
_ULTRALYTICS_TINY_ANCHORS = ((10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319))  # Of its v3-tiny.
_USUAL_ANCHORS_A_CELL = 3
_STRIDES = (4, 8, 16, 32, 64)
_P6_STRIDES = (8, 16, 32, 64)
_OBJECTNESS = 4  # The value after the box.
_LARGEST_EXPONENT = 10


class _Head(NamedTuple):
    output: Output
    stride: int
    is_planar: bool  # Whether it is [1, anchors * values, rows, columns].


class YoloHeads(Detector):
    """Finishes the boxes from each cell's place and its anchors."""

    usual_input = DETECTOR_INPUT

    def __init__(self, config: YoloConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ())
        self._heads = sorted(map(self._head_of, self.outputs), key=lambda head: head.stride)
        self._are_logits = self.outputs[0].is_all(Origin.LAYER, Origin.LOGIT)
        self._is_darknet, usual_anchors = self._version()
        anchors = np.array(config.anchors or usual_anchors, np.float32)
        lacks_anchors = config.anchors is None and len(anchors) != _USUAL_ANCHORS_A_CELL * len(self._heads)
        if lacks_anchors or len(anchors) % len(self._heads):
            raise ConfigError(f"anchors: give as many for each of the {len(self._heads)} outputs, the finest first")
        self._anchors = anchors.reshape(len(self._heads), -1, 2)
        widths = {self._values(head) for head in self._heads}
        if len(widths) != 1 or min(widths) % 1 or min(widths) <= _OBJECTNESS + 1:
            raise self.misfit(f"{self._anchors.shape[1]} * (5 + classes) values for each cell of each output")
        self._iou_threshold = USUAL_OVERLAP if config.iou_threshold is None else config.iou_threshold
        self.load_labels(config, int(min(widths)) - _OBJECTNESS - 1)

    def _head_of(self, output: Output) -> _Head:
        shape = output.spec.shape
        width, height = self.model.size
        for stride in _STRIDES:
            grid = height // stride, width // stride
            if shape[0] == 1 and grid in (shape[-3:-1], shape[2:]):
                return _Head(output, stride, is_planar=shape[2:] == grid)
        raise self.misfit("outputs of [1, 3 * (5 + classes), rows, columns]")

    def _values(self, head: _Head) -> float:
        """Return how many values each anchor of a head has."""
        cells = (self.model.size[0] // head.stride) * (self.model.size[1] // head.stride)
        return head.output.origins.size / cells / self._anchors.shape[1]

    def _version(self) -> tuple[bool, Sequence[tuple[int, int]]]:
        """Tell from the graph whether the boxes are Darknet's, and which anchors the version is published with."""
        nodes = self.model.nodes_named
        has_silu = len(nodes("LOGISTIC")) > len(self._heads)  # SiLU has a sigmoid. Darknet uses no SiLU.
        if len(self._heads) == 2:
            return (False, _ULTRALYTICS_TINY_ANCHORS) if has_silu else (self._are_logits, _TINY_ANCHORS)
        halves_by_pooling = any(getattr(node.op, "stride_w", 1) > 1 for node in nodes("MAX_POOL_2D"))  # As v7 does.
        if nodes("TANH"):  # It is part of v4's activation, Mish.
            return self._are_logits, V7_ANCHORS
        if has_silu and tuple(head.stride for head in self._heads) == _P6_STRIDES:
            return False, _P6_ANCHORS
        if has_silu:
            return False, V7_ANCHORS if halves_by_pooling else _V5_ANCHORS
        return self._are_logits and not nodes("MAX_POOL_2D"), _V5_ANCHORS  # v3 has no pool; v7-tiny has several.

    def may_be_coco(self, count: int | None) -> bool:
        return count == len(coco.NAMES)

    def is_unmistakable(self, has_labels: bool) -> bool:
        return len({head.stride for head in self._heads}) == len(self._heads)

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        parts = [
            self._promising(head, anchors, outputs) for head, anchors in zip(self._heads, self._anchors, strict=True)
        ]
        boxes, scores, classes = map(np.concatenate, zip(*parts, strict=True))
        return self.best_of(boxes, scores, classes, self._iou_threshold)

    def _promising(self, head: _Head, anchors: Array, outputs: Sequence[Array]) -> tuple[Array, Array, Array]:
        """Return the boxes, scores and classes of the anchors whose objectness passes the threshold."""
        grid = outputs[head.output.index][0]  # It becomes [anchor, row, column, value].
        if head.is_planar:
            grid = grid.reshape(len(anchors), -1, *grid.shape[1:]).transpose(0, 2, 3, 1)
        elif grid.ndim == 3:
            grid = grid.reshape(*grid.shape[:2], len(anchors), -1).transpose(2, 0, 1, 3)
        activation: Activation = "sigmoid" if self._are_logits else "none"
        objectness = activate(head.output.dequantize(grid[..., _OBJECTNESS]), activation)
        anchor, row, column = np.nonzero(objectness >= self.threshold)
        raw = head.output.dequantize(grid[anchor, row, column])
        cells = activate(raw, activation)
        if self._is_darknet:
            shifts, growth = cells[:, :2], np.exp(raw[:, 2:4].clip(max=_LARGEST_EXPONENT))
        else:
            shifts, growth = 2 * cells[:, :2] - 0.5, (2 * cells[:, 2:4]) ** 2
        centres = (shifts + np.column_stack([column, row])) * head.stride
        chances = cells[:, _OBJECTNESS + 1 :] * cells[:, _OBJECTNESS, None]
        return corners(np.hstack([centres, growth * anchors[anchor]])), chances.max(axis=1), chances.argmax(axis=1)
