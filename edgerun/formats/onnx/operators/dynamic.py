"""Dynamic quantisation: the weights are integers, and each input is rounded to bytes by its own range."""

from collections.abc import Sequence

import numpy as np

from edgerun.formats.onnx.builder import Builder, constant
from edgerun.formats.onnx.call import RUNTIME, Call, translates
from edgerun.formats.onnx.operators.products import matmul
from edgerun.formats.onnx.operators.quantized import centered, stored
from edgerun.formats.onnx.operators.recurrent import recurrent
from edgerun.formats.onnx.operators.windows import convolve, filter_of, from_images, to_images, windows_of
from edgerun.graph import FLOAT32, INT16, INT32, UINT8, Tensor
from edgerun.ops.base import require
from edgerun.ops.integer_filter import IntegerFilter
from edgerun.ops.matmul import FullyConnected
from edgerun.ops.reduction import ReduceMax, ReduceMin
from edgerun.ops.unary import Round
from edgerun.ops.weighted import Weighted
from edgerun.ops.window import Padding


@translates("DynamicQuantizeLinear")
def quantize_dynamically(b: Builder, call: Call, x: Tensor) -> list[Tensor]:
    low = b.minimum(b.reduce(ReduceMin, x, range(x.rank), keep=False), 0)
    high = b.maximum(b.reduce(ReduceMax, x, range(x.rank), keep=False), 0)
    scale = b.select(b.less(low, high), b.div(b.sub(high, low), 255), 1)
    zero_point = stored(b, b.sub(0, low), scale, None, UINT8)
    return [stored(b, x, scale, zero_point, UINT8), scale, zero_point]


def _suits_integers(x: Tensor, zero_point: Tensor | None, weights: Tensor) -> bool:
    has_one_zero_point = zero_point is None or zero_point.type.size == 1
    return x.dtype.itemsize == 1 and has_one_zero_point and weights.data is not None and weights.type.size > 0


def _integer_sums(b: Builder, linear: Weighted, x: Tensor, zero_point: Tensor | None, weights: Tensor) -> Tensor:
    """Filter the stored bytes, and take the zero point's share out afterwards."""
    sums = b.emit(IntegerFilter(linear), x, b.cast(weights, INT16), out=INT32)
    if zero_point is None:
        return sums
    others = tuple(axis for axis in range(weights.rank) if axis != linear.channel_axis(weights))
    weight_sums = constant(weights.array.sum(others, np.float64), INT32)
    return b.sub(sums, b.mul(b.cast(b.reshape(zero_point, ()), INT32), weight_sums))


def _with_border(b: Builder, images: Tensor, widths: Sequence[tuple[int, int]], zero_point: Tensor | None) -> Tensor:
    """Pad the rows and the columns with a value that may be known only at run time."""
    fill = constant(0, images.dtype) if zero_point is None else b.reshape(zero_point, ())
    for axis, ends in reversed(list(enumerate(widths, start=1))):
        before, after = (b.broadcast(fill, (*images.shape[:axis], n, *images.shape[axis + 1 :])) for n in ends)
        images = b.concatenate([before, images, after], axis)
    return images


@translates("ConvInteger")
def convolve_integers(
    b: Builder, call: Call, x: Tensor, weights: Tensor, x_zero: Tensor | None = None, weights_zero: Tensor | None = None
) -> Tensor:
    steps = centered(b, weights, weights_zero, axis=0)
    if x.rank > 4 or not _suits_integers(x, x_zero, steps):
        return b.cast(b.emit(Round(), convolve(b, call, centered(b, x, x_zero, axis=1), steps)), INT32)
    windows = windows_of(call, x, steps)
    images = _with_border(b, to_images(b, x), [(window.before, window.after) for window in windows], x_zero)
    linear, filters = filter_of(b, call, steps, windows, Padding.VALID)
    return from_images(b, _integer_sums(b, linear, images, x_zero, filters), x.rank)


@translates("MatMulInteger")
def multiply_integers(
    b: Builder, call: Call, x: Tensor, y: Tensor, x_zero: Tensor | None = None, y_zero: Tensor | None = None
) -> Tensor:
    steps = centered(b, y, y_zero, axis=-1)
    if y.rank != 2 or not x.rank or not _suits_integers(x, x_zero, steps):
        return b.cast(matmul(b, call, centered(b, x, x_zero, axis=-2), steps), INT32)
    return _integer_sums(b, FullyConnected(keep_num_dims=True), x, x_zero, b.transpose(steps, (1, 0)))


@translates(RUNTIME + "MatMulIntegerToFloat")
def multiply_to_float(
    b: Builder,
    call: Call,
    x: Tensor,
    y: Tensor,
    x_scale: Tensor,
    y_scale: Tensor,
    x_zero: Tensor | None = None,
    y_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    product = b.mul(b.cast(multiply_integers(b, call, x, y, x_zero, y_zero), FLOAT32), b.mul(x_scale, y_scale))
    return product if bias is None else b.add(product, bias)


@translates(RUNTIME + "DynamicQuantizeMatMul")
def quantize_and_multiply(
    b: Builder,
    call: Call,
    x: Tensor,
    y: Tensor,
    y_scale: Tensor,
    y_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    quantized, scale, zero_point = quantize_dynamically(b, call, x)
    return multiply_to_float(b, call, quantized, y, scale, y_scale, zero_point, y_zero, bias)


@translates(RUNTIME + "DynamicQuantizeLSTM")
def quantized_lstm(
    b: Builder,
    call: Call,
    x: Tensor,
    weights: Tensor,
    recurrent_weights: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    hidden: Tensor | None,
    cell: Tensor | None,
    peepholes: Tensor | None,
    weights_scale: Tensor,
    weights_zero: Tensor,
    recurrent_scale: Tensor,
    recurrent_zero: Tensor,
) -> list[Tensor]:
    """Run in float32, with the real values of the weights. Those are stored as [direction, input, output]."""

    def widened(matrices: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
        require(matrices.rank == 3, f"weights {matrices} must have 3 axes")
        scale, zero_point = (b.reshape(one, (matrices.shape[0], 1, -1)) for one in (scale, zero_point))
        return b.move_axis(b.mul(centered(b, matrices, zero_point, axis=0), scale), 1, 2)

    call.name = "LSTM"
    both = widened(weights, weights_scale, weights_zero), widened(recurrent_weights, recurrent_scale, recurrent_zero)
    return recurrent(b, call, x, *both, bias, lengths, hidden, cell, peepholes)
