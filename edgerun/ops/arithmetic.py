"""Arithmetic on two tensors that broadcast."""

from functools import reduce

import numpy as np

from edgerun.errors import InputError
from edgerun.graph import COMPLEX64, FLOAT32, INT8, INT16, INT32, Array, Tensor, TensorType
from edgerun.ops.base import (
    INDICES,
    QUANTIZED,
    Activation,
    Operator,
    Unsupported,
    broadcast,
    operator,
    require,
    require_dtype,
    require_per_tensor,
)
from edgerun.ops.elementwise import Binary, is_quantized
from edgerun.ops.fixed_point import centered, doubling_high_mul, quantize_multiplier, rescale, rounding_shift
from edgerun.ops.lookup import exact_log2
from edgerun.ops.transcendental import bit_length, reciprocal


def _nonzero(divisor: Array) -> Array:
    """Return the divisor, unless it holds an integer zero."""
    if divisor.dtype.kind != "f" and not divisor.all():
        raise InputError("integer division by zero")
    return divisor


class Arithmetic(Binary):
    """A function of real values, so quantised inputs are rescaled and the result is clamped."""

    fused_activation_function: Activation = Activation.NONE  # An attribute only where a subclass declares it.

    def infer(self, out: TensorType, x: Tensor, y: Tensor) -> TensorType:
        result = super().infer(out, x, y)
        if any(map(is_quantized, (x.type, y.type, result))):
            if x.dtype == INT16 and out.dtype.itemsize == 1:
                raise Unsupported(f"int16 inputs with {out.dtype} output")
            require_per_tensor(x.type, y.type, result)
        return result

    def reference(self, out: TensorType, x: Tensor, y: Tensor) -> Array:
        if is_quantized(out):
            return self.fused_activation_function.clamp(self.quantized(out, x, y) + out.zero_point, out)
        result = self.function(x.array, y.array)
        if self.fused_activation_function is Activation.NONE or out.dtype == COMPLEX64:
            return result
        return self.fused_activation_function.clamp(result, TensorType(out.shape, out.dtype))

    def multiplier(self, out: TensorType, x: TensorType, y: TensorType) -> float:
        """Return the factor that brings the integer result to the output's scale."""
        raise NotImplementedError

    def quantized(self, out: TensorType, x: Tensor, y: Tensor) -> Array:
        """Compute the result in steps of the output's scale, before the zero point is added."""
        raise NotImplementedError


class Aligning(Arithmetic):
    """An operator that brings its quantised inputs to one scale, finer than either of theirs, to combine them."""

    def extra_bits(self, x: TensorType) -> int:
        """Return how far the inputs are shifted left, to keep their precision."""
        raise NotImplementedError

    def common_scale(self, x: TensorType, y: TensorType) -> float:
        return 2 * max(x.scale, y.scale) / 2 ** self.extra_bits(x)

    def alignment_multiplier(self, x: TensorType, other: TensorType) -> float:
        """Return the factor from the steps of `x`, once they are shifted left, to those of the common scale."""
        return x.scale / (2 * max(x.scale, other.scale))

    def aligned(self, x: Tensor, other: Tensor) -> Array:
        """Return `x` in steps of the scale that it has in common with the other input."""
        return rescale(centered(x) << self.extra_bits(x.type), self.alignment_multiplier(x.type, other.type))

    def quantized(self, out: TensorType, x: Tensor, y: Tensor) -> Array:
        combined = self.function(self.aligned(x, y), self.aligned(y, x))
        return rescale(combined, self.multiplier(out, x.type, y.type))


