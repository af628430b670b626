"""Quantised elementwise arithmetic, as float32 formulas whose result is in steps of the output's scale.

The scales are combined at load into one multiplier for each term. Real values would not do: with the tiny scale of a
dead tensor, such as 3e-35, a product of two of them is too small for float32.
"""

import numpy as np

from edgerun.graph import FLOAT32, INT64, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.rules.fixed_point import rescale_formula
from edgerun.ops import Operator, Unsupported
from edgerun.ops.activations import Clamp, LeakyRelu
from edgerun.ops.arithmetic import Additive, Aligning, Div, Mul, Prelu, SquaredDifference, Sub
from edgerun.ops.conversion import Quantize
from edgerun.ops.fixed_point import cap_multiplier
from edgerun.ops.unary import Abs

# Past these multipliers the output's steps are so fine that the rounding of the inputs would show in a difference.
_MAX_FLOAT_SUM_MULTIPLIER = 2.0**-8
_MAX_FLOAT_SQUARE_MULTIPLIER = 2.0**-12


def output_steps(builder: Builder, op: Operator, out: TensorType, *inputs: Tensor) -> Expr:
    """Return the operator's result before it is rounded, saturated and moved by the output's zero point."""
    x = inputs[0]
    steps = builder.steps(x)
    rescaled = _times(steps, x.type.scale / out.scale)
    match op:
        case Quantize():
            return rescaled
        case Abs():
            return rescaled.apply("abs")
        case Clamp():
            low, high = op.bounds
            raised = rescaled.apply("max", cap_multiplier(low / out.scale))
            return raised if high == np.inf else raised.apply("min", cap_multiplier(high / out.scale))
        case LeakyRelu():
            leaked = _times(steps, x.type.scale * op.alpha / out.scale)
            return (steps < 0).select(leaked, rescaled)
        case Prelu():
            return (steps < 0).select(_product(builder, op, out, *inputs), rescaled)
        case Mul():
            return _product(builder, op, out, *inputs)
        case Div():
            divisor = inputs[1]
            return _times(steps / builder.steps(divisor), op.multiplier(out, x.type, divisor.type))
        case Additive():
            return _sum(builder, op, out, *inputs)
        case SquaredDifference():
            return _squared_difference(builder, op, out, *inputs)
    raise Unsupported("it has no quantised kernel")


def _times(steps: Expr, multiplier: float) -> Expr:
    return steps * cap_multiplier(multiplier)


def _product(builder: Builder, op: Mul | Prelu, out: TensorType, x: Tensor, y: Tensor) -> Expr:
    return _times(builder.steps(x) * builder.steps(y), op.multiplier(out, x.type, y.type))


def _sum(builder: Builder, op: Additive, out: TensorType, x: Tensor, y: Tensor) -> Expr:
    kind = "sub" if isinstance(op, Sub) else "add"
    multiplier = op.multiplier(out, x.type, y.type)
    if multiplier > _MAX_FLOAT_SUM_MULTIPLIER:
        total = _aligned(builder, op, x, y).apply(kind, _aligned(builder, op, y, x))
        return _times(total.cast(FLOAT32), multiplier)
    first = builder.steps(x) * (x.type.scale / out.scale)
    second = builder.steps(y) * (y.type.scale / out.scale)
    return first.apply(kind, second)


def _squared_difference(builder: Builder, op: SquaredDifference, out: TensorType, x: Tensor, y: Tensor) -> Expr:
    multiplier = op.multiplier(out, x.type, y.type)
    if multiplier > _MAX_FLOAT_SQUARE_MULTIPLIER:
        difference = (_aligned(builder, op, x, y) - _aligned(builder, op, y, x)).cast(FLOAT32)
        return _times(difference * difference, multiplier)
    root_of_scale = out.scale**0.5
    difference = builder.steps(x) * (x.type.scale / root_of_scale) - builder.steps(y) * (y.type.scale / root_of_scale)
    return difference * difference


def _aligned(builder: Builder, op: Aligning, x: Tensor, other: Tensor) -> Expr:
    """Return the integers of `Aligning.aligned`, so that a difference is zero just where the reference's is."""
    steps = expr.centered(expr.load(builder.stored(x)), builder.zero_point(x.type), INT64)
    multiplier = op.alignment_multiplier(x.type, other.type)
    return rescale_formula(steps * (1 << op.extra_bits(x.type)), np.array(multiplier))
