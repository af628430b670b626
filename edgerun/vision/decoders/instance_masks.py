"""A mask for each object, as a weighted sum of prototypes that all of a picture's objects share."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array, Shape
from edgerun.vision.decoders.base import Output
from edgerun.vision.geometry.outlines import signed_area, thin, trace_outlines

_PROTOTYPE_STRIDES = (4, 2, 8, 1)  # Pixels of the input for each of a prototype's cells, the usual one first.
_TOLERANCE = 0.1  # Of a cell: how far from straight an outline may be where a point is dropped.
_LEAST_AREA = 1  # Square pixels of the input.


def prototype_axis(shape: Shape, size: tuple[int, int]) -> int | None:
    """Return the axis that counts the prototypes, or None if this is no stack of maps of the input."""
    width, height = size
    for stride in _PROTOTYPE_STRIDES if len(shape) == 4 and shape[0] == 1 else ():
        cells = math.ceil(height / stride), math.ceil(width / stride)
        if shape[2:] == cells:
            return 1
        if shape[1:3] == cells:
            return 3
    return None


class Prototypes:
    """The basis from which each object's mask is mixed."""

    def __init__(self, output: Output, size: tuple[int, int]) -> None:
        self._output = output
        self._size = size
        self._axis = prototype_axis(output.spec.shape, size) or 1
        self.count = output.spec.shape[self._axis]

    def outlines(self, outputs: Sequence[Array], weights: Array, box: Array) -> list[Array]:
        """Return one object's polygons in the input's pixels, largest first. Holes are left out."""
        maps = np.moveaxis(outputs[self._output.index][0], self._axis - 1, 0)
        cell_size = np.divide(self._size, maps.shape[:0:-1])
        top_left, bottom_right = np.clip(np.nan_to_num(box).reshape(2, 2), 0, self._size)

        # Only the cells whose centres surround the box are summed.
        first = np.floor(top_left / cell_size - 0.5).astype(int)
        last = np.maximum(np.ceil(bottom_right / cell_size - 0.5).astype(int), first)
        left, top = np.maximum(first, 0)
        inside = maps[:, top : max(last[1], 0) + 1, left : max(last[0], 0) + 1]
        logits = np.einsum("p,pyx->yx", weights, self._output.dequantize(inside))
        # At the input's edge, a mask goes on for the half cell past the last centre.
        logits = np.pad(logits, 1, mode="edge")
        origin = np.array([left, top]) - 0.5

        polygons = [np.clip((loop + origin) * cell_size, top_left, bottom_right) for loop in trace_outlines(logits)]
        by_area = sorted(((signed_area(polygon), polygon) for polygon in polygons), key=lambda pair: -pair[0])
        return [thin(polygon, _TOLERANCE * cell_size.min()) for area, polygon in by_area if area >= _LEAST_AREA]
