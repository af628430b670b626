"""How far a reader is behind its camera, whose packets meanwhile wait in the network's buffers."""

import math

_WINDOW_SECONDS = 0.5
_IDLE_SHARE = 0.5  # A reader that waits for packets this much of the time has none waiting for it...
_MOST_SPEED = 1.5  # ...unless it is racing through the stream at more than this many seconds a second.
_CLOCK_DRIFT = 0.001  # Seconds a second by which a camera's clock may run slow. Quartz is ten times better.


class Lag:
    """Measures a reader's delay, by comparing the camera's timestamps with this machine's monotonic clock.

    The least difference between the two that it has seen counts as no delay.
    """

    def __init__(self) -> None:
        self._offset = math.inf  # From a timestamp to when its packet would be read, were none waiting.
        self._latest = 0.0
        self._window_start: tuple[float, float] | None = None  # By the clock, and by the timestamps.
        self._waited = 0.0

    def note(self, stamp: float, now: float, waited: float) -> float:
        """Take a packet that was read after waiting for some seconds, and return its age."""
        self._offset = min(self._offset + _CLOCK_DRIFT * (now - self._latest), now - stamp)
        self._latest = now
        self._waited += waited
        start, start_stamp = self._window_start = self._window_start or (now, stamp)
        if now - start >= _WINDOW_SECONDS:
            if self._waited > _IDLE_SHARE * (now - start) and stamp - start_stamp < _MOST_SPEED * (now - start):
                self._offset = now - stamp  # Any difference is the camera's own: it paused, or set its clock.
            self._window_start = now, stamp
            self._waited = 0.0
        return self.age(stamp, now)

    def age(self, stamp: float, now: float) -> float:
        return max(now - stamp - self._offset, 0.0)
