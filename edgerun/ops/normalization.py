"""Operators that scale each row of the last axis by a function of that row."""

import math
from functools import cache

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT16, UINT8, Array, Tensor, TensorType
from edgerun.ops.base import QUANTIZED, Activation, Operator, Unsupported, operator, require, require_per_tensor
from edgerun.ops.fixed_point import (
    INT32_MAX,
    INT32_MIN,
    centered,
    doubling_high_mul,
    quantize_multiplier,
    rescale,
    rounding_shift,
    saturate,
)
from edgerun.ops.lookup import INT16_MAX, INT16_MIN, int16_table, interpolate
from edgerun.ops.transcendental import (
    bit_length,
    exp_of_negative,
    inverse_sqrt,
    log_of_at_least_one,
    multiply,
    reciprocal,
)


def _infer_rowwise(out: TensorType, x: Tensor) -> TensorType:
    """Apply the shape rule that these operators share."""
    require(x.rank > 0, f"tensor {x} must have at least one dimension")
    require_per_tensor(x.type, out)
    return TensorType(x.shape, x.dtype, out.quant)


def _require_output(out: TensorType, inverse_scale: int, zero_point: int) -> None:
    """Require the one quantisation of the output that LiteRT's kernel can produce."""
    require(
        math.isclose(out.scale * inverse_scale, 1, rel_tol=1e-3) and out.zero_point == zero_point,
        f"its output must have scale 1/{inverse_scale} and zero point {zero_point}, "
        f"not {out.scale:.3g} and {out.zero_point}",
    )


def _below_maximum(x: Tensor) -> Array:
    """Return how many steps each stored value lies below the largest of its row."""
    return x.array.max(-1, keepdims=True).astype(np.int64) - x.array


class Exponentials:
    """A fixed-point table of exp(-scale * gap), for each gap that two 8-bit values can have.

    `edgerun.ops.transcendental` explains the formats Q0, Q5 and Q12.
    """

    def __init__(self, scale: float) -> None:
        self.multiplier = min(scale * 2**26, INT32_MAX)
        multiplier, shift = quantize_multiplier(self.multiplier)
        self.widest_gap = math.floor(31 * 2.0 ** (26 - int(shift)))  # Any wider would overflow a Q5, and counts as 0.
        gaps = np.arange(256)
        self.arguments = multiply(-gaps, multiplier, shift)  # Q5
        self.values = np.where(gaps <= self.widest_gap, exp_of_negative(self.arguments), 0)  # Q0

    def row_sums(self, gaps: Array) -> Array:
        """Sum the exponentials of each row of gaps, as a Q12."""
        return rounding_shift(self.values, 12)[gaps].sum(-1, keepdims=True)


@cache
def int16_softmax_tables() -> tuple[Array, Array]:
    """Tabulate exp(x) on [-10, 0] and 1 / (1 + x) on [0, 1], both in steps of 2 ** -15."""
    out_range = np.float64(2)
    exponential = int16_table(np.exp, np.float64(-10), np.float64(0), out_range)
    inverse = int16_table(lambda x: 1 / (1 + x), np.float64(0), np.float64(1), out_range)
    return exponential, inverse


@operator("SOFTMAX", "SoftmaxOptions")
class Softmax(Operator):
    """For an 8-bit input, the result from 0 to 1 spans the output's whole dtype, whatever its scale says."""

    beta: float = 0.0

    dtypes = (FLOAT32, *QUANTIZED)

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        result = _infer_rowwise(out, x)
        require(math.isfinite(self.beta), f"beta cannot be {self.beta}")
        if x.dtype == FLOAT32:
            return result
        require(self.beta >= 0, f"beta cannot be {self.beta} for a quantised input")
        if x.dtype == INT16:
            _require_output(out, 2**15, 0)
        elif out.dtype == INT8:
            _require_output(out, 256, -128)
        return out.with_shape(x.shape) if out.dtype == INT16 else result

    def reference(self, out: TensorType, x: Tensor) -> Array:
        if x.dtype == FLOAT32:
            powers = np.exp((x.array - x.array.max(-1, keepdims=True)) * np.float32(self.beta))
            return powers / powers.sum(-1, keepdims=True)
        return self._from_int16(x) if x.dtype == INT16 else self._from_8_bits(out, x)

    def _from_8_bits(self, out: TensorType, x: Tensor) -> Array:
        gaps = _below_maximum(x)
        powers = Exponentials(self.beta * x.type.scale)
        inverse, exponent = reciprocal(powers.row_sums(gaps))
        limits = np.iinfo(out.dtype)
        shares = rounding_shift(doubling_high_mul(inverse, powers.values[gaps]), exponent + 12 - limits.bits)
        return saturate(shares + limits.min, out)

    def _int16_multiplier(self, x: TensorType) -> float:
        """Return the factor from the input's steps to those of the exponential's table, which spans [-10, 0]."""
        return x.scale * self.beta / (10 / 65535)

    def int16_powers(self, x: TensorType, gaps: Array) -> Array:
        """Compute the exponentials of int16 values that lie `gaps` below their row's largest, in steps of 2 ** -15."""
        arguments = multiply(-gaps, *quantize_multiplier(self._int16_multiplier(x)))
        exponential_table, _ = int16_softmax_tables()
        return interpolate(exponential_table, np.maximum(arguments + INT16_MAX, INT16_MIN))

    def _from_int16(self, x: Tensor) -> Array:
        _, inverse_table = int16_softmax_tables()
        powers = self.int16_powers(x.type, _below_maximum(x))
        sums = powers.sum(-1, keepdims=True)
        exponent = bit_length(sums) - 1
        mantissa = ((sums << 17 >> exponent) + 1) >> 1  # In [1, 2], in steps of 2 ** -16.
        inverse = interpolate(inverse_table, np.minimum(mantissa - 2**16 + INT16_MIN, INT16_MAX))
        return np.clip(rounding_shift(powers * inverse, exponent), 0, INT16_MAX)


