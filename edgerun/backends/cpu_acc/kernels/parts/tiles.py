"""Loops over the tiles of a windowed layer. Those at the edges get code of their own, so the others test nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Operand, Reach, Span
from edgerun.backends.cpu_acc.kernels.parts.masks import MaskRows
from edgerun.codegen.function import Function
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import Index
from edgerun.integers import ceil_div
from edgerun.lowering.layers import Windowed
from edgerun.ops.window import Slide


class ColumnTile(NamedTuple):
    """Neighbouring outputs of a row. `inside[column][tap]` says whether that tap reads the input and not padding."""

    inside: tuple[tuple[bool, ...], ...]

    @property
    def width(self) -> int:
        return len(self.inside)


def even_widths(total: int, widest: int, unit: int = 1) -> list[int]:
    """Cut `total` into the fewest widths of at most `widest`, as nearly equal as multiples of `unit` can be.

    The last width is cut short if `total` is no multiple of `unit`.
    """
    units = ceil_div(total, unit)
    tiles = ceil_div(units, widest // unit)
    units_per_tile, wider_tiles = divmod(units, tiles)
    widths = [(units_per_tile + 1) * unit] * wider_tiles + [units_per_tile * unit] * (tiles - wider_tiles)
    widths[-1] -= units * unit - total
    return widths


def column_tiles(
    function: Function, slide: Slide, widths: Sequence[int], wanted: MaskRows | None
) -> Iterator[tuple[Index, ColumnTile]]:
    """Yield the first column of each tile of a row, and the tile. Neighbouring tiles that are alike share a loop.

    With `wanted`, that loop puts its tiles where they cover the wanted columns, and leaves out the rest.
    """
    window_starts = np.arange(slide.count) * slide.stride - slide.before
    positions = window_starts[:, None] + np.arange(slide.taps) * slide.dilation  # [output column, tap]
    is_inside = (positions >= 0) & (positions < slide.size)
    inside = [tuple(taps) for taps in is_inside.tolist()]
    tiles = [ColumnTile(tuple(inside[start:stop])) for start, stop in pairwise(accumulate(widths, initial=0))]

    start = 0
    for tile, alike in groupby(tiles):
        stop = start + tile.width * len(list(alike))
        columns = function.range(start, stop, tile.width) if wanted is None else wanted.tiles(start, stop, tile.width)
        for column in columns:
            yield column, tile
        start = stop


class Image:
    """The input of a windowed layer, and the loop over the rows of output that one call computes.

    The output rows of a batch are numbered through, one image after another.
    """

    def __init__(self, kernel: Kernel, layer: Windowed) -> None:
        self._kernel = kernel
        self._slide = layer.rows
        self._operand = kernel.operand(layer.x).with_rank(4)
        self.batch, _, self._width, self.channels = self._operand.shape
        self.pixel_stride = self._operand.strides[2]  # Elements from one pixel of a row to the next.
        self.output_rows = self.batch * layer.rows.count

    def rows_and_parts(self, height: int, rows_first: bool) -> Iterator[tuple[tuple[Index, Index], Index]]:
        """Nest the loops over the call's `row_tiles` and over its parts. With `rows_first`, the former is outside."""
        function = self._kernel.function
        if rows_first:
            for rows in self.row_tiles(height):
                for part in function.range(*self._kernel.parts):
                    yield rows, part
        else:
            for part in function.range(*self._kernel.parts):
                for rows in self.row_tiles(height):
                    yield rows, part

    def row_tiles(self, height: int) -> Iterator[tuple[Index, Index]]:
        """Loop over the call's rows in tiles of `height`, and yield the image and the first row of each.

        A last tile that would stick out moves up to overlap the one before it.
        """
        assert height == 1 or self.batch == 1
        if self.output_rows == height:
            yield 0, 0
            return
        function = self._kernel.function
        start, stop = self._kernel.rows
        for row in function.range(start, stop, height):
            if self.batch > 1:
                yield divmod(row, self._slide.count)
            elif height > 1:
                yield 0, function.index(row).minimum(stop - height)
            else:
                yield 0, row

    def row(self, image: Index, input_row: Index, fill: float | None) -> Operand:
        """Return a row of the input as [column, channel].

        If it lies above or below the image, a constant row of `fill` takes its place. With `fill` of None, the caller
        must know that it lies inside.
        """
        operand = self._operand
        row = Operand(operand.at(image, input_row), operand.shape[2:], operand.strides[2:])
        if fill is None or not self._slide.padded:
            return row
        padding = self._constant_row(fill)
        is_inside = self._kernel.function.index(input_row).within(self._slide.size)
        return replace(row, pointer=padding.unless(is_inside, row.pointer))

    def _constant_row(self, fill: float) -> Pointer:
        """Return the first pixel of a row of `fill` that has the input's strides, which may be negative."""
        to_last_pixel = (self._width - 1) * self.pixel_stride
        elements = np.full(abs(to_last_pixel) + self.channels, fill, self._operand.pointer.dtype)
        return self._kernel.constant(elements) + max(-to_last_pixel, 0)

    def reach(self) -> Reach | None:
        """Return the function that gives the input rows which some output rows read, or None for a batch."""
        if self.batch > 1:
            return None
        slide = self._slide

        def rows_read(start: int, stop: int) -> Span:
            first = slide.position(start, 0)
            last = slide.position(stop - 1, slide.taps - 1)
            return _clamp(first, 0, slide.size - 1), _clamp(last, 0, slide.size - 1) + 1

        return rows_read


def _clamp(number: int, low: int, high: int) -> int:
    return min(max(number, low), high)
