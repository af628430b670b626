"""Pointers of the IR. No load or store touches a byte outside the elements that it names."""

from __future__ import annotations

from dataclasses import dataclass

from edgerun.codegen.values import BOOL, I64, U8, DType, Emitter, Index, Value, concat, intrinsic_suffix, type_name

_ANY_ALIGNMENT = "i32 1"  # The alignment argument of a masked load or store.


def _pieces(count: int) -> list[tuple[int, int]]:
    """Cut `count` elements into powers of two, largest first, and return the start and size of each piece."""
    pieces = []
    start = 0
    while start < count:
        size = 1 << ((count - start).bit_length() - 1)
        pieces.append((start, size))
        start += size
    return pieces


@dataclass(slots=True)
class Pointer:
    """The address of an element: a register, plus a constant number of bytes."""

    function: Emitter
    base: str
    dtype: DType
    offset: int = 0
    readonly: bool = False  # Nothing writes there during the call, so equal loads merge and leave loops.

    @property
    def ref(self) -> str:
        """The address as an operand of an instruction. If there is an offset, this emits the addition."""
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
        """Return the same address as a pointer to another type."""
        if readonly is None:
            readonly = self.readonly
        return Pointer(self.function, self.base, dtype, self.offset, readonly)

    def unless(self, condition: Value, other: Pointer) -> Pointer:
        """Return `other` if the condition holds, and else this pointer."""
        base = self.function.pure(f"select {condition.typed}, {other.typed}, {self.typed}")
        return Pointer(self.function, base, self.dtype, 0, self.readonly)

    def load(self, lanes: int = 1, count: int | None = None) -> Value:
        """Load a value of `lanes` lanes. With `count`, only that many are read and the rest are zero."""
        if self.dtype == BOOL:
            return self.cast(U8).load(lanes, count).astype(BOOL)
        function = self.function
        if count is None:
            count = lanes
        if count.bit_count() == 1:  # A power of two takes one ordinary load.
            instruction = f"load {type_name(self.dtype, count)}, {self.typed}, align 1"
            if self.readonly:
                name = function.pure(f"{instruction}, !invariant.load !{{}}")
            else:
                name = function.effect(instruction)
            return Value(function, name, self.dtype, count).widen(lanes)
        if function.target.has("avx512bw"):
            return self._load_masked(count)[:lanes].widen(lanes)
        return concat([(self + start).load(size) for start, size in _pieces(count)]).widen(lanes)

    def load_unshared(self, lanes: int) -> Value:
        """Load a value that on Arm is never merged with an equal load.

        A shared value has to be copied if it is added to in place, and spilled if there are too many like it. Arm has
        load pipes to spare, while a copy takes a vector pipe.
        """
        if self.function.target.is_x86:
            return self.load(lanes)
        instruction = f"load volatile {type_name(self.dtype, lanes)}, {self.typed}, align 1"
        return Value(self.function, self.function.effect(instruction), self.dtype, lanes)

    def _load_masked(self, count: int) -> Value:
        """Load `count` elements into a vector whose length is the next power of two."""
        function = self.function
        lanes = 1 << count.bit_length()
        zeros = function.constant(0, self.dtype, lanes)
        mask = function.constant([i < count for i in range(lanes)], BOOL)
        name = f"llvm.masked.load.{intrinsic_suffix(self.dtype, lanes)}.p0"
        return function.call(name, self.dtype, lanes, self, _ANY_ALIGNMENT, mask, zeros, pure=self.readonly)

    def gather(self, offsets: Value) -> Value:
        """Load the element at each of a vector of byte offsets."""
        function = self.function
        lanes = offsets.lanes
        addresses = f"<{lanes} x ptr> " + function.pure(f"getelementptr i8, {self.typed}, {offsets.typed}")
        zeros = function.constant(0, self.dtype, lanes)
        every_lane = function.constant(1, BOOL, lanes)
        name = f"llvm.masked.gather.{intrinsic_suffix(self.dtype, lanes)}.v{lanes}p0"
        return function.call(name, self.dtype, lanes, addresses, _ANY_ALIGNMENT, every_lane, zeros, pure=self.readonly)

    def load_index(self) -> Value:
        """Load one integer, and widen it to an index."""
        return self.load().astype(I64)

    def load_pointer(self, dtype: DType, readonly: bool = False) -> Pointer:
        """Follow a pointer that is stored here."""
        return Pointer(self.function, self.function.effect(f"load ptr, {self.typed}"), dtype, 0, readonly)

    def store(self, value: Value | Pointer) -> None:
        """Store every lane of `value`, starting here."""
        function = self.function
        if isinstance(value, Pointer):
            function.statement(f"store {value.typed}, {self.typed}")
        elif value.dtype == BOOL:
            self.cast(U8).store(value.astype(U8))
        elif value.lanes.bit_count() == 1:  # A power of two takes one ordinary store.
            function.statement(f"store {value.typed}, {self.typed}, align 1")
        elif function.target.has("avx512bw"):
            self._store_masked(value)
        else:
            for start, size in _pieces(value.lanes):
                (self + start).store(value[start : start + size])

    def _store_masked(self, value: Value) -> None:
        lanes = 1 << value.lanes.bit_length()
        padded = value.repeat(lanes)
        mask = self.function.constant([i < value.lanes for i in range(lanes)], BOOL)
        name = f"llvm.masked.store.{intrinsic_suffix(value.dtype, lanes)}.p0"
        self.function.call_void(name, padded, self, _ANY_ALIGNMENT, mask)

    def prefetch(self, level: int = 1) -> None:
        """Ask for the line at this address to be brought into that level of cache. The address need not be valid."""
        for_reading = "i32 0"
        locality = f"i32 {4 - level}"  # LLVM counts from 3 for the nearest cache.
        as_data = "i32 1"
        self.function.call_void("llvm.prefetch.p0", self, for_reading, locality, as_data)

    def atomic_load(self) -> Value:
        """Load a scalar that another thread may store, with acquire ordering."""
        instruction = f"load atomic {type_name(self.dtype)}, {self.typed} acquire, align {self.dtype.itemsize}"
        return Value(self.function, self.function.effect(instruction), self.dtype)

    def exchange(self, value: int) -> Value:
        """Atomically store `value`, and return what was there."""
        instruction = f"atomicrmw xchg {self.typed}, {type_name(self.dtype)} {value} seq_cst"
        return Value(self.function, self.function.effect(instruction), self.dtype)

    def compare_exchange(self, expected: int, value: int) -> Value:
        """Atomically store `value` if `expected` is there, and return whether it was."""
        function = self.function
        integer = type_name(self.dtype)
        pair = function.effect(f"cmpxchg {self.typed}, {integer} {expected}, {integer} {value} seq_cst seq_cst")
        return Value(function, function.pure(f"extractvalue {{{integer}, i1}} {pair}, 1"), BOOL)
