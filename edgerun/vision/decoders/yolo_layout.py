"""How a YOLO's table of boxes is laid out, as its shape and its file's metadata tell.

A row is a box, then the values in `Layout.version`'s comment, then any keypoints, angle or mask weights.
"""

from typing import Literal, NamedTuple

from edgerun.formats.metadata import Ultralytics
from edgerun.graph import Array, Shape
from edgerun.vision.decoders.base import Output
from edgerun.vision.decoders.grid import YOLO_STRIDES, cell_count
from edgerun.vision.decoders.origins import Origin

BOX_VALUES = 4
USUAL_END_TO_END_ROWS = 300
_V5_BOXES_PER_CELL = 3
_END_TO_END_VALUES = 6  # A box, a score and a class number.


class Layout(NamedTuple):
    """Which columns of a YOLO's output hold what."""

    # v5 has an objectness and a score for each class, and v8 only the scores. End to end has a score and a class.
    version: Literal["v5", "v8", "end to end"]
    transposed: bool = False  # Whether the boxes run along the last axis.

    @property
    def first_class(self) -> int:
        return BOX_VALUES + (self.version == "v5")

    def as_table(self, output: Array) -> Array:
        """View the output with a row for each box."""
        return output[0].T if self.transposed else output[0]


def recognize_layout(shape: Shape, size: tuple[int, int], extras: int, export: Ultralytics | None) -> Layout | None:
    """Return the layout of an output whose rows end in `extras` further values, or None if it is no such table."""
    if len(shape) != 3 or shape[0] != 1:
        return None
    fits_end_to_end = shape[2] == _END_TO_END_VALUES + extras
    # The usual number of rows comes first, since at 320 x 192 it is also a count of cells.
    if fits_end_to_end and (shape[1] == USUAL_END_TO_END_ROWS or (export is not None and export.is_suppressed)):
        return Layout("end to end")
    cells = [cell_count(size, strides) for strides in YOLO_STRIDES]
    for transposed in (True, False):
        boxes, columns = (shape[2], shape[1]) if transposed else shape[1:]
        if boxes in cells and columns > BOX_VALUES + extras:
            return Layout("v8", transposed)
        if boxes / _V5_BOXES_PER_CELL in cells and columns > BOX_VALUES + 1 + extras:
            return Layout("v5", transposed)
    if fits_end_to_end:
        return Layout("end to end")
    # A model with strides of its own is known by its number of classes.
    is_stated = export is not None and shape[1] == BOX_VALUES + len(export.names) + extras
    return Layout("v8", transposed=True) if is_stated else None


def objectness_of(output: Output, layout: Layout, extras: int = 0) -> Literal["constant", "learnt"] | None:
    """Tell from the graph whether the value after each box is an objectness, and not the first class's score.

    YOLOv6 writes a constant 1 there. YOLOX has a layer for it, apart from the one that scores all the classes.
    """
    origins = layout.as_table(output.origins)
    classes = slice(BOX_VALUES + 1, origins.shape[1] - extras)
    if not origins[:, classes].size or (origins[:, classes] != Origin.PROBABILITY).any():
        return None
    if (origins[:, BOX_VALUES] == Origin.CONSTANT).all():
        return "constant"
    if output.ancestry is None:
        return None
    producers = layout.as_table(output.ancestry.producers())
    first_class = producers[:, BOX_VALUES + 1]
    is_apart = (producers[:, BOX_VALUES] != first_class).all() and (first_class == producers[:, classes].T).all()
    return "learnt" if is_apart else None


def has_sigmoid_boxes(origins: Array) -> bool:
    """Return whether the rows of a table start with a box from a sigmoid. That is a DETR's, as a centre and a size."""
    return origins.ndim == 3 and bool((origins[..., :BOX_VALUES] == Origin.PROBABILITY).all())


def expected_shapes(size: tuple[int, int], extras: int) -> str:
    cells = cell_count(size, YOLO_STRIDES[0])
    more = f" + {extras}" if extras else ""
    v5 = f"[1, {_V5_BOXES_PER_CELL * cells}, 5 + classes{more}]"
    return f"{v5}, [1, 4 + classes{more}, {cells}] or [1, n, {_END_TO_END_VALUES + extras}]"