class Additive(Aligning):
    """This is what ADD and SUB have in common."""

    dtypes = (FLOAT32, *QUANTIZED, *INDICES)
    pot_scale_int16: bool

    def extra_bits(self, x: TensorType) -> int:
        return 15 if x.dtype == INT16 else 20

    def multiplier(self, out: TensorType, x: TensorType, y: TensorType) -> float:
        return self.common_scale(x, y) / out.scale

    def quantized(self, out: TensorType, x: Tensor, y: Tensor) -> Array:
        if shifts := self.power_of_two_shifts(out, x.type, y.type):
            x_shift, y_shift = shifts
            return self.function(rounding_shift(centered(x), x_shift), rounding_shift(centered(y), y_shift))
        return super().quantized(out, x, y)

    def power_of_two_shifts(self, out: TensorType, x: TensorType, y: TensorType) -> tuple[int, int] | None:
        """Return the right shift of each input, or None unless shifts are all the rescaling that is needed."""
        if not self.pot_scale_int16 or out.dtype != INT16:
            return None
        out_exponent = exact_log2(out.scale)
        x_exponent = exact_log2(x.scale)
        y_exponent = exact_log2(y.scale)
        if x_exponent is None or y_exponent is None or max(x_exponent, y_exponent) != out_exponent:
            return None
        return min(out_exponent - x_exponent, 31), min(out_exponent - y_exponent, 31)


@operator("ADD", "AddOptions")
class Add(Additive):
    fused_activation_function: Activation = Activation.NONE
    pot_scale_int16: bool = False

    def function(self, x: Array, y: Array) -> Array:
        return np.add(x, y)


@operator("SUB", "SubOptions")
class Sub(Additive):
    fused_activation_function: Activation = Activation.NONE
    pot_scale_int16: bool = False

    def function(self, x: Array, y: Array) -> Array:
        return np.subtract(x, y)


@operator("MUL", "MulOptions")
class Mul(Arithmetic):
    fused_activation_function: Activation = Activation.NONE

    dtypes = (FLOAT32, *QUANTIZED, *INDICES, COMPLEX64)

    def function(self, x: Array, y: Array) -> Array:
        return np.multiply(x, y)

    def multiplier(self, out: TensorType, x: TensorType, y: TensorType) -> float:
        return x.scale * y.scale / out.scale

    def quantized(self, out: TensorType, x: Tensor, y: Tensor) -> Array:
        return rescale(centered(x) * centered(y), self.multiplier(out, x.type, y.type))


def _shift_like_litert(x: Array, shift: Array) -> Array:
    """Shift right and round as LiteRT's DIV does, which never checks that the count is below 32.

    Past that the processor wraps the count and the rounding always goes up, so a quotient that should round to zero
    may come out as anything. All of LiteRT's built-in kernels do this.
    """
    count = shift & 31
    return np.where(shift == count, rounding_shift(x, count), (x >> count) + (x >= 0))


@operator("DIV", "DivOptions")
class Div(Arithmetic):
    """Divide. The quotient of plain integers is rounded toward zero."""

    fused_activation_function: Activation = Activation.NONE

    dtypes = (FLOAT32, *QUANTIZED, *INDICES)

    def function(self, x: Array, y: Array) -> Array:
        if x.dtype == FLOAT32:
            return x / y
        remainder = np.fmod(x, _nonzero(y))
        return (x - remainder) // y

    def multiplier(self, out: TensorType, x: TensorType, y: TensorType) -> float:
        return x.scale / (y.scale * out.scale)

    def quantized(self, out: TensorType, x: Tensor, y: Tensor) -> Array:
        divisor = _nonzero(centered(y))
        dividend = centered(x) * np.sign(divisor)
        real = self.multiplier(out, x.type, y.type)
        if real * 2 ** np.iinfo(x.dtype).bits < 0.5:  # Every quotient rounds to zero, and no shift is in range.
            return np.zeros_like(dividend)
        inverse, exponent = reciprocal(np.abs(divisor))
        headroom = 31 - bit_length(np.where(dividend < 0, ~dividend, dividend))
        multiplier, shift = quantize_multiplier(real)
        quotient = doubling_high_mul(doubling_high_mul(dividend << headroom, inverse), multiplier)
        right_shift = exponent + headroom - shift
        # LiteRT cannot shift left here. The quotient fills 29 bits or more, so it saturates as it stands.
        return _shift_like_litert(quotient, np.maximum(right_shift, 0))


