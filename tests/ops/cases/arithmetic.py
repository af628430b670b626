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


def activation(b):
    return b.choice(Activation.NONE, Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1)


def away_from_zero(b, shape, dtype, quant=None, steps=1):
    values, zero = b.random(shape, dtype), quant.zero_point if quant else 0
    if dtype.kind != "f":
        values[np.abs(values.astype(np.int64) - zero) < steps] = zero + steps
    return operand(b, values, quant)


def plain_division_operands(b, dtype):
    x_shape, y_shape = broadcast_shapes(b)
    return b.input(x_shape, dtype, None), away_from_zero(b, y_shape, dtype)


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


@case()
def multiply_complex(b):
    return b.op(Mul(), *operands(b, "complex64"))


@case("float32", "uint8", "int8", "int16", "int32")
def divide(b, dtype):
    x_shape, y_shape = broadcast_shapes(b)
    # LiteRT's answer is noise for a quantised quotient under half a step; test_arithmetic.py covers that.
    x = away_from_zero(b, x_shape, dtype, b.quant(dtype), steps=32)
    return b.op(Div(activation(b)), x, away_from_zero(b, y_shape, dtype, b.quant(dtype)), quant=b.quant(dtype, 6))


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


@case("float32", "int32")
def whole_power(b, dtype):
    x_shape, y_shape = broadcast_shapes(b)
    return b.op(Pow(), b.input(x_shape, dtype), operand(b, b.rng.integers(0, 5, y_shape).astype(dtype)))


@case("float32", "int8", "int16", "int32")
def floor_divide(b, dtype):
    return b.op(FloorDiv(), *plain_division_operands(b, dtype))


@case("float32", "int8", "int16", "int32", "int64")
def floor_modulo(b, dtype):
    return b.op(FloorMod(), *plain_division_operands(b, dtype))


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
