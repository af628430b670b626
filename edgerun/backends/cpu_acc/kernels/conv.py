"""Convolutions and fully connected layers, computed directly from the image, one register tile at a time.

A fully connected layer arrives as a convolution with a window of 1 by 1. Images are [batch, row, column, channel].

Terms:

- A *block* is a few vectors of neighbouring output channels.
- A *tile* is a few neighbouring output pixels by one block. Its sums stay in registers, the *accumulators*, while the
  whole window is added to them. `conv_tiling.py` chooses its size.
- A *tap* is one position in the window.
- A *span* is a part of the window that is contiguous in memory. It is a whole row of the window where the pixels lie
  end to end, and otherwise the channels of one tap.
- A *step* is the inputs of a span that one multiply-add takes from a pixel. That is one float, or the one, two or four
  integers whose products the *micro-kernel* adds into each 32-bit lane; see `micro_kernels.py`.
- A *part* is one block of one group. Each call of the kernel computes a range of parts and of rows; see `kernel.py`.

The generated code is this loop nest. The loops marked * are unrolled. In the Python below, `function.range` emits a
loop and runs its body once, while a plain `range` unrolls.

    for block in the parts of this call:                          _Convolution.generate
        for each tile in the rows of this call:
            sums[pixel, vector] = bias[vector]                    _Tile.__init__
            for each row of the window:                           _Tile.add_window
                for each span in that row:                        _Tile._add_window_row
                    for each step along the span:                 _Tile._add_span
                        w = the next vectors of packed weights    _Tile._add_steps
                        for pixel in the tile: *
                            x = the step's inputs at that pixel, repeated to fill a vector
                            for vector in the block: *
                                sums[pixel, vector] += dot(x, w[vector])
            store formula(sums)                                   _Tile.store

If all the weights stay in the level-1 cache, the loop over rows goes outermost, so that a row of inputs does too.

So each vector of weights is loaded once for all the pixels, and each input once for all the vectors. The formula
(requantisation, activation, a residual add) is applied on the way from the registers to memory.

The weights are packed at compile time, by `conv_packing.py`, so that a tile reads them from start to end:

    [group][block][span][step][output of the block][input of the step]

With vectors of 4 lanes, a block of 8 outputs and 2 inputs in a step, where `o3i1` is output 3's weight for input 1:

    step 0:  | o0i0 o0i1  o1i0 o1i1  o2i0 o2i1  o3i0 o3i1 | o4i0 o4i1  ...  o7i0 o7i1 |
    step 1:  | o0i2 o0i3  o1i2 o1i3  o2i2 o2i3  o3i2 o3i3 | o4i2 o4i3  ...  o7i2 o7i3 |
               lane 0     lane 1     lane 2     lane 3      the second vector

`integer_convolutions.py` has by now widened 8-bit inputs if the target cannot multiply them as bytes, lengthened spans
that are shorter than a step, and fitted the weights to int8. Six cases add to this picture.

- Zero points. The input's zero point is folded into the bias, so stored integers are multiplied as they are. A tap in
  the padding must then contribute the zero point. Only where that is 0 can the tap be left out.
- Edges. No padded copy of the image is made. Tiles at the left and right edges get code of their own, in which it is
  known which taps fall outside. A row above or below the image is skipped, or replaced by a constant row.
- Few outputs. Where there are too few to fill a vector, each output takes several lanes, and a step takes as many times
  more inputs. Those lanes are added together before the formula.
- Pairs of pixels. Where the micro-kernel multiplies small matrices, two pixels share each row of accumulators.
- Masks. A tile is skipped if the layer's mask, or the kernel's, wants none of its pixels.
- Half precision. A long sum would lose its small terms, so it is moved into float32 totals a piece at a time.
"""

