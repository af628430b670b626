"""Convolutions of 3 by 3 with fewer multiplications, by Winograd's algorithm; see `winograd_forms.py`.

Terms:

- A *patch* is 2 by 2 or 4 by 4 pixels of output. It reads 4 by 4 or 6 by 6 pixels of input, and has as many *points*.
- At each point, the transformed inputs of the patches are multiplied by the transformed weights as two matrices.
- A *tile* is a few patches by one *block* of output channels, whose sums stay in registers, as in `conv.py`.
- A *pass* is the few tiles of patches whose transformed inputs are on the stack at once. If the kernel has a mask, a
  pass takes only the patches that have a wanted pixel.

The generated code is this loop nest. No transformed tensor is ever whole in memory.

    for each pass over the patches in the rows of this call:
        for each patch:
            inputs[point][patch] = transform_inputs(its pixels)                     _transform_inputs
        for each block in the parts of this call:
            for each point, and each tile:
                sums[patch][point] = inputs[point][patch] @ weights[block][point]   _multiply
            for each patch:
                store formula(transform_sums(sums[patch]) + bias)                   _finish_patch

Rounding depends on a pixel's place within its patch. So patches lie on one grid whichever rows a call is given, and
the bits do not depend on how the work is divided. Integers are widened to int16, and their results are exact.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import product

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.formula import Formula
from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Span, Work, generate
from edgerun.backends.cpu_acc.kernels.parts.loops import block_at
from edgerun.backends.cpu_acc.kernels.parts.runs import Run
from edgerun.backends.cpu_acc.kernels.parts.winograd_layer import Winograd, split_factor
from edgerun.codegen.function import State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import I16, I64, Index, Value, concat
from edgerun.graph import Array
from edgerun.integers import ceil_div, round_up
from edgerun.ops.window import Slide

Grid = Sequence[Sequence[Value]]


@generate.register
def winograd(layer: Winograd, kernel: Kernel) -> Work:
    return _Winograd(layer, kernel).generate()


class _Winograd:
    def __init__(self, layer: Winograd, kernel: Kernel) -> None:
        self.layer = layer
        self.kernel = kernel
        self.function = kernel.function
        self.tiling = layer.tiling
        self.form = layer.tiling.form
        self.micro_kernel = layer.tiling.micro_kernel
        self.x = kernel.operand(layer.x)
        self.formula = Formula(kernel, layer, rank=4)

        self.outputs, _, _, self.channels = layer.weights.shape
        self.lanes = self.micro_kernel.lanes(kernel.target)
        self.input_lanes = kernel.lanes(self.micro_kernel.input_dtype)
        self.points = self.form.points**2
        self.patches_across = ceil_div(layer.columns.count, self.form.outputs)

        self.weights = kernel.constant(self._packed_weights())
        self.bias = kernel.constant(np.pad(layer.bias, (0, -self.outputs % self.lanes)))
        self.padding = kernel.constant(np.full(self.channels, layer.zero_point, layer.x.dtype))

        # On the stack: inputs are [point][patch][channel], sums [patch][point][output], results [pixel][output].
        self.patch_stride = round_up(self.tiling.depth, self.input_lanes)
        # One vector more keeps the points of a patch from competing for one set of the cache.
        self.point_stride = self.tiling.patches_per_pass * self.patch_stride + self.input_lanes
        self.inputs = self.function.allocate(self.micro_kernel.input_dtype, self.points * self.point_stride)
        self.sums_per_patch = self.points * self.tiling.outputs_per_block + self.lanes
        sum_dtype = self.micro_kernel.sum_dtype
        self.sums = self.function.allocate(sum_dtype, self.tiling.patches_per_pass * self.sums_per_patch)
        self.results = self.function.allocate(sum_dtype, self.form.outputs**2 * self.tiling.outputs_per_block)

    def _packed_weights(self) -> Array:
        """Return the transformed weights as [block][point][step][output of the block][input of the step], flat."""
        transformed = self.form.transform_weights(self.layer.weights)
        if self.micro_kernel.weight_dtype == I16:
            transformed = transformed.round()
        spare = ((0, -self.outputs % self.lanes), (0, 0), (0, self.tiling.depth - self.channels))
        padded = np.pad(transformed.astype(self.micro_kernel.weight_dtype), spare)
        by_step = padded.reshape(len(padded), -1, self.micro_kernel.products_per_lane)
        size = self.tiling.outputs_per_block
        return np.concatenate([by_step[i : i + size].swapaxes(0, 1).ravel() for i in range(0, self.outputs, size)])

    def generate(self) -> Work:
        """Write the loops over passes and blocks. Each block is one of the kernel's parts."""
        function = self.function
        tiling = self.tiling
        for count, patch_in in self._passes():
            whole_tiles = (count + (tiling.patches_per_tile - 1)) / tiling.patches_per_tile * tiling.patches_per_tile
            for slot in function.range(0, whole_tiles):  # The last patch is repeated to fill the last tile.
                self._transform_inputs(patch_in((count - 1).minimum(slot)), slot)
            for part in function.range(*self.kernel.parts):
                for first_output, outputs in block_at(function, part, self.outputs, tiling.outputs_per_block):
                    self._multiply(count, first_output, ceil_div(outputs, self.lanes))
                    for slot in function.range(0, count):
                        self._finish_patch(patch_in(slot), slot, first_output, outputs)
        return Work(
            cycles=tiling.cycles + self.formula.cycles,
            rows=self.layer.rows.count,
            parts=ceil_div(self.outputs, tiling.outputs_per_block),
            granule=tiling.rows_per_call,
            alignment=self.form.outputs,
            reach=self._rows_read,
            note=self._precision_note(),
        )

    def _passes(self) -> Iterator[tuple[Value, Callable[[Index], Index]]]:
        """Loop over the call's passes. Yield how many patches each has, and a function from a slot to its patch."""
        function = self.function
        most = self.tiling.patches_per_pass
        start_row, stop_row = self.kernel.rows
        first_patch = start_row / self.form.outputs * self.patches_across
        end_patch = (stop_row + (self.form.outputs - 1)) / self.form.outputs * self.patches_across
        if self.kernel.wanted is None:
            for first in function.range(first_patch, end_patch, most):
                yield (end_patch - first).minimum(most), partial(operator.add, first)
            return

        chosen = function.allocate(I64, most)
        state = {"patch": first_patch}
        with function.repeat(state):
            state["count"] = function.index(0)
            with function.repeat(state):
                (chosen + state["count"]).store(state["patch"])
                state["count"] += self._is_wanted(state["patch"]).astype(I64)
                state["patch"] += 1
                state["again"] = (state["patch"] < end_patch) & (state["count"] < most)
            count = state.pop("count")
            with function.when(count > 0):
                yield count, lambda slot: (chosen + slot).load()
            state["again"] = state["patch"] < end_patch

    def _is_wanted(self, patch: Index) -> Value:
        side = self.form.outputs
        top, left = self._corner(patch)
        rows = self.layer.rows.count
        wanted = self.kernel.wanted_rows(top, self.function.index(rows - top).minimum(side) if rows % side else side)
        assert wanted is not None
        return wanted.has_any(left, side)

    def _rows_read(self, start: int, stop: int) -> Span:
        rows = self.layer.rows
        first = min(max(rows.position(start, 0), 0), rows.size - 1)
        return first, max(min(rows.position(stop - 1, 2) + 1, rows.size), first + 1)

    def _precision_note(self) -> str:
        is_rough = self.layer.x.dtype.kind == "f" and self.form.outputs > 2
        return "some 3x3 convolutions use Winograd's algorithm on 4x4 patches, which rounds more" if is_rough else ""

    def _corner(self, patch: Index) -> tuple[Index, Index]:
        """Return the first row and column of a patch in the output."""
        row, column = divmod(patch, self.patches_across)
        return row * self.form.outputs, column * self.form.outputs

    def _transform_inputs(self, patch: Index, slot: Index) -> None:
        pixels = self._input_pixels(patch)
        destination = self.inputs + slot * self.patch_stride
        whole_vectors_end = self.channels // self.input_lanes * self.input_lanes

        def transform(channel: Index, count: int) -> None:
            loaded = [[self._load_inputs(pixel + channel, count) for pixel in row] for row in pixels]
            for point, value in enumerate(_along_both_axes(self.form.transform_inputs, loaded)):
                (destination + channel + point * self.point_stride).store(value)

        for channel in self.function.range(0, whole_vectors_end, self.input_lanes):
            transform(channel, self.input_lanes)
        if whole_vectors_end < self.channels:
            transform(whole_vectors_end, self.channels - whole_vectors_end)

    def _input_pixels(self, patch: Index) -> list[list[Pointer]]:
        """Return the address of each pixel that a patch reads. One outside the image has that of `padding`."""
        top, left = self._corner(patch)
        pixels: list[list[Pointer]] = []
        for row, row_is_inside in self._input_positions(self.layer.rows, top):
            pixels.append([])
            for column, column_is_inside in self._input_positions(self.layer.columns, left):
                pixel = self.x.at(0, row, column)
                for is_inside in (*row_is_inside, *column_is_inside):
                    pixel = self.padding.unless(is_inside, pixel)
                pixels[-1].append(pixel)
        return pixels

    def _input_positions(self, slide: Slide, corner: Index) -> list[tuple[Index, list[Value]]]:
        """Return each position that a patch reads along one axis, with the test that it is inside if it needs one."""
        # What lies beyond the last window may not have been computed, so it counts as outside too.
        end = min(slide.size, slide.position(slide.count - 1, 2) + 1)
        last_corner = (slide.count - 1) // self.form.outputs * self.form.outputs
        positions = []
        for offset in range(-slide.before, self.form.points - slide.before):
            may_be_outside = offset < 0 or last_corner + offset >= end
            tests = [self.function.index(corner + offset).within(max(end, 0))] if may_be_outside else []
            positions.append((corner + offset, tests))
        return positions

    def _load_inputs(self, pointer: Pointer, count: int) -> Value:
        stored = pointer.load(self.input_lanes, count)
        if stored.dtype.kind == "f":
            return stored
        return stored.astype(I16) - self.layer.zero_point

    def _multiply(self, patches: Value, first_output: Index, vectors: int) -> None:
        """Compute one block's sums at every point of every patch of a pass."""
        weights_per_point = self.tiling.depth * vectors * self.lanes
        block_weights = self.weights + first_output * (self.points * self.tiling.depth)
        for point in self.function.range(0, self.points):
            for slot in self.function.range(0, patches, self.tiling.patches_per_tile):
                inputs = self.inputs + point * self.point_stride + slot * self.patch_stride
                sums = self._multiply_tile(inputs, block_weights + point * weights_per_point, vectors)
                destination = self.sums + slot * self.sums_per_patch + point * self.tiling.outputs_per_block
                for (patch, vector), value in sums.items():
                    (destination + patch * self.sums_per_patch + vector * self.lanes).store(value)

    def _multiply_tile(self, inputs: Pointer, weights: Pointer, vectors: int) -> State:
        micro_kernel = self.micro_kernel
        inputs_per_step = micro_kernel.products_per_lane
        steps = micro_kernel.steps_per_load(self.kernel.target, inputs_per_step)
        weights_per_vector = self.lanes * inputs_per_step
        patches = range(self.tiling.patches_per_tile)
        zero = self.function.constant(0, micro_kernel.sum_dtype, self.lanes)
        sums: State = dict.fromkeys(product(patches, range(vectors)), zero)
        for channel in self.function.range(0, self.tiling.depth, steps * inputs_per_step, sums):
            load_weights = weights + channel * (vectors * self.lanes)
            held = [
                micro_kernel.load(inputs + channel + p * self.patch_stride, inputs_per_step, steps) for p in patches
            ]
            for step in range(steps):
                step_weights = load_weights + step * vectors * weights_per_vector
                loaded = [(step_weights + i * weights_per_vector).load(weights_per_vector) for i in range(vectors)]
                for patch, vector in product(patches, range(vectors)):
                    spread = micro_kernel.spread(held[patch], inputs_per_step, step)
                    sums[patch, vector] = micro_kernel.multiply_add(sums[patch, vector], spread, loaded[vector])
        return sums

    def _finish_patch(self, patch: Index, slot: Index, first_output: Index, outputs: int) -> None:
        """Transform a patch's sums into results, a vector of each at a time, and store its pixels a row at a time."""
        side = self.form.outputs
        block = self.tiling.outputs_per_block
        lanes_per_pixel = round_up(outputs, self.lanes)
        for channel in self.function.range(0, lanes_per_pixel, self.lanes):
            first = self.sums + slot * self.sums_per_patch + channel
            loaded = [(first + point * block).load(self.lanes) for point in range(self.points)]
            rows = [loaded[i : i + self.form.points] for i in range(0, self.points, self.form.points)]
            bias = (self.bias + first_output + channel).load(self.lanes)
            for pixel, value in enumerate(_along_both_axes(self.form.transform_sums, rows)):
                (self.results + channel + pixel * block).store(self._without_factor(value) + bias)

        top, left = self._corner(patch)
        rows_left = self.function.index(self.layer.rows.count - top)
        columns_of_last_patch = (self.layer.columns.count - 1) % side + 1
        for row in self.function.range(0, rows_left.minimum(side) if self.layer.rows.count % side else side):
            for columns in (range(columns_of_last_patch), range(columns_of_last_patch, side)):
                if not columns:
                    continue
                with self._unless_past_the_edge(left, columns.start):
                    runs = [Run((0, top + row, left + i, first_output), outputs, lanes_per_pixel) for i in columns]
                    starts = product(columns, range(0, lanes_per_pixel, self.lanes))
                    row_results = self.results + row * (side * block)
                    self.formula.store(
                        runs, concat([(row_results + i * block + j).load(self.lanes) for i, j in starts])
                    )

    def _unless_past_the_edge(self, left: Index, column: int) -> AbstractContextManager[None]:
        if not column:
            return nullcontext()
        return self.function.when(self.function.index(left + column) < self.layer.columns.count)

    def _without_factor(self, value: Value) -> Value:
        """Divide an exact multiple of the form's factor by it, even if the multiple has wrapped around int32."""
        bits, odd = split_factor(self.form)
        if odd > 1:
            value *= int(np.uint32(pow(odd, -1, 2**32)).view(np.int32))
        return value >> bits if bits else value


def _along_both_axes(transform: Callable[[Sequence[Value]], list[Value]], grid: Grid) -> list[Value]:
    """Transform the columns and then the rows, and return the values row by row."""
    columns = [transform(column) for column in zip(*grid, strict=True)]
    return [value for row in zip(*columns, strict=True) for value in transform(row)]
