"""Arithmetic, logic and activations."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from edgerun.formats.onnx.builder import Builder, constant
from edgerun.formats.onnx.call import TRANSLATORS, Call, translates
from edgerun.formats.onnx.reading import dtype_of
from edgerun.graph import BOOL, FLOAT32, INT64, Tensor
from edgerun.ops import OPERATORS, Unsupported
from edgerun.ops.activations import Elu, Gelu, LeakyRelu, Relu, Relu6, Tanh
from edgerun.ops.arithmetic import FloorMod, Pow, Prelu
from edgerun.ops.logic import Equal, LogicalAnd, LogicalNot, LogicalOr, NotEqual
from edgerun.ops.onnx_only import Cosh, Erf, IntegerPower, MixedPower, Sinh, Softplus
from edgerun.ops.unary import Abs, Cos, Exp, Sin

_MAX_EXACT_FLOAT = 1 << 24  # float32 holds every integer up to this one.

# Those that edgerun has under another name.
_OF_FLOATS = {
    "Ceil": "CEIL",
    "Cos": "COS",
    "Exp": "EXP",
    "Floor": "FLOOR",
    "HardSwish": "HARD_SWISH",
    "Log": "LOG",
    "Round": "ROUND",
    "Sigmoid": "LOGISTIC",
    "Sin": "SIN",
    "Sqrt": "SQRT",
    "Tanh": "TANH",
}
_ARITHMETIC = {"Add": "ADD", "Sub": "SUB", "Mul": "MUL", "Div": "DIV"}
_COMPARISONS = {
    "Equal": "EQUAL",
    "Greater": "GREATER",
    "GreaterOrEqual": "GREATER_EQUAL",
    "Less": "LESS",
    "LessOrEqual": "LESS_EQUAL",
}


def floats(x: Tensor) -> Tensor:
    if x.dtype != FLOAT32:
        raise Unsupported(f"{x.dtype} input")
    return x


@translates(*_OF_FLOATS)
def of_floats(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.emit(OPERATORS[_OF_FLOATS[call.name]](), floats(x))


@translates(*_ARITHMETIC)
def arithmetic(b: Builder, call: Call, x: Tensor, y: Tensor) -> Tensor:
    return b.binary(OPERATORS[_ARITHMETIC[call.name]](), x, y)


@translates("Sum", "Mean")
def total(b: Builder, call: Call, first: Tensor, *others: Tensor) -> Tensor:
    result = reduce(b.add, others, first)
    return b.div(result, 1 + len(others)) if call.name == "Mean" else result


@translates("Max", "Min")
def extreme(b: Builder, call: Call, first: Tensor, *others: Tensor) -> Tensor:
    """A NaN in any input is the result. Compiled code keeps one only in the first, so the others are tested."""
    choose = b.maximum if call.name == "Max" else b.minimum
    result = first
    for x in others:
        result = choose(result, x)
        if x.dtype == FLOAT32 and (x.data is None or np.isnan(x.data).any()):
            result = b.select(b.binary(Equal(), x, x, BOOL), result, x)
    return result


@translates(*_COMPARISONS)
def comparison(b: Builder, call: Call, x: Tensor, y: Tensor) -> Tensor:
    return b.binary(OPERATORS[_COMPARISONS[call.name]](), x, y, BOOL)


@translates("And", "Or", "Xor")
def logic(b: Builder, call: Call, x: Tensor, y: Tensor) -> Tensor:
    return b.emit({"And": LogicalAnd, "Or": LogicalOr, "Xor": NotEqual}[call.name](), x, y)


@translates("Not")
def logical_not(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.emit(LogicalNot(), x)


@translates("Where")
def where(b: Builder, call: Call, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return b.select(condition, x, y)


@translates("Pow")
def power(b: Builder, call: Call, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype == FLOAT32:
        if y.dtype == FLOAT32 or _is_small_whole_constant(y):
            return b.emit(Pow(), x, b.cast(y, FLOAT32))
        return b.emit(MixedPower(), x, b.cast(y, INT64))
    base = b.cast(x, INT64)
    if y.dtype != FLOAT32 or _is_small_whole_constant(y):
        return b.cast(b.emit(IntegerPower(), base, b.cast(y, INT64)), x.dtype)
    return b.cast(b.emit(MixedPower(), base, y), x.dtype)


def _is_small_whole_constant(x: Tensor) -> bool:
    """Return whether the values are known, and mean the same as floats and as integers."""
    return x.data is not None and bool(((x.data % 1 == 0) & (np.abs(x.data) <= _MAX_EXACT_FLOAT)).all())


@translates("Mod")
def modulo(b: Builder, call: Call, x: Tensor, y: Tensor) -> Tensor:
    if not call.integer("fmod", 0):
        return b.binary(FloorMod(), x, y)
    if x.dtype != FLOAT32:  # The lowest integer has no absolute value.
        return b.sub(x, b.mul(b.div(x, y), y))
    remainder = b.binary(FloorMod(), _absolute(b, x), _absolute(b, y))  # With the sign of the dividend, as in C.
    return b.select(b.less(x, 0), b.sub(0, remainder), remainder)


@translates("Clip")
def clip(b: Builder, call: Call, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    if call.has("min"):
        low = constant(call.real("min"))
    if call.has("max"):
        high = constant(call.real("max"))
    bounds = [None if one is None or one.data is None else one.data.item() for one in (low, high)]
    if bounds == [0, 6] and x.dtype == FLOAT32:
        return b.emit(Relu6(), x)
    if low is not None:
        x = b.maximum(x, b.reshape(low, ()))
    return x if high is None else b.minimum(x, b.reshape(high, ()))


@translates("PRelu")
def prelu(b: Builder, call: Call, x: Tensor, slope: Tensor) -> Tensor:
    return b.emit(Prelu(), floats(x), slope)


@translates("Cast")
def cast(b: Builder, call: Call, x: Tensor) -> Tensor:
    call.ignore("saturate", "round_mode")  # They concern only 8-bit floats.
    dtype = dtype_of(call.integer("to"))
    return b.cast(x, FLOAT32 if dtype.kind == "f" else dtype)


@translates("CastLike")
def cast_like(b: Builder, call: Call, x: Tensor, like: Tensor) -> Tensor:
    call.ignore("saturate", "round_mode")
    return b.cast(x, like.dtype)


@translates("Identity")
def identity(b: Builder, call: Call, x: Tensor) -> Tensor:
    return x


def _absolute(b: Builder, x: Tensor) -> Tensor:
    return b.emit(Abs(), x) if x.dtype == FLOAT32 else b.select(b.less(x, 0), b.sub(0, x), x)


def _sign(b: Builder, x: Tensor) -> Tensor:
    if x.dtype.kind != "f":
        return b.minimum(x, 1) if x.dtype.kind == "u" else b.minimum(b.maximum(x, -1), 1)
    return b.select(b.less(0, x), 1, b.select(b.less(x, 0), -1, x))  # A NaN stays one.


def softplus(b: Builder, x: Tensor) -> Tensor:
    return b.emit(Softplus(), x)


def hard_sigmoid(b: Builder, x: Tensor, slope: float, offset: float) -> Tensor:
    return b.minimum(b.maximum(b.add(b.mul(x, slope), offset), 0), 1)


def _elu(b: Builder, x: Tensor, alpha: float) -> Tensor:
    plain = b.emit(Elu(), x)
    return plain if alpha == 1 else b.select(b.less(x, 0), b.mul(plain, alpha), x)


def _celu(b: Builder, x: Tensor, alpha: float) -> Tensor:
    if alpha > 0:  # Elu keeps its precision near zero, where exp(x) - 1 does not.
        return b.select(b.less(x, 0), b.mul(b.emit(Elu(), b.div(x, alpha)), alpha), x)
    return b.add(b.emit(Relu(), x), b.minimum(b.mul(b.sub(b.emit(Exp(), b.div(x, alpha)), 1), alpha), 0))


def _shrink(b: Builder, x: Tensor, threshold: float, bias: float) -> Tensor:
    return b.select(b.less(threshold, b.emit(Abs(), x)), b.sub(x, b.mul(_sign(b, x), bias)), 0)


def _is_infinite(b: Builder, call: Call, x: Tensor) -> Tensor:
    wanted = {math.inf: call.integer("detect_positive", 1), -math.inf: call.integer("detect_negative", 1)}
    tests = [b.binary(Equal(), x, value if is_wanted else math.nan, BOOL) for value, is_wanted in wanted.items()]
    return b.emit(LogicalOr(), *tests)


def _gelu(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.emit(Gelu({"none": False, "tanh": True}[call.word("approximate", "none")]), x)


Formula = Callable[[Builder, Call, Tensor], Tensor]
_OF_ANY_NUMBER: dict[str, Formula] = {
    "Abs": lambda b, call, x: _absolute(b, x),
    "Neg": lambda b, call, x: b.mul(x, -1),
    "Relu": lambda b, call, x: b.emit(Relu(), x) if x.dtype == FLOAT32 else b.maximum(x, 0),
    "Sign": lambda b, call, x: _sign(b, x),
}
# The defaults of the attributes are those of ONNX's specification.
_FORMULAS: dict[str, Formula] = {
    "Celu": lambda b, call, x: _celu(b, x, call.real("alpha", 1)),
    "Cosh": lambda b, call, x: b.emit(Cosh(), x),
    "Elu": lambda b, call, x: _elu(b, x, call.real("alpha", 1)),
    "Erf": lambda b, call, x: b.emit(Erf(), x),
    "Gelu": _gelu,
    "HardSigmoid": lambda b, call, x: hard_sigmoid(b, x, call.real("alpha", 0.2), call.real("beta", 0.5)),
    "IsInf": _is_infinite,
    "IsNaN": lambda b, call, x: b.binary(NotEqual(), x, x, BOOL),
    "LeakyRelu": lambda b, call, x: b.emit(LeakyRelu(call.real("alpha", 0.01)), x),
    "Mish": lambda b, call, x: b.mul(x, b.emit(Tanh(), softplus(b, x))),
    "Reciprocal": lambda b, call, x: b.div(1, x),
    "Selu": lambda b, call, x: b.mul(_elu(b, x, call.real("alpha", 1.67326319)), call.real("gamma", 1.05070102)),
    "Shrink": lambda b, call, x: _shrink(b, x, call.real("lambd", 0.5), call.real("bias", 0)),
    "Sinh": lambda b, call, x: b.emit(Sinh(), x),
    "Softplus": lambda b, call, x: softplus(b, x),
    "Softsign": lambda b, call, x: b.div(x, b.add(b.emit(Abs(), x), 1)),
    "Swish": lambda b, call, x: b.mul(x, b.emit(OPERATORS["LOGISTIC"](), b.mul(x, call.real("alpha", 1)))),
    "Tan": lambda b, call, x: b.div(b.emit(Sin(), x), b.emit(Cos(), x)),
    "ThresholdedRelu": lambda b, call, x: b.select(b.less(call.real("alpha", 1), x), x, 0),
}


@translates(*_OF_ANY_NUMBER)
def of_any_number(b: Builder, call: Call, x: Tensor) -> Tensor:
    return _OF_ANY_NUMBER[call.name](b, call, x)


@translates(*_FORMULAS)
def formula(b: Builder, call: Call, x: Tensor) -> Tensor:
    return _FORMULAS[call.name](b, call, floats(x))


ELEMENTWISE = {name for name, translator in TRANSLATORS.items() if translator.__module__ == __name__}
