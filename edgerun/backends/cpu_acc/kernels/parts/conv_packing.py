"""Packing a convolution's weights and bias in the order that its kernel reads them, which `kernels/conv.py` shows."""

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.conv_tiling import Tiling
from edgerun.graph import Array
from edgerun.integers import round_up
from edgerun.lowering.layers import Conv


def step_starts(span_length: int, inputs_per_step: int) -> list[int]:
    """Return the first input of each step along a span.

    The last step moves back to end with the span, so that nothing beyond it is ever read: 10 inputs in steps of 4 are
    read from 0, 4 and 6. `pack_weights` gives zero weights to the inputs that are read a second time.
    """
    last_start = span_length - inputs_per_step
    return [min(start, last_start) for start in range(0, span_length, inputs_per_step)]


def pack_weights(weights: Array, tiling: Tiling, lanes: int) -> Array:
    """Reorder [group, output, span, input] into [group, block, span, step, output of the block, input of the step].

    The result is flat within each group, because the last block has only as many vectors as it needs.
    """
    groups, outputs, _, span_length = weights.shape
    step = tiling.inputs_per_step

    read_twice = round_up(span_length, step) - span_length
    if read_twice:
        last_step = span_length // step * step
        weights = np.insert(weights, [last_step] * read_twice, 0, axis=3)

    spare_outputs = _spare_outputs(outputs, tiling, lanes)
    weights = np.pad(weights, ((0, 0), (0, spare_outputs), (0, 0), (0, 0)))

    by_step = weights.reshape(groups, outputs + spare_outputs, -1, step)  # [group, output, step of any span, input]
    blocks = []
    for first_output in range(0, outputs, tiling.outputs_per_block):
        block = by_step[:, first_output : first_output + tiling.outputs_per_block]
        blocks.append(block.swapaxes(1, 2).reshape(groups, -1))
    return np.concatenate(blocks, axis=1)


def bias_with_zero_point(layer: Conv) -> Array:
    """Fold the input's zero point into the bias, so that the inner loop multiplies the stored inputs as they are.

    This uses sum((x - zero_point) * weights) = sum(x * weights) - zero_point * sum(weights).
    """
    if not layer.zero_point:
        return layer.bias
    weight_sums = layer.weights.sum(axis=(1, 2, 3), dtype=np.int64)
    return (layer.bias - layer.zero_point * weight_sums).astype(np.int32)


def pack_bias(bias: Array, tiling: Tiling, lanes: int) -> Array:
    """Turn [group, output] into the starting values of the accumulators, as [group, lane].

    Where an output has several lanes for one pixel, the first starts from the bias and the others from zero.
    """
    groups, outputs = bias.shape
    pixels = tiling.micro_kernel.pixels_per_vector
    padding = ((0, 0), (0, _spare_outputs(outputs, tiling, lanes)), (0, tiling.lanes_per_output - pixels))
    return np.pad(np.repeat(bias[..., None], pixels, axis=-1), padding).reshape(groups, -1)


def _spare_outputs(outputs: int, tiling: Tiling, lanes: int) -> int:
    """Return how many outputs of zeros it takes to fill the last vector."""
    outputs_per_vector = lanes // tiling.lanes_per_output
    return round_up(outputs, outputs_per_vector) - outputs
