"""The integer arithmetic of `edgerun.ops.fixed_point` as formulas, for results that float32 would get wrong."""

import numpy as np

from edgerun.graph import INT64, Array
from edgerun.lowering import expr
from edgerun.lowering.expr import Expr
from edgerun.ops.fixed_point import INT32_MAX, INT32_MIN, quantize_multiplier


def int64_constant(values: Array) -> Expr:
    return expr.load_constant(values, INT64)


def rescale_formula(x: Expr, real: Array) -> Expr:
    """Multiply an int64 formula by `real` as `fixed_point.rescale` does. `real` is at most 2 ** 16."""
    multiplier, shift = quantize_multiplier(real)
    left_shift = np.maximum(shift, 0)
    right_shift = np.maximum(-shift, 0)
    if left_shift.any():  # Values past these saturate, and their products would not fit.
        x = x.apply("min", int64_constant(2**31 >> left_shift))
        x = x.apply("max", int64_constant(INT32_MIN >> left_shift))
    product = x * int64_constant(multiplier << left_shift)
    high_word = (product + (1 << 30)).apply("shr", 31).apply("min", INT32_MAX)
    half = (1 << right_shift) >> 1
    # Ties go away from zero.
    rounding = (high_word < 0).select(int64_constant(np.maximum(half - 1, 0)), int64_constant(half))
    return (high_word + rounding).apply("shr", int64_constant(right_shift))
