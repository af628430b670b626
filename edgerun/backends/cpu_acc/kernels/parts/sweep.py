"""Loops that visit every element of a layer's output, a full vector at a time whatever its shape."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernels.parts.formula import Formula
from edgerun.backends.cpu_acc.kernels.parts.kernel import MIN_IMAGE_ROWS, Kernel, Operand, Reach, Work, same_rows
from edgerun.backends.cpu_acc.kernels.parts.loops import nested_loops, overlapping_tiles, tile_start
from edgerun.backends.cpu_acc.kernels.parts.masks import Wanted
from edgerun.backends.cpu_acc.kernels.parts.runs import Run
from edgerun.codegen.values import Index, Value
from edgerun.graph import Shape
from edgerun.integers import ceil_div, next_power_of_two
from edgerun.lowering.layers import Compute
from edgerun.lowering.strided import Strided

# These limits are estimates that were chosen on x86 servers; see `core_model.py`.
_MIN_ROW_ELEMENTS = 128  # Shorter rows of an image are not worth a loop of their own.
_SHORT_AXIS_ELEMENTS = 8  # A shorter last axis is always packed end to end, where its strides allow.
_MAX_PACKED_VECTORS = 3  # A longer one is, if its repeats come out even within this many vectors.
_UNROLLED_VECTORS = 4
_MIN_TILES_WITH_OVERLAP = 8  # Along an axis whose last unrolled tile repeats some of the work of the one before.

# A function that generates a layer's result for some runs of its output.
Result = Callable[[Sequence[Run]], Value]


class _MergedAxis(NamedTuple):
    length: int
    strides: tuple[int, ...]  # Of each operand.
    original: int | None = None  # The one axis that it stands for, if that has to stay apart.

    def can_absorb(self, inner: "_MergedAxis") -> bool:
        """Return whether, in every operand, one step along this axis is a whole pass along `inner`."""
        return self.original is None and self.strides == tuple(inner.length * stride for stride in inner.strides)


def merge_axes(
    shape: Shape, operands: Sequence[Operand], apart: Collection[int] = (), by_rows: bool = False
) -> tuple[list[Operand], list[int | None]]:
    """Broadcast the operands to `shape`, and merge the neighbouring axes that all of them step through evenly.

    Return the operands in their new shape, which has at least two axes, and for each new axis the one of `apart` that
    it stands for, if any. `by_rows` keeps an image's rows as the first of at least three axes, which is what allows
    its operands to be ring buffers.
    """
    all_strides = [Strided(operand.shape, operand.strides).broadcast(shape).strides for operand in operands]
    axes: list[_MergedAxis] = []
    for original, length in enumerate(shape):
        axis = _MergedAxis(length, tuple(strides[original] for strides in all_strides))
        if original in apart or (by_rows and original == 1):
            axes.append(axis._replace(original=original))
        elif length == 1:
            continue
        elif axes and axes[-1].can_absorb(axis):
            axes[-1] = _MergedAxis(axes[-1].length * length, axis.strides)
        else:
            axes.append(axis)

    row_axes = 1 if by_rows else 0
    while len(axes) < row_axes + 2:
        axes.insert(row_axes, _MergedAxis(1, (0,) * len(operands)))

    merged_shape = tuple(axis.length for axis in axes)
    merged = []
    for number, operand in enumerate(operands):
        strides = tuple(axis.strides[number] for axis in axes)
        merged.append(Operand(operand.pointer, merged_shape, strides, operand.ring if by_rows else None, row_axis=0))
    return merged, [axis.original for axis in axes]


class Sweep:
    """The loops of a layer whose every output is computed on its own.

    Axes are merged first. The last that remains is called the channels here, and the one before it the pixels. One
    iteration computes a tile: some of the channels, for one pixel or, if there are few channels, for several.

    A layer that resamples passes its `source`, which has the output's shape except along `axis`. Both are then
    available as attributes, in terms of the merged axes.
    """

    def __init__(
        self,
        kernel: Kernel,
        layer: Compute,
        source: Operand | None = None,
        axis: int | None = None,
        reach: Reach | None = same_rows,
    ) -> None:
        tensors = (layer.output, *layer.value.tensors())
        operands = [kernel.operand(x) for x in tensors]
        if source is not None:
            operands.append(source)
        apart = [] if axis is None else [axis]
        if (wanted := kernel.wanted) is None:
            by_rows = reach is not None and axis != 0 and _is_worth_sweeping_by_rows(layer.output.shape, operands)
        else:
            by_rows = operands[0].ring is not None
            apart += [wanted.row_axis, wanted.column_axis]
        operands, original_axes = merge_axes(layer.output.shape, operands, apart, by_rows)
        if wanted is not None and original_axes[-1] == wanted.column_axis:  # Its pixels have one channel.
            operands = [replace(x, shape=(*x.shape, 1), strides=(*x.strides, 1)) for x in operands]

        self._kernel = kernel
        self._original_axes = original_axes
        self._reach = reach if by_rows else None
        self._output = operands[0]
        self.shape = self._output.shape
        self._formula = Formula(kernel, layer, len(self.shape), dict(zip(tensors, operands, strict=False)))
        self._lanes_per_pixel, self._tile_pixels = self._choose_tile()
        self._tile_channels = min(self._lanes_per_pixel, self.shape[-1])

        if source is not None and axis is not None:
            self.axis = original_axes.index(axis)
            source_shape = list(self.shape)
            source_shape[self.axis] = source.shape[axis]
            self.source = replace(operands[-1], shape=tuple(source_shape))

    def _choose_tile(self) -> tuple[int, int]:
        """Return the lanes that each pixel of a tile takes, and the number of pixels."""
        lanes = self._formula.lanes
        pixels, channels = self.shape[-2:]

        # Packed end to end with no spare lanes, this many pixels fill a whole number of vectors.
        packed_pixels = lanes // math.gcd(lanes, channels)
        packed_vectors = packed_pixels * channels // lanes
        is_short = channels < _SHORT_AXIS_ELEMENTS or (channels < lanes and packed_vectors <= _MAX_PACKED_VECTORS)
        is_dense = self._output.strides[-2:] == (channels, 1)
        if is_short and is_dense and pixels >= packed_pixels:
            return channels, packed_pixels

        if self._is_worth_unrolling(lanes):
            lanes *= _UNROLLED_VECTORS
        lanes_per_pixel = min(next_power_of_two(channels), lanes)
        return lanes_per_pixel, min(lanes // lanes_per_pixel, pixels)

    def _is_worth_unrolling(self, lanes: int) -> bool:
        """Return whether a tile should be several vectors. Arm cores look too little ahead to overlap short tiles."""
        channels = self.shape[-1]
        tile = _UNROLLED_VECTORS * lanes
        wastes_little = channels % tile == 0 or channels >= _MIN_TILES_WITH_OVERLAP * tile
        return self._kernel.target.has("neon") and self._output.strides[-1] == 1 and wastes_little

    def run(self, result: Result | None = None, cycles_per_vector: float = 0) -> Work:
        """Generate the loops. `result` is needed if the formula uses one, and takes about `cycles_per_vector`."""
        if self._kernel.wanted is not None:
            rows = self._divide_mask(result, self._kernel.wanted)
        elif len(self.shape) > 2:
            rows = self._divide_first_axis(result)
        elif self.shape[0] > 1:
            rows = self._divide_pixels(result)
        else:
            rows = self._divide_channels(result)
        vectors = math.prod(self.shape) / self._kernel.lanes()
        return Work(self._formula.cycles + cycles_per_vector * vectors, rows, reach=self._reach)

    # Each of the next four methods makes a different axis the kernel's rows, and returns how many there are.

    def _divide_mask(self, result: Result | None, wanted: Wanted) -> int:
        function = self._kernel.function
        row_axis = self._original_axes.index(wanted.row_axis)
        column_axis = self._original_axes.index(wanted.column_axis)
        pixel_axis = len(self.shape) - 2

        def tiles(index: tuple[Index, ...]) -> Iterator[tuple[Index, ...]]:
            """Loop over the axes that follow those of `index`, up to that of the pixels."""
            axis = len(index)
            width = self._tile_pixels if axis == pixel_axis else 1
            if axis == row_axis:
                positions = function.range(*self._kernel.rows)
            elif axis == column_axis and (columns := self._kernel.wanted_rows(index[row_axis])):
                positions = columns.tiles(0, self.shape[axis], width)
            else:
                positions = overlapping_tiles(function, self.shape[axis], width)
            for position in positions:
                yield from [(*index, position)] if axis == pixel_axis else tiles((*index, position))

        for *leading, pixel in tiles(()):
            self._store_all_channels(result, leading, pixel)
        return wanted.mask.rows

    def _divide_first_axis(self, result: Result | None) -> int:
        function = self._kernel.function
        rows, *between, pixels, _ = self.shape
        for row in function.range(*self._kernel.rows):
            for leading in nested_loops(function, between, (row,)):
                for pixel in overlapping_tiles(function, pixels, self._tile_pixels):
                    self._store_all_channels(result, leading, pixel)
        return rows

    def _divide_pixels(self, result: Result | None) -> int:
        pixels, _ = self.shape
        for tile in self._kernel.function.range(*self._kernel.rows):
            self._store_all_channels(result, (), tile_start(tile * self._tile_pixels, pixels, self._tile_pixels))
        return ceil_div(pixels, self._tile_pixels)

    def _divide_channels(self, result: Result | None) -> int:
        _, channels = self.shape
        for tile in self._kernel.function.range(*self._kernel.rows):
            self._store_tile(result, (), 0, tile_start(tile * self._tile_channels, channels, self._tile_channels))
        return ceil_div(channels, self._tile_channels)

    def _store_all_channels(self, result: Result | None, leading: Sequence[Index], pixel: Index) -> None:
        for channel in overlapping_tiles(self._kernel.function, self.shape[-1], self._tile_channels):
            self._store_tile(result, leading, pixel, channel)

    def _store_tile(self, result: Result | None, leading: Sequence[Index], pixel: Index, channel: Index) -> None:
        runs = [
            Run((*leading, pixel + i, channel), self._tile_channels, self._lanes_per_pixel)
            for i in range(self._tile_pixels)
        ]
        self._formula.store(runs, result(runs) if result else None)


def _is_worth_sweeping_by_rows(shape: Shape, operands: Sequence[Operand]) -> bool:
    """Return whether the output is one image whose rows should stay an axis, so that it can be computed in bands."""
    is_one_image = len(shape) == 4 and shape[0] == 1 and shape[1] >= MIN_IMAGE_ROWS
    has_ring = any(operand.ring is not None for operand in operands)
    return is_one_image and (has_ring or math.prod(shape[2:]) >= _MIN_ROW_ELEMENTS)
