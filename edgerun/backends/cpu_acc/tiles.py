"""Loops over tiles, with the tiles at the edges peeled off so that the inner ones test nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from edgerun.backends.cpu_acc.kernel import Kernel, Operand, Span
from edgerun.codegen.function import Function
from edgerun.codegen.values import Index
from edgerun.lowering.layers import Windowed
from edgerun.ops.window import Slide


def blocks(f: Function, part: Index, total: int, size: int) -> Iterator[tuple[Index, int]]:
    """The start and length of block `part` of `total` items; the body is generated again for a shorter last one."""
    whole, rest = divmod(total, size)
    if not whole or not rest:
        yield (part * size if whole > 1 else 0), min(size, total)
        return
    with f.when(f.index(part) < whole):
        yield (part * size if whole > 1 else 0), size
    with f.when(f.index(part) >= whole):
        yield whole * size, rest


class ColumnTile(NamedTuple):
    """Neighbouring outputs of a row. inside[i][tap] says whether that tap of output i falls within the input."""

    inside: tuple[tuple[bool, ...], ...]

    @property
    def width(self) -> int:
        return len(self.inside)


def even_widths(total: int, widest: int, unit: int = 1) -> list[int]:
    """The fewest widths up to `widest`, as equal as multiples of `unit` can be, that add up to `total`."""
    units = -(-total // unit)
    count = -(-units // (widest // unit))
    widths = [(units // count + (i < units % count)) * unit for i in range(count)]
    widths[-1] -= units * unit - total
    return widths


def column_tiles(f: Function, slide: Slide, widths: Sequence[int]) -> Iterator[tuple[Index, ColumnTile]]:
    """Yield each tile's first column, in a loop for each stretch of tiles that are alike."""
    taps = np.arange(slide.taps) * slide.dilation
    positions = np.arange(slide.count)[:, None] * slide.stride - slide.before + taps
    inside = list(map(tuple, ((positions >= 0) & (positions < slide.size)).tolist()))
    starts = np.cumsum([0, *widths]).tolist()
    tiles = (ColumnTile(tuple(inside[start : start + width])) for start, width in zip(starts, widths, strict=False))
    start = 0
    for tile, alike in groupby(tiles):
        stop = start + tile.width * len(list(alike))
        for column in f.range(start, stop, tile.width):
            yield column, tile
        start = stop


class Image:
    """The input of a windowed layer, and the rows of output that a call covers. Images of a batch follow on."""

    def __init__(self, k: Kernel, layer: Windowed) -> None:
        self._k, self._slide = k, layer.rows
        self.operand = k.operand(layer.x).with_rank(4)
        self.batch, _, _, self.channels = self.operand.shape
        self.pitch = self.operand.strides[2]
        self.total_rows = self.batch * layer.rows.count

    def row_tiles(self, height: int) -> Iterator[tuple[Index, Index]]:
        """The image and first row of each tile. The last tile moves up to overlap, rather than be shorter."""
        f, (start, stop) = self._k.f, self._k.rows
        assert height == 1 or self.batch == 1
        if self.total_rows == height:
            yield 0, 0
            return
        for row in f.range(start, stop, height):
            first = f.index(row).minimum(stop - height) if height > 1 else row
            yield divmod(first, self._slide.count) if self.batch > 1 else (0, first)

    def row(self, image: Index, y: Index, fill: float | None) -> Operand:
        """An input row as [columns, channels]. Given `fill`, a row of that takes the place of one outside."""
        x = self.operand
        row = Operand(x.at(image, y), x.shape[2:], x.strides[2:])
        if fill is None or not self._slide.padded:
            return row
        reach = (x.shape[2] - 1) * self.pitch
        filler = self._k.constant(np.full(abs(reach) + self.channels, fill, x.pointer.dtype)) + max(-reach, 0)
        return replace(row, pointer=filler.unless(self._k.f.index(y).within(self._slide.size), row.pointer))

    def reach(self) -> Callable[[int, int], Span] | None:
        slide = self._slide

        def rows_read(start: int, stop: int) -> Span:
            low, high = slide.position(start, 0), slide.position(stop - 1, slide.taps - 1) + 1
            return min(max(low, 0), slide.size - 1), max(min(high, slide.size), 1)

        return rows_read if self.batch == 1 else None
