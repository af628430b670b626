"""Giving each frame its clock, and applying `max_fps` and `realtime`."""

import time

from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.base import Source

_USUAL_RATE = 25  # Frames a second, until two timestamps tell.
ROUNDING_SECONDS = 0.001  # Matroska and FLV keep their timestamps in whole milliseconds.


class Pacer:
    """It lasts over every session of a source, so the clock goes on when a file loops or a camera connects again."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._start = time.monotonic()
        self._clock = 0.0
        self._step = 1 / (source.config.max_fps or _USUAL_RATE)  # The latest time between two frames.
        self._previous_media_time: float | None = None
        self._next_due = 0.0

    def admit(self, frame: Frame, starts_session: bool) -> bool:
        """Set the frame's clock, and say whether `max_fps` keeps the frame."""
        if self._source.live:
            self._clock = max(time.monotonic() - frame.age - self._start, self._clock)
        elif self._previous_media_time is not None:
            self._clock += self._seconds_passed(frame.media_time - self._previous_media_time, starts_session)
        self._previous_media_time = frame.media_time
        frame.clock = self._clock
        if (max_fps := self._source.config.max_fps) is None:
            return True
        is_due = self._clock >= self._next_due - ROUNDING_SECONDS
        if is_due:
            self._next_due = max(self._next_due + 1 / max_fps, self._clock)
        frame.until_next_due = self._next_due - self._clock
        return is_due

    def seconds_early(self, frame: Frame) -> float:
        """How long a file must wait before this frame, to play at its own speed."""
        return self._start + frame.clock - time.monotonic()

    def _seconds_passed(self, by_timestamps: float, starts_session: bool) -> float:
        if starts_session or by_timestamps > self._source.longest_step:
            return self._step
        if by_timestamps > 0:
            self._step = by_timestamps
        return by_timestamps
