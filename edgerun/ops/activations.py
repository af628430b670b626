"""Activation functions as operators of their own."""

import math
from functools import cache
from typing import ClassVar

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT16, UINT8, Array, Tensor, TensorType
from edgerun.ops.base import QUANTIZED, operator, require
from edgerun.ops.elementwise import Unary
from edgerun.ops.fixed_point import (
    centered,
    fits_float32,
    quantize_multiplier,
    rescale,
    round_half_away,
    rounding_shift,
    saturate,
    shift_left,
)
from edgerun.ops.lookup import INT16_MAX, INT16_MIN, Function, Tabulated, exact_log2, libm, logistic_int16, tanh_int16

GELU_CUBIC_COEFFICIENT = 0.044715  # From Hendrycks and Gimpel's approximation of GELU by tanh.


class Clamp(Unary):
    """Limit real values to `bounds`."""

    dtypes = (FLOAT32, *QUANTIZED)
    bounds: ClassVar[tuple[float, float]]

    def function(self, x: Array) -> Array:
        return np.clip(x, *self.bounds)

    def quantized(self, out: TensorType, x: Tensor) -> Array:
        low, high = round_half_away(np.array(self.bounds, np.float32) / np.float32(out.scale))
        steps = rescale(centered(x), x.type.scale / out.scale)
        return saturate(np.clip(steps, low, high) + out.zero_point, out)


@operator("RELU")
class Relu(Clamp):
    bounds = (0.0, math.inf)


@operator("RELU6")
class Relu6(Clamp):
    bounds = (0.0, 6.0)


@operator("RELU_N1_TO_1")
class ReluN1To1(Clamp):
    bounds = (-1.0, 1.0)


@operator("RELU_0_TO_1")
class Relu0To1(Clamp):
    bounds = (0.0, 1.0)


@operator("LEAKY_RELU", "LeakyReluOptions")
class LeakyRelu(Unary):
    alpha: float = 0.0

    dtypes = (FLOAT32, *QUANTIZED)

    def check_scales(self, out: TensorType, x: TensorType) -> None:
        require(math.isfinite(self.alpha), f"alpha cannot be {self.alpha} for a quantised input")

    def function(self, x: Array) -> Array:
        return np.where(x > 0, x, x * np.float32(self.alpha))

    def quantized(self, out: TensorType, x: Tensor) -> Array:
        steps = centered(x)
        kept = rescale(steps, x.type.scale / out.scale)
        leaked = rescale(steps, x.type.scale * abs(self.alpha) / out.scale)
        if self.alpha < 0:  # The sign goes on after rounding, which decides ties.
            leaked = -leaked
        return saturate(np.where(steps >= 0, kept, leaked) + out.zero_point, out)


@operator("ELU")
class Elu(Tabulated):
    dtypes = (FLOAT32, INT8)

    def function(self, x: Array) -> Array:
        return np.where(x < 0, np.expm1(x), x)

    def sample(self, out: TensorType, x: Array) -> Array:
        return np.where(x < 0, libm("expm1f")(x), x)


@cache
def _erfc_series() -> Array:
    """Fit Chebyshev coefficients to erfc(z) * exp(z * z), which for z in [0, 14] is smooth in 1 / (2 + z)."""
    nodes = np.polynomial.chebyshev.chebpts1(16)
    arguments = 32 / (7 * nodes + 9) - 2  # This maps [-1, 1] to [14, 0].
    samples = [math.erfc(z) * math.exp(z * z) for z in arguments]
    return np.polynomial.chebyshev.chebfit(nodes, samples, 15)


def erfc(x: Array) -> Array:
    """Compute the complementary error function, which NumPy lacks, in float64."""
    z = np.minimum(np.abs(x, dtype=np.float64), 14)
    tail = np.exp(-z * z) * np.polynomial.chebyshev.chebval((32 / (2 + z) - 9) / 7, _erfc_series())
    return np.where(x < 0, 2 - tail, tail)


