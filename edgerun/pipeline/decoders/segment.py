"""A class for each pixel: from scores for each class, from one foreground score, or given outright."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.options import Fraction
from edgerun.pipeline.decoders.base import DECODERS, Activation, Decoder, LabelledConfig, ModelShape, activate
from edgerun.pipeline.frame import Item, Record
from edgerun.pipeline.geometry import Affine


class SegmentConfig(LabelledConfig, frozen=True, kw_only=True, tag="segment"):
    threshold: Fraction = 0.5
    activation: Activation = "none"


@DECODERS.add(SegmentConfig)
class Segment(Decoder):
    """Class 0 is the background, which is reported only if `classes` asks for it."""

    def __init__(self, config: SegmentConfig, model: ModelShape) -> None:
        super().__init__(config, model, ["mask"])
        self._settings = config
        self._mask = self.require("mask", "[1, height, width, classes]", lambda shape: self._axes(shape) is not None)
        spec = self._mask.spec
        self._order = self._axes(spec.shape) or (0, 1, 2)
        self._channels = (*spec.shape[1:], 1)[self._order[2]]
        self._numbered = self._channels == 1 and spec.dtype.kind in "iu" and not spec.scale
        self._binary = self._channels == 1 and not self._numbered
        if self._binary:
            self.load_labels(config, None, ["foreground"])
            if len(self.labels) == 1:
                self.labels = {0: "background", 1: next(iter(self.labels.values()))}
                self.wanted = None
        else:
            self.load_labels(config, None if self._numbered else self._channels)

    def _axes(self, shape: Shape) -> tuple[int, int, int] | None:
        """Where rows, columns and classes are, once the batch is gone. The mask has the input's proportions."""
        if len(shape) not in (3, 4) or shape[0] != 1:
            return None
        dims, (width, height) = (*shape[1:], 1), self.model.size
        orders = ((0, 1, 2), (1, 2, 0))
        return next((o for o in orders if dims[o[0]] > 1 and abs(dims[o[1]] - dims[o[0]] * width / height) <= 1), None)

    def decode(self, outputs: Sequence[Array], to_frame: Affine, item: Item) -> Record:
        stored = np.atleast_3d(outputs[self._mask.index][0]).transpose(self._order)
        if self._binary:
            chance = activate(self._mask.dequantize(stored[..., 0]), self._settings.activation)
            numbers = (chance >= self._settings.threshold).astype(np.intp)
        else:
            numbers = stored[..., 0].clip(0, 0xFFFF).astype(np.intp) if self._numbered else stored.argmax(axis=2)
        rows, columns = numbers.shape
        to_frame = Affine(self.model.size[0] / columns, 0, 0, 0, self.model.size[1] / rows, 0).then(to_frame)
        pixel_share = abs(to_frame.a * to_frame.e - to_frame.b * to_frame.d) / (item.frame.width * item.frame.height)
        counts, classes = np.bincount(numbers.ravel()), []
        present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        present = present[present > 0 if self.wanted is None else np.isin(present, self.wanted)]
        for number in present.tolist():
            ys, xs = (np.flatnonzero((numbers == number).any(axis=axis)) for axis in (1, 0))
            [box] = to_frame.boxes(np.array([[xs[0], ys[0], xs[-1] + 1, ys[-1] + 1]]))
            box = box.clip(0, [item.frame.width, item.frame.height] * 2).round(1).tolist()
            area = round(min(float(counts[number] * pixel_share), 1.0), 4)
            classes.append({"label": self.label(number), "area": area, "box": box})
        item.masks.append((numbers * np.isin(numbers, present), to_frame))
        return {"classes": classes}
