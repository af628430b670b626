"""Where lines of text are, from a map of how likely each pixel is to lie in one.

This is the output of DBNet (Liao and others, 2020), which PP-OCR's detectors are.
"""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array
from edgerun.options import Count
from edgerun.vision.decoders.base import DECODERS, ModelFacts
from edgerun.vision.decoders.detector import Candidates, Detector, DetectorConfig
from edgerun.vision.decoders.origins import Origin
from edgerun.vision.geometry.outlines import signed_area, trace_outlines
from edgerun.vision.geometry.shapes import Affine, Rectangle

# These four are RapidOCR's defaults.
_PIXEL_THRESHOLD = 0.3
_GROWTH = 1.6  # The map shows only a line's core. A box grows by this many times its area over its perimeter.
_THINNEST = 3  # Pixels.
_UPRIGHT_RATIO = 1.5  # A box that is this many times as high as it is wide is read downwards.

_FEWEST_POINTS = 4 * _THINNEST  # Of an outline. A picture's grain can give thousands of smaller specks.
_MOST_OUTLINES = 5000  # Of more, the longest are taken.
_TURNS = np.radians(np.arange(-45, 45, 0.5))  # Those that are tried for a box.
_SCORE_GRID = (24, 6)  # The points at which a box's score is sampled, along it and across it.
_SCORE_POINTS = np.indices(_SCORE_GRID).reshape(2, -1).T + 0.5
_UPSAMPLING_LAYERS = 2  # In DBNet's head. A segmenter of another kind has none, or one for each level.


class TextBoxesConfig(DetectorConfig, frozen=True, kw_only=True, tag="text_boxes"):
    """The keys of the `text_boxes` decoder."""

    max_objects: Count | None = 1000


@DECODERS.add(TextBoxesConfig)
class TextBoxes(Detector):
    """Gives a turned box around each line, in the order of reading."""

    usual_input = {"resize": "letterbox", "color": "bgr", "range": (-1, 1)}
    repeats_edge = True  # The model takes a plain picture between two bars for a line of text.
    long_sides = (320, 640, 960, 1280, 1920)

    def __init__(self, config: TextBoxesConfig, model: ModelFacts) -> None:
        super().__init__(config, model, ["mask"])
        self._sides = model.size[::-1]
        shapes = (1, 1, *self._sides), (1, *self._sides, 1)
        self._map = self.require("mask", str(list(shapes[0])), shapes.__contains__)
        self.load_labels(config, 1, ["text"])

    def is_unmistakable(self, has_labels: bool) -> bool:
        is_dbnet = len(self.model.nodes_named("TRANSPOSE_CONV")) == _UPSAMPLING_LAYERS
        return is_dbnet and not has_labels and self._map.is_all(Origin.PROBABILITY)

    def is_plausible(self) -> bool:
        return self.is_unmistakable(has_labels=False)

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        chances = self._map.real(outputs).reshape(self._sides)
        rows = np.flatnonzero(chances.max(axis=1) > _PIXEL_THRESHOLD)
        if not len(rows):
            return None
        top = max(rows[0] - 1, 0)
        outlines = trace_outlines(chances[top : rows[-1] + 2] - _PIXEL_THRESHOLD)
        offset = np.array([0.5, top + 0.5])
        outlines = sorted((one for one in outlines if len(one) >= _FEWEST_POINTS), key=len)[-_MOST_OUTLINES:]
        cores = [_smallest_rectangle(outline + offset) for outline in outlines if signed_area(outline) > 0]
        scored = [(_score(core, chances), core) for core in cores if min(core.extent) >= _THINNEST]
        best = sorted((pair for pair in scored if pair[0] >= self.threshold), reverse=True)[: self.max_objects]
        if not best:
            return None
        best = [best[i] for i in _reading_order([core for _, core in best])]
        corners = np.array([_along_the_text(_grown(core)).corners() for _, core in best])
        boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        return Candidates(boxes, np.array([score for score, _ in best]), np.zeros(len(best), int), corners=corners)


def _smallest_rectangle(points: Array) -> Rectangle:
    turned = np.outer(np.exp(-1j * _TURNS), points[:, 0] + 1j * points[:, 1])  # As complex numbers, for each turn.
    lows = turned.real.min(axis=1) + 1j * turned.imag.min(axis=1)
    extents = turned.real.max(axis=1) + 1j * turned.imag.max(axis=1) - lows
    best = np.argmin(extents.real * extents.imag)
    centre = (lows[best] + extents[best] / 2) * np.exp(1j * _TURNS[best])
    return Rectangle((centre.real, centre.imag), (extents[best].real, extents[best].imag), _TURNS[best])


def _score(core: Rectangle, chances: Array) -> float:
    columns, rows = Affine.onto(_SCORE_GRID, *core).points(_SCORE_POINTS).astype(int).T
    return float(chances[rows.clip(0, chances.shape[0] - 1), columns.clip(0, chances.shape[1] - 1)].mean())


def _grown(core: Rectangle) -> Rectangle:
    width, height = core.extent
    margin = _GROWTH * width * height / (2 * (width + height))
    return core._replace(extent=(width + 2 * margin, height + 2 * margin))


def _along_the_text(box: Rectangle) -> Rectangle:
    """Return the same box, described so that its width runs in the direction of reading."""
    width, height = box.extent
    return box if height < _UPRIGHT_RATIO * width else Rectangle(box.centre, (height, width), box.turn + math.pi / 2)


def _reading_order(boxes: Sequence[Rectangle]) -> list[int]:
    """Return the indices row by row, and from left to right within a row."""
    rows: list[list[int]] = []
    for i in sorted(range(len(boxes)), key=lambda i: boxes[i].centre[1]):
        if rows and boxes[i].centre[1] - boxes[rows[-1][0]].centre[1] < min(boxes[i].extent):
            rows[-1].append(i)
        else:
            rows.append([i])
    return [i for row in rows for i in sorted(row, key=lambda i: boxes[i].centre[0])]
