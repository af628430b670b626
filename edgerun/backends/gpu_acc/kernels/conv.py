"""Convolutions and fully connected layers: each work item holds a tile of pixels by output channels in registers.

A work item's block is its output channels within a group. Its position numbers the group, and a few consecutive pixels
of the output, which may continue into the next row or image. It runs this loop nest, in which * marks unrolled loops:

    sums[pixel, vector] = bias[vector]
    for ky, kx in the window:
        find each pixel's input channels there, or a line of zero points if that is in the padding
        for i in the input channels, `tile.depth` at a time:
            load that many inputs of each pixel
            for each of them: *
                w = the block's weights for that input
                for pixel, vector in the tile: *
                    sums[pixel, vector] += x[pixel] * w[vector]
    store formula(sums)

The weights are packed so that a work item reads them from start to end:

    [group][block][ky][kx][input][output of the block]

Where the device has `arm_dot_acc`, an 8-bit layer adds four products at a time instead; see `_DotConvolution`.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from edgerun.backends.gpu_acc import opencl_c
from edgerun.backends.gpu_acc.arithmetic import Arithmetic
from edgerun.backends.gpu_acc.formula import Formula
from edgerun.backends.gpu_acc.kernel import BLOCK, FIRST_CHANNEL, POSITION, Kernel, Launch, ProductSize, generate
from edgerun.backends.gpu_acc.tiling import choose_tile, sum_name, tile_candidates
from edgerun.backends.gpu_acc.window import input_position
from edgerun.graph import INT8, INT32, UINT8, Array, DType
from edgerun.integers import ceil_div
from edgerun.lowering.layers import Conv

_BYTES_PER_DOT = 4


@generate.register
def conv(layer: Conv, kernel: Kernel) -> Launch:
    kind = _DotConvolution if kernel.traits.dots_bytes and _DotConvolution.suits(layer) else _Convolution
    return kind(layer, kernel).generate()


class _Pixel(NamedTuple):
    """The variables that hold the index of an output pixel."""

    image: str
    row: str
    column: str


class _Convolution:
    sum_dtype: DType | None = None  # None leaves the choice to `Arithmetic`.
    inputs_per_product = 1

    def __init__(self, layer: Conv, kernel: Kernel) -> None:
        self.layer = layer
        self.kernel = kernel
        self.x = kernel.operand(layer.x).with_rank(4)
        self.formula = Formula(kernel, layer, rank=4)
        self.arithmetic = Arithmetic(kernel, layer, self.sum_dtype)

        batch, _, _, channels = self.x.shape
        all_outputs, _, _, self.inputs_per_group = layer.weights.shape
        self.groups = channels // self.inputs_per_group
        self.outputs_per_group = all_outputs // self.groups
        self.pixels_shape = (batch, layer.rows.count, layer.columns.count)
        self.pixel_count = math.prod(self.pixels_shape)

        self.dtypes = (self.x.dtype, self.arithmetic.sum_dtype)
        self.tile = choose_tile(kernel, self.pixel_count, self.outputs_per_group, self.inputs_per_group, *self.dtypes)
        self.sum_type = opencl_c.vector_type(self.arithmetic.sum_dtype, self.tile.width)
        self.weights = self.arithmetic.store_weights(self._packed_weights())
        self.bias = kernel.constant(self._starting_sums())

    def _starting_sums(self) -> Array:
        return self.layer.bias

    def _packed_weights(self) -> Array:
        """Reorder [output, ky, kx, input] into [group, block, ky, kx, input, output of the block]."""
        block_size = self.tile.columns
        last_start = self.outputs_per_group - block_size  # The last block moves back, as in `Kernel.begin`.
        block_starts = np.minimum(np.arange(0, self.outputs_per_group, block_size), last_start)
        group_starts = np.arange(self.groups) * self.outputs_per_group
        outputs = group_starts[:, None, None] + block_starts[:, None] + np.arange(block_size)
        return np.moveaxis(self.layer.weights[outputs], 2, -1)

    def generate(self) -> Launch:
        kernel = self.kernel
        tiles = ceil_div(self.pixel_count, self.tile.rows)
        size = kernel.begin(self.outputs_per_group, self.tile.columns, self.groups * tiles)
        kernel.add(f"const int group = {POSITION} / {tiles}, first = {POSITION} % {tiles} * {self.tile.rows};")
        kernel.let_index(f"group * {self.outputs_per_group} + {FIRST_CHANNEL}", "channel")
        pixels = [self._declare_pixel(row) for row in range(self.tile.rows)]
        self._declare_sums()
        with kernel.loop("ky", self.layer.rows.taps), kernel.loop("kx", self.layer.columns.taps):
            self._add_tap([self._declare_inputs(pixel) for pixel in pixels])
        self._store(pixels)

        window_size = self.layer.rows.taps * self.layer.columns.taps * self.inputs_per_group
        sizes = ProductSize(m=self.pixel_count, n=self.outputs_per_group, k=window_size, batch=self.groups)
        return Launch(size, tile_candidates(kernel, *self.dtypes), sizes)

    def _pixel_exists(self, row: int) -> str:
        return f"first + {row} < {self.pixel_count}"

    def _first_channel(self, vector: int) -> str:
        return f"channel + {vector * self.tile.width}"

    def _declare_pixel(self, row: int) -> _Pixel:
        """Find the pixel for one row of the tile. Past the end, the last pixel is computed again and not stored."""
        number = self.kernel.let_index(f"{self._pixel_exists(row)} ? first + {row} : {self.pixel_count - 1}")
        return _Pixel(*self.kernel.unravel(number, self.pixels_shape))

    def _declare_sums(self) -> None:
        width = self.tile.width
        for row, vector in self.tile.accumulators:
            bias = self.bias.load([self._first_channel(vector)], width)
            self.kernel.let(self.sum_type, self.arithmetic.to_sum_type(bias, width), sum_name(row, vector))

    def _declare_inputs(self, pixel: _Pixel) -> str:
        """Declare a pointer to the input channels that a pixel reads at the window's current tap."""
        rows = self.layer.rows
        columns = self.layer.columns
        input_row = self.kernel.let_index(input_position(rows, pixel.row, "ky"))
        input_column = self.kernel.let_index(input_position(columns, pixel.column, "kx"))
        address = self.x.at(pixel.image, input_row, input_column, f"group * {self.inputs_per_group}")
        if rows.padded or columns.padded:  # Reading a line of zero points keeps this test out of the inner loop.
            padding = self.kernel.constant(np.full(self.inputs_per_group, self.layer.zero_point, self.x.dtype))
            row_is_inside = opencl_c.is_within(input_row, rows.size)
            column_is_inside = opencl_c.is_within(input_column, columns.size)
            address = f"{row_is_inside} && {column_is_inside} ? {address} : {padding.name}"
        return self.kernel.let(opencl_c.pointer_type(self.x.dtype), address)

    def _add_tap(self, pointers: Sequence[str]) -> None:
        """Write the inner loop over the input channels, and then take those that are left over."""
        depth = max(self.tile.depth, self.inputs_per_product)
        looped_inputs = self.inputs_per_group // depth * depth
        with self.kernel.loop("i", looped_inputs, depth):
            self._add_inputs(pointers, "i", depth)
        for leftover in range(looped_inputs, self.inputs_per_group, self.inputs_per_product):
            self._add_inputs(pointers, str(leftover), self.inputs_per_product)

    def _add_inputs(self, pointers: Sequence[str], first_input: str, count: int) -> None:
        """Write the multiply-adds for `count` neighbouring input channels."""
        input_type = opencl_c.vector_type(self.arithmetic.sum_dtype, count)
        inputs = []
        for pointer in pointers:
            stored = opencl_c.load(f"{pointer} + {first_input}", self.x.dtype, count)
            inputs.append(self.kernel.let(input_type, self.arithmetic.centered_input(stored, count)))
        for lane in range(count):
            weights = [self._load_weights(f"{first_input} + {lane}", vector) for vector in range(self.tile.vectors)]
            for row, vector in self.tile.accumulators:
                x = opencl_c.lane(inputs[row], lane, count)
                self.kernel.add(f"{sum_name(row, vector)} += {x} * {weights[vector]};")

    def _load_weights(self, input_channel: str, vector: int) -> str:
        width = self.tile.width
        stored = self.weights.load(["group", BLOCK, "ky", "kx", input_channel, str(vector * width)], width)
        return self.kernel.let(self.sum_type, self.arithmetic.to_sum_type(stored, width))

    def _store(self, pixels: Sequence[_Pixel]) -> None:
        width = self.tile.width
        for row, pixel in enumerate(pixels):
            with self.kernel.braces(f"if ({self._pixel_exists(row)})"):
                for vector in range(self.tile.vectors):
                    result = self.arithmetic.to_result_type(sum_name(row, vector), width)
                    self.formula.store([*pixel, self._first_channel(vector)], width, result, vector * width)


