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
    buffers: int  # How many inputs and outputs there are.
    kernels: list[str]  # The name of each step's function.
    layers: list[tuple[str, tuple[int, ...]]]  # What each step does, and for which operators of the file.
    notes: list[str]  # Where precision was traded for speed.
    schedules: dict[int, Schedule]  # By the number of threads on offer. A small network may use fewer.