import operator
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.conv_packing import (
    bias_with_zero_point,
    pack_bias,
    pack_weights,
    step_starts,
)
from edgerun.backends.cpu_acc.kernels.parts.conv_tiling import Problem, choose_tiling, crowds_level_2
from edgerun.backends.cpu_acc.kernels.parts.core_model import CACHE_LINE_BYTES, MAX_HALF_TERMS
from edgerun.backends.cpu_acc.kernels.parts.formula import Formula
from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.kernels.parts.loops import block_at
from edgerun.backends.cpu_acc.kernels.parts.micro_kernels import convolution_kernels, micro_kernel
from edgerun.backends.cpu_acc.kernels.parts.runs import Run
from edgerun.backends.cpu_acc.kernels.parts.tiles import ColumnTile, Image, column_tiles, even_widths
from edgerun.backends.cpu_acc.kernels.parts.weights import narrow_weights, widen_weights
from edgerun.backends.cpu_acc.kernels.parts.wide_totals import WideTotals
from edgerun.codegen.function import State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import F16, F32, I8, I16, Index, Value, concat
from edgerun.graph import Array
from edgerun.integers import ceil_div, previous_power_of_two
from edgerun.lowering.layers import Conv

# These limits are estimates that were chosen on x86 servers; see `core_model.py`.
_MIN_WEIGHTS_TO_PREFETCH = 16 * 1024  # Fetching fewer weights than this is no part of a layer's time.
_MAX_UNROLLED_MULTIPLY_ADDS = 96  # A span that takes no more than this many gets no loop.
_MAX_ACCUMULATORS_TO_UNROLL = 12  # A step with more is long enough to hide the loop's own instructions.
_MAX_PIXELS_LIMITED_BY_MEMORY = 32  # A layer with no more uses each weight too little to hide fetching it.

# A row and a column within a tile.
Pixel = tuple[int, int]
# For each pixel, the address of the first input in one row of its window, or None where it reads padding.
Sources = dict[Pixel, Pointer | None]


@generate.register
def conv(layer: Conv, kernel: Kernel) -> Work:
    return _Convolution(layer, kernel).generate()


class _Block(NamedTuple):
    """Neighbouring output channels of one group."""

    group: Index
    first_output: Index  # Within the group.
    outputs: int


class _Corner(NamedTuple):
    """The top left pixel of a tile, in the output."""

    image: Index
    row: Index
    column: Index


