"""Copies whose source is contiguous along another axis than their destination, transposed in registers.

Rows, columns, width and height here are those of the source, whose rows are contiguous. It is cut into strips that are
one cache line wide, so that each line is used up before the next is touched. A strip is copied in tiles, each of which
is a few squares above one another: as many as lie side by side in one vector.
"""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.core_model import CACHE_LINE_BYTES
from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Operand, Work
from edgerun.backends.cpu_acc.kernels.parts.loops import overlapping_tiles, tile_start, unravel
from edgerun.backends.cpu_acc.kernels.parts.sweep import merge_axes
from edgerun.codegen.simd import SEGMENT_BYTES, interleave_segments
from edgerun.codegen.values import Index, Value, concat
from edgerun.graph import Tensor
from edgerun.integers import ceil_div, previous_power_of_two

# These are estimates that were chosen on x86 servers; see `core_model.py`.
_MIN_SIDE_OF_WORDS = 4  # The least width and height worth transposing, for elements of four bytes or more.
_MIN_SIDE_OF_NARROWER = 5  # The same for narrower elements.
_STORE_CYCLES = 2  # For each vector. Its loads and its rounds of shuffles count one cycle each.


def transposing_copy(kernel: Kernel, output: Tensor, x: Tensor) -> Work | None:
    """Generate the copy of `x` to `output`.

    Return None instead if it is no transpose, or so narrow a one that a `Sweep` does better.
    """
    (destination, source), _ = merge_axes(output.shape, [kernel.operand(output), kernel.operand(x)])
    if destination.strides[-1] != 1 or source.strides[-1] in (0, 1) or 1 not in source.strides:
        return None
    column_axis = source.strides.index(1)
    min_side = _MIN_SIDE_OF_WORDS if x.dtype.itemsize >= 4 else _MIN_SIDE_OF_NARROWER
    if min(source.shape[column_axis], source.shape[-1]) < min_side:
        return None
    return _Transpose(kernel, destination, source, column_axis).generate()


class _Transpose:
    """The loops of one copy. Both operands have the same shape, whose last axis counts the source's rows."""

    def __init__(self, kernel: Kernel, destination: Operand, source: Operand, column_axis: int) -> None:
        self.kernel = kernel
        self.destination = destination
        self.source = source
        self.column_axis = column_axis
        self.width = source.shape[column_axis]
        self.height = source.shape[-1]

        itemsize = source.pointer.dtype.itemsize
        self.bits = np.dtype(f"u{itemsize}")  # Only the size of the elements matters to a copy.
        self.side = min(SEGMENT_BYTES // itemsize, previous_power_of_two(min(self.width, self.height)))
        squares_per_vector = kernel.target.vector_bytes // SEGMENT_BYTES
        self.tile_height = min(squares_per_vector * self.side, previous_power_of_two(self.height))
        self.strip_width = min(CACHE_LINE_BYTES // itemsize, self.width)

    def generate(self) -> Work:
        """Write the loops. Each strip is one of the kernel's rows."""
        function = self.kernel.function
        strips = list(self.source.shape[:-1])
        strips[self.column_axis] = ceil_div(self.width, self.strip_width)
        for strip in function.range(*self.kernel.rows):
            index = unravel(strip, strips)
            first_column = tile_start(index[self.column_axis] * self.strip_width, self.width, self.strip_width)
            for row in overlapping_tiles(function, self.height, self.tile_height):
                for column in overlapping_tiles(function, self.strip_width, self.side):
                    self._copy_tile(index, first_column + column, row)

        vectors = math.prod(self.source.shape) / self.tile_height
        shuffle_rounds = math.log2(self.side)
        loads_per_vector = self.tile_height / self.side
        return Work(vectors * (_STORE_CYCLES + shuffle_rounds + loads_per_vector), rows=math.prod(strips))

    def _copy_tile(self, index: Sequence[Index], column: Index, row: Index) -> None:
        before = index[: self.column_axis]
        after = index[self.column_axis + 1 :]
        rows = [
            self.source.at(*before, column, *after, row + i).cast(self.bits).load(self.side)
            for i in range(self.tile_height)
        ]
        squares = [concat(rows[i :: self.side]) for i in range(self.side)]
        for i, transposed in enumerate(_transpose_squares(squares)):
            self.destination.at(*before, column + i, *after, row).cast(self.bits).store(transposed)


def _transpose_squares(vectors: list[Value]) -> list[Value]:
    """Transpose each of the squares of n by n that n vectors hold side by side, in log2(n) rounds of interleaving."""
    side = len(vectors)
    for _ in range(side.bit_length() - 1):
        interleaved = []
        for upper, lower in zip(vectors[: side // 2], vectors[side // 2 :], strict=True):
            interleaved += interleave_segments(upper, lower, side)
        vectors = interleaved
    return vectors
