"""The frame that every kernel is written in: its arguments, and what it tells the scheduler.

A kernel is a native function `kernel(call, bases)` that computes a range of rows, for a range of parts, of one layer.
Shapes and strides are constants in its code. Addresses are not, so layers of the same shape share one kernel.

`bases` is an array of addresses: the arena, the constants, and the inputs and outputs. `call` points to this record:

    int64  the kernel's address
    int64  the address of its operand table
    int32  first row, end row, first part, end part

The operand table has this record for each tensor that the kernel uses:

    int64  which of `bases` the tensor lies in
    int64  its offset from there, in bytes
    int64  the number of rows in its ring buffer, or 0 if the whole tensor is in memory
    int64  a multiplier such that (row * multiplier) >> RING_SHIFT is row // that number, or 0 likewise
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernels.parts.masks import MaskRows, Wanted
from edgerun.codegen.function import Function
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import I32, I64, Index, Value
from edgerun.graph import FLOAT32, UINT8, Array, DType, Shape, Tensor, TensorType
from edgerun.integers import round_up
from edgerun.lowering import expr
from edgerun.lowering.layers import Compute
from edgerun.lowering.storage import Storage

# The start and the stop of a range of rows or parts.
Span = tuple[int, int]
# A function from the start and stop of some output rows to the rows of an operand that they read.
Reach = Callable[[int, int], Span]

OPERAND_WORDS = 4  # The int64s in a record of the operand table.
RING_SHIFT = 32
# A tensor with fewer rows is not run in bands, since four threads could not share its rows. They may be attention
# heads.
MIN_IMAGE_ROWS = 4

_MAX_SHARED_CONSTANT_BYTES = 4096  # Larger constants are weights, which a kernel asks for only once.


@dataclass(frozen=True)
class Work:
    """How a kernel's work divides. A call computes any range of rows, for any range of parts."""

    cycles: float  # A rough estimate for all of it.
    rows: int = 1
    parts: int = 1  # Usually blocks of channels.
    granule: int = 1  # The fewest rows that a call may be given. Multiples of it waste nothing.
    alignment: int = 1  # A call starts at a multiple of this, and stops at one or at the end.
    reach: Reach | None = None  # Given only if the rows are those of an output image, and the operands are images too.
    note: str = ""  # Tells the user how the kernel trades precision for speed, if it does.

    def cover(self, start: int, stop: int) -> Span:
        """Widen a range of rows to one that a call may be given."""
        stop = max(stop, self.granule)
        start = min(start, stop - self.granule)
        return start - start % self.alignment, min(round_up(stop, self.alignment), self.rows)


def same_rows(start: int, stop: int) -> Span:
    """The `Reach` of a layer whose every output row reads only the same row of an operand."""
    return start, stop


class Ring(NamedTuple):
    """A ring buffer holds only the latest rows of a tensor, each at its index modulo `rows`."""

    rows: Value
    multiplier: Value

    def slot(self, row: Index) -> Value:
        """Return `row` modulo the ring's rows. A multiplication and a shift stand in for the slow division."""
        dividend = self.rows.like(row)
        quotient = (self.multiplier * row) >> RING_SHIFT
        return dividend - quotient * self.rows


@dataclass(frozen=True)
class Operand:
    """A tensor in memory, addressed by index. An axis of length 1 broadcasts."""

    pointer: Pointer
    shape: Shape
    strides: tuple[int, ...]  # In elements.
    ring: Ring | None = None  # Given if the schedule may keep the tensor in a ring buffer.
    row_axis: int = 1  # The axis that the ring wraps.

    def with_rank(self, rank: int) -> "Operand":
        """Add leading axes of length 1 until there are `rank`."""
        extra = rank - len(self.shape)
        return replace(
            self,
            shape=(1,) * extra + self.shape,
            strides=(0,) * extra + self.strides,
            row_axis=self.row_axis + extra,
        )

    def at(self, *index: Index) -> Pointer:
        """Return the address of an element. Trailing axes that are left out count as 0."""
        pointer = self.pointer
        for axis, (position, length, stride) in enumerate(zip(index, self.shape, self.strides, strict=False)):
            if length > 1 and stride:
                if self.ring is not None and axis == self.row_axis:
                    position = self.ring.slot(position)
                pointer += position * stride
        return pointer


