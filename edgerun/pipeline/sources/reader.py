"""Keeping a source going: a thread for each session, a watch on its silence, and the retries."""

import atexit
import logging
import threading
import time
from collections.abc import Generator
from contextlib import closing

import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery
from edgerun.errors import InputError
from edgerun.notices import Notices
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.base import Session, Source
from edgerun.pipeline.sources.frame_queue import FrameQueue
from edgerun.pipeline.sources.pacing import Pacer

log = logging.getLogger("edgerun")

_FIRST_RETRY = 0.5  # Seconds. Each wait is twice the one before.
_LAST_RETRY = 15.0
_STEADY_SECONDS = 10  # A connection that lasted this long was a good one, and the waits start again.
_CLOSING_SECONDS = 1.0  # How long a thread is given to close its container, before it is left to do so by itself.

# The threads that are reading, each with its source's timeout.
_reading: dict[threading.Thread, float] = {}


class Reader:
    """A blocked read cannot be interrupted. So a session that goes silent is abandoned, and a new one is opened."""

    def __init__(self, label: str, source: Source) -> None:
        self.source = source
        self.queue = FrameQueue()
        self.frames_read = 0
        self.cpu_seconds = 0.0  # Spent decoding.
        self.reconnects = 0
        self.skipped = 0  # Frames that were lost because decoding had to catch up.
        self.problem: str | None = None  # Why a camera is giving no frames just now.
        self._label = label
        self._config = source.config
        self._outages = Notices()
        self._unfinished: set[Session] = set()
        self._gave_frames = False  # In the latest session.
        self._scope = trio.CancelScope()
        self._held: Frame | None = None  # A file's latest frame, until it is known whether that is its last.

    @property
    def drops(self) -> bool:
        """Whether frames that the pipeline has no time for are dropped."""
        return self.source.live or self._config.realtime

    @property
    def length(self) -> int | None:
        """How many frames will come, if that is known."""
        if self._config.loop is True or self._config.max_fps is not None or self.source.length is None:
            return None
        return self.source.length * (self._config.loop or 1)

    async def run(self) -> None:
        """Fill the queue until the source ends or fails, or `stop` is called. A failure goes to the queue's taker."""
        pacer = Pacer(self.source)
        failure = None
        with self._scope:
            try:
                await self._read_sessions(pacer)
            except Exception as error:
                failure = error
            if (last := self._held) is not None:
                await trio.sleep(max(pacer.seconds_early(last), 0) if self._config.realtime else 0)
                last.is_last = True
                self.queue.append(last)
        self._held = None
        self.queue.close(failure)

    def stop(self) -> None:
        """Give no more frames. A read that is blocked ends at its timeout, and its thread then closes the container."""
        self.queue.discard()
        self._scope.cancel()

    def end(self, failure: Exception | None) -> None:
        """Called when the pipeline has ended, with the reason if it failed."""

    async def _read_sessions(self, pacer: Pacer) -> None:
        """Read every play of a file, or every connection to a camera. A URL is known as a file once it is open."""
        plays = 0
        delay = _FIRST_RETRY
        while True:
            start = trio.current_time()
            problem = await self._try_session(pacer)
            if not self._retries:
                plays += 1
                if self._config.loop is not True and plays >= self._config.loop:
                    return
            elif problem is None and self.source.polled:
                delay = _FIRST_RETRY
                await trio.sleep_until(start + 1 / (self._config.max_fps or 1))
            else:
                self._note_outage(problem or f"{self.source.name} ended")
                if self._gave_frames and trio.current_time() - start > _STEADY_SECONDS:
                    delay = _FIRST_RETRY
                self.reconnects += 1
                await trio.sleep(delay)
                delay = min(2 * delay, _LAST_RETRY)

    @property
    def _retries(self) -> bool:
        return self.source.live and self._config.reconnect

    async def _try_session(self, pacer: Pacer) -> str | None:
        """Return why the session failed, if it is to be tried again, and None if it came to its end."""
        # A camera can keep a read blocked for ever by sending only reports. At most one thread is lost to that.
        session = Session(must_be_interruptible=bool(self._unfinished))
        self._unfinished.add(session)
        self._gave_frames = False
        try:
            async with HelperThread(f"source {self._label}", _CLOSING_SECONDS) as thread, bare_nursery() as nursery:
                if self.source.may_stall:
                    nursery.start_soon(self._watch, session)
                try:
                    await thread.call(self._read, session, pacer)
                finally:
                    session.abandoned.set()
                nursery.cancel_scope.cancel()
        except InputError as error:
            if not self._retries:
                raise
            return str(error)
        return None

    async def _watch(self, session: Session) -> None:
        """Raise `InputError` once the session has waited `timeout` seconds for a picture."""
        timeout = self._config.timeout
        waited = 0.0
        while waited < timeout:
            await trio.sleep(timeout - waited)
            since = session.waiting_since
            waited = 0.0 if since is None else time.monotonic() - since
        problem = f"cannot read {self.source.name}: no picture for {timeout:g} s"
        if self._retries:
            self._note_outage(problem)  # Now, since the thread may take a while to end.
        raise InputError(problem)

    def _note_outage(self, problem: str) -> None:
        """Log each reason once, however long the outage: a camera that boots may go on to refuse the password."""
        self._outages.warn(f"{self._label}: {problem}; trying again")
        self.problem = problem

    def _read(self, session: Session, pacer: Pacer) -> None:
        """Pass the session's frames to the queue. This is all that runs on the session's thread."""
        _reading[threading.current_thread()] = self._config.timeout
        earlier_cpu_seconds = self.cpu_seconds
        try:
            with closing(self._frames(session)) as frames:
                for frame in frames:
                    if session.abandoned.is_set():
                        return
                    session.waiting_since = None  # Waiting for the pipeline is not the camera's fault.
                    self._note_return()
                    self.queue.count_lost(int(session.lost))
                    self.skipped += int(session.lost)
                    session.lost %= 1
                    if pacer.admit(frame, starts_session=not self._gave_frames):
                        self.frames_read += 1
                        self.cpu_seconds = earlier_cpu_seconds + time.thread_time()
                        self._pass_on(frame, session, pacer)
                    self._gave_frames = True
                    session.await_picture()
            if not self._gave_frames:
                raise InputError(f"{self.source.name} has no frame that can be read")
        finally:
            self._unfinished.discard(session)
            del _reading[threading.current_thread()]

    def _frames(self, session: Session) -> Generator[Frame, None, None]:
        return self.source.frames(session)

    def _pass_on(self, frame: Frame, session: Session, pacer: Pacer) -> None:
        due: Frame | None = frame
        if not self.source.live:
            due, self._held = self._held, frame
        if due is not None:
            if self._config.realtime:
                session.abandoned.wait(pacer.seconds_early(due))
            self.queue.put(due, self.drops)

    def _note_return(self) -> None:
        if self.problem is not None:
            log.warning("%s: %s is back", self._label, self.source.name)
            self.problem = None
            self._outages.forget()


def is_still_reading() -> bool:
    """Whether a thread is blocked on a camera, which an orderly exit would wait for."""
    return bool(_reading)


@atexit.register
def _wait_for_reads() -> None:
    """PyAV's check of its timeout crashes the process if it comes after the interpreter has gone."""
    for thread, timeout in _reading.copy().items():
        thread.join(2 * timeout + _CLOSING_SECONDS)  # Opening has two stages, each with the timeout.
