"""The loops that depthwise convolutions and pools share. In both, each channel keeps to its own lane.

A *block* is one vector of channels. A narrower last block is repeated for several neighbouring pixels, so that it still
fills the vector. A *tap* is one position in the window. A *row group* is the input rows that are added to an output at
once: one, or as many as a dot-product instruction sums into a lane.

    for block in the parts of this call:
        for each tile in the rows of this call:           a few vectors across, and one or two rows high
            sums = initial_sums()                         for each vector of the tile
            for each row group and each column of the window:
                sums = add(sums, prepare(the inputs there))
            store formula(sums)

The two outer loops change places where a block is narrower than a cache line, and in a pool.

A small window is unrolled whole. Equal loads then merge, so that neighbouring outputs share their inputs. A larger one
keeps a loop over its row groups. Tiles at the left and right edges get code of their own, and a constant row stands in
for one above or below the image.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernels.parts.core_model import CACHE_LINE_BYTES
from edgerun.backends.cpu_acc.kernels.parts.formula import Formula
from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Operand, Work
from edgerun.backends.cpu_acc.kernels.parts.loops import block_at
from edgerun.backends.cpu_acc.kernels.parts.runs import Run, gap, load_runs
from edgerun.backends.cpu_acc.kernels.parts.tiles import ColumnTile, Image, column_tiles, even_widths
from edgerun.codegen.function import State
from edgerun.codegen.values import Index, Value, concat
from edgerun.integers import ceil_div, next_power_of_two
from edgerun.lowering.layers import Pool, Windowed

# These limits are estimates that were chosen on x86 servers; see `core_model.py`.
_MAX_UNROLLED_TAPS = 9  # A window with no more taps than this gets no loop.
_MIN_ROWS_FOR_TALL_TILES = 8  # Rows of output.
_MAX_PIXELS_PER_VECTOR = 16
_MAX_TILE_VECTORS = 8  # Across a tile.
_SPARSE_TILE_VECTORS = 3  # The same where only changed pixels are wanted, so that a wide tile wastes work.
_MAX_LOADS_IN_LOOP = 256  # Vectors across a tile times columns of the window. This bounds the size of the code.
# Vectors across a tile with an unrolled window, if each has several accumulators.
_WIDE_SUM_VECTORS_WITH_16_REGISTERS = 4
_WIDE_SUM_VECTORS_WITH_32_REGISTERS = 7


class WindowPosition(NamedTuple):
    """Which inputs are being added, which tells a convolution the weights for them."""

    block: Index
    tile_row: int  # The row of the output within its tile.
    row_group: Index  # Counted from the top of the window of the tile's first row.
    column_tap: int


class _Tile(NamedTuple):
    """The outputs that are computed together."""

    block: Index
    first_channel: Index
    channels: int
    lanes_per_pixel: int
    pixels_per_vector: int
    image: Index
    row: Index
    column: Index
    columns: ColumnTile

    @property
    def vector_starts(self) -> range:
        """The first column of each vector, within the tile."""
        return range(0, self.columns.width, self.pixels_per_vector)


class SlidingWindow(ABC):
    """Generates the loops and handles the edges. A subclass says how a group of input rows adds to an output."""

    rows_per_group = 1
    sums_per_vector = 1  # The accumulators that one vector of inputs adds to.
    lane_order: Sequence[int] | None = None  # The input lane that each lane of the sums belongs to, if they differ.
    fill: float = 0  # What the padding holds.

    def __init__(self, layer: Windowed, kernel: Kernel, lanes: int) -> None:
        self.layer = layer
        self.kernel = kernel
        self.lanes = lanes  # Of a vector of inputs.
        self.image = Image(kernel, layer)
        self.formula = Formula(kernel, layer, rank=4)
        self.is_unrolled = layer.rows.taps * layer.columns.taps <= _MAX_UNROLLED_TAPS
        self.tile_height = self._choose_tile_height()
        self.input_rows = layer.rows.taps + self.tile_height - 1  # That one tile reads.
        self.row_groups = ceil_div(self.input_rows, self.rows_per_group)

    @abstractmethod
    def initial_sums(self, block: Index) -> list[Value]:
        """Return the accumulators of one vector of outputs, before any input is added."""

    def prepare(self, rows: list[Value]) -> list[Value]:
        """Turn a vector from each row of a group into what `add` takes."""
        return rows

    @abstractmethod
    def add(self, sums: list[Value], inputs: list[Value], position: WindowPosition) -> list[Value]:
        """Return the accumulators of one vector of outputs, with the prepared `inputs` added."""

    def lanes_per_pixel(self, channels: int) -> int:
        """Return the lanes that one pixel takes in a block of `channels`."""
        return max(next_power_of_two(channels), self.lanes // _MAX_PIXELS_PER_VECTOR)

    def _choose_tile_height(self) -> int:
        """Compute two rows at once where they can share most of their loads."""
        rows = self.layer.rows
        windows_overlap = rows.taps > 1 and rows.stride == 1 and rows.dilation == 1
        is_one_tall_image = self.image.batch == 1 and rows.count >= _MIN_ROWS_FOR_TALL_TILES
        return 2 if self.is_unrolled and windows_overlap and is_one_tall_image else 1

    def _vectors_across_tile(self, pixels_per_vector: int) -> int:
        registers = self.kernel.target.registers
        if not self.is_unrolled:  # All the accumulators live through the loop, and may take half the registers.
            that_fit = registers // 2 // self.sums_per_vector
            vectors = min(that_fit, _MAX_TILE_VECTORS, _MAX_LOADS_IN_LOOP // self.layer.columns.taps)
        elif self.sums_per_vector == 1:
            vectors = _MAX_TILE_VECTORS
        elif registers > 16:
            vectors = _WIDE_SUM_VECTORS_WITH_32_REGISTERS
        else:
            vectors = _WIDE_SUM_VECTORS_WITH_16_REGISTERS
        if pixels_per_vector > 1:  # Such vectors take more code to load, and neighbours share fewer of them.
            vectors //= 2
        if self.kernel.wanted is not None:
            vectors = min(vectors, _SPARSE_TILE_VECTORS)
        return max(vectors, 1)

    def generate(self) -> Work:
        """Write the loops over blocks and tiles. Each block is one of the kernel's parts."""
        # Where several blocks share each cache line, they take turns at a row while it is in the level-1 cache.
        # So do a pool's, which have no weights to keep in registers.
        blocks_share_lines = self.lanes * self.layer.x.dtype.itemsize < CACHE_LINE_BYTES
        for (image, row), block in self.image.rows_and_parts(
            self.tile_height, rows_first=blocks_share_lines or isinstance(self.layer, Pool)
        ):
            for first_channel, channels in block_at(self.kernel.function, block, self.image.channels, self.lanes):
                self._generate_row(image, row, block, first_channel, channels)

        # The estimate allows one cycle for each addition to an accumulator.
        taps = self.layer.rows.taps * self.layer.columns.taps
        additions = self.layer.output.type.size * taps * self.sums_per_vector / self.rows_per_group / self.lanes
        return Work(
            cycles=additions + self.formula.cycles,
            rows=self.image.output_rows,
            parts=ceil_div(self.image.channels, self.lanes),
            granule=self.tile_height,
            reach=self.image.reach(),
        )

    def _generate_row(self, image: Index, row: Index, block: Index, first_channel: Index, channels: int) -> None:
        lanes_per_pixel = self.lanes_per_pixel(channels)
        pixels_per_vector = self.lanes // lanes_per_pixel
        widest = pixels_per_vector * self._vectors_across_tile(pixels_per_vector)
        widths = even_widths(self.layer.columns.count, widest, unit=pixels_per_vector)
        wanted = self.kernel.wanted_rows(row, self.tile_height)
        for column, columns in column_tiles(self.kernel.function, self.layer.columns, widths, wanted):
            tile = _Tile(
                block, first_channel, channels, lanes_per_pixel, pixels_per_vector, image, row, column, columns
            )
            if self.is_unrolled:
                self._generate_unrolled(tile)
            else:
                self._generate_looped(tile)

    def _generate_unrolled(self, tile: _Tile) -> None:
        """Finish one vector of outputs after another, so that few accumulators are in use at a time."""
        rows_by_group = [self._rows_of_group(tile, group) for group in range(self.row_groups)]
        for start, tile_row in product(tile.vector_starts, range(self.tile_height)):
            first_group = tile_row // self.rows_per_group
            end_group = ceil_div(tile_row + self.layer.rows.taps, self.rows_per_group)
            sums = self.initial_sums(tile.block)
            for tap, group in product(range(self.layer.columns.taps), range(first_group, end_group)):
                position = WindowPosition(tile.block, tile_row, group, tap)
                sums = self._add_inputs(sums, rows_by_group[group], tile, start, position)
            self._store(sums, tile, tile_row, start)
            if not self.kernel.target.core.in_order:  # The core overlaps the vectors unaided.
                self.kernel.function.fence()

    def _generate_looped(self, tile: _Tile) -> None:
        """Loop over the row groups of the window, with the accumulators of the whole tile in registers."""
        columns = self.layer.columns
        state: State = {}

        def get_sums(start: int) -> list[Value]:
            return [state[start, number] for number in range(self.sums_per_vector)]

        def set_sums(start: int, sums: Sequence[Value]) -> None:
            for number, value in enumerate(sums):
                state[start, number] = value

        for start in tile.vector_starts:
            set_sums(start, self.initial_sums(tile.block))
        # Going through the inputs from left to right brings all the uses of one load together.
        left_to_right = sorted(product(tile.vector_starts, range(columns.taps)), key=lambda at: columns.position(*at))
        for group in self.kernel.function.range(0, self.row_groups, state=state):
            rows = self._rows_of_group(tile, group)
            for start, tap in left_to_right:
                position = WindowPosition(tile.block, 0, group, tap)
                set_sums(start, self._add_inputs(get_sums(start), rows, tile, start, position))
        for start in tile.vector_starts:
            self._store(get_sums(start), tile, 0, start)

    def _rows_of_group(self, tile: _Tile, group: Index) -> list[Operand]:
        """Return the input rows of one row group. The last group may have fewer than the others."""
        rows = self.layer.rows
        taps = [group * self.rows_per_group + i for i in range(min(self.rows_per_group, self.input_rows))]
        if isinstance(group, int):
            taps = taps[: self.input_rows - group * self.rows_per_group]
        elif rows.taps % self.rows_per_group:
            # In a loop every group has the same code. The last then repeats a row, with weights of zero.
            taps = [self.kernel.function.index(tap).minimum(rows.taps - 1) for tap in taps]
        return [
            self.image.row(tile.image, tile.row * rows.stride + tap * rows.dilation - rows.before, self.fill)
            for tap in taps
        ]

    def _add_inputs(
        self, sums: list[Value], rows: Sequence[Operand], tile: _Tile, start: int, position: WindowPosition
    ) -> list[Value]:
        """Add what `rows` hold under one column of the window to the vector of outputs that begins at `start`."""
        columns = self.layer.columns
        tap = position.column_tap
        runs = []
        for pixel in range(start, start + tile.pixels_per_vector):
            if pixel < tile.columns.width and tile.columns.inside[pixel][tap]:
                input_column = tile.column * columns.stride + columns.position(pixel, tap)
                runs.append(Run((input_column, tile.first_channel), tile.channels, tile.lanes_per_pixel))
            else:
                runs.append(gap(tile.lanes_per_pixel))
        is_all_padding = not any(run.count for run in runs)
        if is_all_padding and self.fill == 0:
            return sums
        inputs = self.prepare([load_runs(row, runs, self.fill) for row in rows])
        return self.add(sums, inputs, position)

    def _store(self, sums: list[Value], tile: _Tile, tile_row: int, start: int) -> None:
        """Apply the layer's formula to the vector of outputs that begins at `start`, and store it."""
        runs = []
        for pixel in range(start, start + tile.pixels_per_vector):
            if pixel < tile.columns.width:
                index = (tile.image, tile.row + tile_row, tile.column + pixel, tile.first_channel)
                runs.append(Run(index, tile.channels, tile.lanes_per_pixel))
            else:
                runs.append(gap(tile.lanes_per_pixel))
        self.formula.store(runs, concat(sums), self.lane_order)
