"""The integer arithmetic of `edgerun.ops.fixed_point` as formulas, for results that float32 would get wrong."""

import numpy as np

from edgerun.graph import INT64, Array, DType
from edgerun.lowering import expr
from edgerun.lowering.expr import Expr
from edgerun.ops.fixed_point import INT32_MAX, INT32_MIN, quantize_multiplier


def integers(values: Array, dtype: DType = INT64) -> Expr:
    """Return a formula that reads these constants."""
    return expr.load(expr.constant(np.asarray(values).astype(dtype)))


def rescale_formula(x: Expr, real: Array) -> Expr:
    """Multiply an int64 formula by `real` as `fixed_point.rescale` does. `real` is at most 2 ** 16."""
    multiplier, shift = quantize_multiplier(real)
    left_shift = np.maximum(shift, 0)
    right_shift = np.maximum(-shift, 0)
    if left_shift.any():  # Values past these saturate, and their products would not fit.
        x = x.apply("min", integers(2**31 >> left_shift)).apply("max", integers(INT32_MIN >> left_shift))
    product = x * integers(multiplier << left_shift)
    high_word = (product + (1 << 30)).apply("shr", 31).apply("min", INT32_MAX)
    half = (1 << right_shift) >> 1
    rounding = (high_word < 0).select(integers(np.maximum(half - 1, 0)), integers(half))  # Ties go away from zero.
    return (high_word + rounding).apply("shr", integers(right_shift))
