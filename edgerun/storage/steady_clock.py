"""Telling how old things are on a board whose clock is wrong until it has reached a time server."""

import time

_LEAST_STEP_SECONDS = 2.0  # A smaller change of the clock matters to no limit and to no reader.


class SteadyClock:
    """Unix time as it would be had nobody set the system's clock since this was made."""

    def __init__(self) -> None:
        self._boot = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        self._step = 0.0

    def now(self) -> float:
        return self._boot + time.clock_gettime(time.CLOCK_BOOTTIME)

    def step(self) -> float:
        """Return the seconds by which the system's clock has been set forward since then, in all."""
        step = time.time() - self.now()
        if abs(step - self._step) >= _LEAST_STEP_SECONDS:
            self._step = step
        return self._step
