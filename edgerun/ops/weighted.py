"""What convolutions and matrix products share: they sum products, add a bias and convert to the output's type."""

from collections.abc import Callable, Collection
from typing import ClassVar

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT16, INT32, INT64, UINT8, Array, DType, Shape, Tensor, TensorType
from edgerun.ops.base import (
    QUANTIZED,
    Activation,
    Operator,
    Unsupported,
    require,
    require_dtype,
    require_per_tensor,
)
from edgerun.ops.fixed_point import quantize_multiplier, rescale
from edgerun.ops.hybrid import Dynamic

Rescaler = Callable[[Array, Array], Array]  # From integer sums and multipliers to steps of the output.

MAX_MULTIPLIER = 1 << 16  # With this, a sum of 1 saturates even an int16 output. Ordinary multipliers are below 1.
MAX_BIAS = 1 << 62  # This leaves room in int64 for any sum of products.
_BIAS_DTYPES = {FLOAT32: (FLOAT32,), UINT8: (INT32,), INT8: (INT32,), INT16: (INT32, INT64)}


def is_hybrid(x: Tensor, weights: Tensor) -> bool:
    """Return whether a float input meets quantised weights."""
    return x.dtype == FLOAT32 and weights.dtype != FLOAT32


def weight_scales(weights: Tensor) -> Array:
    """Return a float32 scale for each output channel, or one for all."""
    return np.array(weights.type.quant.scales if weights.type.quant else [1], np.float32)


def weight_steps(x: Tensor, weights: Tensor) -> Array:
    """Return quantised weights less their zero point, as int16."""
    # Early converters labelled the int8 weights of hybrid operators as uint8.
    stored = weights.array.view(np.int8) if is_hybrid(x, weights) else weights.array
    return stored.astype(np.int16) - weights.type.zero_point


def wide_multiplier(real: Array) -> tuple[Array, Array]:
    """Express `real` as a multiplier with 15 significant bits and a right shift of at least 1."""
    multiplier, exponent = quantize_multiplier(real)
    multiplier = np.minimum((multiplier + (1 << 15)) >> 16, 0x7FFF)
    shift = 15 - exponent
    return multiplier << np.maximum(1 - shift, 0), np.maximum(shift, 1)


def rescale_wide(sums: Array, real: Array) -> Array:
    """Multiply 64-bit sums by `real` as LiteRT does, which keeps 16 bits of the multiplier and rounds ties up."""
    multiplier, shift = wide_multiplier(real)
    limit = (1 << 62) // np.maximum(multiplier, 1)  # Larger sums saturate anyway, and their products would not fit.
    return (np.clip(sums, -limit, limit) * multiplier + (1 << (shift - 1))) >> shift


def applied_multipliers(rescaler: Rescaler, real: Array) -> Array:
    """Return, as float32, what `rescaler` really multiplies by. The bits that it drops can be worth a step."""
    if rescaler is rescale_wide:
        multiplier, shift = wide_multiplier(real)
        real = np.ldexp(multiplier, -shift)
    return real.astype(np.float32)


