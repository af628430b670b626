"""Operators that change how values are stored."""

import numpy as np

from edgerun.graph import BOOL, COMPLEX64, FLOAT16, FLOAT32, INT8, INT32, Array, Quant, Tensor, TensorType
from edgerun.ops.base import INDICES, QUANTIZED, Operator, ShapeError, Unsupported, operator, require
from edgerun.ops.fixed_point import centered, dequantize, rescale, round_half_away, saturate


def _require_scales(tensor_type: TensorType) -> Quant:
    """Return the quantisation, checked against the inferred shape. The reader saw only the declared one."""
    quant = tensor_type.quant
    if quant is None:
        raise ShapeError(f"a {tensor_type} tensor needs a scale")
    if quant.per_channel:
        require(
            tensor_type.shape[quant.axis : quant.axis + 1] == (len(quant.scales),),
            f"a {tensor_type} tensor cannot have {len(quant.scales)} scales along axis {quant.axis}",
        )
    return quant


@operator("QUANTIZE", "QuantizeOptions")
class Quantize(Operator):
    """Quantise floats, or convert from one quantisation to another."""

    dtypes = (FLOAT32, *QUANTIZED, INT32)
    pointwise = True

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        if out.dtype not in (*QUANTIZED, INT32):
            raise Unsupported(f"{out.dtype} output")
        result = out.with_shape(x.shape)
        quant = _require_scales(result)
        require(min(quant.scales) > 0, "the output's scales must be positive")
        if x.dtype != FLOAT32 and (_require_scales(x.type).per_channel or quant.per_channel):
            raise Unsupported("requantising per channel")
        return result

    def reference(self, out: TensorType, x: Tensor) -> Array:
        if x.dtype != FLOAT32:
            return saturate(rescale(centered(x), x.type.scale / out.scale) + out.zero_point, out)
        assert out.quant is not None
        per_channel_shape = [-1 if axis == out.quant.axis else 1 for axis in range(x.rank)]
        scales = np.array(out.quant.scales, np.float32).reshape(per_channel_shape)
        zero_points = np.reshape(out.quant.zero_points, per_channel_shape)
        steps = round_half_away(x.array / scales)
        return saturate(np.nan_to_num(steps) + zero_points, out)


@operator("DEQUANTIZE", "DequantizeOptions")
class Dequantize(Operator):
    dtypes = (FLOAT16, *QUANTIZED)
    pointwise = True

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        if x.dtype != FLOAT16:
            _require_scales(x.type)
        return TensorType(x.shape, FLOAT32)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        return dequantize(x)


@operator("CAST", "CastOptions")
class Cast(Operator):
    """Convert stored values as C does. The output tensor gives the type; LiteRT ignores the one in the options."""

    dtypes = (FLOAT32, FLOAT16, *QUANTIZED, *INDICES, BOOL, COMPLEX64, *map(np.dtype, ("float64", "uint16", "uint32")))

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        if out.dtype not in self.dtypes:
            raise Unsupported(f"{out.dtype} output")
        return out.with_shape(x.shape)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        values = x.array if out.dtype == COMPLEX64 else x.array.real
        return values.astype(out.dtype)


@operator("DENSIFY", "DensifyOptions")
class Densify(Operator):
    """Pass the input on, since the reader has already made sparse constants dense."""

    dtypes = (FLOAT32, FLOAT16, INT8)

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        result = TensorType(x.shape, x.dtype, out.quant)
        if result.quant is not None:
            _require_scales(result)
        return result

    def reference(self, out: TensorType, x: Tensor) -> Array:
        return x.array
