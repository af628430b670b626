"""Which pixels of which earlier layers each pixel of a layer reads.

Views and joins are only addresses by now, so a layer reads whatever was written to the memory of its operands. To find
that for any strides, the writer's pixel numbers are written to an array, which is then viewed as the reader views it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from edgerun.backends.cpu_acc.kernels.parts.change_layers import Footprint, Ranges
from edgerun.backends.cpu_acc.kernels.parts.winograd_layer import Winograd
from edgerun.graph import Array, Tensor
from edgerun.lowering.layers import Blend, Compute, Take, Windowed
from edgerun.lowering.strided import Strided
from edgerun.ops.window import Slide

_UNWRITTEN = -1  # In place of a pixel's number.


class Grid(NamedTuple):
    """A region of memory seen as an image. What lies along its other axes belongs to one pixel."""

    geometry: Strided
    row_axis: int = 1
    column_axis: int = 2

    @classmethod
    def one_pixel(cls, geometry: Strided) -> "Grid":
        return cls(Strided((1, 1, 1, *geometry.shape), (0, 0, 0, *geometry.strides), geometry.offset))

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.geometry.shape[self.row_axis], self.geometry.shape[self.column_axis]

    def pixels_first(self) -> Strided:
        """Return the same positions as [1, rows, columns, ...]."""
        geometry = self.geometry
        others = [axis for axis in range(len(geometry.shape)) if axis not in (self.row_axis, self.column_axis)]
        order = [self.row_axis, self.column_axis, *others]
        shape = (1, *(geometry.shape[axis] for axis in order))
        return Strided(shape, (0, *(geometry.strides[axis] for axis in order)), geometry.offset)


class Overlap:
    """The pixels of a written grid, as an operand in the same memory finds them along each of its axes."""

    def __init__(self, written: Grid, operand: Strided, rank: int) -> None:
        """The operand is given leading axes of length 1 until it has `rank`."""
        self._size = written.size
        self._shape = (1,) * (rank - len(operand.shape)) + operand.shape
        source = written.pixels_first()
        operand = operand.broadcast(self._shape)
        unit = _common_unit(source, operand)
        rows, columns = self._size
        numbers = np.arange(rows * columns, dtype=np.int32).reshape(1, rows, columns, *[1] * (len(source.shape) - 3))
        memory = np.full(max(source.span[1], operand.span[1]) // unit + 1, _UNWRITTEN, np.int32)
        _view(memory, source, unit)[...] = numbers
        self._numbers = _view(memory, operand, unit)

    def __bool__(self) -> bool:
        return bool((self._numbers != _UNWRITTEN).any())

    def rows_along(self, axis: int) -> Ranges:
        return self._along(axis, self._numbers // self._size[1], self._size[0])

    def columns_along(self, axis: int) -> Ranges:
        return self._along(axis, self._numbers % self._size[1], self._size[1])

    def _along(self, axis: int, positions: Array, size: int) -> Ranges:
        others = tuple(other for other in range(positions.ndim) if other != axis)
        is_written = self._numbers != _UNWRITTEN
        starts = positions.min(others, where=is_written, initial=size)
        stops = positions.max(others, where=is_written, initial=-1) + 1
        repeats = self._shape[axis] // len(starts)  # The last axis was counted in units.
        return Ranges(starts.repeat(repeats), stops.repeat(repeats), size)

    def image_axes(self) -> tuple[int, int] | None:
        """Return the operand's axes that follow the written rows and columns, if it has two such."""
        axes = range(len(self._shape))
        row_axis = max(axes, key=lambda axis: len(set(self.rows_along(axis).starts)))
        column_axis = max(axes, key=lambda axis: len(set(self.columns_along(axis).starts)))
        return (row_axis, column_axis) if row_axis < column_axis else None


def _common_unit(source: Strided, operand: Strided) -> int:
    """Return a number of elements that the two only ever share or pass over together. It keeps the arrays small."""
    if len(source.shape) <= 3 or not operand.shape or source.strides[-1] != 1 or operand.strides[-1] != 1:
        return 1
    numbers = [number for one in (source, operand) for number in (one.offset, one.shape[-1], *one.strides[:-1])]
    return math.gcd(*numbers)


def _view(memory: Array, geometry: Strided, unit: int) -> Array:
    shape = list(geometry.shape)
    strides = [stride // unit for stride in geometry.strides]
    if unit > 1:
        shape[-1] //= unit
        strides[-1] = 1
    return as_strided(memory[geometry.offset // unit :], shape, [stride * memory.itemsize for stride in strides])


def footprint(layer: Compute, grid: Grid, x: Tensor, overlap: Overlap) -> Footprint:
    """Return the written pixels that each pixel of the layer's `grid` reads through `x`."""
    rows = _reads_along(layer, x, grid.row_axis).then(overlap.rows_along(grid.row_axis))
    columns = _reads_along(layer, x, grid.column_axis).then(overlap.columns_along(grid.column_axis))
    return Footprint(rows, columns)


def _reads_along(layer: Compute, x: Tensor, axis: int) -> Ranges:
    """Return the positions in `x` that each position of the output reads, along one of the output's axes."""
    count = layer.output.shape[axis]
    size = ((1,) * (layer.output.rank - x.rank) + x.shape)[axis]
    in_formula = Ranges.same(size) if size == count else Ranges.all(count, size)
    if x not in layer.operands:
        return in_formula
    if isinstance(layer, Windowed):
        starts, stops = _windows(layer, layer.rows if axis == 1 else layer.columns)
    elif isinstance(layer, Take) and axis == layer.axis:
        starts = layer.indices.array.clip(0, size - 1)
        stops = starts + 1
    elif isinstance(layer, Blend) and axis == layer.axis:
        starts, stops = np.minimum(layer.lower, layer.upper), np.maximum(layer.lower, layer.upper) + 1
    else:
        return in_formula
    if x in layer.value.tensors():  # As in a residual sum.
        starts, stops = np.minimum(starts, in_formula.starts), np.maximum(stops, in_formula.stops)
    return Ranges(starts.clip(0, size), stops.clip(0, size), size)


def _windows(layer: Windowed, slide: Slide) -> tuple[Array, Array]:
    """Return the start and the stop of the inputs on which each output depends."""
    first = last = np.arange(slide.count)
    if isinstance(layer, Winograd) and layer.x.dtype.kind == "f" and (side := layer.tiling.form.outputs) > 2:
        first = first // side * side  # Each result of so large a patch is rounded together with all of its inputs.
        last = first + side - 1
    starts = first * slide.stride - slide.before
    return starts, last * slide.stride - slide.before + (slide.taps - 1) * slide.dilation + 1
