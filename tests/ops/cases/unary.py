import numpy as np

from edgerun.ops.arithmetic import Atan2
from edgerun.ops.unary import Abs, Ceil, Cos, Exp, Floor, Log, Neg, Round, Rsqrt, Sign, Sin, Sqrt, Square
from tests.ops.cases import case
from tests.support.elementwise import covering


def positive_input(b, dtype):
    """Up to about 8. A quantised one may hold zeros."""
    shape, quant = b.shape(), covering(b, dtype, b.choice(0, -2), 8)
    if quant is None:
        return b.input(shape, data=b.rng.uniform(0.01, 8, shape))
    return b.input(shape, dtype, quant, b.rng.integers(quant.zero_point, np.iinfo(dtype).max, shape, endpoint=True))


@case("float32", "int8", "int16", "int32")
def absolute(b, dtype):
    return b.op(Abs(), b.input(b.shape(), dtype), quant=b.choice("same", covering(b, dtype, 0, 5)))


@case()
def absolute_of_plain_int16(b):
    return b.op(Abs(), b.input(b.shape(), "int16", None))


@case("float32", "int8", "int16", "int32", "int64")
def negate(b, dtype):
    return b.op(Neg(), b.input(b.shape(), dtype))


@case(over=(Ceil, Floor, Round))
def round_to_whole(b, op):
    shape = b.shape()
    quarters = b.rng.integers(-20, 21, shape) / 4
    return b.op(op(), b.input(shape, data=quarters + b.choice(0, 1) * b.random(shape, "float32")))


@case("float32", "int32")
def sign(b, dtype):
    shape = b.shape()
    return b.op(Sign(), b.input(shape, dtype, data=b.random(shape, dtype) * b.random(shape, "bool")))


@case(over=(Sin, Cos, Square))
def float_function(b, op):
    shape = b.shape()
    return b.op(op(), b.input(shape, data=b.random(shape, "float32") * b.choice(1, 10)))


@case(over=(Sin, Cos))
def angle_of_any_size(b, op):
    """Every exponent of float32, the floats nearest to multiples of a right angle, and those that are no angle."""
    exponents = np.arange(-126, 128)
    sizes = np.ldexp(b.rng.uniform(1, 1.99, exponents.size), exponents)
    right_angles = b.rng.integers(0, 1 << 20, 40) * np.pi / 2
    data = np.concatenate([sizes, -sizes, right_angles, [0, np.finfo(np.float32).max, np.inf, -np.inf, np.nan]])
    return b.op(op(), b.input(data.shape, data=data))


@case()
def arctangent(b):
    shape = b.shape()
    return b.op(Atan2(), b.input(shape), b.input(shape))


@case()
def arctangent_of_extremes(b):
    magnitudes = np.array([0, 1e-30, 0.4, 1, 3e38, np.inf, np.nan])
    y, x = np.meshgrid(*[np.concatenate([magnitudes, -magnitudes])] * 2)
    return b.op(Atan2(), b.input(y.shape, data=y), b.input(x.shape, data=x))


@case("float32", "int8", "int16")
def exponential(b, dtype):
    return b.op(Exp(), b.input(b.shape(), dtype, b.quant(dtype, 2)), quant=covering(b, dtype, 0, 8))


@case("float32", "int8", "int16")
def logarithm(b, dtype):
    return b.op(Log(), positive_input(b, dtype), quant=covering(b, dtype, -3, 2.5))


@case("float32", "int8", "int16", over=(Sqrt, Rsqrt))
def root(b, op, dtype):
    return b.op(op(), positive_input(b, dtype), quant=covering(b, dtype, 0, 3))
