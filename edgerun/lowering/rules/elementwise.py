"""Elementwise arithmetic and activations."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, INT64, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.quantized_arithmetic import output_steps
from edgerun.lowering.tables import table_lookup
from edgerun.ops import Operator, Unsupported, quick_swish
from edgerun.ops.activations import GELU_CUBIC_COEFFICIENT, HardSwish
from edgerun.ops.base import Activation
from edgerun.ops.elementwise import Unary, is_quantized
from edgerun.ops.lookup import INT16_MAX, INT16_MIN, Tabulated
from edgerun.ops.onnx_only import UnfusedMul
from edgerun.ops.unary import Neg


def _gelu(op: Any, x: Expr) -> Expr:
    if op.approximate:  # (1 + tanh(y)) / 2 is logistic(2 y).
        cubic = x * (x * x * GELU_CUBIC_COEFFICIENT + 1)
        return x * (cubic * (2 * math.sqrt(2 / math.pi))).apply("logistic")
    return x.apply("gelu")


def _exp(op: Operator | None, x: Expr) -> Expr:
    """Take a factor of e out of a large result, since the `exp` node may overflow a little before float32 does."""
    is_large = x.like(expr.EXP_LIMIT) < x
    power = is_large.select(x - 1, x).apply("exp")
    return is_large.select(power * math.e, power)


def _multiply(op: Operator, x: Expr, y: Expr) -> Expr:
    return x.apply("mul_unfused" if isinstance(op, UnfusedMul) else "mul", y)


def _square(x: Expr) -> Expr:
    return x * x


def _quick_swish(op: Operator, x: Expr) -> Expr:
    magnitude = x.apply("abs")
    tail = magnitude.apply("min", quick_swish.REACH) - quick_swish.REACH
    return x.apply("max", 0) - magnitude * _square(_square(_square(tail)))


def _plain(kind: str) -> Callable[..., Expr]:
    """Return the formula of an operator that is one node of this kind."""
    return lambda op, x, *others: x.apply(kind, *others)


# For each operator, a function from the operator and its float or plain integer inputs to its result.
_FORMULAS: dict[str, Callable[..., Expr]] = {
    **{name: _plain(name.lower()) for name in ("ADD", "SUB", "DIV", "ABS", "NEG", "CEIL", "FLOOR", "ROUND")},
    **{name: _plain(name.lower()) for name in ("SQRT", "LOG", "TANH", "LOGISTIC", "SIN", "COS", "ATAN2")},
    **dict.fromkeys(("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"), lambda op, x: x.clamp(*op.bounds)),
    "ADD_N": lambda op, *terms: reduce(Expr.__add__, terms),
    "SQUARE": lambda op, x: _square(x),
    "SQUARED_DIFFERENCE": lambda op, x, y: _square(x - y),
    "RSQRT": lambda op, x: x.like(1) / x.apply("sqrt"),
    "SIGN": lambda op, x: (x < 0).select(x.like(-1), (x.like(0) < x).cast(x.dtype)),
    "PRELU": lambda op, x, slope: (x < 0).select(x * slope, x),
    "LEAKY_RELU": lambda op, x: (x < 0).select(x * op.alpha, x),
    "ELU": lambda op, x: (x < 0).select(x.apply("expm1"), x),
    "HARD_SWISH": lambda op, x: x * (x * (1 / 6) + 0.5).clamp(0, 1),
    "QUICK_SWISH": _quick_swish,
    "MUL": _multiply,
    "EXP": _exp,
    "GELU": _gelu,
    "LOGICAL_AND": _plain("and"),
    "LOGICAL_OR": _plain("or"),
    "LOGICAL_NOT": _plain("not"),
}
MAX_TERMS = 32  # The most inputs of one ADD_N, all of which its kernel reads at once.


def _require_safe_divisor(y: Tensor) -> None:
    """Decline a divisor that could be zero, or that could make an integer division overflow and trap."""
    unsafe = [y.type.zero_point] if is_quantized(y.type) else [0, -1]
    if y.dtype != FLOAT32 and (y.data is None or np.isin(y.data, unsafe).any()):
        raise Unsupported("an integer divisor must be a constant other than 0 and -1")


def _tabulated(builder: Builder, op: Unary, out: TensorType, x: Tensor) -> Tensor:
    """Look up the reference's answer for each input. For int16 that is interpolated, and far from the real one."""
    if x.dtype != INT16:
        return table_lookup(builder, x, op.table(out, x.type))
    every_value = Tensor("", x.type.with_shape([2**16]), np.arange(INT16_MIN, INT16_MAX + 1, dtype=np.int16))
    with np.errstate(all="ignore"):
        table = op.quantized(out, every_value).astype(np.int16)
    return builder.map(expr.gather(builder.raw(x).cast(INT32) - INT16_MIN, table), out.shape)


