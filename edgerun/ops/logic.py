"""Comparisons, Boolean operators and selection."""

from typing import ClassVar

import numpy as np

from edgerun.graph import BOOL, FLOAT32, INT16, Array, Shape, Tensor, TensorType
from edgerun.ops.base import (
    INDICES,
    QUANTIZED,
    Operator,
    broadcast,
    operator,
    require,
    require_dtype,
    require_per_tensor,
)
from edgerun.ops.elementwise import Binary, Unary, is_quantized
from edgerun.ops.fixed_point import INT32_MAX, centered, rescale


def _real_in_256ths(x: Tensor) -> Array:
    """Return the real values times 256, rounded as LiteRT rounds them for as long as its 32 bits hold them."""
    steps = centered(x) << 8
    unrounded = steps * x.type.scale
    return np.where(np.abs(unrounded) < INT32_MAX, rescale(steps, x.type.scale), unrounded)


class Comparison(Binary):
    dtypes = (FLOAT32, *QUANTIZED, *INDICES, BOOL)
    compare: ClassVar[np.ufunc]

    def infer(self, out: TensorType, x: Tensor, y: Tensor) -> TensorType:
        shape = super().infer(out, x, y).shape
        if self.rescales(x.type, y.type):
            require_per_tensor(x.type, y.type)
        return TensorType(shape, BOOL)

    def reference(self, out: TensorType, x: Tensor, y: Tensor) -> Array:
        if not self.rescales(x.type, y.type):
            return self.compare(x.array, y.array)
        return self.compare(_real_in_256ths(x), _real_in_256ths(y))

    def rescales(self, x: TensorType, y: TensorType) -> bool:
        """Return whether real values, rounded to steps of 1 / 256, are compared in place of stored ones."""
        if not is_quantized(x) and not is_quantized(y):
            return False
        # LiteRT orders int16 tensors by their stored values, though it tests their real values for equality.
        return x.dtype != INT16 or self.compare in (np.equal, np.not_equal)


@operator("EQUAL", "EqualOptions")
class Equal(Comparison):
    compare = np.equal


@operator("NOT_EQUAL", "NotEqualOptions")
class NotEqual(Comparison):
    compare = np.not_equal


@operator("LESS", "LessOptions")
class Less(Comparison):
    compare = np.less


@operator("LESS_EQUAL", "LessEqualOptions")
class LessEqual(Comparison):
    compare = np.less_equal


@operator("GREATER", "GreaterOptions")
class Greater(Comparison):
    compare = np.greater


@operator("GREATER_EQUAL", "GreaterEqualOptions")
class GreaterEqual(Comparison):
    compare = np.greater_equal


@operator("LOGICAL_AND", "LogicalAndOptions")
class LogicalAnd(Binary):
    dtypes = (BOOL,)

    def function(self, x: Array, y: Array) -> Array:
        return np.logical_and(x, y)


@operator("LOGICAL_OR", "LogicalOrOptions")
class LogicalOr(Binary):
    dtypes = (BOOL,)

    def function(self, x: Array, y: Array) -> Array:
        return np.logical_or(x, y)


@operator("LOGICAL_NOT", "LogicalNotOptions")
class LogicalNot(Unary):
    dtypes = (BOOL,)

    def function(self, x: Array) -> Array:
        return np.logical_not(x)


@operator("SELECT_V2", "SelectV2Options")
class SelectV2(Operator):
    """Take the stored value of x where the condition holds, and of y elsewhere. All three broadcast."""

    dtypes = (FLOAT32, *QUANTIZED, *INDICES, BOOL)
    data_input = 1

    def infer(self, out: TensorType, condition: Tensor, x: Tensor, y: Tensor) -> TensorType:
        require_dtype(condition, BOOL)
        require_dtype(y, x.dtype)
        return TensorType(broadcast(self.condition_shape(condition, x), x.shape, y.shape), x.dtype, out.quant)

    def reference(self, out: TensorType, condition: Tensor, x: Tensor, y: Tensor) -> Array:
        return np.where(condition.array.reshape(self.condition_shape(condition, x)), x.array, y.array)

    def condition_shape(self, condition: Tensor, x: Tensor) -> Shape:
        """Return the shape with which the condition broadcasts."""
        return condition.shape


@operator("SELECT", "SelectOptions")
class Select(SelectV2):
    """x and y have one shape. The condition has it too, or is a scalar, or chooses along the first axis."""

    def infer(self, out: TensorType, condition: Tensor, x: Tensor, y: Tensor) -> TensorType:
        # Converters mix scalars with one-element tensors.
        if not condition.type.size == x.type.size == y.type.size == 1:
            require(y.shape == x.shape, f"tensor {y} must have the shape of {x}")
            require(
                condition.shape in (x.shape, x.shape[:1], ()),
                f"the condition {condition} must be a scalar, or match {x} or its first axis",
            )
        return super().infer(out, condition, x, y)

    def condition_shape(self, condition: Tensor, x: Tensor) -> Shape:
        return condition.shape + (1,) * (x.rank - condition.rank)
