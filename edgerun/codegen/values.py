"""Typed values of the IR: scalars and vectors, with Python's operators.

Each operation appends an LLVM instruction to its function, unless an equal one is in scope already.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, Protocol

import numpy as np

from edgerun.codegen.targets import Target
from edgerun.integers import ceil_div

DType = np.dtype[Any]
F64: DType = np.dtype(np.float64)
F32: DType = np.dtype(np.float32)
F16: DType = np.dtype(np.float16)
BF16: DType = np.dtype(np.uint16)  # The bits of a bfloat16, which are the top half of a float32's.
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
    """Return LLVM's name for a scalar or vector type, such as `<4 x float>`."""
    if dtype.kind == "f":
        scalar = {2: "half", 4: "float", 8: "double"}[dtype.itemsize]
    else:
        scalar = "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


@cache
def intrinsic_suffix(dtype: DType, lanes: int) -> str:
    """Return the way that a type is spelt in the name of an overloaded intrinsic, such as `v4f32`."""
    letter = "f" if dtype.kind == "f" else "i"
    scalar = f"{letter}{8 * dtype.itemsize}"
    return scalar if lanes == 1 else f"v{lanes}{scalar}"


def literal(value: float, dtype: DType) -> str:
    """Spell a number. LLVM takes a float exactly only as the bits of the equal double."""
    if dtype.kind == "f":
        return "0x" + struct.pack(">d", float(dtype.type(value))).hex()
    return str(int(value))


@lru_cache(1024)
def _shuffle_mask(picks: tuple[int, ...]) -> str:
    return f"<{len(picks)} x i32> <i32 {', i32 '.join(map(str, picks))}>"


