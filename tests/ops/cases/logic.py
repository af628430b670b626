from edgerun.ops.logic import (
    Equal,
    Greater,
    GreaterEqual,
    Less,
    LessEqual,
    LogicalAnd,
    LogicalNot,
    LogicalOr,
    NotEqual,
    Select,
    SelectV2,
)
from tests.ops.cases import case
from tests.support.elementwise import broadcast_shapes, operand, operands

COMPARISONS = (Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual)


def why_comparison_is_declined(op, dtype):
    """LiteRT orders int16 tensors by their stored values, which needs no rounding."""
    rounds = dtype.itemsize == 1 or (dtype == "int16" and op in (Equal, NotEqual))
    return "LiteRT's own rounding" if rounds else None


@case("float32", "uint8", "int8", "int16", "int32", "int64", over=COMPARISONS, declined=why_comparison_is_declined)
def compare(b, op, dtype):
    if b.choice(True, False):
        return b.op(op(), *operands(b, dtype), dtype="bool")
    # Few distinct values make ties common, and a fine scale makes ties of values that differ.
    quant = b.quant(dtype, b.choice(0.1, 4))
    x, y = (operand(b, b.rng.integers(0, 4, shape).astype(dtype), quant) for shape in broadcast_shapes(b))
    return b.op(op(), x, y, dtype="bool")


@case(over=(Equal, NotEqual, LogicalAnd, LogicalOr))
def combine_booleans(b, op):
    return b.op(op(), *operands(b, "bool"))


@case()
def logical_not(b):
    return b.op(LogicalNot(), b.input(b.shape(), "bool"))


@case("float32", "uint8", "int8", "int16", "int32", "int64", "bool")
def select(b, dtype):
    shape, quant = b.shape(), b.quant(dtype)
    x, y = (operand(b, b.random(shape, dtype), quant) for _ in range(2))
    return b.op(Select(), b.input(b.choice(shape, shape[:1], ()), "bool"), x, y)


@case("float32", "uint8", "int8", "int16", "int32", "int64", "bool")
def select_with_broadcast(b, dtype):
    quant = b.quant(dtype)
    condition_shape, *shapes = broadcast_shapes(b, 3)
    condition = b.input(condition_shape, "bool")
    return b.op(SelectV2(), condition, *(operand(b, b.random(shape, dtype), quant) for shape in shapes))
