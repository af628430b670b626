"""Choosing plain runs while so much changes that they are quicker: in a pan, in rain, or as the exposure swings."""

import numpy as np

from edgerun.backends.cpu_acc.runtime.limits import sample_of, squared_distances
from edgerun.backends.cpu_acc.runtime.program import StateLayout
from edgerun.graph import Array

# What a frame costs if all of it has changed. Both were fitted to the nano YOLOs on an x86 server.
_COST_OF_PARTS = 1.25  # Of a plain run: small tiles are slower, and no rows stay in the cache between layers.
_CYCLES_PER_KEPT_BYTE = 0.6  # To compare and copy it.
_CALM_FRACTION = 0.5  # Of the motion that made frames busy. With less than that, they may no longer be.
_MOST_PLAIN_FRAMES = 50  # In a row. After those, it is tried whether the same motion still makes a frame busy.


def busy_share(layout: StateLayout) -> float:
    """Return the share of the work at which an incremental run takes as long as a plain one."""
    return 1 / (_COST_OF_PARTS + _CYCLES_PER_KEPT_BYTE * layout.size / max(layout.cycles, 1))


class Fallback:
    """Follows how busy one camera's frames are.

    A frame is *busy* if it takes more than the `busy_share` of the work.

    *Motion* is the share of the picture that changes from one frame to the next. While frames get plain runs, it is
    estimated from a sample of the picture.
    """

    def __init__(self, layout: StateLayout) -> None:
        self._busy_share = busy_share(layout)
        self.is_busy = False  # Whether the latest incremental run was.
        self._busy_motion = 1.0
        self._plain_frames = 0  # Since that run.
        self._previous: Array | None = None  # The sample of the latest frame, if it had a plain run.

    def note_incremental_run(self, work_share: float, motion: float) -> None:
        """One busy frame may be a video's key frame, or the first after plain ones, so its motion is not trusted."""
        self._busy_motion = motion if self.is_busy else 1.0
        self.is_busy = work_share > self._busy_share
        self._plain_frames = 0
        self._previous = None

    def prefers_plain_run(self, given_input: Array, kept_input: Array, limit: float) -> bool:
        """After a busy frame, decide for the next. The inputs are seen as a kept image, whose limit is `limit`."""
        sample = sample_of(given_input)
        previous = sample_of(kept_input) if self._previous is None else self._previous
        motion = np.mean(squared_distances(sample, previous) > limit)
        self._previous = sample
        self._plain_frames += 1
        return bool(motion > _CALM_FRACTION * self._busy_motion) and self._plain_frames <= _MOST_PLAIN_FRAMES
