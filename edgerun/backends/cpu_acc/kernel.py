"""The frame that every kernel is written in: its arguments, and what it tells the scheduler."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import singledispatch

from edgerun.codegen.function import Function
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import I32, I64, Index, Value
from edgerun.graph import FLOAT32, UINT8, Array, DType, Shape, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.layers import Compute
from edgerun.lowering.storage import Storage

Span = tuple[int, int]

# A call is a record of int64s: the function, its operand table, and two pairs of int32 bounds (rows, parts).
# An operand is a record of int64s too: the index of a base address, a byte offset from it, and the number of rows in
# its ring with the multiplier that divides by that (both 0 if the whole tensor is there).
OPERAND_WORDS = 4
RING_SHIFT = 32


@dataclass(frozen=True)
class Work:
    """How a kernel's work divides. A call computes any range of rows, for any range of parts."""

    cycles: float  # Roughly, for all of it.
    rows: int = 1
    parts: int = 1  # Usually blocks of channels.
    granule: int = 1  # The fewest rows that a call may be given, and the best multiple.
    # If the rows are those of an output image, and its operands are images too: the operands' rows that some need.
    reach: Callable[[int, int], Span] | None = None
    note: str = ""  # If it trades precision for speed: how.


def same_rows(start: int, stop: int) -> Span:
    return start, stop


@dataclass(frozen=True)
class Operand:
    """A tensor in memory, addressed by index. An axis of length 1 broadcasts."""

    pointer: Pointer
    shape: Shape
    strides: tuple[int, ...]
    ring: tuple[Value, Value] | None = None  # Only the latest rows may be kept, each at its index modulo their count.
    row_axis: int = 1

    def with_rank(self, rank: int) -> "Operand":
        extra = rank - len(self.shape)
        shape, strides = (1,) * extra + self.shape, (0,) * extra + self.strides
        return replace(self, shape=shape, strides=strides, row_axis=self.row_axis + extra)

    def at(self, *index: Index) -> Pointer:
        """The address of an element; of the first one, where trailing axes are left out."""
        pointer = self.pointer
        for axis, (i, n, stride) in enumerate(zip(index, self.shape, self.strides, strict=False)):
            if n > 1 and stride:
                if self.ring is not None and axis == self.row_axis:
                    count, multiplier = self.ring
                    i = count.like(i) - ((multiplier * i) >> RING_SHIFT) * count
                pointer += i * stride
        return pointer


class Kernel:
    """A function under construction that computes some rows and parts of one layer."""

    def __init__(
        self, target: Target, storage: Storage, ringed: Collection[Tensor] = (), weight_format: str = "float32"
    ) -> None:
        self.target, self.weight_format = target, weight_format
        self.f = Function(target, 2)
        self.tensors: list[Tensor] = []  # In the order of the operand table.
        self._storage, self._ringed = storage, ringed
        self._operands: dict[Tensor, Operand] = {}
        self._tables: dict[bytes, Tensor] = {}
        call, bases = self.f.arguments
        with self.f.at_entry():
            self._records, self._bases = (call.cast(I64) + 1).load_pointer(I64), bases.cast(I64)
        first_row, last_row, first_part, last_part = ((call.cast(I32) + 4 + i).load_index() for i in range(4))
        self.rows, self.parts = (first_row, last_row), (first_part, last_part)

    def lanes(self, dtype: DType = FLOAT32) -> int:
        return self.target.vector_bytes // dtype.itemsize

    def operand(self, x: Tensor, readonly: bool = True) -> Operand:
        """`readonly` promises that nothing which this call reads of `x` is also written by it."""
        if x not in self._operands:
            region, record = self._storage.region(x), self._records + OPERAND_WORDS * len(self.tensors)
            with self.f.at_entry():
                pointer = (self._bases + record.load()).load_pointer(UINT8) + (record + 1).load()
                ring = ((record + 2).load(), (record + 3).load()) if region.owner in self._ringed else None
            self.tensors.append(x)
            self._operands[x] = Operand(pointer.cast(x.dtype, readonly), x.shape, region.geometry.strides, ring)
        return self._operands[x]

    def constant(self, array: Array) -> Pointer:
        """Data that is stored with the program, aligned to a cache line."""
        if array.nbytes > 4096:
            return self.operand(expr.constant(array)).pointer
        x = self._tables.setdefault(array.tobytes(), expr.constant(array))
        return self.operand(x).pointer.cast(array.dtype)

    def scratch(self, dtype: DType, count: int) -> Pointer:
        """Working memory in the arena, for a kernel that has one row and one part."""
        return self.operand(Tensor("scratch", TensorType((count,), dtype)), readonly=False).pointer


@singledispatch
def generate(layer: Compute, k: Kernel) -> Work:
    """Write the layer's kernel into `k`."""
    raise NotImplementedError(type(layer).__name__)
