"""Comparisons and selection."""

from collections.abc import Callable

from edgerun.graph import BOOL, INT32, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.lower import rule
from edgerun.ops import Unsupported
from edgerun.ops.logic import Comparison, SelectV2

_COMPARISONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "EQUAL": lambda x, y: x.equals(y),
    "NOT_EQUAL": lambda x, y: x.equals(y).apply("not"),
    "LESS": lambda x, y: x < y,
    "LESS_EQUAL": lambda x, y: x <= y,
    "GREATER": lambda x, y: y < x,
    "GREATER_EQUAL": lambda x, y: y <= x,
}


@rule(*_COMPARISONS)
def comparison(builder: Builder, op: Comparison, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    if op.rescales(x.type, y.type):
        raise Unsupported("quantised values near a tie compare by LiteRT's own rounding")
    left = builder.raw(x)
    right = builder.raw(y)
    if x.dtype == BOOL:
        left = left.cast(INT32)
        right = right.cast(INT32)
    return builder.map(_COMPARISONS[op.name](left, right), out.shape)


@rule("SELECT", "SELECT_V2")
def select(builder: Builder, op: SelectV2, out: TensorType, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    chooser = expr.load(builder.reshape(builder.stored(condition), op.condition_shape(condition, x)))
    return builder.map(chooser.select(expr.load(builder.stored(x)), expr.load(builder.stored(y))), out.shape)
