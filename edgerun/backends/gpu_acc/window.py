"""The loops that depthwise convolutions and pools share.

Each work item has one vector of channels, for a few neighbouring pixels of a row. It loops over the rows of the window
and has the columns unrolled, so that an input which several of its windows cover is loaded once.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product

from edgerun.backends.gpu_acc import opencl_c
from edgerun.backends.gpu_acc.formula import Formula
from edgerun.backends.gpu_acc.kernel import FIRST_CHANNEL, POSITION, Kernel, Launch
from edgerun.graph import DType
from edgerun.integers import ceil_div
from edgerun.lowering.layers import Windowed
from edgerun.ops.window import Slide

# The pixels of a work item. The defaults are estimates, like those in `tiling.py`.
_GPU_PIXELS = 2
_CPU_PIXELS = 4
_PIXELS_TO_TRY = (2, 4, 1, 8)  # For the tuner, with the likeliest first.
_MAX_UNROLLED_TAPS = 64  # Pixels times columns of the window. This bounds the size of the source.


def input_position(slide: Slide, output: str, tap: str) -> str:
    """Return the position along one axis that an output reads at a tap of its window. It may be in the padding."""
    return f"{output} * {slide.stride} + {tap} * {slide.dilation} - {slide.before}"


class SlidingWindow(ABC):
    """Generates the loops and handles the edges. A subclass says how an input adds to an output's total."""

    def __init__(self, layer: Windowed, kernel: Kernel, dtype: DType, padding: float) -> None:
        """The totals are of `dtype`. `padding` is the prepared input that leaves a total as it is."""
        self.layer = layer
        self.kernel = kernel
        self.x = kernel.operand(layer.x).with_rank(4)
        self.formula = Formula(kernel, layer, rank=4)
        self.dtype = dtype
        self.width = kernel.width_for(self.x.shape[3], self.x.dtype)
        self.total_type = opencl_c.vector_type(dtype, self.width)
        self.padding = opencl_c.number(padding, dtype, self.width)

    @abstractmethod
    def initial_total(self) -> str:
        """Return an output's total before any input is added."""

    @abstractmethod
    def prepare(self, stored: str) -> str:
        """Convert a vector of stored inputs into what `add` takes."""

    @abstractmethod
    def add(self, total: str, value: str, column_tap: int) -> str:
        """Return `total` with one more prepared input, which lies in the window's row `ky`."""

    def finish(self, total: str) -> str:
        """Convert a finished total to the type that the layer's formula takes."""
        return total

    def generate(self) -> Launch:
        kernel = self.kernel
        rows = self.layer.rows
        columns = self.layer.columns
        batch, _, _, channels = self.x.shape
        pixels = self._pixels_per_item()
        tiles_shape = (batch, rows.count, ceil_div(columns.count, pixels))

        size = kernel.begin(channels, self.width, math.prod(tiles_shape))
        image, row, tile = kernel.unravel(POSITION, tiles_shape)
        first_column = kernel.let_index(f"{tile} * {pixels}")
        totals = [kernel.let(self.total_type, self.initial_total()) for _ in range(pixels)]
        with kernel.loop("ky", rows.taps):
            input_row = kernel.let_index(input_position(rows, row, "ky"))
            kernel.add(f"if ((uint){input_row} >= {rows.size}) continue;")
            self._add_window_row(totals, image, input_row, first_column)
        for pixel, total in enumerate(totals):
            column = f"{first_column} + {pixel}"
            with kernel.braces(f"if ({column} < {columns.count})"):
                self.formula.store([image, row, column, FIRST_CHANNEL], self.width, self.finish(total))
        return Launch(size, tiles=[(count, self.width, 1) for count in _PIXELS_TO_TRY])

    def _pixels_per_item(self) -> int:
        if self.kernel.tile is not None:
            wanted = self.kernel.tile[0]
        elif self.kernel.traits.is_gpu:
            wanted = _GPU_PIXELS if self.width <= self.kernel.traits.width else 1  # Wider totals fill the registers.
        else:
            wanted = _CPU_PIXELS
        columns = self.layer.columns
        return max(min(wanted, columns.count, _MAX_UNROLLED_TAPS // columns.taps), 1)

    def _add_window_row(self, totals: Sequence[str], image: str, input_row: str, first_column: str) -> None:
        columns = self.layer.columns
        loaded: dict[int, str] = {}  # The variable that holds each input, by its column relative to the tile.
        for tap, pixel in product(range(columns.taps), range(len(totals))):
            offset = columns.position(pixel, tap)
            if offset not in loaded:
                input_column = self.kernel.let_index(f"{first_column} * {columns.stride} + {offset}")
                is_inside = opencl_c.is_within(input_column, columns.size)
                value = self.prepare(self.x.load([image, input_row, input_column, FIRST_CHANNEL], self.width))
                loaded[offset] = self.kernel.let(self.total_type, f"{is_inside} ? {value} : {self.padding}")
            self.kernel.add(f"{totals[pixel]} = {self.add(totals[pixel], loaded[offset], tap)};")
