"""The elementwise operators that only ONNX has."""

from edgerun.graph import Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.lower import rule
from edgerun.ops import Operator, Unsupported

_MAX_EXPONENT = 63  # Past this, only the powers of 0, 1 and -1 fit int64.
_HYPERBOLIC_OVERFLOW = 90  # From about 89.4 on, sinh and cosh are infinite in float32.


@rule("INTEGER_POWER")
def integer_power(builder: Builder, op: Operator, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    """Square the base again and again, and multiply the squares that the exponent's bits stand for."""
    if y.data is None or y.data.min() < 0 or y.data.max() > _MAX_EXPONENT:
        raise Unsupported(f"the exponent must be a constant from 0 to {_MAX_EXPONENT}")
    square = builder.raw(x)
    product = square.like(1)
    for bit in range(int(y.data.max()).bit_length()):
        has_bit = (y.data >> bit) & 1 == 1
        if has_bit.all():
            product *= square
        elif has_bit.any():
            product *= expr.load_constant(has_bit).select(square, 1)
        square *= square
    return builder.map(product, out.shape)


@rule("ERF", "SOFTPLUS")
def function(builder: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    return builder.map(builder.raw(x).apply(op.name.lower()), out.shape)


@rule("SINH", "COSH")
def hyperbolic(builder: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    """Work from half the argument, since exp(x) overflows before these do. expm1 keeps the precision near zero."""
    value = builder.raw(x)
    growth = (value.apply("abs").apply("min", _HYPERBOLIC_OVERFLOW) * 0.5).apply("expm1")
    power = growth + 1
    half_sinh = (growth + growth / power) * 0.5  # Of half the argument.
    if op.name == "COSH":
        return builder.map((half_sinh + half_sinh) * half_sinh + 1, out.shape)
    half_cosh = power - half_sinh
    magnitude = (half_sinh + half_sinh) * half_cosh
    return builder.map((value < 0).select(-magnitude, magnitude), out.shape)
