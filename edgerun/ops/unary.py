"""Mathematical functions of one tensor."""

import math

import numpy as np

from edgerun.errors import InputError
from edgerun.graph import FLOAT32, INT8, INT16, INT32, Array, Tensor, TensorType
from edgerun.ops.base import INDICES, operator
from edgerun.ops.elementwise import Unary, is_quantized
from edgerun.ops.fixed_point import centered, quantize_multiplier, rescale, saturate
from edgerun.ops.lookup import INT16_MAX, Tabulated, libm
from edgerun.ops.transcendental import inverse_sqrt, multiply


@operator("ABS", "AbsOptions")
class Abs(Unary):
    dtypes = (FLOAT32, INT8, INT16, INT32)

    def rescales(self, x: TensorType) -> bool:
        return is_quantized(x)

    def function(self, x: Array) -> Array:
        return np.abs(x)

    def quantized(self, out: TensorType, x: Tensor) -> Array:
        return saturate(rescale(np.abs(centered(x)), x.type.scale / out.scale) + out.zero_point, out)


@operator("NEG", "NegOptions")
class Neg(Unary):
    """Negate stored values, whatever their scale."""

    dtypes = (FLOAT32, INT8, INT16, *INDICES)

    def rescales(self, x: TensorType) -> bool:
        return False

    def function(self, x: Array) -> Array:
        return np.negative(x)


@operator("CEIL")
class Ceil(Unary):
    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        return np.ceil(x)


@operator("FLOOR")
class Floor(Unary):
    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        return np.floor(x)


@operator("ROUND")
class Round(Unary):
    """Ties go to the even integer."""

    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        return np.rint(x)


@operator("SIGN", "SignOptions")
class Sign(Unary):
    dtypes = (FLOAT32, INT32)

    def function(self, x: Array) -> Array:
        return (x > 0).astype(x.dtype) - (x < 0)  # Unlike np.sign, 0 for NaN.


@operator("SQUARE", "SquareOptions")
class Square(Unary):
    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        return np.square(x)


@operator("SIN")
class Sin(Unary):
    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        return np.sin(x)


@operator("COS", "CosOptions")
class Cos(Unary):
    dtypes = (FLOAT32,)

    def function(self, x: Array) -> Array:
        return np.cos(x)


@operator("EXP", "ExpOptions")
class Exp(Tabulated):
    dtypes = (FLOAT32, INT8, INT16)

    def function(self, x: Array) -> Array:
        return np.exp(x)

    def sample(self, out: TensorType, x: Array) -> Array:
        return libm("expf")(x)


@operator("LOG")
class Log(Tabulated):
    dtypes = (FLOAT32, INT8, INT16)

    def function(self, x: Array) -> Array:
        return np.log(x)

    def sample(self, out: TensorType, x: Array) -> Array:
        lowest = np.float32(out.scale) * (np.iinfo(out.dtype).min - out.zero_point)
        return np.where(x > 0, libm("logf")(x), lowest)


class Root(Tabulated):
    """A quantised tensor has no NaN for the root of a negative number, so that is an error."""

    dtypes = (FLOAT32, INT8, INT16)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        if self.rescales(x.type) and (x.array < x.type.zero_point).any():
            raise InputError(f"the quantised tensor {x.name!r} holds a negative value, which has no square root")
        return super().reference(out, x)


@operator("SQRT")
class Sqrt(Root):
    """A quantised result is rounded down."""

    def function(self, x: Array) -> Array:
        return np.sqrt(x)

    def quantized_like_litert(self, out: TensorType, x: Tensor) -> Array:
        root = np.sqrt(np.maximum(centered(x), 0).astype(np.float32) * np.float32(x.type.scale))
        return saturate(np.floor(root / np.float32(out.scale)) + out.zero_point, out)


@operator("RSQRT")
class Rsqrt(Root):
    """A quantised zero gives the largest value."""

    def function(self, x: Array) -> Array:
        return 1 / np.sqrt(x)

    def sample(self, out: TensorType, x: Array) -> Array:
        return np.where(x > 0, self.function(x), np.float32(out.scale) * INT16_MAX)

    def quantized_like_litert(self, out: TensorType, x: Tensor) -> Array:
        if x.dtype == INT16:
            return super().quantized_like_litert(out, x)
        steps = centered(x)
        extra_bits = 20  # LiteRT keeps this many bits of the inverse root's fraction.
        multiplier, shift = inverse_sqrt(np.maximum(steps, 0))
        inverse_root = multiply(1, multiplier, shift + extra_bits)
        multiplier, shift = quantize_multiplier(1 / (math.sqrt(x.type.scale) * out.scale))
        result = multiply(inverse_root, multiplier, shift - extra_bits) + out.zero_point
        return saturate(np.where(steps > 0, result, np.iinfo(out.dtype).max), out)
