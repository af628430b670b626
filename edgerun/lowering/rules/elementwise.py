"""Elementwise operators. Quantised ones compute on real values and round once at the end."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from edgerun.graph import BOOL, FLOAT32, INT16, INT32, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.quantized_arithmetic import output_steps
from edgerun.lowering.tables import table_lookup
from edgerun.ops import Operator, Unsupported
from edgerun.ops.activations import HardSwish
from edgerun.ops.base import QUANTIZED, Activation
from edgerun.ops.elementwise import Unary, is_quantized
from edgerun.ops.logic import Comparison, SelectV2
from edgerun.ops.lookup import INT16_MAX, INT16_MIN, Tabulated
from edgerun.ops.unary import Neg


def _gelu(op: Any, x: Expr) -> Expr:
    if op.approximate:  # (1 + tanh(y)) / 2 is logistic(2 y).
        return x * (x * (x * x * 0.044715 + 1) * (2 * math.sqrt(2 / math.pi))).apply("logistic")
    return x * ((x * math.sqrt(0.5)).apply("erf") * 0.5 + 0.5)


def _square(x: Expr) -> Expr:
    return x * x


def _plain(kind: str) -> Callable[..., Expr]:
    return lambda op, x, *others: x.apply(kind, *others)


_FORMULAS: dict[str, Callable[..., Expr]] = {
    **{name: _plain(name.lower()) for name in ("ADD", "SUB", "MUL", "DIV", "ABS", "NEG", "CEIL", "FLOOR", "ROUND")},
    **{name: _plain(name.lower()) for name in ("SQRT", "EXP", "LOG", "TANH", "LOGISTIC")},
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
    "GELU": _gelu,
    "LOGICAL_AND": _plain("and"),
    "LOGICAL_OR": _plain("or"),
    "LOGICAL_NOT": _plain("not"),
}
MAX_TERMS = 32


def _require_safe_divisor(y: Tensor) -> None:
    """Decline a divisor that could be zero, or that could make an integer division overflow and trap."""
    unsafe = [y.type.zero_point] if is_quantized(y.type) else [0, -1]
    if y.dtype != FLOAT32 and (y.data is None or np.isin(y.data, unsafe).any()):
        raise Unsupported("an integer divisor must be a constant other than 0 and -1")


def _tabulated(b: Builder, op: Unary, out: TensorType, x: Tensor) -> Tensor:
    """The reference's answer for every input. For int16 it interpolates, and so is many steps from the real one."""
    if x.dtype != INT16:
        return table_lookup(b, x, op.table(out, x.type))
    every_value = Tensor("", x.type.with_shape([2**16]), np.arange(INT16_MIN, INT16_MAX + 1, dtype=np.int16))
    with np.errstate(all="ignore"):
        table = op.quantized(out, every_value).astype(np.int16)
    return b.map(expr.gather(b.raw(x).cast(INT32) - INT16_MIN, table), out.shape)


@rule(*_FORMULAS)
def formula(b: Builder, op: Operator, out: TensorType, *inputs: Tensor) -> Tensor:
    activation = getattr(op, "fused_activation_function", Activation.NONE)
    if op.name == "DIV":
        _require_safe_divisor(inputs[1])
    if len(inputs) > MAX_TERMS:
        raise Unsupported(f"it has more than {MAX_TERMS} inputs")
    if isinstance(op, Tabulated | HardSwish) and is_quantized(out):
        return _tabulated(b, op, out, inputs[0])
    if is_quantized(out) and not isinstance(op, Neg):  # NEG works on stored values.
        return b.map(b.rounded(output_steps(b, op, out, *inputs), out, activation), out.shape)
    value = _FORMULAS[op.name](op, *map(b.raw, inputs))
    if activation is not Activation.NONE:
        value = value.clamp(*activation.stored_bounds(TensorType(out.shape, out.dtype)))
    return b.from_raw(value, out.shape)


@rule("MAXIMUM", "MINIMUM")
def extreme(b: Builder, op: Operator, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    return b.map(expr.load(b.stored(x)).apply(op.name[:3].lower(), expr.load(b.stored(y))), out.shape)


@rule("POW")
def power(b: Builder, op: Operator, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    base, exponent = b.raw(x), b.raw(y)
    if exponent.kind != "number" or exponent.detail not in (0.5, 1, 2, 3, 4):
        raise Unsupported("the exponent must be a constant 0.5, 1, 2, 3 or 4")
    value = base.apply("sqrt") if exponent.detail == 0.5 else reduce(Expr.__mul__, [base] * int(exponent.detail))
    return b.map(value, out.shape)


@rule("FLOOR_DIV", "FLOOR_MOD")
def floor_division(b: Builder, op: Operator, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype != INT32:
        raise Unsupported(f"{x.dtype} input")
    _require_safe_divisor(y)
    dividend, divisor = b.raw(x), b.raw(y)
    truncated = dividend / divisor
    left = dividend - truncated * divisor
    floored = truncated - (divisor < 0).select(left.like(0) < left, left < 0).cast(INT32)
    return b.map(floored if op.name == "FLOOR_DIV" else dividend - floored * divisor, out.shape)


_COMPARISONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "EQUAL": lambda x, y: x.equals(y),
    "NOT_EQUAL": lambda x, y: x.equals(y).apply("not"),
    "LESS": lambda x, y: x < y,
    "LESS_EQUAL": lambda x, y: x <= y,
    "GREATER": lambda x, y: y < x,
    "GREATER_EQUAL": lambda x, y: y <= x,
}


@rule(*_COMPARISONS)
def comparison(b: Builder, op: Comparison, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    if op.rescales(x.type, y.type):
        raise Unsupported("quantised values near a tie compare by LiteRT's own rounding")
    left, right = (b.raw(t).cast(INT32) if t.dtype == BOOL else b.raw(t) for t in (x, y))
    return b.map(_COMPARISONS[op.name](left, right), out.shape)


@rule("SELECT", "SELECT_V2")
def select(b: Builder, op: SelectV2, out: TensorType, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    chooser = expr.load(b.reshape(b.stored(condition), op.condition_shape(condition, x)))
    return b.map(chooser.select(expr.load(b.stored(x)), expr.load(b.stored(y))), out.shape)


def _require_per_tensor(*types: TensorType) -> None:
    for found in types:
        if found.dtype != FLOAT32 and (found.dtype not in QUANTIZED or (found.quant and found.quant.per_channel)):
            raise Unsupported(f"{found.dtype} values that are not quantised per tensor to 8 or 16 bits")


@rule("QUANTIZE", "DEQUANTIZE")
def requantize(b: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    _require_per_tensor(x.type, out)
    if x.dtype == FLOAT32 or out.dtype == FLOAT32:
        return b.from_real(b.real(x), out)
    return b.map(b.rounded(output_steps(b, op, out, x), out), out.shape)


@rule("CAST")
def cast(b: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    value = b.raw(x)
    if x.dtype == FLOAT32 and out.dtype.kind in "iu":  # Out of range, a conversion is undefined.
        wide = out.dtype if out.dtype.itemsize >= 4 else INT32
        low, high = expr.limits(wide)
        value = value.equals(value).select(value.clamp(low, float(np.nextafter(np.float32(high), 0))), 0).cast(wide)
    return b.from_raw(value.cast(out.dtype), out.shape)
