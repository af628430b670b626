"""A frame's time in its stream, from timestamps that may be missing, repeated or reset."""

from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")

# Timestamps that step back by less than both of these are only out of order, and have not started again.
_RESET_SECONDS = 1.0
_RESET_FRAMES = 5
_LONGEST_BURST = 16  # Frames. No more than this are held to see where their burst ends.


class Timeline:
    """Gives seconds from the start of a stream. They never run backwards."""

    def __init__(self, interval: float, longest_gap: float) -> None:
        """`interval` is the usual time between frames. A jump of more than `longest_gap` is taken for a reset."""
        self._interval = interval
        self._longest_gap = longest_gap
        self._longest_step_back = min(_RESET_SECONDS, _RESET_FRAMES * interval)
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
        elif (
            self._origin is not None and -self._longest_step_back < stamp - self._origin - expected < self._longest_gap
        ):
            seconds = stamp - self._origin
        else:
            self._origin = stamp - expected
            seconds = expected
        self._latest = max(seconds, self._latest, 0.0)
        return self._latest


def spread_bursts(stamped: Iterator[tuple[T, float | None]], interval: float) -> Iterator[tuple[T, float | None]]:
    """Spread the frames that share a stamp up to the next stamp. This reads ahead, as only a file can."""
    burst: list[T] = []
    start = None
    step = interval
    for frame, stamp in stamped:
        if burst and (stamp != start or stamp is None):
            if start is not None and stamp is not None and stamp > start:
                step = min(interval, (stamp - start) / len(burst))
            yield from _restamped(burst, start, step)
            burst = []
        elif len(burst) == _LONGEST_BURST:  # The stamps are stuck, which `Timeline` copes with.
            yield from ((held, start) for held in burst)
            yield frame, stamp
            yield from stamped
            return
        burst.append(frame)
        start = stamp
    yield from _restamped(burst, start, step)


def _restamped(burst: list[T], start: float | None, step: float) -> Iterator[tuple[T, float | None]]:
    for i, frame in enumerate(burst):
        yield frame, None if start is None else start + i * step
