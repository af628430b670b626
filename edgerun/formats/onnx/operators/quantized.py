"""Quantising and dequantising, and the operators on integers. `quantization.py` makes integer layers of them.

Those in the domain com.microsoft are what ONNX Runtime's quantiser writes beside QLinearConv.
"""

import numpy as np

from edgerun.formats.onnx import quantization
from edgerun.formats.onnx.builder import Builder, along
from edgerun.formats.onnx.call import RUNTIME, TRANSLATORS, Call, translates
from edgerun.formats.onnx.operators.products import gemm
from edgerun.formats.onnx.operators.windows import convolve
from edgerun.formats.onnx.reading import dtype_of
from edgerun.graph import FLOAT32, INT32, UINT8, DType, Quant, Tensor, TensorType
from edgerun.ops.base import QUANTIZED, normalize_axis, require, require_dtype
from edgerun.ops.unary import Round


def _quant(x: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int) -> Quant | None:
    """Return None unless these are constants that edgerun's integer operators can take."""
    zeros = np.zeros(scale.shape, int) if zero_point is None else zero_point.data
    if scale.data is None or zeros is None or max(scale.rank, zeros.ndim) > 1:
        return None
    if not (np.isfinite(scale.data) & (scale.data > 0)).all():
        return None
    if scale.type.size == 1 and zeros.size == 1:
        return Quant.of(scale.data.item(), zeros.item())
    scales, zero_points = np.broadcast_arrays(scale.data, zeros)
    return Quant(tuple(scales.tolist()), tuple(zero_points.tolist()), normalize_axis(axis, x.rank))


