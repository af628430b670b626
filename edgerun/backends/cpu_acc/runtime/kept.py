"""What one camera keeps of one stage between frames, and the decisions that are made for each frame."""

from collections.abc import Sequence

import numpy as np

from edgerun.backends.cpu_acc.runtime.fallback import Fallback
from edgerun.backends.cpu_acc.runtime.limits import Limits
from edgerun.backends.cpu_acc.runtime.loaded_driver import allocate
from edgerun.backends.cpu_acc.runtime.program import RefreshUnit, StateArray, StateLayout
from edgerun.graph import Array
from edgerun.graph.shades import Shades

REFRESH_FRAMES = 100  # In so many frames, every pixel of every layer is computed again.
_FRAMES_BETWEEN_CONTRAST_CHECKS = 20


class Kept:
    """The memory of one stage for one camera. One frame at a time may use it.

    For each frame, call `takes_frame`. If that is true, call `begin`, run the incremental program, and call `end`.
    """

    def __init__(self, layout: StateLayout, shades: Shades | None) -> None:
        self.memory = allocate(layout.size)
        self.outputs = [self._view(array) for array in layout.outputs]
        self.share = 1.0  # Of a plain run's arithmetic that the latest frame took.
        pixels = [self._view(image.array) for image in layout.images]
        self._first_input = pixels[0]
        self._limits = Limits(layout.images, pixels, self._view(layout.limits), shades)
        self._refreshes = self._view(layout.refreshes)
        self._masks = self._view(layout.masks)
        self._shares_per_bit = np.frombuffer(layout.shares_per_bit, np.float32).reshape(2, -1)
        self._rows_done = _refresh_schedule(layout.units)
        self._frames = 0  # That the incremental program has run since the one that it computed whole.
        self._is_valid = False  # Whether the kept layers follow from the kept input.
        self._was_valid = False  # The same, before the frame that is being run.
        self._fallback = Fallback(layout)

    def _view(self, array: StateArray) -> Array:
        return np.ndarray(array.shape, array.dtype, self.memory, array.offset, array.strides)

    def forget(self) -> None:
        """Have the next frame computed whole."""
        self._is_valid = False
        self._fallback.is_busy = False

    def takes_frame(self, first_input: Array) -> bool:
        """Return False if the frame should have a plain run, which leaves the memory as it is."""
        if not self._fallback.is_busy:
            return True
        kept = self._first_input
        given = np.ndarray(kept.shape, kept.dtype, first_input, strides=kept.strides)
        if self._fallback.prefers_plain_run(given, kept, self._limits.of_first_input):
            self.share = 1.0
            return False
        return True

    def begin(self) -> None:
        """Say which rows are to be refreshed. Until `end`, the memory is not valid, so a run may be given up."""
        self._was_valid = self._is_valid
        self._is_valid = False
        turn = self._frames % REFRESH_FRAMES
        self._refreshes[:] = (self._rows_done[turn : turn + 2] if self._was_valid else self._rows_done[[0, -1]]).T

    def end(self) -> None:
        """Take note of a finished run."""
        work_share, motion = (self._shares_per_bit @ np.bitwise_count(self._masks).astype(np.float32)).tolist()
        self.share = min(work_share, 1.0)
        if self._was_valid:
            self._frames += 1
        else:
            self._frames = 0
            self._limits.measure()
            work_share = motion = 0  # These say nothing of the scene.
        self._limits.note_motion(motion)
        self._fallback.note_incremental_run(work_share, motion)
        is_check_due = self._fallback.is_busy or (self._frames + 1) % _FRAMES_BETWEEN_CONTRAST_CHECKS == 0
        self._is_valid = not (is_check_due and self._limits.are_outdated())


def _refresh_schedule(units: Sequence[RefreshUnit]) -> Array:
    """Return a table whose row n has how many rows of each unit are refreshed after n frames.

    The units are taken in their order, and each frame has an equal part of the work.
    """
    cycles = np.array([max(unit.cycles, 1) for unit in units])
    stops = np.cumsum(cycles)
    rows = np.array([unit.rows for unit in units])
    progress = np.linspace(0, stops[-1], REFRESH_FRAMES + 1)[:, np.newaxis]
    done = (((progress - stops) / cycles + 1).clip(0, 1) * rows).astype(np.int32)
    done[-1] = rows  # Whatever the rounding.
    return done
