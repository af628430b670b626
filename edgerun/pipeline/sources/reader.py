"""The thread that reads a source, and the few frames that wait between it and the pipeline."""

import atexit
import contextlib
import logging
import os
import re
import threading
import time
import weakref
from collections import deque
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Protocol

import trio

from edgerun.errors import ConfigError, InputError, missing_extra
from edgerun.pipeline.address import Address
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.config import SUFFIXES, SourceConfig

log = logging.getLogger("edgerun")

_READ_AHEAD = 3  # Frames, of a file.
_FIRST_RETRY, _LAST_RETRY = 0.5, 15.0  # Seconds.
_STEADY_SECONDS = 10  # A connection that lasted this long was a good one, and the back-off starts again.
_LONGEST_STEP = 10.0  # Seconds. A larger jump in timestamps is a reset, not time that passed.
_MISTYPED_URL = re.compile(r":/|:.*@")


class Source(Protocol):
    name: str  # Safe to show.
    live: bool
    polled: bool  # A camera that gives one picture for each request.
    length: int | None  # Frames in one pass, if known.
    files: list[Path]  # What it reads, which no sink may write.

    def frames(self) -> Generator[Frame, None, None]: ...


def open_source(config: SourceConfig) -> Source:
    address = Address.parse(config.uri)
    if address is None and _MISTYPED_URL.search(config.uri) and not os.path.exists(config.uri):
        # Not quoted: it may hold a password.
        raise InputError("this is neither a file nor a URL; write a URL as rtsp://user:password@host/path")
    try:
        if address is None and (os.path.isdir(config.uri) or Path(config.uri).suffix.lower() in SUFFIXES):
            from edgerun.pipeline.sources.images import Images

            return Images(config)
        from edgerun.pipeline.sources.video import Video
    except ModuleNotFoundError:
        raise ConfigError(missing_extra("reading video and images", "video")) from None
    return Video(config, address)