class Kernel:
    """A function under construction that computes some rows and parts of one layer."""

    def __init__(
        self,
        target: Target,
        storage: Storage,
        ringed: Collection[Tensor] = (),
        weight_format: str = "float32",
        wanted: Wanted | None = None,
    ) -> None:
        """With `wanted`, the kernel's rows are the mask's, and it computes little more than the pixels that are set."""
        self.target = target
        self.wanted = wanted
        self.weight_format = weight_format
        self.function = Function(target, 2)
        self.tensors: list[Tensor] = []  # In the order of the operand table.
        self._storage = storage
        self._ringed = ringed
        self._operands: dict[Tensor, Operand] = {}
        self._small_constants: dict[bytes, Tensor] = {}

        call, bases = self.function.arguments
        self._bases = bases.cast(I64)
        with self.function.at_entry():
            self._operand_table = (call.cast(I64) + 1).load_pointer(I64)
        bounds = (call.cast(I64) + 2).cast(I32)
        self.rows = (bounds.load_index(), (bounds + 1).load_index())
        self.parts = ((bounds + 2).load_index(), (bounds + 3).load_index())

    def lanes(self, dtype: DType = FLOAT32) -> int:
        """Return how many values of `dtype` fill one of the target's vectors."""
        return self.target.vector_bytes // dtype.itemsize

    def operand(self, x: Tensor, readonly: bool = True) -> Operand:
        """Return `x` as an operand, and add it to the operand table if it is new.

        `readonly` promises that nothing which this call reads of `x` is also written by it.
        """
        if x not in self._operands:
            self._operands[x] = self._read_record(x, readonly)
            self.tensors.append(x)
        return self._operands[x]

    def _read_record(self, x: Tensor, readonly: bool) -> Operand:
        """Generate the code that reads the next record of the operand table, which will describe `x`."""
        region = self._storage.region(x)
        record = self._operand_table + OPERAND_WORDS * len(self.tensors)
        ring = None
        with self.function.at_entry():
            base = (self._bases + record.load()).load_pointer(UINT8)
            pointer = base + (record + 1).load()
            if region.owner in self._ringed:
                ring = Ring(rows=(record + 2).load(), multiplier=(record + 3).load())
        return Operand(pointer.cast(x.dtype, readonly), x.shape, region.geometry.strides, ring)

    def constant(self, array: Array) -> Pointer:
        """Store `array` with the program, aligned to a cache line, and return its address."""
        if array.nbytes > _MAX_SHARED_CONSTANT_BYTES:
            return self.operand(expr.constant(array)).pointer
        x = self._small_constants.setdefault(array.tobytes(), expr.constant(array))
        return self.operand(x).pointer.cast(array.dtype)

    def wanted_rows(self, first: Index, count: Index = 1) -> MaskRows | None:
        """Return which columns are wanted in these rows, or None if the kernel computes every pixel."""
        if self.wanted is None:
            return None
        mask = self.wanted.mask
        return MaskRows(self.operand(mask.tensor).at(first), mask.words, count)

    def scratch(self, dtype: DType, count: int) -> Pointer:
        """Reserve working memory in the arena. Threads would share it, so the kernel must have one row and one part."""
        return self.operand(Tensor("scratch", TensorType((count,), dtype)), readonly=False).pointer


@singledispatch
def generate(layer: Compute, kernel: Kernel) -> Work:
    """Write the code of `layer` into `kernel`. Each module in `kernels` registers its kinds of layer here."""
    raise NotImplementedError(type(layer).__name__)
