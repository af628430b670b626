"""Depthwise convolutions of floats, 16-bit integers and bytes. `sliding.py` has the loops and explains the terms."""

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Operand, Work, generate
from edgerun.backends.cpu_acc.kernels.parts.micro_kernels import micro_kernel
from edgerun.backends.cpu_acc.kernels.parts.sliding import SlidingWindow, WindowPosition
from edgerun.codegen import simd
from edgerun.codegen.values import I16, I32, Index, Value
from edgerun.graph import Array
from edgerun.lowering.layers import Depthwise
from edgerun.lowering.strided import dense_strides


@generate.register
def depthwise(layer: Depthwise, kernel: Kernel) -> Work:
    if layer.x.dtype.itemsize > 1:
        return _LanewiseDepthwise(layer, kernel).generate()
    return _ByteDepthwise(layer, kernel).generate()


class _VectorTable:
    """A constant array whose last axis is one vector."""

    def __init__(self, kernel: Kernel, array: Array) -> None:
        self._operand = Operand(kernel.constant(array), array.shape, dense_strides(array.shape))

    def load(self, *index: Index) -> Value:
        return self._operand.at(*index).load(self._operand.shape[-1])

    def load_unshared(self, *index: Index) -> Value:
        return self._operand.at(*index).load_unshared(self._operand.shape[-1])