@operator("GELU", "GeluOptions")
class Gelu(Tabulated):
    approximate: bool = False

    dtypes = (FLOAT32, *QUANTIZED)

    def function(self, x: Array) -> Array:
        return self._gelu(x, np.tanh, erfc)

    def sample(self, out: TensorType, x: Array) -> Array:
        return self._gelu(x, libm("tanhf"), libm("erfcf"))

    def _gelu(self, x: Array, tanh: Function, erfc: Function) -> Array:
        if self.approximate:
            return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + GELU_CUBIC_COEFFICIENT * x * x * x)))
        return 0.5 * x * erfc(x * -math.sqrt(0.5))


def _multiply_int16(x: Array, multiplier: Array) -> Array:
    """Multiply 16-bit fixed-point values by the top half of a 32-bit multiplier, and round."""
    top_half = np.minimum((multiplier + 2**15) >> 16, INT16_MAX)
    return (x * top_half + 2**14) >> 15


@operator("HARD_SWISH", "HardSwishOptions")
class HardSwish(Unary):
    """Compute x * relu6(x + 3) / 6."""

    dtypes = (FLOAT32, UINT8, INT8)

    def function(self, x: Array) -> Array:
        return x * (np.clip(x + 3, 0, 6) / 6)

    def quantized(self, out: TensorType, x: Tensor) -> Array:
        # LiteRT's kernel can only shift its result to the right, and derives its multipliers in float32.
        if x.type.scale / out.scale >= 128 or not fits_float32(x.type.scale):
            return self.quantized_in_float64(out, x)

        # LiteRT works in 16 bits throughout, and each of its roundings shows in the result.
        fine = centered(x) << 7
        fine_scale = np.float32(x.type.scale) / 128

        multiplier, shift = quantize_multiplier(fine_scale / np.float32(3 / 2**15))
        widened = np.clip(shift_left(fine, max(int(shift) - 1, 0)), INT16_MIN, INT16_MAX)
        thirds = _multiply_int16(widened, multiplier)
        # The last bit of a left shift comes after the multiplication.
        thirds = np.clip(thirds * 2, INT16_MIN, INT16_MAX) if shift > 0 else rounding_shift(thirds, -shift)
        gate = (thirds + 2**15) >> 1  # x / 3 in [-1, 1], moved to [0, 1].

        multiplier, shift = quantize_multiplier(fine_scale / np.float32(out.scale))
        product = gate * _multiply_int16(fine, multiplier)
        truncated = np.sign(product) * (np.abs(product) >> 15)
        return saturate(rounding_shift(truncated, -shift) + out.zero_point, out)


class Sigmoidal(Tabulated):
    """The int16 forms of LOGISTIC and TANH share a fixed table, and so have a fixed output scale."""

    dtypes = (FLOAT32, *QUANTIZED)

    def check_scales(self, out: TensorType, x: TensorType) -> None:
        super().check_scales(out, x)
        require(x.dtype != INT16 or exact_log2(out.scale) == -15, f"the output's scale {out.scale:.3g} must be 1/32768")


@operator("LOGISTIC")
class Logistic(Sigmoidal):
    def function(self, x: Array) -> Array:
        return 1 / (1 + np.exp(-x))

    def sample(self, out: TensorType, x: Array) -> Array:
        return 1 / (1 + libm("expf")(-x))

    def quantized(self, out: TensorType, x: Tensor) -> Array:
        return logistic_int16(x) if x.dtype == INT16 else super().quantized(out, x)


@operator("TANH")
class Tanh(Sigmoidal):
    def function(self, x: Array) -> Array:
        return np.tanh(x)

    def sample(self, out: TensorType, x: Array) -> Array:
        return libm("tanhf")(x)

    def quantized(self, out: TensorType, x: Tensor) -> Array:
        return tanh_int16(x) if x.dtype == INT16 else super().quantized(out, x)
