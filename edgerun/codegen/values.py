"""Typed values of the IR: scalars, vectors and pointers, with Python's operators.

Each operation appends an LLVM instruction to its function, unless an equal one is in scope already.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from edgerun.codegen.function import Function

DType = np.dtype[Any]
F32: DType = np.dtype(np.float32)
I8: DType = np.dtype(np.int8)
U8: DType = np.dtype(np.uint8)
I16: DType = np.dtype(np.int16)
U16: DType = np.dtype(np.uint16)
I32: DType = np.dtype(np.int32)
U32: DType = np.dtype(np.uint32)
I64: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)


@cache
def type_name(dtype: DType, lanes: int = 1) -> str:
    if dtype.kind == "f":
        scalar = "float" if dtype.itemsize == 4 else "half"
    else:
        scalar = "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


def literal(value: float, dtype: DType) -> str:
    if dtype.kind == "f":
        return "0x" + struct.pack(">d", float(np.float32(value))).hex()
    return str(int(value))


@lru_cache(1024)
def _mask(picks: tuple[int, ...]) -> str:
    return f"<{len(picks)} x i32> <i32 {', i32 '.join(map(str, picks))}>"


class Value:
    """A scalar (one lane) or a vector. Python numbers and scalars mix with vectors by being repeated."""

    __slots__ = ("dtype", "function", "lanes", "name", "parts", "shift")

    def __init__(self, function: Function, name: str, dtype: DType, lanes: int = 1, shift: int = 0) -> None:
        self.function, self.name, self.dtype, self.lanes = function, name, dtype, lanes
        # An index is kept as name + shift, so that neighbouring addresses share one register and differ by constants.
        self.shift = shift
        self.parts: Sequence[Value] = ()  # What it was concatenated from.

    @property
    def type(self) -> str:
        return type_name(self.dtype, self.lanes)

    @property
    def ref(self) -> str:
        return self.function.pure(f"add i64 {self.name}, {self.shift}") if self.shift else self.name

    @property
    def typed(self) -> str:
        return f"{self.type} {self.ref}"

    @property
    def _is_index(self) -> bool:
        return self.lanes == 1 and self.dtype == I64

    def derive(self, instruction: str, dtype: DType | None = None, lanes: int | None = None) -> Value:
        """The result of a pure instruction; by default it has this value's type."""
        dtype = self.dtype if dtype is None else dtype
        return Value(self.function, self.function.pure(instruction), dtype, lanes or self.lanes)

    def like(self, other: Value | float) -> Value:
        """`other` as a value with as many lanes as this one."""
        if not isinstance(other, Value):
            return self.function.constant(other, self.dtype, self.lanes)
        return other.repeat(self.lanes) if other.lanes == 1 else other

    def _pair(self, other: Value | float) -> tuple[Value, Value]:
        b = self.like(other)
        a = b.like(self)
        assert (a.dtype, a.lanes) == (b.dtype, b.lanes), f"{a.dtype} {a.type} does not match {b.dtype} {b.type}"
        return a, b

    def _binary(self, other: Value | float, real: str, signed: str, unsigned: str = "") -> Value:
        a, b = self._pair(other)
        opcode = {"f": real, "i": signed}.get(a.dtype.kind, unsigned or signed)
        return a.derive(f"{opcode} {a.typed}, {b.ref}")

    def _compare(self, other: Value | float, real: str, signed: str, unsigned: str) -> Value:
        result = self._binary(other, f"fcmp {real}", f"icmp {signed}", f"icmp {unsigned}")
        return Value(self.function, result.name, BOOL, result.lanes)

    def __add__(self, other: Value | float) -> Value:
        if self._is_index and isinstance(other, int):
            return Value(self.function, self.name, I64, 1, self.shift + other)
        if self._is_index and isinstance(other, Value) and other._is_index:
            return self.derive(f"add i64 {self.name}, {other.name}") + (self.shift + other.shift)
        return self._binary(other, "fadd contract", "add")

    def __sub__(self, other: Value | float) -> Value:
        if self._is_index and isinstance(other, int):
            return self + -other
        return self._binary(other, "fsub contract", "sub")

    def __mul__(self, other: Value | float) -> Value:
        if self._is_index and isinstance(other, int):
            return self if other == 1 else self.derive(f"mul i64 {self.name}, {other}") + self.shift * other
        return self._binary(other, "fmul contract", "mul")

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __truediv__(self, other: Value | float) -> Value:
        """For integers, rounds toward zero."""
        return self._binary(other, "fdiv", "sdiv", "udiv")

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __divmod__(self, other: int) -> tuple[Index, Index]:
        """Of an index, which is never negative."""
        if other == 1:
            return self, 0
        return self._binary(other, "", "udiv"), self._binary(other, "", "urem")

    def __neg__(self) -> Value:
        return self.derive(f"fneg {self.typed}") if self.dtype.kind == "f" else 0 - self

    def __and__(self, other: Value | int) -> Value:
        return self._binary(other, "", "and")

    def __or__(self, other: Value | int) -> Value:
        return self._binary(other, "", "or")

    def __xor__(self, other: Value | int) -> Value:
        return self._binary(other, "", "xor")

    def __invert__(self) -> Value:
        return self ^ (1 if self.dtype == BOOL else -1)

    def __lshift__(self, other: Value | int) -> Value:
        return self._binary(other, "", "shl")

    def __rshift__(self, other: Value | int) -> Value:
        return self._binary(other, "", "ashr", "lshr")

    def __lt__(self, other: Value | float) -> Value:
        return self._compare(other, "olt", "slt", "ult")

    def __le__(self, other: Value | float) -> Value:
        return self._compare(other, "ole", "sle", "ule")

    def __gt__(self, other: Value | float) -> Value:
        return self._compare(other, "ogt", "sgt", "ugt")

    def __ge__(self, other: Value | float) -> Value:
        return self._compare(other, "oge", "sge", "uge")

    def equals(self, other: Value | float) -> Value:
        return self._compare(other, "oeq", "eq", "eq")

    def within(self, size: int) -> Value:
        """0 <= self < size"""
        return self._compare(size, "", "ult", "ult")

    def __bool__(self) -> bool:
        raise TypeError("an IR value has no truth value while the code is generated; use `select` or `when`")

    def select(self, yes: Value, no: Value | float) -> Value:
        """For each lane of this condition, `yes` or `no`."""
        a, b = (self.like(yes) if self.lanes > 1 else yes)._pair(no)
        return a.derive(f"select {self.typed}, {a.typed}, {b.typed}")

    def intrinsic(self, name: str, *others: Value | float) -> Value:
        """Call one of LLVM's intrinsics that are overloaded on this value's type, such as `sqrt`."""
        scalar = f"{'f' if self.dtype.kind == 'f' else 'i'}{8 * self.dtype.itemsize}"
        suffix = scalar if self.lanes == 1 else f"v{self.lanes}{scalar}"
        arguments = [self, *(self.like(other) for other in others)]
        return self.function.call(f"llvm.{name}.{suffix}", self.dtype, self.lanes, *arguments)

    def minimum(self, other: Value | float) -> Value:
        """Keeps a NaN in `self`."""
        return self._extreme(other, "min")

    def maximum(self, other: Value | float) -> Value:
        """Keeps a NaN in `self`."""
        return self._extreme(other, "max")

    def _extreme(self, other: Value | float, which: str) -> Value:
        a, b = self._pair(other)
        if a.dtype.kind != "f":
            return a.intrinsic(("s" if a.dtype.kind == "i" else "u") + which, b)
        if a.function.target.is_x86:  # Each spelling is the one that the machine does in one instruction.
            return (b < a if which == "min" else b > a).select(b, a)
        return a.intrinsic(f"{which}imum", b)

    def astype(self, dtype: DType) -> Value:
        """Convert as C does. A float must be in the integer's range."""
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return ~self.equals(0)
        source, grows = self.dtype.kind, dtype.itemsize > self.dtype.itemsize
        if source == "f":
            opcode = {"f": "fpext" if grows else "fptrunc", "i": "fptosi", "u": "fptoui"}[dtype.kind]
        elif dtype.kind == "f":
            if self.dtype.itemsize < 4:
                return self.astype(I32).astype(dtype)
            opcode = "sitofp" if source == "i" else "uitofp"
        elif grows or source == "b":
            opcode = "sext" if source == "i" else "zext"
        elif dtype.itemsize == self.dtype.itemsize:
            return self.view(dtype)
        else:
            opcode = "trunc"
        return self.derive(f"{opcode} {self.typed} to {type_name(dtype, self.lanes)}", dtype)

    def view(self, dtype: DType) -> Value:
        """The same bits as another type."""
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        if type_name(dtype, lanes) == self.type:
            return Value(self.function, self.ref, dtype, lanes)
        return self.derive(f"bitcast {self.typed} to {type_name(dtype, lanes)}", dtype, lanes)

    def _as_vector(self) -> str:
        if self.lanes > 1:
            return self.typed
        vector = f"<1 x {self.type}>"
        return f"{vector} " + self.function.pure(f"insertelement {vector} poison, {self.typed}, i32 0")

    def shuffle(self, picks: Iterable[int], other: Value | None = None) -> Value:
        """The picked lanes of this value followed by `other`, which has the same type."""
        picks = tuple(picks)
        if len(picks) == self.lanes and picks == tuple(range(self.lanes)):
            return self
        if len(picks) == 1 and other is None:
            return self.derive(f"extractelement {self.typed}, i32 {picks[0]}", lanes=1)
        second = (self if other is None else other)._as_vector()
        return self.derive(f"shufflevector {self._as_vector()}, {second}, {_mask(picks)}", lanes=len(picks))

    def __getitem__(self, lanes: slice) -> Value:
        picks, start = range(self.lanes)[lanes], 0
        for part in self.parts if picks.step == 1 else ():
            if start <= picks.start and picks.stop <= start + part.lanes:
                return part[picks.start - start : picks.stop - start]
            start += part.lanes
        return self.shuffle(picks)

    def split(self, lanes: int) -> list[Value]:
        return [self[start : start + lanes] for start in range(0, self.lanes, lanes)]

    def repeat(self, lanes: int) -> Value:
        """This value over and over, until it fills `lanes`."""
        return self if lanes == self.lanes else self.shuffle(([*range(self.lanes)] * -(-lanes // self.lanes))[:lanes])

    def widen(self, lanes: int) -> Value:
        """This value, then zeros."""
        return self if lanes == self.lanes else self.shuffle((min(i, self.lanes) for i in range(lanes)), self.like(0))


def concat(values: Sequence[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    half = 1 << (len(values) - 1).bit_length() - 1
    left, right = concat(values[:half]), concat(values[half:])
    width = max(left.lanes, right.lanes)
    picks = [*range(left.lanes), *range(width, width + right.lanes)]
    joined = left.repeat(width).shuffle(picks, right.repeat(width))
    joined.parts = (left, right)
    return joined


Index = Value | int
