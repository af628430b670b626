"""Pointers of the IR. No load or store touches a byte outside the elements that it names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgerun.codegen.values import BOOL, I64, U8, DType, Index, Value, concat, type_name

if TYPE_CHECKING:
    from edgerun.codegen.function import Function


def _powers_of_two(count: int) -> list[int]:
    return [1 << bit for bit in reversed(range(count.bit_length())) if count >> bit & 1]


@dataclass(slots=True)
class Pointer:
    """The address of an element: a register, plus a constant number of bytes."""

    function: Function
    base: str
    dtype: DType
    offset: int = 0
    readonly: bool = False  # Nothing writes there during the call, so equal loads merge and leave loops.

    @property
    def ref(self) -> str:
        if not self.offset:
            return self.base
        return self.function.pure(f"getelementptr i8, ptr {self.base}, i64 {self.offset}")

    @property
    def typed(self) -> str:
        return f"ptr {self.ref}"

    def __add__(self, elements: Index) -> Pointer:
        distance = elements * self.dtype.itemsize
        if isinstance(distance, int):
            return Pointer(self.function, self.base, self.dtype, self.offset + distance, self.readonly)
        base = self.function.pure(f"getelementptr i8, ptr {self.base}, i64 {distance.name}")
        return Pointer(self.function, base, self.dtype, self.offset + distance.shift, self.readonly)

    def cast(self, dtype: DType, readonly: bool | None = None) -> Pointer:
        return Pointer(self.function, self.base, dtype, self.offset, self.readonly if readonly is None else readonly)

    def unless(self, condition: Value, other: Pointer) -> Pointer:
        """`other` if the condition holds, else this pointer."""
        base = self.function.pure(f"select {condition.typed}, {other.typed}, {self.typed}")
        return Pointer(self.function, base, self.dtype, 0, self.readonly)

    def load(self, lanes: int = 1, count: int | None = None) -> Value:
        """A value of `lanes` lanes. With `count`, only that many are read and the rest are zero."""
        if self.dtype == BOOL:
            return self.cast(U8).load(lanes, count).astype(BOOL)
        f, count = self.function, lanes if count is None else count
        if count.bit_count() == 1:
            instruction = f"load {type_name(self.dtype, count)}, {self.typed}, align 1"
            name = f.pure(f"{instruction}, !invariant.load !{{}}") if self.readonly else f.effect(instruction)
            return Value(f, name, self.dtype, count).widen(lanes)
        if f.target.has("avx512bw"):
            zeros = f.constant(0, self.dtype, 1 << count.bit_length())
            mask = f.constant([i < count for i in range(zeros.lanes)], BOOL)
            name = f"llvm.masked.load.{_mangled(zeros)}.p0"
            found = f.call(name, self.dtype, zeros.lanes, self, "i32 1", mask, zeros, pure=self.readonly)
            return found[:lanes].widen(lanes)
        sizes = _powers_of_two(count)
        return concat([(self + sum(sizes[:i])).load(size) for i, size in enumerate(sizes)]).widen(lanes)

    def gather(self, offsets: Value) -> Value:
        """The element at each of a vector of byte offsets."""
        f, lanes = self.function, offsets.lanes
        addresses = Value(f, f.pure(f"getelementptr i8, {self.typed}, {offsets.typed}"), I64, lanes)
        zeros, every = f.constant(0, self.dtype, lanes), f.constant(1, BOOL, lanes)
        name = f"llvm.masked.gather.{_mangled(zeros)}.v{lanes}p0"
        return f.call(
            name, self.dtype, lanes, f"<{lanes} x ptr> {addresses.ref}", "i32 1", every, zeros, pure=self.readonly
        )

    def load_index(self) -> Value:
        return self.load().astype(I64)

    def load_pointer(self, dtype: DType, readonly: bool = False) -> Pointer:
        """Follow a pointer that is stored here."""
        return Pointer(self.function, self.function.effect(f"load ptr, {self.typed}"), dtype, 0, readonly)

    def store(self, value: Value | Pointer) -> None:
        f = self.function
        if isinstance(value, Pointer):
            f.statement(f"store {value.typed}, {self.typed}")
        elif value.dtype == BOOL:
            self.cast(U8).store(value.astype(U8))
        elif value.lanes.bit_count() == 1:
            f.statement(f"store {value.typed}, {self.typed}, align 1")
        elif f.target.has("avx512bw"):
            whole = value.repeat(1 << value.lanes.bit_length())
            mask = f.constant([i < value.lanes for i in range(whole.lanes)], BOOL)
            f.call_void(f"llvm.masked.store.{_mangled(whole)}.p0", whole, self, "i32 1", mask)
        else:
            start = 0
            for size in _powers_of_two(value.lanes):
                (self + start).store(value[start : start + size])
                start += size

    def prefetch(self, level: int = 1) -> None:
        """Ask for the line here to be brought into that level of cache. It need not exist."""
        self.function.call_void("llvm.prefetch.p0", self, "i32 0", f"i32 {4 - level}", "i32 1")

    def atomic_load(self) -> Value:
        instruction = f"load atomic {type_name(self.dtype)}, {self.typed} acquire, align {self.dtype.itemsize}"
        return Value(self.function, self.function.effect(instruction), self.dtype)

    def exchange(self, value: int) -> Value:
        """Atomically store `value`, and return what was there."""
        instruction = f"atomicrmw xchg {self.typed}, {type_name(self.dtype)} {value} seq_cst"
        return Value(self.function, self.function.effect(instruction), self.dtype)

    def compare_exchange(self, expected: int, value: int) -> Value:
        """Atomically store `value` if `expected` is there, and say whether it was."""
        f, kind = self.function, type_name(self.dtype)
        pair = f.effect(f"cmpxchg {self.typed}, {kind} {expected}, {kind} {value} seq_cst seq_cst")
        return Value(f, f.pure(f"extractvalue {{{kind}, i1}} {pair}, 1"), BOOL)


def _mangled(vector: Value) -> str:
    return f"v{vector.lanes}{'f' if vector.dtype.kind == 'f' else 'i'}{8 * vector.dtype.itemsize}"
