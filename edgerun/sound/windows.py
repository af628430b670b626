"""Cutting a stream of samples into windows that overlap."""

import numpy as np

from edgerun.graph import Array


class Windows:
    """Gives a window of `length` samples every `hop` samples, however the samples arrive."""

    def __init__(self, length: int, hop: int) -> None:
        self._length = length
        self._hop = hop
        self._samples = np.empty(0, np.float32)
        self._heard = 0  # How many of `_samples` have been in a window already.

    def add(self, samples: Array) -> list[Array]:
        """Return the windows that these samples complete."""
        joined = np.concatenate([self._samples, samples])
        starts = range(0, len(joined) - self._length + 1, self._hop)
        self._samples = joined[len(starts) * self._hop :]
        if starts:
            self._heard = self._length - self._hop
        return [joined[start : start + self._length] for start in starts]

    def finish(self) -> list[Array]:
        """Return a last window that is filled up with silence, if any samples have been in none."""
        rest, heard = self._samples, self._heard
        self._samples = rest[:0]
        self._heard = 0
        return [np.pad(rest, (0, self._length - len(rest)))] if len(rest) > heard else []
