"""A frame's time in its stream, from timestamps that may be missing, repeated or reset."""

_RESET_SECONDS = 1.0  # Timestamps that step back less than this are only out of order.


class Timeline:
    """Gives seconds from the start of a stream. They never run backwards."""

    def __init__(self, interval: float, longest_gap: float) -> None:
        """`interval` is the usual time between frames. A jump of more than `longest_gap` is taken for a reset."""
        self._interval = interval
        self._longest_gap = longest_gap
        self._origin: float | None = None  # The timestamp that stands for time 0.
        self._latest = -interval
        self._latest_stamp: float | None = None
        self._repeats = 0

    def place(self, stamp: float | None) -> float:
        """Return the time of the next frame."""
        expected = self._latest + self._interval
        self._repeats = self._repeats + 1 if stamp == self._latest_stamp else 0
        self._latest_stamp = stamp
        if stamp is None:
            seconds = expected
        elif self._origin is not None and self._repeats:
            # Some cameras stamp a whole burst at once. Counting from the stamp keeps any error from adding up.
            seconds = stamp - self._origin + self._repeats * self._interval
        elif self._origin is not None and -_RESET_SECONDS < stamp - self._origin - expected < self._longest_gap:
            seconds = stamp - self._origin
        else:
            self._origin = stamp - expected
            seconds = expected
        self._latest = max(seconds, self._latest, 0.0)
        return self._latest
