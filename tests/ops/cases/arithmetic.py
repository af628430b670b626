import numpy as np

from edgerun.graph import Quant
from edgerun.ops.arithmetic import (
    Add,
    AddN,
    Div,
    FloorDiv,
    FloorMod,
    Maximum,
    Minimum,
    Mul,
    Pow,
    Prelu,
    SquaredDifference,
    Sub,
)
from edgerun.ops.base import Activation
from tests.ops.cases import case
from tests.support.elementwise import broadcast_shapes, covering, operand, operands

RUN_TIME_DIVISOR = "an integer divisor must be a constant"


def activation(b):
    return b.choice(Activation.NONE, Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1)


def away_from_zero(b, shape, dtype, quant=None, steps=1):
    """Random values, which if they are integers lie at least `steps` from the zero point."""
    values = b.random(shape, dtype)
    zero = quant.zero_point if quant else 0
    if dtype.kind != "f":
        values[np.abs(values.astype(np.int64) - zero) < steps] = zero + steps
    return values


def divisor(b, shape, dtype, quant, constant):
    """No constant is -1, which makes the quotient of the lowest plain integer overflow."""
    if constant:
        return b.constant(away_from_zero(b, shape, dtype, quant, steps=1 if quant else 2), quant=quant)
    return b.input(shape, dtype, quant, away_from_zero(b, shape, dtype, quant))


@case("float32", "uint8", "int8", "int16", "int32", "int64", over=(Add, Sub))
def add_or_subtract(b, op, dtype):
    return b.op(op(activation(b), b.choice(True, False)), *operands(b, dtype), quant=b.quant(dtype, 7))


@case(over=(Add, Sub))
def add_or_subtract_with_power_of_two_scales(b, op):
    shape, exponents = b.shape(), b.rng.permutation([-12, -12 - b.integer(0, 4)])
    x, y = (b.input(shape, "int16", Quant.of(2.0**exponent)) for exponent in exponents)
    return b.op(op(activation(b), b.choice(True, True, False)), x, y, quant=Quant.of(2.0**-12))


@case(over=(Add, Mul))
def plain_int16_arithmetic(b, op):
    x, y = (operand(b, b.random(shape, "int8").astype(np.int16), None) for shape in broadcast_shapes(b))
    return b.op(op(), x, y)


@case("float32", "uint8", "int8", "int16", "int32", "int64")
def multiply(b, dtype):
    return b.op(Mul(activation(b)), *operands(b, dtype), quant=b.quant(dtype, 12))


@case(declined="no kernel takes complex64")
def multiply_complex(b):
    return b.op(Mul(), *operands(b, "complex64"))


def quotient(b, dtype, constant):
    x_shape, y_shape = broadcast_shapes(b)
    quant = b.quant(dtype)
    # LiteRT's answer is noise for a quantised quotient under half a step; test_arithmetic.py covers that.
    x = b.input(x_shape, dtype, quant, away_from_zero(b, x_shape, dtype, quant, steps=32))
    y = divisor(b, y_shape, dtype, b.quant(dtype), constant)
    return b.op(Div(activation(b)), x, y, quant=b.quant(dtype, 6))


@case("float32")
@case("uint8", "int8", "int16", "int32", declined=RUN_TIME_DIVISOR)
def divide(b, dtype):
    return quotient(b, dtype, constant=False)


@case("float32", "uint8", "int8", "int16", "int32")
def divide_by_constant(b, dtype):
    return quotient(b, dtype, constant=True)


@case("float32", "int8", "int32")
def squared_difference(b, dtype):
    return b.op(SquaredDifference(), *operands(b, dtype), quant=covering(b, dtype, 0, 50))


@case("float32", "uint8", "int8", "int16", "int32", "int64", over=(Maximum, Minimum))
def maximum_or_minimum(b, op, dtype):
    return b.op(op(), *operands(b, dtype, b.quant(dtype)))


@case()
def power_of_floats(b):
    x_shape, y_shape = broadcast_shapes(b)
    x = b.input(x_shape, data=b.rng.uniform(0.1, 3, x_shape))
    return b.op(Pow(), x, operand(b, b.random(y_shape, "float32")))


@case("float32")
@case("int32", declined="exponent must be a constant")
def whole_power(b, dtype):
    x_shape, y_shape = broadcast_shapes(b)
    return b.op(Pow(), b.input(x_shape, dtype), b.input(y_shape, dtype, data=b.rng.integers(0, 5, y_shape)))


@case("float32", "int32", over=(1, 2, 3, 4))
def small_constant_power(b, exponent, dtype):
    return b.op(Pow(), b.input(b.shape(), dtype), b.constant(exponent, dtype))


@case()
def power_of_one_half(b):
    shape = b.shape()
    return b.op(Pow(), b.input(shape, data=b.rng.uniform(0, 9, shape)), b.constant(0.5))


def floor_division(b, op, dtype, constant):
    x_shape, y_shape = broadcast_shapes(b)
    return b.op(op(), b.input(x_shape, dtype, None), divisor(b, y_shape, dtype, None, constant))


def why_floor_division_is_declined(dtype):
    return RUN_TIME_DIVISOR if dtype in ("int32", "int64") else f"{dtype} input"


@case("float32", "int8", "int16", "int32", declined=why_floor_division_is_declined)
def floor_divide(b, dtype):
    return floor_division(b, FloorDiv, dtype, constant=False)


@case("float32", "int8", "int16", "int32", "int64", declined=why_floor_division_is_declined)
def floor_modulo(b, dtype):
    return floor_division(b, FloorMod, dtype, constant=False)


@case("int32", over=(FloorDiv, FloorMod))
def floor_division_by_constant(b, op, dtype):
    return floor_division(b, op, dtype, constant=True)


@case("int8", over=(FloorDiv, FloorMod))
def floor_division_by_scalar(b, op, dtype):
    return b.op(op(), b.input(b.shape(), dtype, None), divisor(b, (), dtype, None, constant=True))


@case("float32", "int32")
def add_several(b, dtype):
    shape = b.shape()
    return b.op(AddN(), *(operand(b, b.random(shape, dtype)) for _ in range(b.integer(2, 5))))


@case("float32", "uint8", "int8", "int16")
def prelu(b, dtype):
    x = b.input(b.shape(), dtype)
    shape = b.choice(x.shape, x.shape[-1:], (1,), (1,) * (x.rank - 2) + x.shape[-1:])
    slope_type = "int8" if dtype == "int16" else dtype
    return b.op(Prelu(), x, operand(b, b.random(shape, slope_type), b.quant(slope_type, 0.8)), quant=b.quant(dtype))
