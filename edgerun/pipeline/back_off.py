"""How long to wait before trying again what has failed."""

import time

FIRST_SECONDS = 0.5
LONGEST_SECONDS = 15.0
_STEADY_SECONDS = 10  # What has worked for this long counts as mended, and the waits start again.


class BackOff:
    """A series of waits, each twice the one before."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._working_since: float | None = None

    def note_success(self) -> None:
        now = time.monotonic()
        if self._working_since is None:
            self._working_since = now
        elif now - self._working_since > _STEADY_SECONDS:
            self._seconds = 0.0

    def after_failure(self) -> float:
        """Return the seconds to wait."""
        self._working_since = None
        self._seconds = min(max(2 * self._seconds, FIRST_SECONDS), LONGEST_SECONDS)
        return self._seconds