class _Convolution:
    """What all the tiles of a layer share: the tiling, the packed constants, and the loops over blocks and tiles."""

    def __init__(self, layer: Conv, kernel: Kernel) -> None:
        self.layer = layer
        self.kernel = kernel
        self.image = Image(kernel, layer)
        self.formula = Formula(kernel, layer, rank=4)

        all_outputs, window_rows, window_columns, self.inputs_per_group = layer.weights.shape
        self.groups = self.image.channels // self.inputs_per_group
        self.outputs_per_group = all_outputs // self.groups

        self.row_is_one_span = self._is_window_row_one_span()
        self.spans_per_row = 1 if self.row_is_one_span else window_columns
        spans = window_rows * self.spans_per_row
        span_length = window_columns * self.inputs_per_group // self.spans_per_row
        self.tiling = choose_tiling(self._problem(spans, span_length), kernel.target)
        self.step_starts = step_starts(span_length, self.tiling.inputs_per_step)
        self.weights_per_output = spans * len(self.step_starts) * self.tiling.inputs_per_step

        self.micro_kernel = self.tiling.micro_kernel
        self.lanes = self.micro_kernel.lanes(kernel.target)
        self.weights_per_vector = self.lanes * self.micro_kernel.products_per_lane
        self.steps_per_load = self.micro_kernel.steps_per_load(kernel.target, self.tiling.inputs_per_step)

        self.weights, self.weights_per_group = self._store_weights(spans, span_length)
        self.bias, self.bias_per_group = self._store_bias()

    def _is_window_row_one_span(self) -> bool:
        """Return whether the inner loop can run along a whole row of the window, rather than one tap at a time."""
        columns = self.layer.columns
        is_contiguous = self.image.pixel_stride == self.inputs_per_group and columns.dilation == 1
        # A step reads either inputs or padding, so with padding no step may lie across two taps.
        shortest_step = micro_kernel(self.kernel.target, self.layer.x.dtype).products_per_lane
        steps_straddle_taps = self.inputs_per_group % shortest_step != 0
        return columns.taps > 1 and is_contiguous and not (columns.padded and steps_straddle_taps)

    def _problem(self, spans: int, span_length: int) -> Problem:
        span_meets_padding = self.row_is_one_span and self.layer.columns.padded
        return Problem(
            micro_kernels=convolution_kernels(self.kernel.target, self.layer.x.dtype),
            height=self.image.output_rows,
            width=self.layer.columns.count,
            outputs=self.outputs_per_group,
            spans=spans,
            span_length=span_length,
            step_must_divide=self.inputs_per_group if span_meets_padding else None,
            allows_tall_tiles=self.image.batch == 1,
            is_sparse=self.kernel.wanted is not None,
        )

    def _store_weights(self, spans: int, span_length: int) -> tuple[Pointer, int]:
        """Pack the weights as a constant of the program. Return its address, and the length of each group in it."""
        weights = self.layer.weights.astype(self.micro_kernel.weight_dtype, copy=False)
        weights = weights.reshape(self.groups, self.outputs_per_group, spans, span_length)
        packed = pack_weights(weights, self.tiling, self.lanes)
        packed = self.micro_kernel.arrange(packed, self.tiling.inputs_per_step)
        return self.kernel.constant(self._narrowed(packed)), packed.shape[1]

    def _narrowed(self, weights: Array) -> Array:
        """Store the weights in half the bytes, where that saves more in fetching them than widening them costs."""
        target = self.kernel.target
        pixels = self.image.output_rows * self.layer.columns.count
        # On Arm, widening a float takes a multiply-add's turn.
        if weights.dtype == F32 and (pixels <= _MAX_PIXELS_LIMITED_BY_MEMORY or not target.converts_slowly):
            return narrow_weights(weights, self.kernel.weight_format)
        if weights.dtype == I16 and pixels == 1 and target.is_x86 and np.array_equal(weights, weights.astype(I8)):
            return weights.astype(I8)
        return weights

    def _store_bias(self) -> tuple[Pointer, int]:
        """Pack the bias as a constant of the program. Return its address, and the length of each group in it."""
        bias = bias_with_zero_point(self.layer).reshape(self.groups, self.outputs_per_group)
        packed = pack_bias(bias, self.tiling, self.lanes)
        return self.kernel.constant(packed), packed.shape[1]

    def generate(self) -> Work:
        """Write the loops over blocks and tiles. Each block of each group is one of the kernel's parts."""
        function = self.kernel.function
        outputs_per_block = self.tiling.outputs_per_block
        blocks_per_group = ceil_div(self.outputs_per_group, outputs_per_block)
        for (image, row), part in self.image.rows_and_parts(self.tiling.height, self._weights_stay_in_level_1()):
            group, block_number = divmod(part, blocks_per_group) if self.groups > 1 else (0, part)
            for first_output, outputs in block_at(function, block_number, self.outputs_per_group, outputs_per_block):
                self._generate_row(image, row, _Block(group, first_output, outputs))
        return Work(
            cycles=self.tiling.cycles * self.groups + self.formula.cycles,
            rows=self.image.output_rows,
            parts=self.groups * blocks_per_group,
            granule=self.tiling.height,
            reach=self.image.reach(),
            note=self._precision_note(),
        )

    def _weights_stay_in_level_1(self) -> bool:
        weight_bytes = self.groups * self.weights_per_group * self.weights.dtype.itemsize
        return weight_bytes <= self.kernel.target.core.level_1_bytes // 2

    def _generate_row(self, image: Index, row: Index, block: _Block) -> None:
        widths = even_widths(self.layer.columns.count, self.tiling.width, self._width_unit())
        wanted = self.kernel.wanted_rows(row, self.tiling.height)
        for column, columns in column_tiles(self.kernel.function, self.layer.columns, widths, wanted):
            corner = _Corner(image, row, column)
            with self._if_wanted(corner, columns.width):
                tile = _Tile(self, block, corner, columns)
                tile.add_window()
                tile.store()

    def _if_wanted(self, corner: _Corner, width: int) -> AbstractContextManager[None]:
        """Return a block that is skipped if the layer has a mask, and that is set at none of the tile's pixels."""
        if self.layer.mask is None:
            return nullcontext()
        mask = self.kernel.operand(self.layer.mask)
        pixels = product(range(self.tiling.height), range(width))
        flags = [mask.at(0, corner.row + row, corner.column + column).cast(I8).load() for row, column in pixels]
        return self.kernel.function.when(~reduce(operator.or_, flags).equals(0))

    def _width_unit(self) -> int:
        """Return what the width of a tile should be a multiple of, so that no pixel is left without a partner."""
        pixels = self.micro_kernel.pixels_per_vector
        return pixels if self.tiling.width % pixels == 0 else 1

    def _precision_note(self) -> str:
        if self.layer.x.dtype == F32 and self.weights.dtype != F32:
            return f"convolution and fully connected weights are stored as {self.kernel.weight_format}"
        return ""


