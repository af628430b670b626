"""Sums, products and extremes along the middle axis of [outer, count, inner]."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.formula import FUNCTIONS, Formula
from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Operand, Work, generate
from edgerun.backends.cpu_acc.kernels.parts.loops import block_at, tile_start, unravel
from edgerun.backends.cpu_acc.kernels.parts.runs import Run, chunks, gap
from edgerun.backends.cpu_acc.kernels.parts.sweep import merge_axes
from edgerun.codegen.function import State
from edgerun.codegen.values import BOOL, Index, Value, concat
from edgerun.integers import ceil_div, next_power_of_two, previous_power_of_two
from edgerun.lowering import expr
from edgerun.lowering.layers import Map, Reduce

# These are estimates that were chosen on x86 servers; see `core_model.py`. A vector of input counts one cycle.
_ACCUMULATORS = 4  # Independent vectors of partial results, which hide the latency of combining.
_COLUMN_FINISH_CYCLES = 8  # For each position along `outer`, when reducing down columns.
_ROW_FINISH_CYCLES = 3  # The same when reducing along rows, where several outputs share the work.

Combine = Callable[[Value, Value], Value]


@generate.register
def reduce(layer: Reduce, kernel: Kernel) -> Work:
    _, _, inner = layer.x.shape
    if inner == 1:
        return _AlongRows(layer, kernel).generate()
    return _DownColumns(layer, kernel).generate()


class _Reduction:
    """What both ways of reducing need."""

    def __init__(self, layer: Reduce, kernel: Kernel) -> None:
        self.layer = layer
        self.kernel = kernel
        self.function = kernel.function
        self.outer, self.count, self.inner = layer.x.shape
        term = expr.load(layer.x) if layer.term is None else layer.term
        rank = 3 if self.inner > 1 else 2  # Without an inner axis, runs lie along the reduced one.
        operands = {x: _first_axes(kernel.operand(x), rank) for x in layer.operands}
        self.term = Formula(kernel, Map(layer.x, layer.origin, term), rank, operands)
        self.dtype = layer.result_dtype
        self.lanes = kernel.lanes(self.dtype)
        self.combine: Combine = FUNCTIONS[layer.kind]
        lowest, highest = expr.limits(self.dtype)
        self.identity = {"add": 0, "mul": 1, "min": highest, "max": lowest}[layer.kind]


def _first_axes(x: Operand, count: int) -> Operand:
    return replace(x, shape=x.shape[:count], strides=x.strides[:count])


class _DownColumns(_Reduction):
    """A reduction in which each lane keeps to one output.

    Where there are few outputs, a vector holds several rows of the input.
    """

    def __init__(self, layer: Reduce, kernel: Kernel) -> None:
        super().__init__(layer, kernel)
        self.formula = Formula(kernel, layer, layer.output.rank)

    def generate(self) -> Work:
        """Write the loops. The kernel's rows are the `outer` axis, and its parts are blocks of the `inner` one."""
        block_width = min(next_power_of_two(self.inner), _ACCUMULATORS * self.lanes)
        for outer in self.function.range(*self.kernel.rows):
            for part in self.function.range(*self.kernel.parts):
                for column, width in block_at(self.function, part, self.inner, block_width):
                    self._reduce_block(outer, column, width)
        cycles = self.layer.x.type.size / self.lanes + _COLUMN_FINISH_CYCLES * self.outer + self.formula.cycles
        return Work(cycles, rows=self.outer, parts=ceil_div(self.inner, block_width))

    def _reduce_block(self, outer: Index, column: Index, width: int) -> None:
        lanes_per_row = next_power_of_two(width)
        rows_per_load = min(_ACCUMULATORS * self.lanes // lanes_per_row, next_power_of_two(self.count))

        def load(first_row: Index, rows: int) -> Value:
            """Load `rows` rows side by side, and fill up to `rows_per_load` with the identity."""
            runs = [Run((outer, first_row + i, column), width, lanes_per_row) for i in range(rows)]
            missing_rows = gap((rows_per_load - rows) * lanes_per_row)
            values = self.term.evaluate([*runs, missing_rows]).astype(self.dtype)
            if rows == rows_per_load:
                return values
            is_present = np.arange(values.lanes) < rows * lanes_per_row
            return self.function.constant(is_present, BOOL).select(values, self.identity)

        # The last rows, which may be too few for a whole load, are the starting values. The loop adds the others.
        last_rows = self.count % rows_per_load or rows_per_load
        looped_rows = self.count - last_rows
        state = {"total": load(looped_rows, last_rows)}
        for first_row in self.function.range(0, looped_rows, rows_per_load, state):
            state["total"] = self.combine(state["total"], load(first_row, rows_per_load))

        total = state["total"]
        while total.lanes > lanes_per_row:
            total = self.combine(*total.split(total.lanes // 2))
        index = (*unravel(outer, self.layer.output.shape[:-1]), column)
        self.formula.store([Run(index, width, lanes_per_row)], total)


class _AlongRows(_Reduction):
    """The reduced axis fills the lanes. A tile has several rows, so that they share the shuffles at the end."""

    def __init__(self, layer: Reduce, kernel: Kernel) -> None:
        super().__init__(layer, kernel)
        tensors = (layer.output, *layer.value.tensors())
        operands, _ = merge_axes(layer.output.shape, [kernel.operand(tensor) for tensor in tensors])
        self.formula = Formula(kernel, layer, len(operands[0].shape), dict(zip(tensors, operands, strict=True)))

        # The outputs are lines of `line_length`. Each output is one row of the input, and a tile stays within a line.
        *self.lines_shape, self.line_length = operands[0].shape
        self.tile_rows = min(kernel.lanes(), previous_power_of_two(self.line_length))
        vectors_per_row = max(_ACCUMULATORS // self.tile_rows, 1)
        self.load_width = min(previous_power_of_two(self.count), self.lanes * vectors_per_row)

    def generate(self) -> Work:
        """Write the loops. Each tile is one of the kernel's rows."""
        tiles_per_line = ceil_div(self.line_length, self.tile_rows)
        for tile in self.function.range(*self.kernel.rows):
            line, tile_in_line = divmod(tile, tiles_per_line)
            start = tile_start(tile_in_line * self.tile_rows, self.line_length, self.tile_rows)
            result = self._reduce_tile(line * self.line_length + start)
            index = (*unravel(line, self.lines_shape), start)
            self.formula.store([Run(index, self.tile_rows, self.tile_rows)], result)
        cycles = self.layer.x.type.size / self.lanes + _ROW_FINISH_CYCLES * self.outer + self.formula.cycles
        return Work(cycles, rows=math.prod(self.lines_shape) * tiles_per_line)

    def _reduce_tile(self, first_row: Index) -> Value:
        """Return a vector with the result for each row of a tile."""
        width = self.load_width
        last_columns = self.count % width or width

        # The end of each row gives the starting values, and the loop adds the rest. If the two overlap, a sum or a
        # product must not count the shared columns twice.
        totals: State = dict(enumerate(self._load(first_row, self.count - width)))
        if last_columns < width and self.layer.kind in ("add", "mul"):
            column_of_lane = np.arange(self.tile_rows * width).reshape(len(totals), -1) % width
            for number, is_unshared in enumerate(column_of_lane >= width - last_columns):
                totals[number] = self.function.constant(is_unshared, BOOL).select(totals[number], self.identity)
        for column in self.function.range(0, self.count - last_columns, width, totals):
            for number, values in enumerate(self._load(first_row, column)):
                totals[number] = self.combine(totals[number], values)
        return _fold_rows(list(totals.values()), width, self.combine)

    def _load(self, first_row: Index, column: Index) -> list[Value]:
        """Load `load_width` columns of every row of a tile, row after row, as whole vectors."""
        runs = [Run((first_row + i, column), self.load_width, self.load_width) for i in range(self.tile_rows)]
        return [self.term.evaluate(chunk).astype(self.dtype) for chunk in chunks(runs, self.lanes)]


def _fold_rows(vectors: list[Value], width: int, combine: Combine) -> Value:
    """Combine each row of `width` lanes into one lane. Every round halves the rows, and so the number of vectors."""
    while width > 1:
        vectors = [_halve_rows(vectors[i : i + 2], width, combine) for i in range(0, len(vectors), 2)]
        width //= 2
    return concat(vectors)


def _halve_rows(vectors: list[Value], width: int, combine: Combine) -> Value:
    """Combine the two halves of each row of `width` lanes in one or two vectors."""
    first, *others = vectors
    if width > first.lanes:  # Both vectors belong to the same row.
        return combine(first, *others)
    lanes = np.arange(first.lanes * len(vectors)).reshape(-1, 2, width // 2)  # [row, half, lane]
    left_halves = first.shuffle(lanes[:, 0].ravel().tolist(), *others)
    right_halves = first.shuffle(lanes[:, 1].ravel().tolist(), *others)
    return combine(left_halves, right_halves)
