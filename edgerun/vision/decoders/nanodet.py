"""NanoDet and PicoDet. Each cell has a score for each class, and a distribution over its distance to each side."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.options import Fraction
from edgerun.vision.decoders import coco
from edgerun.vision.decoders.base import DECODERS, ModelFacts, Output, activate
from edgerun.vision.decoders.detector import IMAGENET_LEVELS, Candidates, Detector, DetectorConfig
from edgerun.vision.decoders.grid import NANODET_STRIDES, around_cells, cell_count, grid_cells
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.decoders.picodet import PICODET_INPUT, PicodetRows, PicodetScores

_BINS = (8, 11, 17)  # For each side, as the published models have them. Bin i stands for i strides.
_SIDES = 4
_BGR_LEVELS = {key: values[::-1] for key, values in IMAGENET_LEVELS.items()}


class NanodetConfig(DetectorConfig, frozen=True, kw_only=True, tag="nanodet"):
    """The keys of the `nanodet` decoder."""

    threshold: Fraction = 0.35
    iou_threshold: Fraction = 0.6


class Nanodet(Detector):
    """Decodes two outputs for each stride, or NanoDet-Plus's one table for all."""

    usual_input: Mapping[str, object] = {"resize": "stretch", "color": "bgr", **_BGR_LEVELS}

    def __init__(self, config: NanodetConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ())
        self._iou_threshold = config.iou_threshold
        is_joined = len(self.outputs) == 1
        self._scores: list[Output] = []
        self._distances: list[Output] = []
        strides = self._find_table() if is_joined else self._find_levels()
        has_all_strides = len(strides) == len(NANODET_STRIDES)
        is_plus = is_joined and has_all_strides  # It measures from a cell's corner, not its centre.
        top_lefts, self._sides = grid_cells(model.size, strides)
        self._points = top_lefts + (0 if is_plus else self._sides / 2)
        self._are_logits = bool(np.isin(self._scores[0].origins[..., 0], (Origin.LAYER, Origin.LOGIT)).all())
        if not is_joined and has_all_strides:  # It is PicoDet.
            self.usual_input = PICODET_INPUT
        self.load_labels(config, self._class_count)

    def _find_table(self) -> Sequence[int]:
        choices = NANODET_STRIDES[:3], NANODET_STRIDES
        by_count = {cell_count(self.model.size, strides): strides for strides in choices}

        def fits(shape: Shape) -> bool:
            return len(shape) == 3 and shape[0] == 1 and shape[1] in by_count and shape[2] > _SIDES * _BINS[0]

        table = self.require("table", "[1, cells, classes + 32]", fits)
        self._scores = self._distances = [table]
        is_score = (table.origins[0] == Origin.PROBABILITY).all(axis=0)
        self._bins = next((n for n in _BINS if is_score[: -_SIDES * n].all() and is_score[0]), _BINS[0])
        self._class_count = len(is_score) - _SIDES * self._bins
        self._is_sure = bool(is_score[: self._class_count].all() and not is_score[self._class_count :].any())
        return by_count[table.spec.shape[1]]

    def _find_levels(self) -> Sequence[int]:
        strides = NANODET_STRIDES[: len(self.outputs) // 2]
        for stride in strides:
            cells = cell_count(self.model.size, [stride])
            pair = [one for one in self.outputs if one.spec.shape[:-1] == (1, cells)]
            # If both have the width of distances, the scores are those with an activation, or else the first.
            pair.sort(key=lambda one: (one.spec.shape[2] / _SIDES in _BINS, one.is_all(Origin.LAYER, Origin.LOGIT)))
            if len(pair) != 2 or pair[1].spec.shape[2] / _SIDES not in _BINS:
                raise self.misfit(f"[1, {cells}, classes] and [1, {cells}, 32] for the stride {stride}")
            self._scores.append(pair[0])
            self._distances.append(pair[1])
        widths = {(a.spec.shape[2], b.spec.shape[2]) for a, b in zip(self._scores, self._distances, strict=True)}
        if len(widths) != 1:
            raise self.misfit("the same classes at each stride")
        [(self._class_count, distance_count)] = widths
        self._bins = distance_count // _SIDES
        self._is_sure = len(self.outputs) == 2 * len(strides)
        return strides

    def may_be_coco(self, count: int | None) -> bool:
        return count == len(coco.NAMES)

    def is_unmistakable(self, has_labels: bool) -> bool:
        return self._is_sure

    def is_plausible(self) -> bool:
        return self._is_sure

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        chances = np.concatenate([level.real(outputs)[0, :, : self._class_count] for level in self._scores])
        scores = activate(chances.max(axis=1), "sigmoid" if self._are_logits else "none")
        self.require_probabilities(scores)
        cells = np.flatnonzero(scores >= self.threshold)
        logits = np.concatenate([level.real(outputs)[0, :, -_SIDES * self._bins :] for level in self._distances])
        distances = activate(logits[cells].reshape(-1, _SIDES, self._bins), "softmax") @ np.arange(self._bins)
        boxes = around_cells(self._points[cells], distances * self._sides[cells])
        return self.best_of(boxes, scores[cells], chances[cells].argmax(axis=1), self._iou_threshold)


@DECODERS.add(NanodetConfig)
def nanodet(config: NanodetConfig, model: ModelFacts) -> Detector:
    shapes = [spec.shape for spec in model.outputs]
    if len(shapes) == 2 and any(len(shape) == 2 for shape in shapes):
        return PicodetRows(config, model, config.iou_threshold)
    if len(shapes) == 2 and any(shape[2:] == (_SIDES,) for shape in shapes):
        return PicodetScores(config, model, config.iou_threshold)
    return Nanodet(config, model)
