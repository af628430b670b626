"""A compiled subgraph as plain data, which is what the cache and a bundle hold."""

import msgspec

ALIGNMENT = 64  # Bytes: a cache line, and the widest vector.

# Kernels find their operands relative to a list of base addresses. These are the positions in that list.
ARENA = 0
CONSTANTS = 1
FIRST_BUFFER = 2  # The inputs, and then the outputs.


class Schedule(msgspec.Struct, frozen=True):
    """Which kernel calls each thread makes. The tables are int64 arrays."""

    threads: int
    arena_bytes: int
    operands: bytes  # Rows as `kernel.py` describes the records of an operand table.
    calls: bytes  # Rows of (step, first operand record, first row, end row, first part, end part).
    bounds: bytes  # In phase p, thread t makes the calls from bounds[p * threads + t] up to the next bound.


class Program(msgspec.Struct, frozen=True):
    """A compiled stage: its code, its weights and its schedules."""

    code: bytes  # For `Library`.
    constants: memoryview  # The packed weights and tables.
    weights: list[tuple[int, int, bytes]]  # The start, the stop and the hash of each large one of those, in order.
    buffers: int  # How many inputs and outputs there are.
    kernels: list[str]  # The name of each step's function.
    layers: list[tuple[str, tuple[int, ...]]]  # What each step does, and for which operators of the file.
    notes: list[str]  # Where precision was traded for speed.
    schedules: dict[int, Schedule]  # By the number of threads on offer. A small network may use fewer.


class StateArray(msgspec.Struct, frozen=True):
    """An array within a camera's state."""

    shape: tuple[int, ...]
    dtype: str
    offset: int  # In bytes, as the strides are.
    strides: tuple[int, ...]


class KeptImage(msgspec.Struct, frozen=True):
    """An input, or a layer's output, whose pixels are replaced only when they change by more than a limit."""

    array: StateArray  # [1, rows, columns, ...]
    depth: int  # The fewest filters between it and an output.
    is_in_first_input: bool


class RefreshUnit(msgspec.Struct, frozen=True):
    """A part of a network whose rows can be refreshed a few at a time."""

    rows: int
    cycles: float  # An estimate for all of them.


class StateLayout(msgspec.Struct, frozen=True):
    """What a camera's state holds, and where."""

    size: int  # In bytes.
    cycles: float  # An estimate for a plain run.
    outputs: list[StateArray]
    images: list[KeptImage]
    units: list[RefreshUnit]
    refreshes: StateArray  # int32 [unit, 2]: the start and the stop of the rows that are refreshed in this run.
    limits: StateArray  # float32 [image, 3]; see `Update`.
    masks: StateArray  # The words of the masks that say where the first input has changed, and what was computed.
    shares_per_bit: bytes  # float32 [2, word]: the shares of the work, and of that input, that a set bit stands for.


class IncrementalProgram(msgspec.Struct, frozen=True):
    """A stage that computes only what has changed; see `incremental/__init__.py`."""

    program: Program  # Its buffers are the inputs, and then a camera's state.
    layout: StateLayout
