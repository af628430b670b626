"""A compiled subgraph as plain data, which is also what the cache holds."""

import msgspec

ALIGNMENT = 64
ARENA, CONSTANTS, FIRST_BUFFER = range(3)  # Indices of base addresses; the inputs and then the outputs come last.


class Schedule(msgspec.Struct, frozen=True):
    """Which kernel calls each thread makes. The tables are int64 arrays."""

    threads: int
    arena_bytes: int
    operands: bytes  # Records as `kernel.OPERAND_WORDS` describes them.
    calls: bytes  # Rows of (step, first operand record, first row, last row, first part, last part).
    bounds: bytes  # Thread t makes the calls from bounds[p * threads + t] to the next bound in phase p.


class Program(msgspec.Struct, frozen=True):
    code: bytes  # For `Library`.
    constants: memoryview
    buffers: int
    kernels: list[str]  # The function of each step.
    layers: list[tuple[str, tuple[int, ...]]]  # What each step does, and for which operators of the file.
    notes: list[str]  # Where precision was traded for speed.
    serial: Schedule
    parallel: Schedule | None