@operator("SQUARED_DIFFERENCE", "SquaredDifferenceOptions")
class SquaredDifference(Aligning):
    dtypes = (FLOAT32, INT8, INT32)

    def extra_bits(self, x: TensorType) -> int:
        return 7

    def function(self, x: Array, y: Array) -> Array:
        return np.square(x - y)

    def multiplier(self, out: TensorType, x: TensorType, y: TensorType) -> float:
        return self.common_scale(x, y) ** 2 / out.scale


@operator("PRELU")
class Prelu(Arithmetic):
    """Multiply the negative values of x by the slopes y."""

    dtypes = (FLOAT32, *QUANTIZED)

    def infer(self, out: TensorType, x: Tensor, y: Tensor) -> TensorType:
        require_dtype(y, *((INT8, INT16) if x.dtype == INT16 else (x.dtype,)))
        require(broadcast(x.shape, y.shape) == x.shape, f"the slopes {y} must broadcast to the shape of {x}")
        result = TensorType(x.shape, x.dtype, out.quant)
        if x.dtype != FLOAT32:
            require_per_tensor(x.type, y.type, result)
        return result

    def function(self, x: Array, y: Array) -> Array:
        return np.where(x >= 0, x, x * y)

    def multiplier(self, out: TensorType, x: TensorType, y: TensorType) -> float:
        return x.scale * y.scale / out.scale

    def quantized(self, out: TensorType, x: Tensor, y: Tensor) -> Array:
        steps = centered(x)
        sloped = rescale(steps * centered(y), self.multiplier(out, x.type, y.type))
        return np.where(steps >= 0, rescale(steps, x.type.scale / out.scale), sloped)


@operator("MAXIMUM", "MaximumMinimumOptions")
class Maximum(Binary):
    """Take the larger stored value, whatever the scales."""

    dtypes = (FLOAT32, *QUANTIZED, *INDICES)

    def function(self, x: Array, y: Array) -> Array:
        return np.maximum(x, y)


@operator("MINIMUM", "MaximumMinimumOptions")
class Minimum(Binary):
    """Take the smaller stored value, whatever the scales."""

    dtypes = (FLOAT32, *QUANTIZED, *INDICES)

    def function(self, x: Array, y: Array) -> Array:
        return np.minimum(x, y)


@operator("POW", "PowOptions")
class Pow(Binary):
    dtypes = (FLOAT32, INT32)

    def function(self, x: Array, y: Array) -> Array:
        if y.dtype == INT32 and (y < 0).any():
            raise InputError("an integer cannot be raised to a negative power")
        return np.power(x, y)


@operator("ATAN2", "ATan2Options")
class Atan2(Binary):
    """Compute the angle of a point, whose second coordinate is the first input."""

    dtypes = (FLOAT32,)

    def function(self, x: Array, y: Array) -> Array:
        return np.arctan2(x, y)


@operator("FLOOR_DIV", "FloorDivOptions")
class FloorDiv(Binary):
    """Divide stored values, whatever their scales, and round down."""

    dtypes = (FLOAT32, INT8, INT16, *INDICES)

    def function(self, x: Array, y: Array) -> Array:
        return np.floor(x.astype(np.float64) / y) if x.dtype == FLOAT32 else x // _nonzero(y)


@operator("FLOOR_MOD", "FloorModOptions")
class FloorMod(Binary):
    """Take the remainder of stored values, with the sign of the divisor."""

    dtypes = (FLOAT32, INT8, INT16, *INDICES)

    def function(self, x: Array, y: Array) -> Array:
        return np.mod(x, _nonzero(y))


@operator("ADD_N", "AddNOptions")
class AddN(Operator):
    dtypes = (FLOAT32, INT32)

    def infer(self, out: TensorType, first: Tensor, *rest: Tensor) -> TensorType:
        for x in rest:
            require_dtype(x, first.dtype)
            require(x.shape == first.shape, f"tensor {x} must have the shape of {first}")
        return TensorType(first.shape, first.dtype, out.quant)

    def reference(self, out: TensorType, first: Tensor, *rest: Tensor) -> Array:
        return reduce(np.add, (x.array for x in rest), first.array)
