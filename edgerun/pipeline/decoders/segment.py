"""A class for each pixel: from scores for each class, from one foreground score, or given outright."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edgerun.errors import ConfigError
from edgerun.graph import Array, Shape
from edgerun.options import Fraction
from edgerun.pipeline.decoders.base import DECODERS, Activation, Decoder, LabelledConfig, ModelShape, activate
from edgerun.pipeline.frame import Frame, Item, Record
from edgerun.pipeline.geometry import Affine


class SegmentConfig(LabelledConfig, frozen=True, kw_only=True, tag="segment"):
    threshold: Fraction | None = None
    activation: Activation = "none"


def _inside(to_frame: Affine, shape: Shape, frame: Frame) -> Array:
    """Which cells have their centre in the frame, rather than in a letterbox's bars."""
    v, u = np.arange(shape[0])[:, None] + 0.5, np.arange(shape[1]) + 0.5
    x, y = to_frame.a * u + (to_frame.b * v + to_frame.c), to_frame.d * u + (to_frame.e * v + to_frame.f)
    return (x >= 0) & (x < frame.width) & (y >= 0) & (y < frame.height)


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
            if config.activation == "softmax":
                raise ConfigError("activation: the mask has one channel, which softmax would make all 1; use sigmoid")
            self.load_labels(replace(config, classes=None), None, () if model.packed_labels else ["foreground"])
            if len(self.labels) == 1:  # It names only the foreground.
                self.labels = {0: "background", 1: next(iter(self.labels.values()))}
            self.class_count = 2
            self.wanted = np.array(self.class_numbers(config.classes or (1,)))
        else:
            self.load_labels(config, None if self._numbered else self._channels)

    def _axes(self, shape: Shape) -> tuple[int, int, int] | None:
        """Where rows, columns and classes are, once the batch is gone. The mask has the input's proportions."""
        if len(shape) not in (3, 4) or shape[0] != 1:
            return None
        dims, (width, height) = (*shape[1:], 1), self.model.size
        orders = ((0, 1, 2), (1, 2, 0))
        return next((o for o in orders if dims[o[0]] > 1 and abs(dims[o[1]] - dims[o[0]] * width / height) <= 1), None)

    def _numbers(self, stored: Array) -> Array:
        """The class of each cell of [rows, columns, channels]."""
        threshold, activation = self._settings.threshold, self._settings.activation
        if self._numbered:
            return stored[..., 0].clip(0, 0xFFFF).astype(np.intp)
        if not self._binary and threshold is None:
            return stored.argmax(axis=2)
        best = activate(self._mask.dequantize(stored), activation).max(axis=2)
        sure = best >= (0.5 if threshold is None else threshold)
        return sure.astype(np.intp) if self._binary else stored.argmax(axis=2) * sure

    def decode(self, outputs: Sequence[Array], to_frame: Affine, item: Item) -> Record:
        numbers = self._numbers(np.atleast_3d(outputs[self._mask.index][0]).transpose(self._order))
        rows, columns = numbers.shape
        to_frame = Affine(self.model.size[0] / columns, 0, 0, 0, self.model.size[1] / rows, 0).then(to_frame)
        pixel_share = abs(to_frame.a * to_frame.e - to_frame.b * to_frame.d) / (item.frame.width * item.frame.height)
        inside = _inside(to_frame, numbers.shape, item.frame)
        counts, classes = np.bincount(numbers[inside]), []
        present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        present = present[present > 0 if self.wanted is None else np.isin(present, self.wanted)]
        for number in present.tolist():
            cells = (numbers == number) & inside
            ys, xs = (np.flatnonzero(cells.any(axis=axis)) for axis in (1, 0))
            box = np.array(to_frame.box(xs[0], ys[0], xs[-1] + 1, ys[-1] + 1))
            box = box.clip(0, [item.frame.width, item.frame.height] * 2).round(1).tolist()
            area = round(min(float(counts[number] * pixel_share), 1.0), 4)
            classes.append({"label": self.label(number), "area": area, "box": box})
        item.masks.append((numbers * np.isin(numbers, present), to_frame))
        return {"classes": classes}