def _by_block(window: SlidingWindow, array: Array) -> Array:
    """Rearrange [..., channel] into [block, ..., lane], with each channel in every lane that its inputs take."""
    blocks = []
    for first_channel in range(0, array.shape[-1], window.lanes):
        block = array[..., first_channel : first_channel + window.lanes]
        channels = block.shape[-1]
        lanes_per_pixel = window.lanes_per_pixel(channels)
        one_pixel = np.pad(block, [(0, 0)] * (array.ndim - 1) + [(0, lanes_per_pixel - channels)])
        blocks.append(np.tile(one_pixel, window.lanes // lanes_per_pixel))
    return np.stack(blocks)


class _LanewiseDepthwise(SlidingWindow):
    """Takes float or int16 inputs, and adds one product to each lane at a time.

    x86 multiplies int16 only in pairs. There each input is widened to fill a pair, whose second weight is zero.
    """

    def __init__(self, layer: Depthwise, kernel: Kernel) -> None:
        self.micro_kernel = micro_kernel(kernel.target, layer.x.dtype)
        super().__init__(layer, kernel, self.micro_kernel.lanes(kernel.target))
        self.multiplies_pairs = self.micro_kernel.products_per_lane == 2
        weights = _by_block(self, layer.weights)  # [block, row tap, column tap, lane]
        if self.multiplies_pairs:
            pairs = np.stack([weights, np.zeros_like(weights)], axis=-1)
            weights = pairs.reshape(*weights.shape[:-1], -1)
        self.weights = _VectorTable(kernel, weights)
        self.bias = _VectorTable(kernel, _by_block(self, layer.bias))

    def initial_sums(self, block: Index) -> list[Value]:
        return [self.bias.load_unshared(block)]

    def prepare(self, rows: list[Value]) -> list[Value]:
        if self.multiplies_pairs:
            return [row.astype(I32).view(I16) for row in rows]
        return rows

    def add(self, sums: list[Value], inputs: list[Value], position: WindowPosition) -> list[Value]:
        row_tap = position.row_group - position.tile_row
        weights = self.weights.load(position.block, row_tap, position.column_tap)
        return [self.micro_kernel.multiply_add(sums[0], inputs[0], weights)]


class _ByteDepthwise(SlidingWindow):
    """Interleaves the bytes of several rows, so that the dot-product instruction sums down a column of the window.

    A vector of bytes has four times the lanes of a vector of sums, so each *quarter* of it has an accumulator.
    Interleaving leaves the channels out of order. The weights and the bias are stored in that order too, and the
    formula puts the results back in place once they are narrow again.
    """

    sums_per_vector = 4

    def __init__(self, layer: Depthwise, kernel: Kernel) -> None:
        self.micro_kernel = micro_kernel(kernel.target, layer.x.dtype)
        self.rows_per_group = self.micro_kernel.products_per_lane
        super().__init__(layer, kernel, kernel.lanes(layer.x.dtype))
        self.fill = layer.zero_point
        self.lane_order = simd.interleaved_order(kernel.target)
        self.bias = _VectorTable(kernel, self._pack_bias(layer))

        packed = self._pack_weights(layer)
        vectors = packed.reshape(*packed.shape[:-2], -1)
        self.weights = _VectorTable(kernel, self.micro_kernel.arrange(vectors, self.rows_per_group))
        # Few weights need a second term, so most of its vectors are zero in every block and can be left out.
        self.is_nonzero = np.asarray(packed.any(axis=(0, 3, 6, 7)))  # [tile row, term, column tap, quarter]

    def _pack_bias(self, layer: Depthwise) -> Array:
        """Return the bias as [block, quarter, lane], with the input's zero point folded into it."""
        weight_sums = layer.weights.sum(axis=(0, 1), dtype=np.int64)
        bias = (layer.bias - layer.zero_point * weight_sums).astype(np.int32)
        return self._by_quarter(bias)

    def _pack_weights(self, layer: Depthwise) -> Array:
        """Return the weights as [block, tile row, term, row group, column tap, quarter, lane, row of the group]."""
        # [term, row tap, column tap, channel]
        terms = _split_into_terms(layer.weights, *self.micro_kernel.weight_range)

        # Both rows of a tile use the same row groups, so the second has its weights one row further down.
        grouped_rows = self.row_groups * self.rows_per_group
        by_tile_row = []
        for tile_row in range(self.tile_height):
            rows_below = grouped_rows - layer.rows.taps - tile_row
            by_tile_row.append(np.pad(terms, ((0, 0), (tile_row, rows_below), (0, 0), (0, 0))))

        weights = self._by_quarter(np.array(by_tile_row, self.micro_kernel.weight_dtype))
        # That is [block, tile row, term, input row, ...].
        grouped = weights.reshape(*weights.shape[:3], self.row_groups, self.rows_per_group, *weights.shape[4:])
        return np.moveaxis(grouped, 4, -1)

    def _by_quarter(self, array: Array) -> Array:
        """Rearrange [..., channel] into [block, ..., quarter, lane], in the order that interleaving gives."""
        reordered = _by_block(self, array)[..., self.lane_order]
        return reordered.reshape(*reordered.shape[:-1], self.sums_per_vector, self.kernel.lanes())

    def initial_sums(self, block: Index) -> list[Value]:
        return [self.bias.load_unshared(block, quarter) for quarter in range(self.sums_per_vector)]

    def prepare(self, rows: list[Value]) -> list[Value]:
        return self.micro_kernel.interleave(rows)

    def add(self, sums: list[Value], inputs: list[Value], position: WindowPosition) -> list[Value]:
        block, tile_row, row_group, column_tap = position
        sums = list(sums)
        for term, quarter in np.argwhere(self.is_nonzero[tile_row, :, column_tap]).tolist():
            weights = self.weights.load_unshared(block, tile_row, term, row_group, column_tap, quarter)
            sums[quarter] = self.micro_kernel.multiply_add(sums[quarter], inputs[quarter], weights)
        return sums


def _split_into_terms(weights: Array, low: float, high: float) -> Array:
    """Return arrays, stacked along a new first axis, that are each within the bounds and add up to `weights`.

    uint8 weights less their zero point need nine bits, and the dot-product instruction takes eight.
    """
    terms = [weights.clip(low, high)]
    rest = weights - terms[0]
    while rest.any():
        terms.append(rest.clip(low, high))
        rest = rest - terms[-1]
    return np.stack(terms)