class _Tile:
    """The accumulators of one tile, and the loops that add the window to them."""

    def __init__(self, conv: _Convolution, block: _Block, corner: _Corner, columns: ColumnTile) -> None:
        self.conv = conv
        self.layer = conv.layer
        self.tiling = conv.tiling
        self.function = conv.kernel.function
        self.lanes = conv.lanes
        self.block = block
        self.corner = corner
        self.columns = columns

        self.pixels: list[Pixel] = list(product(range(self.tiling.height), range(columns.width)))
        per_row = conv.micro_kernel.pixels_per_vector
        self.rows_of_sums = [tuple(self.pixels[i : i + per_row]) for i in range(0, len(self.pixels), per_row)]
        self.vectors = ceil_div(block.outputs * self.tiling.lanes_per_output, self.lanes)  # In each of those rows.
        self.outputs_with_spare = self.vectors * self.lanes // self.tiling.lanes_per_output
        self.weights_per_step = self.vectors * conv.weights_per_vector
        self.weights_per_span = self.weights_per_step * len(conv.step_starts)

        bias = conv.bias + block.group * conv.bias_per_group + block.first_output * self.tiling.lanes_per_output
        self.sums: State = {}  # The values that loops carry. A loop keeps its counter here too, until it ends.
        self.accumulators = list(product(self.rows_of_sums, range(self.vectors)))
        for pixels, vector in self.accumulators:
            self.sums[pixels, vector] = (bias + vector * self.lanes).load_unshared(self.lanes)
        is_long = conv.micro_kernel.sum_dtype == F16 and conv.weights_per_output > MAX_HALF_TERMS
        self.totals = WideTotals(self.sums, self.accumulators) if is_long else None

        group_weights = conv.weights + block.group * conv.weights_per_group
        self.weights = group_weights + block.first_output * conv.weights_per_output
        self.prefetch_distance = self._prefetch_distance() if self._should_prefetch() else None

    def add_window(self) -> None:
        """Loop over the rows of the window, and add each to the accumulators."""
        rows = self.layer.rows
        # Padding adds nothing if it is stored as 0. A row of it can then be skipped, if that suits the whole tile.
        skips_padding = rows.padded and self.tiling.height == 1 and not self.layer.zero_point
        for window_row in self.function.range(0, rows.taps, state=self.sums):
            input_rows = [
                (self.corner.row + row) * rows.stride + window_row * rows.dilation - rows.before
                for row in range(self.tiling.height)
            ]
            if skips_padding:
                is_inside = self.function.index(input_rows[0]).within(rows.size)
                with self.function.when(is_inside, self.sums):
                    self._add_window_row(window_row, self._window_starts(input_rows, fill=None))
            else:
                self._add_window_row(window_row, self._window_starts(input_rows, fill=self.layer.zero_point))
            if self.totals is not None:
                self.totals.absorb()

    def _window_starts(self, input_rows: Sequence[Index], fill: int | None) -> list[Pointer]:
        """Return the address, in each of these rows, at which the window of the tile's first column starts.

        A row outside the image reads as `fill`. That is None where the rows are known to be inside.
        """
        image = self.conv.image
        row_starts = [image.row(self.corner.image, row, fill).pointer for row in input_rows]
        input_column = self.corner.column * self.layer.columns.stride - self.layer.columns.before
        offset = input_column * image.pixel_stride + self.block.group * self.conv.inputs_per_group
        return [start + offset for start in row_starts]

    def _add_window_row(self, window_row: Index, window_starts: Sequence[Pointer]) -> None:
        """Add one row of the window. Neighbouring taps that read padding at the same pixels share their code."""
        weights = self.weights + window_row * (self.weights_per_span * self.conv.spans_per_row)
        inside_by_tap = zip(*self.columns.inside, strict=True)
        first_tap = 0
        for inside, alike in groupby(inside_by_tap):
            taps = range(first_tap, first_tap + len(list(alike)))
            sources = self._sources(window_starts, inside)
            if self.conv.row_is_one_span:
                self._add_taps_as_one_span(taps, sources, weights)
            else:
                self._add_taps_in_turn(taps, sources, weights)
            first_tap = taps.stop

    def _sources(self, window_starts: Sequence[Pointer], inside: Sequence[bool]) -> Sources:
        """Find what each pixel reads, given which columns are `inside` the image. Those that add 0 are left out.

        A pixel in the padding that adds the zero point gets None in place of an address.
        """
        column_distance = self.layer.columns.stride * self.conv.image.pixel_stride
        sources: Sources = {}
        for row, column in self.pixels:
            if inside[column]:
                sources[row, column] = window_starts[row] + column * column_distance
            elif self.layer.zero_point:
                sources[row, column] = None
        return sources

    def _add_taps_as_one_span(self, taps: range, sources: Sources, row_weights: Pointer) -> None:
        first_step = taps.start * self.conv.inputs_per_group // self.tiling.inputs_per_step
        end_step = ceil_div(taps.stop * self.conv.inputs_per_group, self.tiling.inputs_per_step)
        weights = row_weights + first_step * self.weights_per_step
        self._add_span(sources, 0, self.conv.step_starts[first_step:end_step], weights)

    def _add_taps_in_turn(self, taps: range, sources: Sources, row_weights: Pointer) -> None:
        tap_distance = self.layer.columns.dilation * self.conv.image.pixel_stride
        for tap in self.function.range(taps.start, taps.stop, state=self.sums):
            weights = row_weights + tap * self.weights_per_span
            self._add_span(sources, tap * tap_distance, self.conv.step_starts, weights)

    def _add_span(self, sources: Sources, span_offset: Index, starts: Sequence[int], weights: Pointer) -> None:
        """Write the inner loop, which takes one step for each of `starts`: the steps' first inputs within the span."""
        inputs_per_step = self.tiling.inputs_per_step
        steps_per_load = self.conv.steps_per_load
        # `conv_packing.step_starts` moves the last step back if it would pass the end of the span.
        last_moved_back = starts[-1] != starts[0] + (len(starts) - 1) * inputs_per_step
        evenly_spaced_steps = len(starts) - 1 if last_moved_back else len(starts)
        unroll = self._unroll_factor(evenly_spaced_steps)
        looped_steps = evenly_spaced_steps // unroll * unroll

        for start, stop in self._pieces(looped_steps):
            for first_step in self.function.range(start, stop, unroll, self.sums):
                for unrolled in range(0, unroll, steps_per_load):
                    step = first_step + unrolled
                    offset = span_offset + starts[0] + step * inputs_per_step
                    self._add_steps(sources, offset, weights + step * self.weights_per_step, steps_per_load)
        step = looped_steps
        while step < len(starts):  # What is left over takes ever shorter loads.
            steps = previous_power_of_two(min(max(evenly_spaced_steps - step, 1), steps_per_load))
            self._add_steps(sources, span_offset + starts[step], weights + step * self.weights_per_step, steps)
            step += steps

    def _pieces(self, steps: int) -> Iterator[tuple[Index, Index]]:
        """Yield the start and stop of all the steps, or loop over pieces of them if half precision needs that."""
        if self.totals is None or steps <= MAX_HALF_TERMS:
            yield 0, steps
            return
        for start in self.function.range(0, steps, MAX_HALF_TERMS, self.sums):
            yield start, self.function.index(start + MAX_HALF_TERMS).minimum(steps)
            self.totals.absorb()

    def _unroll_factor(self, steps: int) -> int:
        """Unroll short loops completely, and others just enough to hide the loop's own instructions."""
        if self.conv.steps_per_load > 1:
            return self.conv.steps_per_load
        accumulators = len(self.accumulators)
        if steps * accumulators <= _MAX_UNROLLED_MULTIPLY_ADDS:
            return steps
        # SSE, which has no FMA, overwrites an operand of each instruction. Unrolled, it would spill registers.
        if accumulators <= _MAX_ACCUMULATORS_TO_UNROLL and self.function.target.has("fma"):
            return 2
        return 1

    def _add_steps(self, sources: Sources, offset: Index, weights: Pointer, steps: int) -> None:
        """Write the multiply-adds of `steps` steps in a row, whose inputs start at `offset` from each source."""
        micro_kernel = self.conv.micro_kernel
        per_vector = self.conv.weights_per_vector
        padding = self.function.constant(self.layer.zero_point, self.layer.x.dtype, per_vector)
        inputs_per_step = self.tiling.inputs_per_step

        def spread(source: Pointer | None, step: int) -> Value:
            """Equal loads merge, so the steps share one."""
            if source is None:
                return padding
            return micro_kernel.spread(
                micro_kernel.load(source + offset, inputs_per_step, steps), inputs_per_step, step
            )

        if self.prefetch_distance is not None:
            (weights + self.prefetch_distance).prefetch(level=2)
        for step in range(steps):
            step_weights = weights + step * self.weights_per_step
            weight_vectors = [self._load_weights(step_weights + i * per_vector) for i in range(self.vectors)]
            for pixels in self.rows_of_sums:
                if sources.keys().isdisjoint(pixels):
                    continue
                of_each_pixel = [spread(sources.get(pixel), step) for pixel in pixels]
                inputs = micro_kernel.merge_pixels(of_each_pixel, step)
                for vector, weight_vector in enumerate(weight_vectors):
                    key = (pixels, vector)
                    self.sums[key] = micro_kernel.multiply_add(self.sums[key], inputs, weight_vector)
                micro_kernel.end_row(self.function)

    def _load_weights(self, pointer: Pointer) -> Value:
        if pointer.dtype == self.conv.micro_kernel.weight_dtype:
            return self.conv.micro_kernel.load_weights(pointer, self.tiling.inputs_per_step)
        return widen_weights(pointer.load(self.conv.weights_per_vector))

    def store(self) -> None:
        """Apply the layer's formula to the sums, and store the results."""
        sums = self.sums if self.totals is None else self.totals.narrowed()
        results: list[Value] = []
        for pixels in self.rows_of_sums:
            row = [sums[pixels, vector] for vector in range(self.vectors)]
            results += self.conv.micro_kernel.finish(row, self.tiling.lanes_per_output)[: len(pixels)]
        image, top, left = self.corner
        channel = self.block.group * self.conv.outputs_per_group + self.block.first_output
        runs = [
            Run((image, top + row, left + column, channel), self.block.outputs, self.outputs_with_spare)
            for row, column in self.pixels
        ]
        self.conv.formula.store(runs, concat(results))

    @property
    def _weights_per_block(self) -> int:
        return self.outputs_with_spare * self.conv.weights_per_output

    @property
    def _tiles_across(self) -> int:
        return ceil_div(self.layer.columns.count, self.tiling.width)

    def _should_prefetch(self) -> bool:
        """Return whether to fetch the next block's weights into the level-2 cache while this block is computed."""
        has_many_weights = self.layer.weights.size >= _MIN_WEIGHTS_TO_PREFETCH
        has_room = not crowds_level_2(self._weights_per_block * self.weights.dtype.itemsize, self.function.target)
        has_several_tiles = self.conv.image.output_rows * self._tiles_across >= 2 * self.tiling.height
        return has_many_weights and has_room and has_several_tiles

    def _prefetch_distance(self) -> Index:
        """Return how far ahead of the weights that it reads this tile prefetches, in weights.

        One call of `_add_steps` reads several cache lines of weights but prefetches only one, a block ahead. The tiles
        take turns at those lines, so that between them they fetch all of the next block.
        """
        weights_per_line = CACHE_LINE_BYTES // self.weights.dtype.itemsize
        lines = ceil_div(self.weights_per_step * self.conv.steps_per_load, weights_per_line)
        tile_row, _ = divmod(self.corner.row, self.tiling.height)
        tiles_above = tile_row * self._tiles_across
        narrowest_tile = max(self.tiling.width - 1, 1)
        tiles_to_the_left, _ = divmod(self.corner.column, narrowest_tile)  # Roughly, which is enough for taking turns.
        _, line = divmod(tiles_above + tiles_to_the_left, lines)
        return line * weights_per_line + self._weights_per_block
