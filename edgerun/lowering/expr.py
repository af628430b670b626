"""Elementwise formulas: the body of a `Map`, and what every other layer does to its result before storing it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgerun.graph import BOOL, FLOAT32, INT8, UINT8, Array, DType, Tensor
from edgerun.graph.tensor import constant_tensor

_LEAST_NORMAL = 2.0**-126  # The smallest float32 that no device flushes to zero.
EXP_LIMIT = 88  # Above this argument an `exp` node may give infinity, although float32 reaches exp(88.72).


@dataclass(frozen=True, slots=True, eq=False)
class Expr:
    """A node of a formula, compared by identity. Its `kind` is one of:

    - leaves: `load` (`detail` is a tensor, which broadcasts), `number`, and `result` (what the layer computed);
    - `add sub mul div min max neg abs`, on floats and integers (integer `div` rounds toward zero);
    - `mul_unfused`, a product of floats that is rounded even if a sum follows;
    - `sqrt exp expm1 log tanh logistic softplus erf gelu sin cos atan2`, on floats;
    - `floor ceil round`, on floats (`round` takes ties to even);
    - `shl shr` on integers (`shr` rounds down), and `and or not` on integers and booleans;
    - `less less_equal equal select cast`;
    - `quantize`, `centered`, `flip`, `lookup`, `gather` and `within`: see the functions of those names;
    - `unshift float_bits fma unshared bfloat16`, which only CpuAcc makes: see its `rewrites`.
    """

    kind: str
    dtype: DType
    args: tuple[Expr, ...] = ()
    detail: Any = None

    def __add__(self, other: Expr | float) -> Expr:
        return self if other == 0 else self.apply("add", other)

    def __sub__(self, other: Expr | float) -> Expr:
        return self if other == 0 else self.apply("sub", other)

    def __mul__(self, other: Expr | float) -> Expr:
        # Two constant factors become one, unless that would be too large or too small for float32.
        if not isinstance(other, Expr) and self.kind == "mul" and self.args[1].kind == "number":
            combined = self.args[1].detail * other
            if self.dtype != FLOAT32 or _is_normal(combined):
                return self.args[0] * combined
        return self if other == 1 else self.apply("mul", other)

    def scaled(self, factor: float) -> Expr:
        """Multiply by a scale or its inverse, in two stages if that is not a normal float32."""
        if _is_normal(factor):
            return self * factor
        stage = 2.0**64 if factor > 1 else 2.0**-64
        return self * (factor / stage) * stage

    def __truediv__(self, other: Expr | float) -> Expr:
        return self.apply("div", other)

    def __neg__(self) -> Expr:
        return self.apply("neg")

    def __lt__(self, other: Expr | float) -> Expr:
        return self.apply("less", other, dtype=BOOL)

    def __le__(self, other: Expr | float) -> Expr:
        return self.apply("less_equal", other, dtype=BOOL)

    def equals(self, other: Expr | float) -> Expr:
        return self.apply("equal", other, dtype=BOOL)

    def like(self, other: Expr | float) -> Expr:
        """Return `other` as a formula, in this one's dtype if it is a number."""
        return other if isinstance(other, Expr) else number(other, self.dtype)

    def apply(self, kind: str, *others: Expr | float, dtype: DType | None = None) -> Expr:
        """Return a node of this kind, with this formula as its first argument."""
        return Expr(kind, self.dtype if dtype is None else dtype, (self, *map(self.like, others)))

    def select(self, yes: Expr, no: Expr | float) -> Expr:
        """Return `yes` where this Boolean formula holds, and `no` elsewhere."""
        return Expr("select", yes.dtype, (self, yes, yes.like(no)))

    def cast(self, dtype: DType) -> Expr:
        """Convert as C does."""
        return self if dtype == self.dtype else Expr("cast", dtype, (self,))

    def clamp(self, low: float, high: float) -> Expr:
        """Limit the values. A bound at or beyond that of the dtype costs nothing."""
        least, most = limits(self.dtype)
        raised = self if low <= least else self.apply("max", low)
        return raised if high >= most else raised.apply("min", high)

    def walk(self) -> Iterator[Expr]:
        """Yield each node once, after its arguments."""
        seen: set[Expr] = set()

        def visit(node: Expr) -> Iterator[Expr]:
            seen.add(node)
            for arg in node.args:
                if arg not in seen:
                    yield from visit(arg)
            yield node

        return visit(self)

    def tensors(self) -> list[Tensor]:
        """Return the tensors that the formula loads, each once."""
        return list(dict.fromkeys(node.detail for node in self.walk() if node.kind == "load"))

    def substitute(self, tensors: Mapping[Tensor, Expr], result: Expr | None = None) -> Expr:
        """Return this formula with other formulas in place of some loads, and of the layer's result."""
        rebuilt: dict[Expr, Expr] = {}
        for node in self.walk():
            args = tuple(rebuilt[arg] for arg in node.args)
            if node.kind == "load":
                rebuilt[node] = tensors.get(node.detail, node)
            elif node.kind == "result":
                rebuilt[node] = result or node
            elif node.kind == "centered":  # These two simplify against what they are now applied to.
                rebuilt[node] = centered(args[0], node.detail, node.dtype)
            elif node.kind == "flip":
                rebuilt[node] = flip(args[0])
            else:
                rebuilt[node] = Expr(node.kind, node.dtype, args, node.detail)
        return rebuilt[self]