class _DotConvolution(_Convolution):
    """Multiplies the stored bytes four at a time, with the input's zero point folded into the bias.

    `arm_dot_acc` takes no mix of signed and unsigned bytes, so 128 is taken from uint8 inputs. The weights are:

        [group][block][ky][kx][input / 4][output of the block, input % 4]
    """

    sum_dtype = INT32
    inputs_per_product = _BYTES_PER_DOT

    @staticmethod
    def suits(layer: Conv) -> bool:
        has_byte_weights = layer.weights.min() >= -128 and layer.weights.max() <= 127
        return layer.x.dtype in (INT8, UINT8) and has_byte_weights and layer.weights.shape[3] % _BYTES_PER_DOT == 0

    def _starting_sums(self) -> Array:
        zero_point = self.layer.zero_point - (128 if self.x.dtype == UINT8 else 0)
        weight_sums = self.layer.weights.sum(axis=(1, 2, 3), dtype=np.int64)
        return (self.layer.bias - zero_point * weight_sums).astype(INT32)

    def _packed_weights(self) -> Array:
        by_input = super()._packed_weights()
        *outer, _, outputs = by_input.shape
        in_fours = by_input.reshape(*outer, -1, _BYTES_PER_DOT, outputs).swapaxes(-1, -2)
        return in_fours.reshape(*outer, -1, outputs * _BYTES_PER_DOT)

    def _add_inputs(self, pointers: Sequence[str], first_input: str, count: int) -> None:
        inputs = [self._load_signed(f"{pointer} + {first_input}", count) for pointer in pointers]
        width = self.tile.width
        for first in range(0, count, _BYTES_PER_DOT):
            weights = [self._load_weights(f"{first_input} + {first}", vector) for vector in range(self.tile.vectors)]
            for (row, vector), lane in product(self.tile.accumulators, range(width)):
                total = opencl_c.lane(sum_name(row, vector), lane, width)
                x = opencl_c.lanes(inputs[row], first, _BYTES_PER_DOT)
                w = opencl_c.lanes(weights[vector], lane * _BYTES_PER_DOT, _BYTES_PER_DOT)
                self.kernel.add(f"{total} = arm_dot_acc({x}, {w}, {total});")

    def _load_signed(self, pointer: str, count: int) -> str:
        signed = opencl_c.vector_type(INT8, count)
        stored = opencl_c.load(pointer, self.x.dtype, count)
        return self.kernel.let(signed, stored if self.x.dtype == INT8 else f"as_{signed}({stored} ^ (uchar)128)")

    def _load_weights(self, input_channel: str, vector: int) -> str:
        count = self.tile.width * _BYTES_PER_DOT
        index = ["group", BLOCK, "ky", "kx", f"({input_channel}) / {_BYTES_PER_DOT}", str(vector * count)]
        return self.kernel.let(opencl_c.vector_type(INT8, count), self.weights.load(index, count))
