"""Convolutions and fully connected layers, in every number format."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, Array, Shape, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Conv, Depthwise, Filter
from edgerun.lowering.lower import rule
from edgerun.ops import Unsupported
from edgerun.ops.convolution import Conv2D, DepthwiseConv2D
from edgerun.ops.matmul import FullyConnected
from edgerun.ops.weighted import Weighted, is_hybrid, weight_steps
from edgerun.ops.window import Slide

MAX_WINDOW = 128  # Kernels are unrolled along a window's width.


@dataclass(frozen=True)
class Geometry:
    """The part of a filter that does not depend on the number format."""

    kind: type[Filter]
    x: Tensor  # As stored, in the shape that the windows slide over.
    shape: Shape  # Of the output.
    rows: Slide
    columns: Slide
    arrange: Callable[[Array], Array]  # From the file's weights to the layer's.


def pointwise(x: Tensor, channels: int, arrange: Callable[[Array], Array]) -> Geometry:
    """A matrix product along the last axis of `x`, which has at most four."""
    _, rows, columns, _ = (1,) * (4 - x.rank) + x.shape
    slides = (Slide(n, 1, 1, 1, 0, n) for n in (rows, columns))
    return Geometry(Conv, x, (*x.shape[:-1], channels), next(slides), next(slides), arrange)


def apply_filter(
    b: Builder, op: Weighted, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None, at: Geometry
) -> Tensor:
    if weights.data is None or (bias is not None and bias.data is None):
        raise Unsupported("its weights and bias must be constants")
    if at.columns.taps > MAX_WINDOW or not weights.type.size:
        raise Unsupported(f"its window must be between 1 and {MAX_WINDOW} wide")
    if is_hybrid(x, weights):
        raise Unsupported("hybrid")
    offsets = np.zeros(at.shape[-1], np.int64) if bias is None else np.resize(bias.array, at.shape[-1])
    factors = at.arrange(weights.array if x.dtype == FLOAT32 else weight_steps(x, weights))
    source, zero_point, bounded = at.x, b.zero_point(x.type), False
    if x.dtype == INT16:  # Its sums overflow int32. In float32 they are off by far less than a step of the output.
        source = b.map(expr.load(source).cast(FLOAT32), source.shape)
    if source.dtype == FLOAT32:
        steps, factors, offsets = expr.result(FLOAT32), factors.astype(np.float32, copy=False), offsets.astype(FLOAT32)
    else:
        steps, offsets = expr.result(INT32).cast(FLOAT32), offsets.astype(np.int32)
    if x.dtype != FLOAT32:
        # One float32 multiplication, then rounding to even: every compiling backend gives the same bits.
        multipliers = np.resize(op.multipliers(out, x, weights), at.shape[-1]).astype(np.float32)
        steps, bounded = steps * expr.load(expr.constant(multipliers)), x.dtype != INT16 and multipliers.max() < 0.5
    value = b.rounded(steps, out, op.fused_activation_function, bool(bounded))
    return b.compute(at.kind, at.shape, value, source, at.rows, at.columns, factors, offsets, zero_point)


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


@rule("FULLY_CONNECTED")
def fully_connected(
    b: Builder, op: FullyConnected, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    leading = out.shape[:-1] if len(out.shape) <= 4 else (math.prod(out.shape[:-1]),)
    rows = b.reshape(b.stored(x), (*leading, weights.shape[1]))
    return apply_filter(b, op, out, x, weights, bias, pointwise(rows, out.shape[-1], lambda w: w[:, None, None]))
