"""Products of two matrices that are both known only at run time, in float32, one register tile at a time.

The generated code is this loop nest. The loops marked * are unrolled.

    for each block of columns in the parts of this call:
        for each matrix of the batch, and each tile of its rows, in the rows of this call:
            copy the block's columns of `y` to a panel on the stack, if that pays and they are not there yet
            sums[row, vector] = 0
            for step in range(depth):
                for row in the tile: *
                    for vector in the block: *
                        sums[row, vector] += x[row, step] * y[step, vector]
            store formula(sums)
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernels.parts import core_model
from edgerun.backends.cpu_acc.kernels.parts.formula import Formula
from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.kernels.parts.loops import block_at
from edgerun.backends.cpu_acc.kernels.parts.micro_kernels import micro_kernel
from edgerun.backends.cpu_acc.kernels.parts.runs import Run
from edgerun.codegen.function import State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import F32, Index, Value, concat
from edgerun.integers import ceil_div
from edgerun.lowering.layers import MatMul

# These are estimates that were chosen on x86 servers; see `core_model.py`.
_MAX_TILE_ROWS = 12
_MIN_TILES_PER_PANEL = 4  # This many must share a panel for copying it to pay.
_MAX_PANEL_BYTES = 128 * 1024  # Of the thread's stack.


@generate.register
def matmul(layer: MatMul, kernel: Kernel) -> Work:
    return _MatrixProduct(layer, kernel).generate()


class _Tiling(NamedTuple):
    cycles_per_step: float  # The estimate for all the tiles of one matrix to take one step along the depth.
    height: int
    vectors: int


class _Columns(NamedTuple):
    """A block of columns of `y`, in its own memory or in the panel."""

    start: Pointer
    row_stride: int
    counts: Sequence[int]  # The elements to read for each vector of a row.

    def load(self, row: Index, vector: int) -> Value:
        lanes = self.start.function.target.lanes
        return (self.start + row * self.row_stride + vector * lanes).load(lanes, self.counts[vector])


class _MatrixProduct:
    def __init__(self, layer: MatMul, kernel: Kernel) -> None:
        self.kernel = kernel
        self.function = kernel.function
        self.lanes = kernel.lanes()
        self.micro_kernel = micro_kernel(kernel.target, F32)
        self.x = kernel.operand(layer.x).with_rank(layer.output.rank)
        self.y = kernel.operand(layer.y).with_rank(layer.output.rank)
        self.formula = Formula(kernel, layer, layer.output.rank)

        *self.batch, self.rows, self.columns = layer.output.shape
        self.depth = self.x.shape[-1]
        self.tiling = _choose_tiling(self.rows, self.columns, kernel.target)
        self.tiles_down = ceil_div(self.rows, self.tiling.height)
        self.block_width = self.tiling.vectors * self.lanes
        self.panel = self.function.allocate(F32, self.depth * self.block_width) if self._needs_panel() else None

    def _needs_panel(self) -> bool:
        """Return whether to copy each block of `y` before using it.

        Rows of `y` that lie far apart compete for a few sets of the cache, and seldom start on a cache line.
        """
        is_dense_already = self.y.strides[-2] == self.block_width
        fits = self.depth * self.block_width * F32.itemsize <= _MAX_PANEL_BYTES
        return self.tiles_down >= _MIN_TILES_PER_PANEL and fits and not is_dense_already

    def generate(self) -> Work:
        """Write the loops. A block of columns is one of the kernel's parts, and a tile of rows one of its rows."""
        function = self.function
        for part in function.range(*self.kernel.parts):
            for column, width in block_at(function, part, self.columns, self.block_width):
                for tile in function.range(*self.kernel.rows):
                    self._generate_tile(tile, column, width)
        matrices = math.prod(self.batch)
        return Work(
            cycles=matrices * self.depth * self.tiling.cycles_per_step + self.formula.cycles,
            rows=matrices * self.tiles_down,
            parts=ceil_div(self.columns, self.block_width),
        )

    def _generate_tile(self, tile: Index, column: Index, width: int) -> None:
        function = self.function
        height = self.tiling.height
        matrix_number, tile_in_matrix = divmod(tile, self.tiles_down)
        matrix = self._batch_index(matrix_number)
        row: Index = 0
        if self.tiles_down > 1:  # A last tile that would stick out moves up to overlap the one before it.
            row = function.index(tile_in_matrix * height).minimum(self.rows - height)
        starts_matrix = function.index(tile_in_matrix).equals(0)
        starts_call = function.index(tile).equals(self.kernel.rows[0])
        is_panel_stale = starts_matrix | starts_call

        x_rows = self.x.at(*matrix, row)
        counts = core_model.block_sizes(width, self.lanes)
        y_columns = _Columns(self.y.at(*matrix, 0, column), self.y.strides[-2], counts)
        if self.panel is not None:
            with function.when(is_panel_stale):
                self._fill_panel(self.panel, y_columns)
            y_columns = _Columns(self.panel, self.block_width, [self.lanes] * len(counts))

        sums = self._multiply(x_rows, y_columns)
        runs = [Run((*matrix, row + i, column), width, len(counts) * self.lanes) for i in range(height)]
        self.formula.store(runs, concat(sums))

    def _batch_index(self, matrix_number: Index) -> list[Index]:
        index: list[Index] = []
        for length in reversed(self.batch):
            matrix_number, position = divmod(matrix_number, length)
            index.insert(0, position)
        return index

    def _fill_panel(self, panel: Pointer, y_columns: _Columns) -> None:
        for row in self.function.range(0, self.depth):
            for vector in range(len(y_columns.counts)):
                destination = panel + row * self.block_width + vector * self.lanes
                destination.store(y_columns.load(row, vector))

    def _multiply(self, x_rows: Pointer, y_columns: _Columns) -> list[Value]:
        """Write the inner loop, and return the tile's sums row by row."""
        accumulators = product(range(self.tiling.height), range(len(y_columns.counts)))
        sums: State = dict.fromkeys(accumulators, self.function.constant(0, F32, self.lanes))
        steps_per_load = self.micro_kernel.steps_per_load(self.kernel.target, inputs_per_step=1)
        whole_loads_end = self.depth // steps_per_load * steps_per_load
        for step in self.function.range(0, whole_loads_end, steps_per_load, sums):
            self._add_steps(sums, x_rows, y_columns, step, steps_per_load)
        for step in self.function.range(whole_loads_end, self.depth, state=sums):
            self._add_steps(sums, x_rows, y_columns, step, 1)
        return list(sums.values())

    def _add_steps(self, sums: State, x_rows: Pointer, y_columns: _Columns, first_step: Index, steps: int) -> None:
        for step in range(steps):
            y_vectors = [y_columns.load(first_step + step, vector) for vector in range(len(y_columns.counts))]
            for row in range(self.tiling.height):
                x_elements = self.micro_kernel.load(x_rows + first_step + row * self.x.strides[-2], 1, steps)
                broadcast = self.micro_kernel.spread(x_elements, 1, step)
                for vector, y_vector in enumerate(y_vectors):
                    sums[row, vector] = self.micro_kernel.multiply_add(sums[row, vector], broadcast, y_vector)


def _choose_tiling(rows: int, columns: int, target: Target) -> _Tiling:
    """Return the register tile that is estimated to be the fastest. Of equal ones, the one with fewest rows wins."""
    vectors_needed = ceil_div(columns, target.lanes)
    multiplier = micro_kernel(target, F32)
    candidates = []
    for vectors in range(1, min(vectors_needed, core_model.MAX_TILE_VECTORS) + 1):
        most_rows = min(core_model.rows_that_fit(target, multiplier, vectors), _MAX_TILE_ROWS)
        if not most_rows:
            continue
        tiles_down = ceil_div(rows, most_rows)
        height = ceil_div(rows, tiles_down)
        cycles_of_all_blocks = sum(
            core_model.step_cycles(target, multiplier, height, size)
            for size in core_model.block_sizes(vectors_needed, vectors)
        )
        candidates.append(_Tiling(tiles_down * cycles_of_all_blocks, height, vectors))
    return min(candidates)
