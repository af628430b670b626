"""Operators that combine the values along some axes."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from edgerun.graph import BOOL, FLOAT32, INT8, INT16, INT32, INT64, Array, DType, Tensor, TensorType
from edgerun.ops.base import (
    INDICES,
    QUANTIZED,
    Operator,
    Unsupported,
    constant_ints,
    normalize_axis,
    operator,
    require,
    require_per_tensor,
)
from edgerun.ops.elementwise import is_quantized
from edgerun.ops.fixed_point import INT32_MAX, INT32_MIN, centered, quantize_multiplier, saturate
from edgerun.ops.transcendental import multiply
from edgerun.ops.weighted import rescale_wide

MAX_QUANTIZED_FACTORS = 1 << 12  # The reference kernel loops over the factors of a quantised product in Python.


@dataclass(frozen=True)
class Reduction(Operator):
    """Combine the values along the axes that the second input lists."""

    keep_dims: bool = False

    def infer(self, out: TensorType, x: Tensor, axis: Tensor) -> TensorType:
        axes = self.axes(x, axis)
        if self.keep_dims:
            shape = tuple(1 if i in axes else length for i, length in enumerate(x.shape))
        else:
            shape = tuple(length for i, length in enumerate(x.shape) if i not in axes)
        result = TensorType(shape, x.dtype, out.quant)
        if is_quantized(x.type) or is_quantized(result):
            require_per_tensor(x.type, result)
            self.check_scales(result, x.type, self.count(x, axes))
        return result

    def reference(self, out: TensorType, x: Tensor, axis: Tensor) -> Array:
        return self.reduce(out, x, self.axes(x, axis))

    def axes(self, x: Tensor, axis: Tensor) -> tuple[int, ...]:
        """Return the reduced axes sorted, distinct and not negative. A scalar has none, whatever is listed."""
        listed = set(constant_ints(axis))
        return tuple(sorted({normalize_axis(i, x.rank) for i in listed})) if x.rank else ()

    @staticmethod
    def count(x: Tensor, axes: tuple[int, ...]) -> int:
        """Return how many values go into each result."""
        return math.prod(x.shape[i] for i in axes)

    def check_scales(self, out: TensorType, x: TensorType, count: int) -> None:
        """Refuse quantisation that `reduce` cannot compute with."""

    def reduce(self, out: TensorType, x: Tensor, axes: tuple[int, ...]) -> Array:
        raise NotImplementedError


def _quantized_sum(out: TensorType, x: Tensor, axes: tuple[int, ...], divisor: int) -> Array:
    """Sum along the axes and divide by `divisor`, in LiteRT's fixed-point arithmetic."""
    if not x.type.size:
        return np.zeros(out.shape, out.dtype)
    total = x.array.sum(axes, np.int64) - x.type.zero_point * Reduction.count(x, axes)
    multiplier, shift = quantize_multiplier(x.type.scale / out.scale)
    extra_bits = min(divisor.bit_length() - 1, 31 + int(shift))  # LiteRT divides the multiplier, rounding down.
    divided_multiplier = (multiplier << extra_bits) // divisor
    steps = multiply(total, divided_multiplier, shift - extra_bits)
    return saturate(steps + out.zero_point, out)


@operator("SUM", "ReducerOptions")
class Sum(Reduction):
    dtypes = (FLOAT32, *QUANTIZED, *INDICES)

    def reduce(self, out: TensorType, x: Tensor, axes: tuple[int, ...]) -> Array:
        return _quantized_sum(out, x, axes, 1) if is_quantized(out) else x.array.sum(axes, x.dtype)