class Value:
    """A scalar (one lane) or a vector. Python numbers and scalars mix with vectors by being repeated."""

    __slots__ = ("dtype", "function", "lanes", "name", "parts", "shift")

    def __init__(self, function: Emitter, name: str, dtype: DType, lanes: int = 1, shift: int = 0) -> None:
        self.function = function
        self.name = name  # A register, or the text of a constant.
        self.dtype = dtype
        self.lanes = lanes
        # An index is kept as name + shift, so that neighbouring addresses share one register and differ by constants.
        self.shift = shift
        self.parts: Sequence[Value] = ()  # The values that it was concatenated from, which a slice can reuse.

    @property
    def type(self) -> str:
        return type_name(self.dtype, self.lanes)

    @property
    def ref(self) -> str:
        """The value as an operand of an instruction. For a shifted index, this emits the addition."""
        return self.function.pure(f"add i64 {self.name}, {self.shift}") if self.shift else self.name

    @property
    def typed(self) -> str:
        """The value as an operand, with its type in front."""
        return f"{self.type} {self.ref}"

    @property
    def _is_index(self) -> bool:
        return self.lanes == 1 and self.dtype == I64

    def derive(self, instruction: str, dtype: DType | None = None, lanes: int | None = None) -> Value:
        """Emit a pure instruction and return its result, which by default has this value's type."""
        dtype = self.dtype if dtype is None else dtype
        return Value(self.function, self.function.pure(instruction), dtype, lanes or self.lanes)

    def like(self, other: Value | float) -> Value:
        """Return `other` as a value with as many lanes as this one."""
        if not isinstance(other, Value):
            return self.function.constant(other, self.dtype, self.lanes)
        return other.repeat(self.lanes) if other.lanes == 1 else other

    def _matched_with(self, other: Value | float) -> tuple[Value, Value]:
        """Return this value and `other` in one type, by repeating whichever is a scalar."""
        b = self.like(other)
        a = b.like(self)
        assert (a.dtype, a.lanes) == (b.dtype, b.lanes), f"{a.dtype} {a.type} does not match {b.dtype} {b.type}"
        return a, b

    def _binary(self, other: Value | float, real: str, signed: str, unsigned: str = "") -> Value:
        """Apply the opcode for this value's kind of number. Without one for unsigned integers, `signed` serves both."""
        a, b = self._matched_with(other)
        kind = a.dtype.kind
        if kind == "f":
            opcode = real
        elif kind == "i" or not unsigned:
            opcode = signed
        else:
            opcode = unsigned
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

    def add_unfused(self, other: Value | float) -> Value:
        """Add floats, with this value rounded first even if it is a product."""
        return self._binary(other, "fadd", "add")

    def mul_unfused(self, other: Value | float) -> Value:
        """Multiply floats, and round the product even if a sum follows."""
        return self._binary(other, "fmul", "mul")

    def __sub__(self, other: Value | float) -> Value:
        if self._is_index and isinstance(other, int):
            return self + -other
        return self._binary(other, "fsub contract", "sub")

    def __mul__(self, other: Value | float) -> Value:
        if self._is_index and isinstance(other, int):
            if other == 1:
                return self
            return self.derive(f"mul i64 {self.name}, {other}") + self.shift * other
        return self._binary(other, "fmul contract", "mul")

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __truediv__(self, other: Value | float) -> Value:
        """Divide. The quotient of integers is rounded toward zero."""
        return self._binary(other, "fdiv", "sdiv", "udiv")

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __divmod__(self, other: int) -> tuple[Index, Index]:
        """Divide an index, which is never negative, and return the quotient and the remainder."""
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
        """Test whether 0 <= self < size, in one unsigned comparison."""
        return self._compare(size, "", "ult", "ult")

    def __bool__(self) -> bool:
        raise TypeError("an IR value has no truth value while the code is generated; use `select` or `when`")

    def select(self, yes: Value, no: Value | float) -> Value:
        """Take `yes` in the lanes where this condition holds, and `no` in the others."""
        if self.lanes > 1:
            yes = self.like(yes)
        a, b = yes._matched_with(no)
        return a.derive(f"select {self.typed}, {a.typed}, {b.typed}")

    def intrinsic(self, name: str, *others: Value | float) -> Value:
        """Call one of LLVM's intrinsics that are overloaded on this value's type, such as `sqrt`."""
        full_name = f"llvm.{name}.{intrinsic_suffix(self.dtype, self.lanes)}"
        return self.function.call(full_name, self.dtype, self.lanes, self, *map(self.like, others))

    def minimum(self, other: Value | float) -> Value:
        """Take the smaller value in each lane. A NaN in `self` is kept."""
        return self._extreme(other, "min")

    def maximum(self, other: Value | float) -> Value:
        """Take the larger value in each lane. A NaN in `self` is kept."""
        return self._extreme(other, "max")

    def _extreme(self, other: Value | float, which: str) -> Value:
        a, b = self._matched_with(other)
        if a.dtype.kind != "f":
            sign = "s" if a.dtype.kind == "i" else "u"
            return a.intrinsic(sign + which, b)
        # For floats, each machine gets the spelling that it does in one instruction.
        if a.function.target.is_x86:
            b_wins = b < a if which == "min" else b > a
            return b_wins.select(b, a)
        return a.intrinsic("minimum" if which == "min" else "maximum", b)

    def astype(self, dtype: DType) -> Value:
        """Convert as C does. A float must be in the integer's range."""
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return ~self.equals(0)
        kind = self.dtype.kind
        grows = dtype.itemsize > self.dtype.itemsize
        if kind == "f" and dtype.kind == "f":
            opcode = "fpext" if grows else "fptrunc"
        elif kind == "f":
            opcode = "fptosi" if dtype.kind == "i" else "fptoui"
        elif dtype.kind == "f":
            if self.dtype.itemsize < 4:
                return self.astype(I32).astype(dtype)
            opcode = "sitofp" if kind == "i" else "uitofp"
        elif grows or kind == "b":
            opcode = "sext" if kind == "i" else "zext"
        elif dtype.itemsize == self.dtype.itemsize:
            return self.view(dtype)
        else:
            opcode = "trunc"
        return self.derive(f"{opcode} {self.typed} to {type_name(dtype, self.lanes)}", dtype)

    def view(self, dtype: DType) -> Value:
        """Read the same bits as another type, with as many lanes as they fill."""
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        if type_name(dtype, lanes) == self.type:
            return Value(self.function, self.ref, dtype, lanes)
        return self.derive(f"bitcast {self.typed} to {type_name(dtype, lanes)}", dtype, lanes)

    def _as_vector(self) -> str:
        """Return the value as an operand of `shufflevector`, which takes a scalar only as a vector of one lane."""
        if self.lanes > 1:
            return self.typed
        vector = f"<1 x {self.type}>"
        return f"{vector} " + self.function.pure(f"insertelement {vector} poison, {self.typed}, i32 0")

    def shuffle(self, picks: Iterable[int], other: Value | None = None) -> Value:
        """Build a vector from the lanes numbered `picks`. Those of `other`, of the same type, are numbered on."""
        picks = tuple(picks)
        if len(picks) == self.lanes and picks == tuple(range(self.lanes)):
            return self
        if len(picks) == 1 and other is None:
            return self.derive(f"extractelement {self.typed}, i32 {picks[0]}", lanes=1)
        second = (self if other is None else other)._as_vector()
        return self.derive(f"shufflevector {self._as_vector()}, {second}, {_shuffle_mask(picks)}", lanes=len(picks))

    def __getitem__(self, lanes: slice) -> Value:
        """Take a slice of the lanes. One that lies within a part of a concatenation is taken from that part."""
        picks = range(self.lanes)[lanes]
        if picks.step == 1:
            part_start = 0
            for part in self.parts:
                if part_start <= picks.start and picks.stop <= part_start + part.lanes:
                    return part[picks.start - part_start : picks.stop - part_start]
                part_start += part.lanes
        return self.shuffle(picks)

    def split(self, lanes: int) -> list[Value]:
        """Cut the vector into pieces of `lanes` lanes. The last may have fewer."""
        return [self[start : start + lanes] for start in range(0, self.lanes, lanes)]

    def repeat(self, lanes: int) -> Value:
        """Repeat this value until it fills `lanes` lanes."""
        if lanes == self.lanes:
            return self
        picks = list(range(self.lanes)) * ceil_div(lanes, self.lanes)
        return self.shuffle(picks[:lanes])

    def widen(self, lanes: int) -> Value:
        """Append zeros until the value has `lanes` lanes."""
        if lanes == self.lanes:
            return self
        first_zero = self.lanes
        return self.shuffle([min(i, first_zero) for i in range(lanes)], self.like(0))


