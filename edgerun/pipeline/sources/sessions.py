"""Keeping a source going: a thread for each session, a watch on its silence, and the retries."""

import atexit
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Generic, TypeVar

import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery
from edgerun.errors import EdgerunError, InputError
from edgerun.media.clock import StreamClock
from edgerun.notices import Outage
from edgerun.pipeline.back_off import BackOff
from edgerun.pipeline.sources.base import Source, SourceSession

T = TypeVar("T")
_CLOSING_SECONDS = 1.0  # How long a thread is given to close its container, before it is left to do so by itself.

# The threads that are reading, each with its source's timeout.
_reading: dict[threading.Thread, float] = {}


class SessionLoop(Generic[T]):
    """Reads a source on a thread: every play of a file, or one connection to a camera after another.

    A blocked read cannot be interrupted. So a session that goes silent is abandoned, and a new one is opened.
    """

    def __init__(
        self,
        label: str,
        source: Source,
        read: Callable[[SourceSession], Generator[T, None, None]],
        take: Callable[[T, SourceSession], None],
    ) -> None:
        """`read` yields something for each picture of a session, and `take` is given that, on the same thread."""
        self.reconnects = 0
        self.outage = Outage()
        self._label = label
        self._source = source
        self._config = source.config
        self._read_pictures = read
        self._take = take
        self._clock = StreamClock()
        self._unfinished: set[SourceSession] = set()
        self._back_off = BackOff()

    async def run(self) -> None:
        """Return when a file has been played, or raise why it cannot be. A URL is known as a file once it is open."""
        plays = 0
        while True:
            start = trio.current_time()
            problem = await self._try_session()
            if not self._retries:
                plays += 1
                if self._config.loop is not True and plays >= self._config.loop:
                    return
            elif problem is None and self._source.polled:
                await trio.sleep_until(start + 1 / (self._config.max_fps or 1))
            else:
                self._note_outage(problem or f"{self._source.name} ended")
                self.reconnects += 1
                await trio.sleep(self._back_off.after_failure())

    @property
    def _retries(self) -> bool:
        return self._source.live and self._config.reconnect

    async def _try_session(self) -> str | None:
        """Return why the session failed, if it is to be tried again, and None if it came to its end."""
        # A camera can keep a read blocked for ever by sending only reports. At most one thread is lost to that.
        session = SourceSession(self._clock, must_be_interruptible=bool(self._unfinished))
        self._unfinished.add(session)
        try:
            async with HelperThread(f"source {self._label}", _CLOSING_SECONDS) as thread, bare_nursery() as nursery:
                if self._source.may_stall:
                    nursery.start_soon(self._watch, session)
                try:
                    await thread.call(self._read, session)
                finally:
                    session.abandoned.set()
                nursery.cancel_scope.cancel()
        except Exception as error:
            if not self._retries:
                raise
            return str(error) if isinstance(error, EdgerunError) else f"cannot read {self._source.name}: {error!r}"
        return None

    async def _watch(self, session: SourceSession) -> None:
        """Raise `InputError` once the session has waited `timeout` seconds for a picture."""
        timeout = self._config.timeout
        waited = 0.0
        while waited < timeout:
            await trio.sleep(timeout - waited)
            since = session.waiting_since
            waited = 0.0 if since is None else time.monotonic() - since
        problem = f"cannot read {self._source.name}: no picture for {timeout:g} s"
        if self._retries:
            self._note_outage(problem)  # Now, since the thread may take a while to end.
        raise InputError(problem)

    def _note_outage(self, problem: str) -> None:
        self.outage.begin(problem, f"{self._label}: {problem}; trying again")

    def _read(self, session: SourceSession) -> None:
        """Pass on what the session yields. This is all that runs on the session's thread."""
        _reading[threading.current_thread()] = self._config.timeout
        gave_pictures = False
        try:
            with closing(self._read_pictures(session)) as pictures:
                for picture in pictures:
                    if session.abandoned.is_set():
                        return
                    session.waiting_since = None  # Waiting for the pipeline is not the camera's fault.
                    gave_pictures = True
                    self._back_off.note_success()
                    if self.outage.problem:
                        self.outage.end(f"{self._label}: {self._source.name} is back")
                    self._take(picture, session)
                    session.await_picture()
            if not gave_pictures:
                raise InputError(f"{self._source.name} has no frame that can be read")
        finally:
            self._unfinished.discard(session)
            del _reading[threading.current_thread()]


def is_still_reading() -> bool:
    """Whether a thread is blocked on a camera, which an orderly exit would wait for."""
    return bool(_reading)


@atexit.register
def _wait_for_reads() -> None:
    """PyAV's check of its timeout crashes the process if it comes after the interpreter has gone."""
    for thread, timeout in _reading.copy().items():
        thread.join(2 * timeout + _CLOSING_SECONDS)  # Opening has two stages, each with the timeout.
