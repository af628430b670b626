"""Convolutions, in every number format."""

from collections.abc import Callable

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Conv, Depthwise
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filter_geometry import Geometry
from edgerun.lowering.rules.filter_hybrid import hybrid_filter
from edgerun.lowering.rules.filter_int16 import int16_filter
from edgerun.ops import Unsupported
from edgerun.ops.convolution import Conv2D, DepthwiseConv2D
from edgerun.ops.fixed_point import INT32_MAX
from edgerun.ops.weighted import Weighted, is_hybrid, weight_steps
from edgerun.ops.window import Slide

MAX_WINDOW = 128  # Kernels are unrolled along a window's width.


def apply_filter(
    b: Builder, op: Weighted, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None, at: Geometry
) -> Tensor:
    """Add the layers of a weighted operator. The result has the shape that `at` gives."""
    if weights.data is None or (bias is not None and bias.data is None):
        raise Unsupported("its weights and bias must be constants")
    if at.columns.taps > MAX_WINDOW or not weights.type.size:
        raise Unsupported(f"its window must be between 1 and {MAX_WINDOW} wide")
    activation = op.fused_activation_function
    offsets = at.per_channel(np.zeros(1, x.dtype) if bias is None else bias.array)
    if is_hybrid(x, weights):
        return hybrid_filter(b, op, out, x, weights, offsets, at)
    if x.dtype == FLOAT32:
        return at.layer(b, b.rounded(expr.result(FLOAT32), out, activation), at.arrange(weights.array), offsets)
    factors, multipliers = at.arrange(weight_steps(x, weights)), at.per_channel(op.multipliers(out, x, weights))
    if x.dtype == INT16:
        rescaler = op.rescaler(x, weights, bias)
        return int16_filter(b, out, activation, factors, offsets.astype(np.int64), multipliers, rescaler, at)
    sums = expr.result(INT32).cast(FLOAT32)
    largest_sums = at.channel_sums(np.abs(factors)) * 255 + np.abs(offsets.astype(np.int64))
    bounded = bool(multipliers.max() < 0.5)
    if largest_sums.max() > INT32_MAX:  # Counted in the tiny steps of a dead input, the bias fills int32 by itself.
        sums += expr.load(expr.constant(offsets.astype(np.float32)))
        offsets = np.zeros_like(offsets)
    # One float32 multiplication, then rounding to even: every compiling backend gives the same bits.
    steps = sums * expr.load(expr.constant(multipliers.astype(np.float32)))
    return at.layer(b, b.rounded(steps, out, activation, bounded), factors, offsets, b.zero_point(x.type))


@rule("CONV_2D")
def conv(b: Builder, op: Conv2D, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    rows, columns = op.slides(x, weights)
    if weights.shape[3] == 1 < x.shape[3]:  # A group for each channel.
        at = _depthwise(b, x, out, rows, columns, lambda w: w[..., 0].transpose(1, 2, 0))
    else:
        at = Geometry(Conv, b.stored(x), out.shape, rows, columns, lambda w: w)
    return apply_filter(b, op, out, x, weights, bias, at)


@rule("DEPTHWISE_CONV_2D")
def depthwise(
    b: Builder, op: DepthwiseConv2D, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    rows, columns = op.slides(x, weights)
    if x.shape[3] == 1 < out.shape[3]:
        at = Geometry(Conv, b.stored(x), out.shape, rows, columns, lambda w: w.transpose(3, 1, 2, 0))
    else:
        at = _depthwise(b, x, out, rows, columns, lambda w: w[0])
    return apply_filter(b, op, out, x, weights, bias, at)


def _depthwise(
    b: Builder, x: Tensor, out: TensorType, rows: Slide, columns: Slide, arrange: Callable[[Array], Array]
) -> Geometry:
    """With a multiplier, each input channel is first repeated that many times."""
    copies = (*x.shape, out.shape[3] // x.shape[3])
    source = b.view(b.stored(x), lambda a: np.broadcast_to(a[..., None], copies), (*x.shape[:3], out.shape[3]))
    return Geometry(Depthwise, source, out.shape, rows, columns, arrange)
