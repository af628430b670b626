"""A program's constants in memory. Weights that another loaded program has already are not copied again.

So the programs for several shapes of a model share most of their weights, and so do a plain and an incremental one.
"""

from weakref import WeakValueDictionary

import msgspec
import numpy as np

from edgerun.backends.cpu_acc.runtime.loaded_driver import allocate
from edgerun.backends.cpu_acc.runtime.program import CONSTANTS, Program, Schedule
from edgerun.graph import Array

_loaded: WeakValueDictionary[bytes, Array] = WeakValueDictionary()  # By their hashes.


class Constants:
    """Holds a program's own constants, and keeps alive those that it shares."""

    def __init__(self, program: Program) -> None:
        stored = np.frombuffer(program.constants, np.uint8)
        shared = {
            start: weights for start, _, digest in program.weights if (weights := _loaded.get(digest)) is not None
        }
        # The place of shared weights is never touched, so it takes no memory unless it is part of a huge page.
        self._memory = allocate(len(stored), may_use_huge_pages=not shared)
        self.address: int = self._memory.ctypes.data
        self._moves: list[tuple[int, int, int]] = []  # The start and the stop of shared weights, and how far they lie.
        copied = 0
        for start, weights in shared.items():
            self._memory[copied:start] = stored[copied:start]
            copied = start + len(weights)
            self._moves.append((start, copied, weights.ctypes.data - self.address - start))
        self._memory[copied:] = stored[copied:]
        self._weights = {digest: shared.get(start, self._memory[start:stop]) for start, stop, digest in program.weights}
        _loaded.update(self._weights)

    def relocated(self, schedule: Schedule) -> Schedule:
        """Return the schedule with the true offset of each operand that is shared."""
        if not self._moves:
            return schedule
        operands = np.frombuffer(schedule.operands, np.int64).reshape(-1, 4).copy()
        offsets = np.where(operands[:, 0] == CONSTANTS, operands[:, 1], -1)
        for start, stop, distance in self._moves:
            operands[(start <= offsets) & (offsets < stop), 1] += distance
        return msgspec.structs.replace(schedule, operands=operands.tobytes())
