"""When to spend one of a track's few runs."""

import math

import numpy as np

# The runs between a track's first and its last are due at ages that are spread by ratio over these seconds.
_EARLIEST = 0.4
_LATEST = 20.0
_WHOLE_GROWTH = 8  # How many times better a sighting gets as an object comes near. The runs are to last for all of it.
_LEAST_GAIN = 1.4
_GOOD_SHARE = 0.85  # Of the best recent quality. A run that is due waits for a sighting this good.
_PEAK_SECONDS = 3.0  # In which that best quality counts for 1/e as much.


class Budget:
    """Spends the first run at once, and keeps the last for a sighting that is clearly better than all before it."""

    def __init__(self, runs: int, now: float) -> None:
        self.spent = 0
        self._runs = runs
        self._due = (now + np.geomspace(_EARLIEST, _LATEST, max(runs - 2, 0))).tolist()
        self._gain = max(_WHOLE_GROWTH ** (1 / runs), _LEAST_GAIN)
        self._best_used = 0.0
        self._peak = 0.0
        self._peak_time = now

    @property
    def is_used_up(self) -> bool:
        return self.spent >= self._runs

    def wants(self, quality: float, now: float) -> bool:
        """Take note of a sighting, and say whether it is worth a run."""
        self._peak = max(quality, self._peak * math.exp((self._peak_time - now) / _PEAK_SECONDS))
        self._peak_time = now
        if not self.spent or quality > self._gain * self._best_used:
            return True
        is_due = self.spent <= len(self._due) and now >= self._due[self.spent - 1]
        return is_due and quality >= _GOOD_SHARE * self._peak

    def spend(self, quality: float) -> None:
        self.spent += 1
        self._best_used = max(quality, self._best_used)
