"""A schedule in the form that the driver reads, which `driver.py` and `kernel.py` describe, for any address."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgerun.backends.cpu_acc.runtime.driver import CALL_BYTES
from edgerun.backends.cpu_acc.runtime.program import Schedule
from edgerun.graph import Array

WORD_BYTES = 8
_HEADER_WORDS = 2  # The numbers of phases and of threads.
_CALL_WORDS = CALL_BYTES // WORD_BYTES
_OPERAND_WORDS = 4  # As in `kernel.py`, which a warm start does not import.


class Tables(NamedTuple):
    words: Array  # int64
    own_addresses: Array  # Which of the words are offsets from the first, and need its address added.
    kernel_addresses: Array  # Which of them are those of the kernels, as they were given.


def schedule_tables(schedule: Schedule, kernels: Sequence[int]) -> Tables:
    """`kernels` has the address of each step's kernel, or its offset in the code."""
    bounds = np.frombuffer(schedule.bounds, np.int64)
    calls = np.frombuffer(schedule.calls, np.int64).reshape(-1, 6)
    first_call = _HEADER_WORDS + len(bounds)
    first_operand = first_call + _CALL_WORDS * len(calls)

    header = [(len(bounds) - 1) // schedule.threads, schedule.threads]
    operand_tables = (first_operand + _OPERAND_WORDS * calls[:, 1]) * WORD_BYTES
    rows_and_parts = calls[:, 2:].astype(np.int32).view(np.int64)
    records = np.column_stack([np.array(kernels, np.int64)[calls[:, 0]], operand_tables, rows_and_parts])
    call_bounds = (first_call + _CALL_WORDS * bounds) * WORD_BYTES
    words = np.concatenate([header, call_bounds, records.ravel(), np.frombuffer(schedule.operands, np.int64)])

    record_starts = np.arange(first_call, first_operand, _CALL_WORDS)
    return Tables(words, np.concatenate([np.arange(_HEADER_WORDS, first_call), record_starts + 1]), record_starts)