@operator("LOG_SOFTMAX", "LogSoftmaxOptions")
class LogSoftmax(Operator):
    dtypes = (FLOAT32, UINT8, INT8)

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        if x.dtype != FLOAT32:
            _require_output(out, 16, int(np.iinfo(x.dtype).max))
        return _infer_rowwise(out, x)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        if x.dtype == FLOAT32:
            shifted = x.array - x.array.max(-1, keepdims=True)
            return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
        gaps = _below_maximum(x)
        powers = Exponentials(x.type.scale)
        log_sums = log_of_at_least_one(powers.row_sums(gaps))
        steps = rounding_shift(powers.arguments[gaps] - log_sums, 22)  # From a Q5 to steps of 1 / 16.
        overflowing_gap = -rescale(log_sums + INT32_MIN, 1 / powers.multiplier)
        representable = (gaps <= powers.widest_gap) & (gaps < overflowing_gap)
        return saturate(np.where(representable, steps, -255) + out.zero_point, out)


@operator("L2_NORMALIZATION", "L2NormOptions")
class L2Normalization(Operator):
    fused_activation_function: Activation = Activation.NONE

    dtypes = (FLOAT32, UINT8, INT8)
    EPSILON = 1e-6  # The least norm that floats are divided by.

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        if self.fused_activation_function != Activation.NONE:
            raise Unsupported("a fused activation")
        if x.dtype != FLOAT32:
            _require_output(out, 128, 128 if x.dtype == UINT8 else 0)
        return _infer_rowwise(out, x)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        if x.dtype == FLOAT32:
            return x.array / np.maximum(np.sqrt(np.square(x.array).sum(-1, keepdims=True)), self.EPSILON)
        steps = centered(x)
        multiplier, shift = inverse_sqrt(np.square(steps).sum(-1, keepdims=True))
        # The factor of 128 goes in at different points for the two types, which round differently.
        if x.dtype == UINT8:
            steps <<= 7
        else:
            shift += 7
        return saturate(multiply(steps, multiplier, shift) + out.zero_point, out)


@operator("LOCAL_RESPONSE_NORMALIZATION", "LocalResponseNormalizationOptions")
class LocalResponseNormalization(Operator):
    """Compute x / (bias + alpha * the sum of squares of the channels within `radius`) ** beta."""

    radius: int = 0
    bias: float = 0.0
    alpha: float = 0.0
    beta: float = 0.0

    dtypes = (FLOAT32,)

    def infer(self, out: TensorType, x: Tensor) -> TensorType:
        require(self.radius >= 0, f"radius cannot be {self.radius}")
        return _infer_rowwise(out, x)

    def reference(self, out: TensorType, x: Tensor) -> Array:
        # Differences of running sums take the same time for any radius; float64 keeps them from cancelling.
        running = np.insert(np.cumsum(np.square(x.array, dtype=np.float64), -1), 0, 0, axis=-1)
        channel = np.arange(x.shape[-1])
        first = np.maximum(channel - self.radius, 0)
        end = np.minimum(channel + self.radius + 1, len(channel))
        window_sums = running[..., end] - running[..., first]
        return x.array * (self.bias + self.alpha * window_sums) ** -self.beta
