"""Rewrites that bring integer convolutions into the forms which the target's dot-product instruction takes."""

from dataclasses import replace

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.micro_kernels import can_pair, micro_kernel
from edgerun.codegen import shifted_floats
from edgerun.codegen.targets import Target
from edgerun.graph import INT16, INT32, Array, Tensor
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Conv, Filter, Lowered, Pad

# The int16 copy of each 8-bit tensor that has one, by the tensor and the zero point that was subtracted.
_Widened = dict[tuple[Tensor, int], Tensor]


def prepare(graph: Lowered, target: Target) -> Lowered:
    """Rewrite each integer convolution for `target`, with any layers that it then needs in front of it."""
    builder = Builder()
    widened: _Widened = {}
    for layer in graph.layers:
        builder.origin = layer.origin
        if isinstance(layer, Filter) and target.converts_slowly:
            layer = _shift_sums(layer)
        if type(layer) is Conv and layer.bias.dtype == INT32:
            if layer.x.dtype != INT16 and not _multiplies_bytes(layer, target):
                layer = _widen_input(builder, layer, widened)
            layer = _lengthen_spans(builder, layer, micro_kernel(target, layer.x.dtype).products_per_lane)
            if layer.x.dtype != INT16:
                layer = _fit_weights_in_int8(builder, layer)
        builder.layers.append(layer)
    return replace(graph, layers=tuple(builder.layers))


def _shift_sums(layer: Filter) -> Filter:
    """Start small integer sums from a bias that makes them quick to convert; see `shifted_floats`."""
    for node in layer.value.walk():
        if node.kind == "within" and node.args[0].kind == "result" and node.detail <= shifted_floats.LARGEST_INTEGER:
            unshifted = expr.result(INT32).apply("unshift")
            bias = layer.bias + np.int32(shifted_floats.SHIFT_BITS)
            return replace(layer, bias=bias, value=layer.value.substitute({}, unshifted))
    return layer


def _multiplies_bytes(conv: Conv, target: Target) -> bool:
    if not target.pairs_bytes:
        return target.dots_bytes
    shift = _shift_into_int8(conv.weights)
    # A shift of 128 would give every weight of `_window_sums` the value -128.
    return abs(shift) < 128 and can_pair(conv.weights - shift)


def _shift_into_int8(weights: Array) -> int:
    excess_above = max(int(weights.max()) - 127, 0)
    excess_below = min(int(weights.min()) + 128, 0)
    return excess_above + excess_below


def _widen_input(builder: Builder, conv: Conv, widened: _Widened) -> Conv:
    """Convert an 8-bit input to int16 in a layer of its own, so that it is not done again for every output."""
    key = (conv.x, conv.zero_point)
    if key not in widened:
        widened[key] = builder.map(expr.centered(expr.load(conv.x), conv.zero_point, INT16), conv.x.shape)
    return replace(conv, x=widened[key], zero_point=0)


def _lengthen_spans(builder: Builder, conv: Conv, inputs_per_step: int) -> Conv:
    """Make sure that each contiguous part of the window has as many inputs as one step of the inner loop reads."""
    inputs_per_group = conv.weights.shape[3]
    if inputs_per_group >= inputs_per_step:
        return conv
    has_one_group = inputs_per_group == conv.x.shape[-1]
    inputs_per_window_row = conv.columns.taps * inputs_per_group
    if has_one_group and conv.columns.dilation == 1 and inputs_per_window_row >= inputs_per_step:
        return _write_out_side_padding(builder, conv)
    return _pad_channels(builder, conv, inputs_per_step)


def _write_out_side_padding(builder: Builder, conv: Conv) -> Conv:
    """Copy the input with its left and right padding, so that every row of a window is contiguous.

    This serves a network's first layer, which has three channels. The copy is made even if there is no padding,
    because the result of a `Pad` is a tensor of its own, which nothing else can make strided.
    """
    x = conv.x
    columns = conv.columns
    width = columns.before + x.shape[-2] + columns.after
    shape = (*x.shape[:-2], width, x.shape[-1])
    corner = (0,) * (x.rank - 2) + (columns.before, 0)
    padded = builder.add(Pad, shape, x.dtype, x, corner, conv.zero_point)
    return replace(conv, x=padded, columns=replace(columns, size=width, before=0))


def _pad_channels(builder: Builder, conv: Conv, padded_inputs: int) -> Conv:
    """Add channels with zero weights to each group, until it has `padded_inputs`."""
    *pixels, channels = conv.x.shape
    inputs_per_group = conv.weights.shape[3]
    groups = channels // inputs_per_group
    extra = (0, padded_inputs - inputs_per_group)
    by_group = builder.reshape(conv.x, (*pixels, groups, inputs_per_group))
    padded = builder.pad(by_group, [(0, 0)] * conv.x.rank + [extra], conv.zero_point)
    return replace(
        conv,
        x=builder.reshape(padded, (*pixels, groups * padded_inputs)),
        weights=np.pad(conv.weights, [(0, 0), (0, 0), (0, 0), extra]),
    )


def _fit_weights_in_int8(builder: Builder, conv: Conv) -> Conv:
    """Shift the weights into the range of int8, which uint8 weights less their zero point may leave.

    This uses sum(x * weights) = sum(x * (weights - shift)) + sum(x * shift). The last term is the same for all the
    outputs of a group, so a second convolution with one output for each group computes it.
    """
    shift = _shift_into_int8(conv.weights)
    if not shift:
        return conv
    # A shift of 128 is no int8, but its negative is. So the weights of the second convolution are always negative.
    correction = expr.load(_window_sums(builder, conv, factor=-abs(shift)))
    corrected = expr.result(INT32).apply("sub" if shift > 0 else "add", correction)
    return replace(conv, weights=conv.weights - shift, value=conv.value.substitute({}, corrected))


def _window_sums(builder: Builder, conv: Conv, factor: int) -> Tensor:
    """Add a layer that computes `factor` times the sum of each window, in a shape that broadcasts to the output's."""
    *pixels, outputs = conv.output.shape
    groups = conv.x.shape[-1] // conv.weights.shape[3]
    weights = np.full((groups, *conv.weights.shape[1:]), factor, np.int16)
    bias = np.zeros(groups, np.int32)
    sums = builder.compute(
        Conv, (*pixels, groups), expr.result(INT32), conv.x, conv.rows, conv.columns, weights, bias, conv.zero_point
    )
    if groups == 1:
        return sums

    def repeat_for_each_output(array: Array) -> Array:
        return np.broadcast_to(array[..., None], (*array.shape, outputs // groups))

    return builder.view(sums, repeat_for_each_output, conv.output.shape)