class Reader:
    """A file waits for the pipeline and loses nothing. A live source keeps its newest frame, and counts the rest."""

    def __init__(self, label: str, config: SourceConfig) -> None:
        self.source, self._label, self._config = open_source(config), label, config
        self.read = self.dropped = self.reconnects = self._skipped = 0
        self.seconds = 0.0  # Of processor time, spent decoding.
        self.problem: str | None = None  # Why a live source is giving no frames just now.
        self._told: set[str] = set()
        self._frames: deque[Frame] = deque()
        self._room, self._stopping = threading.Condition(), threading.Event()
        self._arrived: trio.Event | None = None
        self._ended = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._read, name=f"edgerun source {label}", daemon=True)

    @property
    def drops(self) -> bool:
        return self.source.live or self._config.realtime

    @property
    def length(self) -> int | None:
        """How many frames will come, if that is known."""
        endless = self._config.loop is True or self._config.max_fps is not None
        return None if endless or self.source.length is None else self.source.length * (self._config.loop or 1)

    def start(self) -> None:
        self._token = trio.lowlevel.current_trio_token()
        self._thread.start()
        _started.add(self)

    def stop(self) -> None:
        """Give no more frames. A read that is blocked ends at its timeout, and the thread then closes its container."""
        self._stopping.set()
        with self._room:
            self._frames.clear()
            self._room.notify()
        self._end()

    async def join(self) -> None:
        if self._thread.is_alive():
            await trio.to_thread.run_sync(self._thread.join, 1.0)

    async def next(self) -> tuple[Frame, int] | None:
        """A frame, and how many were dropped since the last. None at the end."""
        while True:
            with self._room:
                if self._frames:
                    self._room.notify()
                    skipped, self._skipped = self._skipped, 0
                    return self._frames.popleft(), skipped
                if self._error is not None:
                    raise self._error
                if self._ended:
                    return None
                self._arrived = arrived = trio.Event()
            await arrived.wait()

    def _end(self) -> None:
        with self._room:
            self._ended = True
            self._wake()

    def _wake(self) -> None:
        if self._arrived is not None:
            with contextlib.suppress(trio.RunFinishedError):
                self._token.run_sync_soon(self._arrived.set)
            self._arrived = None

    def _read(self) -> None:
        try:
            with contextlib.closing(self._passes()) as frames:
                for frame in self._paced(frames):
                    self._offer(frame)
        except Exception as error:
            self._error = None if self._stopping.is_set() else error
        self._end()

    def _offer(self, frame: Frame) -> None:
        frame.quarter_turns = (frame.quarter_turns + self._config.rotate // 90) % 4
        self.read, self.seconds = self.read + 1, time.thread_time()
        with self._room:
            if self.drops:
                self.dropped += len(self._frames)
                self._skipped += len(self._frames)
                self._frames.clear()
            self._room.wait_for(lambda: len(self._frames) < _READ_AHEAD)
            if not self._stopping.is_set():
                frame.time, frame.arrival = time.time(), time.monotonic()
                self._frames.append(frame)
                self._wake()

    def _paced(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Give each frame its clock, and apply `max_fps` and `realtime`."""
        start, clock, due, previous = time.monotonic(), 0.0, 0.0, None
        step = 1 / (self._config.max_fps or 25)  # Until two timestamps tell.
        for frame in frames:
            if self.source.live:
                clock = time.monotonic() - start
            elif previous is not None:
                elapsed = frame.media_time - previous
                step = elapsed if 0 < elapsed < _LONGEST_STEP or (frame.path and elapsed > 0) else step
                clock += step
            frame.clock, previous = clock, frame.media_time
            if self._config.max_fps is not None:
                if clock < due - 1e-4:
                    continue
                due = max(due + 1 / self._config.max_fps, clock)
            if self._config.realtime:
                self._stopping.wait(start + clock - time.monotonic())
            yield frame

    def _passes(self) -> Generator[Frame, None, None]:
        """Every play of a file, or every connection to a camera. An HTTP source is known as a file once it is open."""
        plays, delay = 0, _FIRST_RETRY
        while not self._stopping.is_set():
            start = time.monotonic()
            try:
                yield from self._one_pass()
                problem = None if self.source.polled else f"{self.source.name} ended"
            except InputError as error:
                if not self._retries:
                    raise
                problem = str(error)
            if not self._retries:
                plays += 1
                if self._config.loop is not True and plays >= self._config.loop:
                    return
            elif problem is None:
                delay = _FIRST_RETRY
                self._stopping.wait(start + 1 / (self._config.max_fps or 1) - time.monotonic())
            elif not self._stopping.is_set():
                if self.problem is None and time.monotonic() - start > _STEADY_SECONDS:
                    delay = _FIRST_RETRY
                self._note_outage(problem)
                self._stopping.wait(delay)
                delay = min(2 * delay, _LAST_RETRY)

    @property
    def _retries(self) -> bool:
        return self.source.live and self._config.reconnect

    def _one_pass(self) -> Iterator[Frame]:
        empty = True
        with contextlib.closing(self.source.frames()) as frames:
            for frame in frames:
                if self._stopping.is_set():
                    return
                if self.problem is not None:
                    log.warning("%s: %s is back", self._label, self.source.name)
                    self.problem, self._told = None, set()
                empty = False
                yield frame
        if empty:
            raise InputError(f"{self.source.name} has no frame that can be read")

    def _note_outage(self, problem: str) -> None:
        """Each reason is logged once, however long the outage: a camera that boots may go on to refuse the password."""
        if problem not in self._told:
            self._told.add(problem)
            log.warning("%s: %s; trying again", self._label, problem)
        self.problem, self.reconnects = problem, self.reconnects + 1


_started: weakref.WeakSet[Reader] = weakref.WeakSet()


def still_reading() -> list[Reader]:
    return [reader for reader in _started if reader._thread.is_alive()]


@atexit.register
def _wait_for_reads() -> None:
    """A blocked read cannot be interrupted, and PyAV's check of its timeout crashes once the interpreter is gone."""
    for reader in (readers := still_reading()):
        reader.stop()
    for reader in readers:
        reader._thread.join(2 * reader._config.timeout)  # Opening has two stages, each with the timeout.