def _spread(b: Builder, parameter: Tensor, x: Tensor, axis: int, block: int = 0) -> Tensor:
    """Return a scale or a zero point as floats that broadcast over `x`."""
    values = b.cast(parameter, FLOAT32)
    if block:
        return b.take(values, np.arange(x.shape[axis]) // block, axis)
    if values.type.size == 1:
        return b.reshape(values, ())
    return b.reshape(values, along(values, axis, x.rank)) if values.rank == 1 else values


def real(b: Builder, x: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int = 1, block: int = 0) -> Tensor:
    require(zero_point is None or zero_point.dtype == x.dtype, f"its zero point must have the type of tensor {x}")
    quant = None if block or x.dtype not in QUANTIZED else _quant(x, scale, zero_point, axis)
    if quant is not None and (x.data is not None or not quant.per_channel):
        return quantization.dequantize(b, x, quant)
    return b.mul(centered(b, x, zero_point, axis, block), _spread(b, scale, x, axis, block))


def centered(b: Builder, x: Tensor, zero_point: Tensor | None, axis: int, block: int = 0) -> Tensor:
    values = b.cast(x, FLOAT32)
    return values if zero_point is None else b.sub(values, _spread(b, zero_point, x, axis, block))


def stored(
    b: Builder, x: Tensor, scale: Tensor, zero_point: Tensor | None, dtype: DType, axis: int = 1, block: int = 0
) -> Tensor:
    require(dtype in QUANTIZED, f"it cannot quantise to {dtype}")
    x = b.cast(x, FLOAT32)
    quant = None if block else _quant(x, scale, zero_point, axis)
    if quant is not None and not quant.per_channel and x.data is None:
        return quantization.quantize(b, x, TensorType(x.shape, dtype, quant))
    steps = b.emit(Round(), b.div(x, _spread(b, scale, x, axis, block)))
    if zero_point is not None:
        steps = b.add(steps, _spread(b, zero_point, x, axis, block))
    limits = np.iinfo(dtype)
    return b.cast(b.minimum(b.maximum(steps, limits.min), limits.max), dtype)


def _requantized(b: Builder, x: Tensor, scale: Tensor, zero_point: Tensor | None, like: Tensor) -> Tensor:
    return stored(b, x, scale, zero_point, (zero_point or like).dtype)


@translates("QuantizeLinear", RUNTIME + "QuantizeLinear")
def quantize(b: Builder, call: Call, x: Tensor, scale: Tensor, zero_point: Tensor | None = None) -> Tensor:
    call.ignore("saturate", "precision")  # They concern only narrow floats.
    code = call.integer("output_dtype", 0)
    dtype = zero_point.dtype if zero_point else dtype_of(code) if code else UINT8
    return stored(b, x, scale, zero_point, dtype, call.integer("axis", 1), call.integer("block_size", 0))


@translates("DequantizeLinear", RUNTIME + "DequantizeLinear")
def dequantize(b: Builder, call: Call, x: Tensor, scale: Tensor, zero_point: Tensor | None = None) -> Tensor:
    call.ignore("output_dtype")
    require_dtype(x, *QUANTIZED, INT32)
    return real(b, x, scale, zero_point, call.integer("axis", 1), call.integer("block_size", 0))


def _real_bias(b: Builder, bias: Tensor | None, x_scale: Tensor, weights_scale: Tensor) -> Tensor | None:
    return bias and b.mul(b.cast(bias, FLOAT32), b.reshape(b.mul(x_scale, weights_scale), [-1]))


@translates("QLinearConv")
def quantized_conv(
    b: Builder,
    call: Call,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    weights: Tensor,
    weights_scale: Tensor,
    weights_zero: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    bias: Tensor | None = None,
) -> Tensor:
    real_weights = real(b, weights, weights_scale, weights_zero, axis=0)
    result = convolve(b, call, real(b, x, x_scale, x_zero), real_weights, _real_bias(b, bias, x_scale, weights_scale))
    return _requantized(b, result, scale, zero_point, x)


@translates(RUNTIME + "QGemm")
def quantized_gemm(
    b: Builder,
    call: Call,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    y: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    bias: Tensor | None = None,
    scale: Tensor | None = None,
    zero_point: Tensor | None = None,
) -> Tensor:
    weights = real(b, y, y_scale, y_zero, axis=0 if call.integer("transB", 0) else 1)
    addend = _real_bias(b, bias, b.mul(x_scale, call.real("alpha", 1)), y_scale)
    result = gemm(b, call, real(b, x, x_scale, x_zero), weights, addend)
    return result if scale is None else _requantized(b, result, scale, zero_point, x)


def _in_float(b: Builder, call: Call, *inputs: Tensor) -> Tensor:
    """Translate the float operator that a QLinear one is named after."""
    quantized_name = call.name
    call.name = quantized_name.rpartition("QLinear")[2]
    result = TRANSLATORS[call.name](b, call, *inputs)
    call.name = quantized_name
    return result


@translates("QLinearMatMul", RUNTIME + "QLinearAdd", RUNTIME + "QLinearMul")
def quantized_binary(
    b: Builder,
    call: Call,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    y: Tensor,
    y_scale: Tensor,
    y_zero: Tensor | None,
    scale: Tensor,
    zero_point: Tensor | None = None,
) -> Tensor:
    result = _in_float(b, call, real(b, x, x_scale, x_zero, axis=-2), real(b, y, y_scale, y_zero, axis=-1))
    return _requantized(b, result, scale, zero_point, x)


@translates(
    *(f"{RUNTIME}QLinear{name}" for name in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax"))
)
def quantized_unary(
    b: Builder,
    call: Call,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero_point: Tensor | None = None,
) -> Tensor:
    call.require_default("channels_last", 0)
    call.opset = call.integer("opset", call.opset)
    return _requantized(b, _in_float(b, call, real(b, x, x_scale, x_zero)), scale, zero_point, x)


@translates(RUNTIME + "QLinearConcat")
def quantized_concat(b: Builder, call: Call, scale: Tensor, zero_point: Tensor, *triples: Tensor) -> Tensor:
    pieces = [real(b, *triple) for triple in zip(triples[0::3], triples[1::3], triples[2::3], strict=True)]
    return _requantized(b, b.concatenate(pieces, call.integer("axis")), scale, zero_point, zero_point)