@rule(*_FORMULAS)
def formula(builder: Builder, op: Operator, out: TensorType, *inputs: Tensor) -> Tensor:
    activation = getattr(op, "fused_activation_function", Activation.NONE)
    if op.name == "DIV":
        _require_safe_divisor(inputs[1])
    if len(inputs) > MAX_TERMS:
        raise Unsupported(f"it has more than {MAX_TERMS} inputs")
    if isinstance(op, Tabulated | HardSwish) and is_quantized(out):
        return _tabulated(builder, op, out, inputs[0])
    if is_quantized(out) and not isinstance(op, Neg):  # NEG works on stored values.
        steps = output_steps(builder, op, out, *inputs)
        return builder.map(builder.rounded(steps, out, activation), out.shape)
    value = _FORMULAS[op.name](op, *map(builder.raw, inputs))
    if activation is not Activation.NONE:
        value = value.clamp(*activation.stored_bounds(TensorType(out.shape, out.dtype)))
    return builder.from_raw(value, out.shape)


@rule("MAXIMUM", "MINIMUM")
def extreme(builder: Builder, op: Operator, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    kind = "max" if op.name == "MAXIMUM" else "min"
    first = expr.load(builder.stored(x))
    second = expr.load(builder.stored(y))
    return builder.map(first.apply(kind, second), out.shape)


@rule("POW")
def power(builder: Builder, op: Operator, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    base = builder.raw(x)
    exponent = builder.raw(y)
    if exponent.kind == "number" and exponent.detail in (1, 2, 3, 4):
        return builder.map(reduce(Expr.__mul__, [base] * int(exponent.detail)), out.shape)
    if x.dtype != FLOAT32:
        raise Unsupported("an integer's exponent must be a constant 1, 2, 3 or 4")
    if exponent.kind == "number" and exponent.detail == 0.5:
        return builder.map(base.apply("sqrt"), out.shape)
    return builder.map(real_power(base, exponent), out.shape)


def real_power(base: Expr, exponent: Expr) -> Expr:
    """Raise floats to any power. A negative base has a result only for a whole exponent, as in C."""
    size = base.apply("abs")
    magnitude = _exp(None, size.apply("log") * exponent)
    if exponent.kind == "number" and math.isfinite(exponent.detail) and exponent.detail % 1:
        return (base < 0).select(base.like(math.nan), magnitude)
    half = exponent * 0.5
    signed = half.apply("floor").equals(half).select(magnitude, -magnitude)
    if_negative = exponent.apply("floor").equals(exponent).select(signed, math.nan)
    is_one = exponent.equals(0).apply("or", base.equals(1))
    return is_one.select(base.like(1), (base < 0).select(if_negative, magnitude))


@rule("FLOOR_DIV", "FLOOR_MOD")
def floor_division(builder: Builder, op: Operator, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype not in (INT32, INT64):
        raise Unsupported(f"{x.dtype} input")
    _require_safe_divisor(y)
    dividend = builder.raw(x)
    divisor = builder.raw(y)
    truncated = dividend / divisor
    remainder = dividend - truncated * divisor
    was_rounded_up = (divisor < 0).select(remainder.like(0) < remainder, remainder < 0)
    floored = truncated - was_rounded_up.cast(x.dtype)
    return builder.map(floored if op.name == "FLOOR_DIV" else dividend - floored * divisor, out.shape)