class Weighted(Operator):
    """An operator that is linear in its input and in its weights, with the output channels last.

    A subclass gives the shape rule and `accumulate`; the number formats are dealt with here.
    """

    dtypes: ClassVar[Collection[DType]] = (FLOAT32, *QUANTIZED)
    weight_dtypes: ClassVar[dict[DType, Collection[DType]]] = {
        FLOAT32: (FLOAT32, INT8, UINT8),
        UINT8: (UINT8,),
        INT8: (INT8,),
        INT16: (INT8,),
    }
    offset_weights: ClassVar[Collection[DType]] = (UINT8,)  # The input types for which weights may have a zero point.
    fused_activation_function = Activation.NONE

    def output_shape(self, x: Tensor, weights: Tensor) -> Shape:
        """Check the two shapes against each other and the attributes, and return the output's shape."""
        raise NotImplementedError

    def accumulate(self, out: TensorType, x: Tensor, weights: Tensor, values: Array, factors: Array) -> Array:
        """Sum the products of `values` and `factors`, which are float arrays shaped like `x` and `weights`."""
        raise NotImplementedError

    def channel_axis(self, weights: Tensor) -> int:
        """Return the axis of the weights that runs over the output channels."""
        return 0

    def dynamic(self, x: Tensor, weights: Tensor) -> Dynamic:
        """Return how a hybrid operator quantises its input."""
        return Dynamic.ASYMMETRIC

    def dynamic_axes(self, x: Tensor) -> tuple[int, ...]:
        """Return the axes of the input over which a hybrid operator uses one scale."""
        return tuple(range(1, x.rank))

    def multipliers(self, out: TensorType, x: Tensor, weights: Tensor) -> Array:
        """Return the float64 factors from integer sums to output steps: one for each channel, or one for all.

        A layer that was dead in calibration has a tiny output scale. Its results saturate with or without the cap.
        """
        return np.minimum(weight_scales(weights).astype(np.float64) * x.type.scale / out.scale, MAX_MULTIPLIER)

    def rescaler(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Rescaler:
        """Return the arithmetic with which LiteRT's kernel applies the multipliers."""
        return rescale_wide if x.dtype == INT16 else rescale

    def output_dtype(self, out: TensorType, x: Tensor) -> DType:
        return x.dtype

    def infer(self, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> TensorType:
        return self.check(out, self.output_shape(x, weights), x, weights, bias)

    def check(self, out: TensorType, shape: Shape, x: Tensor, weights: Tensor, bias: Tensor | None) -> TensorType:
        """Check the number formats, and return the type of an output of this shape."""
        out = TensorType(shape, self.output_dtype(out, x), out.quant)
        if weights.dtype not in self.weight_dtypes[x.dtype]:
            raise Unsupported(f"{x.dtype} input with {weights.dtype} weights")
        if bias is not None:
            require_dtype(bias, *_BIAS_DTYPES[x.dtype])
            require(bias.type.size == shape[-1], f"bias {bias} must have a value for each of {shape[-1]} channels")
        if weights.dtype != FLOAT32:
            self._check_weight_quant(x, weights)
        if x.dtype != FLOAT32:
            require_per_tensor(x.type, out)
            require(x.dtype != INT16 or x.type.zero_point == out.zero_point == 0, "int16 zero points must be 0")
        return out

    def _check_weight_quant(self, x: Tensor, weights: Tensor) -> None:
        quant = weights.type.quant
        axis = self.channel_axis(weights)
        require(quant is not None, f"weights {weights} have no scale")
        assert quant is not None
        if quant.per_channel:
            require(weights.dtype != UINT8, f"weights {weights} need exactly one scale")
            require(quant.axis == axis, f"weights {weights} have scales along axis {quant.axis}, not {axis}")
        if quant.per_channel or x.dtype not in self.offset_weights:
            require(not any(quant.zero_points), f"weights {weights} must have the zero point 0")

    def reference(self, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Array:
        bias_values = 0 if bias is None else bias.array.ravel()
        if bias is not None and bias.dtype == INT64:
            bias_values = np.clip(bias_values, -MAX_BIAS, MAX_BIAS)
        if weights.dtype == FLOAT32:
            result = self.accumulate(out, x, weights, x.array, weights.array) + bias_values
        elif is_hybrid(x, weights):
            steps, scales = self.dynamic(x, weights).quantize(x.array, self.dynamic_axes(x))
            sums = self._integer_sums(out, x, weights, steps)
            result = sums.astype(np.float32) * (scales * weight_scales(weights)) + bias_values
        else:
            sums = self._integer_sums(out, x, weights, x.array.astype(np.float64) - x.type.zero_point) + bias_values
            multipliers = self.multipliers(out, x, weights)
            if out.dtype == FLOAT32:  # No file has this form; see `passes/integer_layers.py`.
                result = np.multiply(sums, multipliers, dtype=np.float32, casting="unsafe")
            else:
                result = self.rescaler(x, weights, bias)(sums, multipliers) + out.zero_point
        return self.fused_activation_function.clamp(result, out)

    def _integer_sums(self, out: TensorType, x: Tensor, weights: Tensor, steps: Array) -> Array:
        # float64 holds these sums exactly, and has BLAS behind it where int64 does not.
        factors = weight_steps(x, weights).astype(np.float64)
        return self.accumulate(out, x, weights, steps.astype(np.float64, copy=False), factors).astype(np.int64)
