"""Choosing how each layer's input and weights are rounded to int8.

Each channel of an input has its own scale, which is multiplied into the weights that read it. So a channel with small
values is stored more finely, but its weights become smaller beside those of other channels, and are rounded more
coarsely. A channel's range is therefore a compromise between its own and that of its widest neighbour. This is also
known as equalisation.
"""

from collections.abc import Mapping

import numpy as np

from edgerun.graph import Array, Graph, Tensor
from edgerun.graph.integer_layer import IntegerLayer
from edgerun.ops import Operator
from edgerun.passes.channels import Channels
from edgerun.passes.float_layers import FloatLayer, LayerKey
from edgerun.quantize.statistics import Statistics

# These three were chosen on YOLO26n and YOLOX-Nano, calibrated on other scenes than they were measured on.
_OWN_RANGE_WEIGHT = 0.65  # At 1, each channel has its own range. At 0, all have the widest.
_OWN_RANGE_WEIGHT_DEPTHWISE = 0.85  # Depthwise weights lose nothing by it, but a channel's own range is less certain.
_HEADROOM = 1.3  # For values beyond those that were seen. Clipping them does more harm than coarser steps.
_SATURATION_TOLERANCE = 1e-3  # Relative. Channels whose extremes are this close have met the same limit.
_COLOURS = 3
_LEAST_RANGE = 1e-12  # For a tensor in which nothing but 0 was seen.
_NARROWEST_CHANNEL = 1e-3  # As a share of the widest. A channel that was silent in calibration may not stay so.
_LARGEST_WEIGHT = 127  # Arm cores without a dot product are twice as fast if no weight is -128.
_LARGEST_BIAS = 1 << 20  # Steps. This leaves a sum small enough for Arm's quick conversion to float.
_ZERO_POINTS = np.arange(-128, 127, 2)  # An even one saves an instruction on Arm.


def choose_roundings(
    graph: Graph[Operator], layers: Mapping[LayerKey, FloatLayer], seen: Mapping[Tensor, Statistics]
) -> dict[LayerKey, IntegerLayer]:
    """Return the int8 form of each layer. Layers that read the same channel agree on how it is stored."""
    channels = Channels(graph)
    low, high = np.zeros((2, channels.count))
    own_weight = np.full(channels.count, _OWN_RANGE_WEIGHT_DEPTHWISE)
    for layer in layers.values():
        numbers = channels.numbers[layer.x]
        np.minimum.at(low, numbers, seen[layer.x].low)
        np.maximum.at(high, numbers, seen[layer.x].high)
        if layer.mixes_channels:
            own_weight[numbers] = _OWN_RANGE_WEIGHT
    for numbers in channels.computed_together:
        if len(numbers) == _COLOURS:  # With one scale, the warp can write a picture as int8.
            own_weight[numbers] = 0
        low[numbers] = -_widened(-low[numbers], own_weight[numbers])
        high[numbers] = _widened(high[numbers], own_weight[numbers])

    scales = np.zeros(channels.count)
    zero_points = np.zeros(channels.count, int)
    groups = channels.groups()
    for group in {groups[channels.numbers[layer.x][0]] for layer in layers.values()}:
        members = groups == group
        scales[members], zero_points[members] = _fit(low[members], high[members])

    rounded = {}
    for key, layer in layers.items():
        numbers = channels.numbers[layer.x]
        rounded[key] = _round_layer(key, layer, scales[numbers], int(zero_points[numbers[0]]), seen[layer.x].mean)
    return rounded


def _widened(reach: Array, own_weight: Array) -> Array:
    """Move how far each channel reaches from 0 toward the farthest that any does, by a weighted geometric mean.

    Where several channels reach exactly as far, that is a limit such as ReLU6's or white, and needs no headroom.
    """
    farthest = reach.max()
    blended = np.maximum(reach, farthest * _NARROWEST_CHANNEL) ** own_weight * farthest ** (1 - own_weight)
    is_limited = np.count_nonzero(reach >= farthest * (1 - _SATURATION_TOLERANCE)) >= min(3, len(reach))
    return np.minimum(blended * _HEADROOM, farthest if is_limited else np.inf)


def _fit(low: Array, high: Array) -> tuple[Array, int]:
    """Return the scale of each channel, and the zero point that makes those scales the smallest."""
    tiny = 1e-9  # Steps. It stands for none, without a division by zero.
    steps_below = np.maximum(_ZERO_POINTS[:, None] + 128, tiny)
    steps_above = 127 - _ZERO_POINTS[:, None]
    scales = np.maximum(np.maximum(-low / steps_below, high / steps_above), _LEAST_RANGE)
    best = int(np.log(scales).sum(axis=1).argmin())
    return scales[best].astype(np.float32), int(_ZERO_POINTS[best])


def _round_layer(key: LayerKey, layer: FloatLayer, scales: Array, zero_point: int, means: Array) -> IntegerLayer:
    inputs = layer.input_channels()
    per_step = layer.matrix() * scales[inputs]
    bias = layer.real_bias()
    output_scales = np.maximum(np.abs(per_step).max(axis=1) / _LARGEST_WEIGHT, np.abs(bias) / _LARGEST_BIAS)
    output_scales = np.maximum(output_scales, _LEAST_RANGE)
    exact = per_step / output_scales[:, None]
    weights = exact.round()
    # Rounding the weights moves the mean of each output. The bias takes that back.
    drift = ((weights - exact) * (means / scales)[inputs]).sum(axis=1)
    return IntegerLayer(
        operator=key[0],
        part=key[1],
        input_scales=scales.astype("<f4").tobytes(),
        zero_point=zero_point,
        weights=weights.astype(np.int8).tobytes(),
        bias=(bias / output_scales - drift).round().astype("<i4").tobytes(),
        output_scales=output_scales.astype("<f4").tobytes(),
    )