def concat(values: Sequence[Value]) -> Value:
    """Join values end to end into one vector, which may be longer than a register."""
    if len(values) == 1:
        return values[0]
    half = 1 << ((len(values) - 1).bit_length() - 1)  # The largest power of two below their number.
    left = concat(values[:half])
    right = concat(values[half:])
    width = max(left.lanes, right.lanes)  # A shuffle takes two vectors of the same length.
    picks = [*range(left.lanes), *range(width, width + right.lanes)]
    joined = left.repeat(width).shuffle(picks, right.repeat(width))
    joined.parts = (left, right)
    return joined


# A position or a count: a Python integer if it is known while the code is generated, and else an int64 scalar.
Index = Value | int


class Operand(Protocol):
    """A value or a pointer, as an instruction names it."""

    @property
    def ref(self) -> str: ...

    @property
    def typed(self) -> str: ...


Argument = Operand | str  # Of a call. A string is a constant with its type, such as `i32 1`.


class Emitter:
    """The list of instructions that values append to. `Function` adds arguments and control flow to it."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.declarations: set[str] = set()
        self._lines: list[str] = []
        self._pure_results: dict[str, str] = {}  # The pure instructions that dominate this point, and their names.
        self._numbers = itertools.count()

    def effect(self, instruction: str) -> str:
        """Emit an instruction, and return the name of its result."""
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str) -> str:
        """Emit an instruction that has no side effects, or reuse the result of an equal one that is in scope."""
        name = self._pure_results.get(instruction)
        if name is None:
            name = self._pure_results[instruction] = self.effect(instruction)
        return name

    def statement(self, instruction: str) -> None:
        """Emit an instruction that has no result."""
        self._lines.append(instruction)

    def constant(self, value: Any, dtype: DType, lanes: int = 1) -> Value:
        """Make a constant from one number, which fills all `lanes`, or from a sequence with a number for each lane."""
        scalar_type = type_name(dtype)
        if hasattr(value, "__len__"):
            if len(value) > 1:
                elements = ", ".join(f"{scalar_type} {literal(number, dtype)}" for number in value)
                return Value(self, f"<{elements}>", dtype, len(value))
            value = value[0]
        text = literal(value, dtype)
        if lanes > 1:
            text = f"splat ({scalar_type} {text})"
        return Value(self, text, dtype, lanes)

    def call(self, name: str, dtype: DType, lanes: int, *arguments: Argument, pure: bool = True) -> Value:
        """Call an LLVM intrinsic whose result is `lanes` values of `dtype`."""
        instruction = self._call_instruction(name, type_name(dtype, lanes), arguments)
        return Value(self, self.pure(instruction) if pure else self.effect(instruction), dtype, lanes)

    def call_void(self, name: str | Operand, *arguments: Argument) -> None:
        """Call a function that returns nothing, by name or through a pointer."""
        self.statement(self._call_instruction(name, "void", arguments))

    def _call_instruction(self, callee: str | Operand, result_type: str, arguments: Sequence[Argument]) -> str:
        """Return the text of a call. A function that is called by name is declared as well."""
        typed = [argument if isinstance(argument, str) else argument.typed for argument in arguments]
        if not isinstance(callee, str):
            return f"call {result_type} {callee.ref}({', '.join(typed)})"
        types = [
            argument.type if isinstance(argument, Value) else text.rpartition(" ")[0]
            for argument, text in zip(arguments, typed, strict=True)
        ]
        self.declarations.add(f"declare {result_type} @{callee}({', '.join(types)})")
        return f"call {result_type} @{callee}({', '.join(typed)})"
