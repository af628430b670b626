"""When to spend one of a track's few runs."""

import math

# The runs between a track's first and its last are due at ever greater ages, since its life may be short or long.
_EARLIEST = 0.4  # Seconds.
_AGE_RATIO = 4.0  # Of each age to the one before. It is less if they would not all be due by...
_LATEST = 120.0  # ...this many seconds.
_WHOLE_GROWTH = 8  # How many times better a sighting gets as an object comes near. The runs are to last for all of it.
_LEAST_GAIN = 1.4
_CUT_GAIN = 3  # For a sighting that the picture's edge cuts. As an object enters, each is better than the one before.
_GOOD_SHARE = 0.85  # Of the best recent quality. A run that is due waits for a sighting this good.
_PEAK_SECONDS = 3.0  # In which that best quality counts for 1/e as much.


class Budget:
    """Spends the first run at once, and keeps the last for a sighting that is clearly better than all before it."""

    def __init__(self, runs: int, now: float) -> None:
        self.spent = 0
        self._runs = runs
        timed = max(runs - 2, 0)
        ratio = min(_AGE_RATIO, (_LATEST / _EARLIEST) ** (1 / max(timed - 1, 1)))
        self._due = [now + _EARLIEST * ratio**i for i in range(timed)]
        self._gain = max(_WHOLE_GROWTH ** (1 / runs), _LEAST_GAIN)
        self._best_used = 0.0
        self._peak = 0.0
        self._peak_time = now

    @property
    def is_used_up(self) -> bool:
        return self.spent >= self._runs

    def wants(self, quality: float, now: float, is_cut: bool = False) -> bool:
        """Take note of a sighting, and say whether it is worth a run."""
        self._peak = max(quality, self._peak * math.exp((self._peak_time - now) / _PEAK_SECONDS))
        self._peak_time = now
        gain = max(self._gain, _CUT_GAIN) if is_cut else self._gain
        if not self.spent or quality > gain * self._best_used:
            return True
        is_due = self.spent <= len(self._due) and now >= self._due[self.spent - 1]
        return is_due and quality >= _GOOD_SHARE * self._peak

    def spend(self, quality: float) -> None:
        self.spent += 1
        self._best_used = max(quality, self._best_used)
