"""Convolutions, in every number format."""

from dataclasses import replace

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Conv
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filter_geometry import Geometry, by_frames, grouped, pointwise, turned
from edgerun.lowering.rules.filter_hybrid import block_filter, hybrid_filter
from edgerun.lowering.rules.filter_int16 import int16_filter
from edgerun.lowering.rules.filter_patches import run_time_filter
from edgerun.ops import Unsupported
from edgerun.ops.convolution import Conv2D, Convolution, DepthwiseConv2D
from edgerun.ops.fixed_point import INT32_MAX
from edgerun.ops.integer_filter import IntegerFilter
from edgerun.ops.weighted import Weighted, is_hybrid, weight_steps

MAX_WINDOW = 128  # The widest window, in taps. Kernels are unrolled along a window's width.
_WIDE_WINDOW = 64  # Taps. From here on, the code for the edges is so long that another form is better.


def apply_filter(
    builder: Builder, op: Weighted, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None, geometry: Geometry
) -> Tensor:
    """Add the layers of a weighted operator. The result has the shape that `geometry` gives."""
    if weights.data is None or (bias is not None and bias.data is None):
        raise Unsupported("its weights and bias must be constants")
    if geometry.columns.taps >= _WIDE_WINDOW and weights.type.size:
        is_one_group = geometry.kind is Conv and geometry.arrange(weights.array).shape[3] == geometry.x.shape[3]
        if is_one_group and not is_hybrid(x, weights):  # A hybrid one's scale depends on inputs that no frame has.
            geometry = by_frames(builder, geometry, builder.zero_point(x.type))
        elif geometry.rows.taps < _WIDE_WINDOW:
            result = apply_filter(builder, op, out, x, weights, bias, turned(builder, geometry))
            return builder.transpose(result, (0, 2, 1, 3))
    if geometry.columns.taps > MAX_WINDOW or not weights.type.size:
        raise Unsupported(f"its window must be between 1 and {MAX_WINDOW} wide")
    activation = op.fused_activation_function
    bias_values = geometry.per_channel(np.zeros(1, x.dtype) if bias is None else bias.array)
    if weights.blocks is not None:
        return block_filter(builder, op, out, weights.blocks, bias_values, geometry)
    if is_hybrid(x, weights):
        return hybrid_filter(builder, op, out, x, weights, bias_values, geometry)
    if x.dtype == FLOAT32:
        value = builder.rounded(expr.result(FLOAT32), out, activation)
        return geometry.layer(builder, value, geometry.arrange(weights.array), bias_values)

    factors = geometry.arrange(weight_steps(x, weights))
    multipliers = geometry.per_channel(op.multipliers(out, x, weights))
    if x.dtype == INT16:
        rescaler = op.rescaler(x, weights, bias)
        wide_bias = bias_values.astype(np.int64)
        return int16_filter(builder, out, activation, factors, wide_bias, multipliers, rescaler, geometry)

    largest_sums = geometry.channel_sums(np.abs(factors)) * 255 + np.abs(bias_values.astype(np.int64))
    if largest_sums.max() > INT32_MAX:  # Counted in the tiny steps of a dead input, the bias fills int32 by itself.
        sums = expr.result(INT32).cast(FLOAT32) + expr.load_constant(bias_values, FLOAT32)
        bias_values = np.zeros_like(bias_values)
    else:
        largest_sums = _largest_sums(x, factors, bias_values, geometry)
        sums = expr.within(expr.result(INT32), float(largest_sums.max())).cast(FLOAT32)
    # With one float32 multiplication and then rounding to even, every compiling backend gives the same bits.
    steps = expr.within(sums * expr.load_constant(multipliers, FLOAT32), float((largest_sums * multipliers).max()))
    fits_int32 = bool(multipliers.max() < 0.5)
    value = builder.rounded(steps, out, activation, bounded=fits_int32)
    return geometry.layer(builder, value, factors, bias_values, builder.zero_point(x.type))


def _largest_sums(x: Tensor, factors: Array, bias: Array, geometry: Geometry) -> Array:
    """Return the magnitude that each output channel's sum reaches on the input that is worst for it."""
    low, high = (limit - x.type.zero_point for limit in expr.limits(x.dtype))
    positive = geometry.channel_sums(np.maximum(factors, 0))
    negative = geometry.channel_sums(np.minimum(factors, 0))
    return np.maximum(np.abs(bias + positive * high + negative * low), np.abs(bias + positive * low + negative * high))


def _geometry(builder: Builder, op: Convolution, out: TensorType, x: Tensor, weights: Tensor) -> Geometry:
    rows, columns = op.slides(x, weights)
    if isinstance(op, DepthwiseConv2D):
        return grouped(builder, x, out.shape, rows, columns, 1, lambda array: array.transpose(3, 1, 2, 0))
    return grouped(builder, x, out.shape, rows, columns, weights.shape[3], lambda array: array)


@rule("CONV_2D", "DEPTHWISE_CONV_2D")
def conv(
    builder: Builder,
    op: Conv2D | DepthwiseConv2D,
    out: TensorType,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    is_fixed = weights.data is not None and (bias is None or bias.data is not None)
    if not is_fixed and x.dtype == weights.dtype == FLOAT32:
        return run_time_filter(builder, op, out, x, weights, bias)
    result = apply_filter(builder, op, out, x, weights, bias, _geometry(builder, op, out, x, weights))
    if mask is not None and isinstance(layer := builder.layers[-1], Conv):
        builder.layers[-1] = replace(layer, mask=builder.stored(mask))
    return result


@rule("INTEGER_FILTER")
def integer_filter(builder: Builder, op: IntegerFilter, out: TensorType, x: Tensor, weights: Tensor) -> Tensor:
    if isinstance(op.linear, Convolution):
        geometry = _geometry(builder, op.linear, out, x, weights)
    else:
        geometry = pointwise(
            builder.reshape(builder.stored(x), (x.type.size // x.shape[-1], x.shape[-1])), out.shape[-1]
        )
    if weights.data is None or geometry.columns.taps > MAX_WINDOW:
        raise Unsupported(f"its weights must be constants, and at most {MAX_WINDOW} wide")
    zero_point = builder.zero_point(TensorType((), x.dtype))
    return geometry.layer(builder, expr.result(INT32), geometry.arrange(weights.data), zero_point=zero_point)
