"""The few frames that wait between a source's thread and its pipeline."""

import threading
import time
from collections import deque

import trio

from edgerun.actors.concurrency import EventLoop
from edgerun.pipeline.frame import Frame

_READ_AHEAD = 4  # Frames, of a file.


class FrameQueue:
    """Hands frames from a source's thread to the event loop.

    A file waits for the pipeline and loses nothing. A camera keeps its newest frame, and counts the rest.
    """

    def __init__(self) -> None:
        self.dropped = 0
        self._dropped_since_taken = 0
        self._frames: deque[Frame] = deque()
        self._changed = threading.Condition()
        self._taker: tuple[EventLoop, trio.Event] | None = None  # How to wake the task that waits.
        self._closed = False
        self._error: Exception | None = None

    @property
    def is_closed(self) -> bool:
        return self._closed

    def put(self, frame: Frame, may_drop: bool) -> None:
        """Add a frame, from the source's thread."""
        with self._changed:
            if may_drop:
                self.count_lost(len(self._frames))
                self._frames.clear()
            self._changed.wait_for(lambda: len(self._frames) < _READ_AHEAD)
            self.append(frame)

    def count_lost(self, frames: int) -> None:
        with self._changed:
            self.dropped += frames
            self._dropped_since_taken += frames

    def append(self, frame: Frame) -> None:
        """Add a frame without waiting for room."""
        with self._changed:
            if not self._closed:
                frame.arrival = frame.arrival or time.monotonic()  # A camera's source knows better.
                self._frames.append(frame)
                self._wake_taker()

    async def take(self) -> tuple[Frame, int] | None:
        """Return the next frame and how many were dropped before it. At the end, return None or raise the error."""
        while True:
            with self._changed:
                if self._frames:
                    if len(self._frames) == 1:  # The reader then decodes several, while its data is in the cache.
                        self._changed.notify()
                    dropped = self._dropped_since_taken
                    self._dropped_since_taken = 0
                    return self._frames.popleft(), dropped
                if self._error is not None:
                    raise self._error
                if self._closed:
                    return None
                arrived = trio.Event()
                self._taker = EventLoop(), arrived
            await arrived.wait()

    def close(self, error: Exception | None = None) -> None:
        """Take no more frames. Those that wait are still given out, and then the error if there is one."""
        with self._changed:
            if not self._closed:
                self._error = error
            self._closed = True
            self._wake_taker()

    def discard(self) -> None:
        """Close the queue, and throw away what waits in it."""
        with self._changed:
            self.close()
            self._frames.clear()
            self._changed.notify_all()

    def _wake_taker(self) -> None:
        if self._taker is not None:
            loop, arrived = self._taker
            self._taker = None
            loop.call_soon(arrived.set)
