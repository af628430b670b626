"""Convolutions and fully connected layers: a register tile of pixels by output channels, over packed weights."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby, product

import numpy as np

from edgerun.backends.cpu_acc.conv_tiling import Problem, choose_tiling, pack_bias, pack_weights, step_starts
from edgerun.backends.cpu_acc.formula import Formula
from edgerun.backends.cpu_acc.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.runs import Run
from edgerun.backends.cpu_acc.tiles import ColumnTile, Image, blocks, column_tiles, even_widths
from edgerun.backends.cpu_acc.weights import load_weights, narrow
from edgerun.codegen.function import State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.simd import dot, dot_operand
from edgerun.codegen.values import F32, I16, I32, I64, Index, concat
from edgerun.lowering.layers import Conv

_LINE_BYTES = 64
_WORTH_PREFETCHING = 16 * 1024  # Weights. Fetching fewer is no part of a layer's time.
Pixel = tuple[int, int]  # Row and column within a tile.


@generate.register
def conv(layer: Conv, k: Kernel) -> Work:
    return _Conv(layer, k).generate()


class _Conv:
    def __init__(self, layer: Conv, k: Kernel) -> None:
        self.layer, self.k, self.f = layer, k, k.f
        self.image, self.formula = Image(k, layer), Formula(k, layer, 4)
        outputs, rows, columns, self.depth = layer.weights.shape
        self.groups = self.image.channels // self.depth
        self.outputs = outputs // self.groups
        dtype, group = (F32, 1) if layer.x.dtype == F32 else dot_operand(k.target, layer.x.dtype)

        # Where a window's row is contiguous in memory, the inner loop runs along all of it.
        contiguous = self.image.pitch == self.depth and layer.columns.dilation == 1
        self.merged = columns > 1 and contiguous and not (layer.columns.padded and self.depth % group)
        spans, self.length = (rows, columns * self.depth) if self.merged else (rows * columns, self.depth)
        divisible = self.depth if self.merged and layer.columns.padded else 0
        shape = self.image.total_rows, layer.columns.count, self.outputs, spans, self.length
        self.tiling = choose_tiling(Problem(dtype, *shape, divisible, self.image.batch == 1), k.target)
        self.starts = step_starts(self.length, self.tiling.step)
        self.weight_lanes = k.lanes() * group
        # Arm multiplies by a lane of a register, so it loads a vector of inputs for several steps.
        self.by_lane = 1 if k.target.is_x86 else k.lanes(layer.x.dtype) // self.tiling.step
        self._ahead: Index | None = None

        weights = layer.weights.astype(dtype, copy=False).reshape(self.groups, self.outputs, spans, self.length)
        packed = pack_weights(weights, self.tiling, k.lanes())
        self.weights = k.constant(narrow(packed, k.weight_format) if dtype == F32 else packed)
        self.weights_per_group, self.weights_per_output = packed.shape[1], spans * len(self.starts) * self.tiling.step
        bias = layer.bias
        if layer.zero_point:
            bias = (bias - layer.zero_point * layer.weights.sum(axis=(1, 2, 3), dtype=np.int64)).astype(np.int32)
        bias = pack_bias(bias.reshape(self.groups, -1), self.tiling, k.lanes())
        self.bias, self.bias_per_group = k.constant(bias), bias.shape[1]

    def generate(self) -> Work:
        tiling, f = self.tiling, self.f
        per_group = -(-self.outputs // tiling.block)
        widths = even_widths(self.layer.columns.count, tiling.width)
        for part in f.range(*self.k.parts):
            group, block = divmod(part, per_group) if self.groups > 1 else (0, part)
            for first, channels in blocks(f, block, self.outputs, tiling.block):
                for image, row in self.image.row_tiles(tiling.height):
                    for column, tile in column_tiles(f, self.layer.columns, widths):
                        self._tile((image, row, column), tile, group, first, channels)
        halved = self.layer.x.dtype == F32 and self.weights.dtype != F32
        note = f"convolution and fully connected weights are stored as {self.k.weight_format}" if halved else ""
        cycles = tiling.cycles * self.groups + self.formula.cycles
        return Work(cycles, self.image.total_rows, self.groups * per_group, tiling.height, self.image.reach(), note)

    def _tile(
        self, corner: tuple[Index, Index, Index], tile: ColumnTile, group: Index, first: Index, channels: int
    ) -> None:
        layer, tiling, f, lanes = self.layer, self.tiling, self.f, self.k.lanes()
        image, row, column = corner
        vectors = -(-channels * tiling.fold // lanes)
        pixels = list(product(range(tiling.height), range(tile.width)))
        bias = self.bias + group * self.bias_per_group + first * tiling.fold
        sums: State = {(pixel, v): (bias + v * lanes).load(lanes) for pixel in pixels for v in range(vectors)}
        weights = self.weights + group * self.weights_per_group + first * self.weights_per_output
        per_step = vectors * self.weight_lanes
        per_row = per_step * len(self.starts) * (1 if self.merged else layer.columns.taps)
        self._ahead = self._prefetch_distance(row, column, vectors)

        # A row outside the image adds nothing, unless its zeros are stored as something else.
        skips = layer.rows.padded and tiling.height == 1 and not layer.zero_point
        for tap_row in f.range(0, layer.rows.taps, state=sums):
            ys = [
                (row + i) * layer.rows.stride + tap_row * layer.rows.dilation - layer.rows.before
                for i in range(tiling.height)
            ]
            with f.when(f.index(ys[0]).within(layer.rows.size), sums) if skips else nullcontext():
                lines = [self.image.row(image, y, None if skips else layer.zero_point).pointer for y in ys]
                origin = (column * layer.columns.stride - layer.columns.before) * self.image.pitch + group * self.depth
                self._window_row(sums, [line + origin for line in lines], tile, weights + tap_row * per_row, vectors)

        results = list(sums.values())
        for _ in range(tiling.fold.bit_length() - 1):
            pairs = (concat(results[i : i + 2]) for i in range(0, len(results), 2))
            results = [pair[0::2] + pair[1::2] for pair in pairs]
        channel, width = group * self.outputs + first, vectors * lanes // tiling.fold
        self.formula.store(
            [Run((image, row + i, column + j, channel), channels, width) for i, j in pixels], concat(results)
        )

    def _prefetch_distance(self, row: Index, column: Index, vectors: int) -> Index | None:
        """While its tiles work on one block of weights, they take turns to fetch a line of each step of the next."""
        tiling, line = self.tiling, _LINE_BYTES // self.weights.dtype.itemsize
        across = -(-self.layer.columns.count // tiling.width)
        block = vectors * self.k.lanes() // tiling.fold * self.weights_per_output
        crowds = block * self.weights.dtype.itemsize > self.k.target.cache_bytes // 4
        if crowds or self.layer.weights.size < _WORTH_PREFETCHING or self.image.total_rows * across < 2 * tiling.height:
            return None
        turn = divmod(row, tiling.height)[0] * across + divmod(column, tiling.width - 1 or 1)[0]
        lines = -(-vectors * self.weight_lanes * self.by_lane // line)
        return divmod(turn, lines)[1] * line + block

    def _window_row(
        self, sums: State, lines: Sequence[Pointer], tile: ColumnTile, weights: Pointer, vectors: int
    ) -> None:
        """Add one row of the window. Taps that fall outside for the same pixels share a loop."""
        slide, step, pitch = self.layer.columns, self.tiling.step, self.image.pitch
        per_step = vectors * self.weight_lanes
        tap = 0
        for inside, alike in groupby(zip(*tile.inside, strict=True)):
            count = len(list(alike))
            sources = {
                (i, j): line + j * slide.stride * pitch if inside[j] else None
                for i, line in enumerate(lines)
                for j in range(tile.width)
                if inside[j] or self.layer.zero_point
            }
            if self.merged:
                starts = self.starts[tap * self.depth // step : -(-(tap + count) * self.depth // step)]
                self._stretch(sums, sources, 0, starts, weights + starts[0] // step * per_step, vectors)
            else:
                for t in self.f.range(tap, tap + count, state=sums):
                    at = weights + t * (len(self.starts) * per_step)
                    self._stretch(sums, sources, t * (slide.dilation * pitch), self.starts, at, vectors)
            tap += count

    def _stretch(
        self,
        sums: State,
        sources: dict[Pixel, Pointer | None],
        offset: Index,
        starts: Sequence[int],
        weights: Pointer,
        vectors: int,
    ) -> None:
        """The inner loop: one step for each of `starts`, which are evenly spaced but for the last."""
        step, target, by_lane = self.tiling.step, self.k.target, self.by_lane
        per_step = vectors * self.weight_lanes
        regular = len(starts) - (starts[-1] != starts[0] + (len(starts) - 1) * step)
        doubled = len(sums) <= 12 and target.has("fma")  # With SSE's two operands, it would spill.
        unroll = by_lane if by_lane > 1 else regular if regular * len(sums) <= 96 else 1 + doubled
        looped = regular - regular % unroll if unroll else 0
        for i in self.f.range(0, looped, max(unroll, 1), sums):
            for j in range(0, unroll, by_lane):
                self._steps(
                    sums, sources, offset + starts[0] + (i + j) * step, weights + (i + j) * per_step, vectors, by_lane
                )
        for i in range(looped, len(starts)):
            self._steps(sums, sources, offset + starts[i], weights + i * per_step, vectors, 1)

    def _steps(
        self,
        sums: State,
        sources: dict[Pixel, Pointer | None],
        offset: Index,
        weights: Pointer,
        vectors: int,
        count: int,
    ) -> None:
        step, dtype = self.tiling.step, self.layer.x.dtype
        # Inputs are broadcast as whole words, which is what the load ports can do unaided.
        word = F32 if dtype == F32 and step == 1 else {2: I16, 4: I32}.get(step * dtype.itemsize, I64)
        words = step * dtype.itemsize // word.itemsize
        padding = self.f.constant(self.layer.zero_point, dtype, self.weight_lanes)
        if self._ahead is not None:
            (weights + self._ahead).prefetch(level=2)
        for n in range(count):
            factors = [
                load_weights(weights + (n * vectors + v) * self.weight_lanes, self.weight_lanes) for v in range(vectors)
            ]
            for pixel, source in sources.items():
                x = padding
                if source is not None:
                    picks = (n * words + i % words for i in range(self.weight_lanes * dtype.itemsize // word.itemsize))
                    x = (source + offset).cast(word).load(count * words).shuffle(picks).view(dtype)
                for v, factor in enumerate(factors):
                    sums[pixel, v] = dot(sums[pixel, v], x, factor)