def _is_normal(factor: float) -> bool:
    return _LEAST_NORMAL <= abs(factor) <= 1 / _LEAST_NORMAL


def limits(dtype: DType) -> tuple[float, float]:
    """Return the least and the greatest value of an integer dtype, or the infinities for any other."""
    if dtype.kind not in "iu":
        return -np.inf, np.inf
    info = np.iinfo(dtype)
    return int(info.min), int(info.max)


def number(value: float, dtype: DType = FLOAT32) -> Expr:
    return Expr("number", dtype, detail=value)


def result(dtype: DType) -> Expr:
    """Return the leaf that stands for what the layer has computed, such as a convolution's sums."""
    return Expr("result", dtype)


def load(x: Tensor) -> Expr:
    """Return a formula that reads a tensor. A constant whose values are all equal becomes a number."""
    if x.data is not None and x.data.size and (x.data == x.data.flat[0]).all():
        return number(x.data.flat[0].item(), x.dtype)
    return Expr("load", x.dtype, detail=x)


def constant(array: Array) -> Tensor:
    return constant_tensor(array, array.dtype)


def load_constant(values: Array, dtype: DType | None = None) -> Expr:
    """Return a formula that reads these constants, converted to `dtype` if that is given."""
    return load(constant(np.asarray(values, dtype)))


def mean(sums: Expr, counts: Array | int) -> Expr:
    """Divide float sums by their numbers of terms, so that a mean which is a whole number comes out as one.

    The faster multiplication by a reciprocal gives the same result only for a power of two.
    """
    divisors = np.asarray(counts, FLOAT32)
    mantissas, _ = np.frexp(divisors)
    if (mantissas == 0.5).all():
        return sums * load_constant(1 / divisors)
    return sums / load_constant(divisors)


@dataclass(frozen=True, slots=True)
class Rounding:
    """A float x is stored as clamp(round_to_even(x) + zero_point, low, high)."""

    zero_point: int
    low: int
    high: int
    bounded: bool = False  # x is known to be within the range of int32.


def quantize(steps: Expr, dtype: DType, rounding: Rounding) -> Expr:
    """Convert a float, in steps of the output's scale, to an 8-bit or 16-bit integer."""
    return Expr("quantize", dtype, (steps,), rounding)


def within(value: Expr, largest: float) -> Expr:
    """Return the value itself, with a promise that its magnitude is at most `largest`."""
    return Expr("within", value.dtype, (value,), largest)


def centered(stored: Expr, zero_point: int, dtype: DType = FLOAT32) -> Expr:
    """Compute stored - zero_point in a wider type."""
    if stored.kind == "number":
        return number(stored.detail - zero_point, dtype)
    if stored.kind == "flip":
        return centered(stored.args[0], zero_point - flip_offset(stored.args[0].dtype), dtype)
    if stored.kind == "quantize" and dtype == FLOAT32:  # The same rounding, without the trip through integers.
        rounding: Rounding = stored.detail
        low = rounding.low - rounding.zero_point
        high = rounding.high - rounding.zero_point
        steps = stored.args[0].clamp(low, high).apply("round")
        return steps + (rounding.zero_point - zero_point)
    return Expr("centered", dtype, (stored,), zero_point)


def flipped(dtype: DType) -> DType:
    """Return the 8-bit dtype of the other signedness."""
    return UINT8 if dtype == INT8 else INT8


def flip_offset(dtype: DType) -> int:
    """Return what `flip` adds to a value of this dtype."""
    return 128 if dtype == INT8 else -128


def flip_array(array: Array) -> Array:
    """Do to an array what `flip` does to a formula."""
    return np.asarray(array.view(np.uint8) ^ np.uint8(128)).view(flipped(array.dtype))


def flip(stored: Expr) -> Expr:
    """Convert int8 to uint8 or back, by moving every value 128 along."""
    dtype = flipped(stored.dtype)
    offset = flip_offset(stored.dtype)
    match stored.kind:
        case "flip":
            return stored.args[0]
        case "number":
            return number(stored.detail + offset, dtype)
        case "lookup":
            return lookup(stored.args[0], flip_array(stored.detail))
        case "quantize":
            rounding: Rounding = stored.detail
            moved = Rounding(
                rounding.zero_point + offset, rounding.low + offset, rounding.high + offset, rounding.bounded
            )
            return quantize(stored.args[0], dtype, moved)
    return Expr("flip", dtype, (stored,))


def gather(index: Expr, table: Array) -> Expr:
    """Read table[index] for an int32 index, which is clamped to the table."""
    return Expr("gather", table.dtype, (index.clamp(0, len(table) - 1),), table)


def lookup(index: Expr, table: Array) -> Expr:
    """Read a table of 256 bytes. The index is a byte too, whose bits are read as unsigned."""
    identity = np.arange(256, dtype=np.uint8).view(index.dtype)
    source = index
    if table.dtype != index.dtype:
        identity = flip_array(identity)
        source = flip(index)
    if (table == identity.clip(table.min(), table.max())).all():  # The table only clamps, as that of a RELU does.
        return source.clamp(int(table.min()), int(table.max()))
    return Expr("lookup", table.dtype, (index,), table)