@operator("MEAN", "ReducerOptions")
class Mean(Reduction):
    """The mean of plain integers is rounded toward zero."""

    dtypes = (FLOAT32, *QUANTIZED, *INDICES)

    def reduce(self, out: TensorType, x: Tensor, axes: tuple[int, ...]) -> Array:
        count = self.count(x, axes)
        if is_quantized(out):
            return _quantized_sum(out, x, axes, count)
        if x.dtype == FLOAT32:
            return x.array.sum(axes) / np.float32(count)
        total = x.array.sum(axes, np.int64)
        return np.sign(total) * (np.abs(total) // max(count, 1))


@operator("REDUCE_PROD", "ReducerOptions")
class ReduceProd(Reduction):
    dtypes = (FLOAT32, INT8, INT16, *INDICES)

    def check_scales(self, out: TensorType, x: TensorType, count: int) -> None:
        if not 0 < count <= MAX_QUANTIZED_FACTORS:
            raise Unsupported(f"a quantised product of {count} values")

    def reduce(self, out: TensorType, x: Tensor, axes: tuple[int, ...]) -> Array:
        if not is_quantized(out):
            return x.array.prod(axes, x.dtype)
        factors = np.moveaxis(centered(x), axes, range(len(axes))).reshape(-1, out.size)
        multiplier = np.array(self.multiplier(out, x.type, len(factors)))
        product = factors[0]
        for factor in factors[1:]:  # Every step rounds, so the order matters.
            product = np.clip(rescale_wide(product * factor, multiplier), INT32_MIN, INT32_MAX)
        return saturate(rescale_wide(product, multiplier) + out.zero_point, out)

    @staticmethod
    def multiplier(out: TensorType, x: TensorType, count: int) -> float:
        """Return the multiplier that is applied once for each factor, which keeps the running product in 32 bits."""
        # Any product but zero saturates once the multipliers come to 2 ** 16 together.
        saturating = 2.0**16 if count == 1 else 2.0**8
        return min(x.scale / out.scale ** (1 / count), saturating)


class Extreme(Reduction):
    dtypes = (FLOAT32, *QUANTIZED, *INDICES, BOOL)

    def check_scales(self, out: TensorType, x: TensorType, count: int) -> None:
        require(out.quant == x.quant, "its input and output must have the same scale and zero point")

    @staticmethod
    def limits(dtype: DType) -> tuple[float, float]:
        """Return the finite values that a maximum and a minimum start from."""
        if dtype == BOOL:
            return False, True
        limits = np.finfo(dtype) if dtype == FLOAT32 else np.iinfo(dtype)
        return limits.min, limits.max


@operator("REDUCE_MAX", "ReducerOptions")
class ReduceMax(Extreme):
    def reduce(self, out: TensorType, x: Tensor, axes: tuple[int, ...]) -> Array:
        return x.array.max(axes, initial=self.limits(x.dtype)[0])


@operator("REDUCE_MIN", "ReducerOptions")
class ReduceMin(Extreme):
    def reduce(self, out: TensorType, x: Tensor, axes: tuple[int, ...]) -> Array:
        return x.array.min(axes, initial=self.limits(x.dtype)[1])


@operator("REDUCE_ANY", "ReducerOptions")
class ReduceAny(Reduction):
    dtypes = (BOOL,)

    def reduce(self, out: TensorType, x: Tensor, axes: tuple[int, ...]) -> Array:
        return np.logical_or.reduce(x.array, axes)


@operator("REDUCE_ALL", "ReducerOptions")
class ReduceAll(Reduction):
    dtypes = (BOOL,)

    def reduce(self, out: TensorType, x: Tensor, axes: tuple[int, ...]) -> Array:
        return np.logical_and.reduce(x.array, axes)


def single_axis(x: Tensor, axis: Tensor) -> int:
    """Return the one axis of `x` that a constant names, counted from the front."""
    require(axis.type.size == 1, f"tensor {axis} must hold one axis")
    return normalize_axis(constant_ints(axis)[0], x.rank)


@dataclass(frozen=True)
class ArgExtreme(Operator):
    """Find the index of the first extreme value along an axis."""

    output_type: DType = INT32

    dtypes = (FLOAT32, *QUANTIZED, *INDICES, BOOL)
    largest: ClassVar[bool]

    def infer(self, out: TensorType, x: Tensor, axis: Tensor) -> TensorType:
        require(self.output_type in (INT32, INT64), f"output_type must be int32 or int64, not {self.output_type}")
        along = single_axis(x, axis)
        require(x.shape[along] > 0, f"axis {along} of tensor {x} is empty")
        return TensorType(x.shape[:along] + x.shape[along + 1 :], self.output_type)

    def reference(self, out: TensorType, x: Tensor, axis: Tensor) -> Array:
        find = np.argmax if self.largest else np.argmin
        return find(x.array, single_axis(x, axis))


@operator("ARG_MAX", "ArgMaxOptions")
class ArgMax(ArgExtreme):
    largest = True


@operator("ARG_MIN", "ArgMinOptions")
class ArgMin(ArgExtreme):
    largest = False


@operator("CUMSUM", "CumsumOptions")
class Cumsum(Operator):
    exclusive: bool = False
    reverse: bool = False

    dtypes = (FLOAT32, *INDICES)

    def infer(self, out: TensorType, x: Tensor, axis: Tensor) -> TensorType:
        single_axis(x, axis)
        return TensorType(x.shape, x.dtype, out.quant)

    def reference(self, out: TensorType, x: Tensor, axis: Tensor) -> Array:
        along = single_axis(x, axis)
        step = -1 if self.reverse else 1
        sums = np.cumsum(np.moveaxis(x.array, along, 0)[::step], 0, x.dtype)
        if self.exclusive:
            sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
        return np.moveaxis(sums[::step], 0, along)
