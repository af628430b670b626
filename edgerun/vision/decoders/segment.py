"""A class for each pixel: from scores for each class, from one foreground score, or given outright."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edgerun.errors import ConfigError
from edgerun.graph import Array, Shape
from edgerun.options import Fraction
from edgerun.vision.decoders.base import DECODERS, Activation, Decoder, LabelledConfig, ModelFacts, Window, activate
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.geometry.shapes import Affine
from edgerun.vision.records import Mask, Record

_MOST_CLASSES = 0xFFFF
_FOREGROUND_THRESHOLD = 0.5
# Where the rows, columns and classes are once the batch is gone: in NHWC, and in NCHW.
_AXIS_ORDERS = ((0, 1, 2), (1, 2, 0))


class SegmentConfig(LabelledConfig, frozen=True, kw_only=True, tag="segment"):
    """The keys of the `segment` decoder."""

    threshold: Fraction | None = None
    activation: Activation | None = None


@DECODERS.add(SegmentConfig)
class Segment(Decoder):
    """Class 0 is the background, which is reported only if `classes` asks for it."""

    def __init__(self, config: SegmentConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["mask"])
        self._config = config
        self._mask = self.require("mask", "[1, height, width, classes]", self._axis_order)
        spec = self._mask.spec
        self._order = self._axis_order(spec.shape) or _AXIS_ORDERS[0]
        channels = (*spec.shape[1:], 1)[self._order[2]]
        holds_integers = (spec.dtype.kind in "iu" and not spec.scale) or self._mask.is_all(Origin.WHOLE_NUMBER)
        self._is_numbered = channels == 1 and holds_integers
        self._is_binary = channels == 1 and not holds_integers
        for_logits: Activation = "sigmoid" if self._is_binary else "softmax"
        self._activation = self.choose_activation(self._mask, config.activation, for_logits)
        if self._is_binary:
            self._load_binary_labels(config)
        else:
            self.load_labels(config, None if self._is_numbered else channels)

    def is_unmistakable(self, has_labels: bool) -> bool:
        """A depth map or a restored picture has the same shape, but has no labels."""
        return len(self.outputs) == 1 and (has_labels or self._is_numbered)

    def is_plausible(self) -> bool:
        """Several outputs that are all maps, each of another size, are a detector's raw heads."""
        sizes = {output.origins.size for output in self.outputs if self._axis_order(output.spec.shape)}
        return len(self.outputs) == 1 or len(sizes) < len(self.outputs)

    def decode(self, outputs: Sequence[Array], window: Window) -> Record:
        numbers = self._class_of_each_cell(np.atleast_3d(outputs[self._mask.index][0]).transpose(self._order))
        rows, columns = numbers.shape
        input_width, input_height = self.model.size
        cells = window._replace(
            to_picture=Affine.scaling(input_width / columns, input_height / rows).then(window.to_picture)
        )
        inside = _inside_picture(numbers.shape, cells)
        counts = np.bincount(numbers[inside])
        present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        present = present[present > 0 if self.wanted is None else np.isin(present, self.wanted)]
        window.details.masks.append(Mask(numbers * np.isin(numbers, present), cells.to_picture))
        return {"classes": [self._describe(n, (numbers == n) & inside, cells) for n in present.tolist()]}

    def _axis_order(self, shape: Shape) -> tuple[int, int, int] | None:
        """Return the order under which the mask has the input's proportions, if there is one."""
        if len(shape) not in (3, 4) or shape[0] != 1:
            return None
        width, height = self.model.size
        for order in _AXIS_ORDERS:
            rows, columns, _ = ((*shape[1:], 1)[axis] for axis in order)
            if rows > 1 and abs(columns - rows * width / height) <= 1:
                return order
        return None

    def _load_binary_labels(self, config: SegmentConfig) -> None:
        if config.activation == "softmax":
            raise ConfigError("activation: the mask has one channel, which softmax would make all 1; use sigmoid")
        self.load_labels(replace(config, classes=None), None, () if self.model.packed_labels else ["foreground"])
        if len(self.labels) == 1:  # It names only the foreground.
            self.labels = {0: "background", 1: next(iter(self.labels.values()))}
        self.class_count = 2
        self.wanted = np.array(self.class_numbers(config.classes or (1,)))

    def _class_of_each_cell(self, stored: Array) -> Array:
        """Reduce [rows, columns, channels] to [rows, columns]."""
        threshold = self._config.threshold
        if self._is_numbered:
            return self._mask.dequantize(stored[..., 0]).round().clip(0, _MOST_CLASSES).astype(np.intp)
        if not self._is_binary and threshold is None:
            return stored.argmax(axis=2)
        best = activate(self._mask.dequantize(stored), self._activation).max(axis=2)
        self.check_scores(best, self._config.activation)
        is_sure = best >= (_FOREGROUND_THRESHOLD if threshold is None else threshold)
        return is_sure.astype(np.intp) if self._is_binary else stored.argmax(axis=2) * is_sure

    def _describe(self, number: int, covered: Array, cells: Window) -> Record:
        rows = np.flatnonzero(covered.any(axis=1))
        columns = np.flatnonzero(covered.any(axis=0))
        box = np.array(cells.to_picture.box(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))
        box = box.clip(0, [cells.picture_width, cells.picture_height] * 2)
        share_of_a_cell = cells.to_picture.area_scale / (cells.picture_width * cells.picture_height)
        area = min(float(np.count_nonzero(covered) * share_of_a_cell), 1.0)
        return {"label": self.label(number), "area": round(area, 4), "box": box.round(1).tolist()}


def _inside_picture(shape: Shape, cells: Window) -> Array:
    """Tell which cells have their centre in the picture, rather than in a letterbox's bars."""
    a, b, c, d, e, f = cells.to_picture
    down = np.arange(shape[0])[:, None] + 0.5
    across = np.arange(shape[1]) + 0.5
    x = a * across + (b * down + c)
    y = d * across + (e * down + f)
    return (x >= 0) & (x < cells.picture_width) & (y >= 0) & (y < cells.picture_height)
