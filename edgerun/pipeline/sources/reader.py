"""From a source to the queue of frames that its pipeline takes from."""

import math
import time

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.media.clock import ROUNDING_SECONDS, next_due
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.base import Source, SourceSession
from edgerun.pipeline.sources.frame_queue import FrameQueue
from edgerun.pipeline.sources.sessions import SessionLoop
from edgerun.vision.records import Record


class SourceReader:
    """Fills a queue with a source's frames, applying `max_fps` and `realtime`. It keeps `record_uri` going too."""

    waits_for_program = False  # Whether frames come only when the program gives them.

    def __init__(self, label: str, source: Source, second_stream: Source | None = None) -> None:
        self.source = source
        self.second_stream = second_stream
        self.queue = FrameQueue()
        self.frames_read = 0
        self.cpu_seconds = 0.0  # Spent decoding.
        self.skipped = 0  # Frames that were lost because decoding had to catch up.
        self._config = source.config
        self._sessions = SessionLoop(label, source, source.frames, self._take)
        self._second_sessions: SessionLoop[None] | None = None
        if second_stream is not None:
            self._second_sessions = SessionLoop(
                f"{label} (record_uri)", second_stream, second_stream.copy_packets, self._pace_second_stream
            )
        self._scope = trio.CancelScope()
        self._second_scope = trio.CancelScope()
        self._start: float | None = None  # When the source's clock was at 0, by the monotonic clock.
        self._next_due = -math.inf  # The time on the source's clock from which `max_fps` wants a frame again.
        self._thread_seconds = 0.0
        self._held: Frame | None = None  # A file's latest frame, until it is known whether that is its last.

    @property
    def drops(self) -> bool:
        """Whether frames that the pipeline has no time for are dropped."""
        return self.source.live or self._config.realtime

    @property
    def length(self) -> int | None:
        """How many frames will come, if that is known."""
        frames = self.source.recording and self.source.recording.frames
        if self._config.loop is True or self._config.max_fps is not None or frames is None:
            return None
        return frames * (self._config.loop or 1)

    @property
    def reconnects(self) -> int:
        return self._sessions.reconnects + (self._second_sessions.reconnects if self._second_sessions else 0)

    @property
    def problem(self) -> str:
        """Why a camera is giving no frames just now."""
        return self._sessions.outage.problem

    @property
    def second_stream_problem(self) -> str:
        problem = self._second_sessions and self._second_sessions.outage.problem
        return f"record_uri: {problem}" if problem else ""

    async def run(self) -> None:
        """Fill the queue until the source ends or fails, or `stop` is called. A failure goes to the queue's taker."""
        async with bare_nursery() as nursery:
            nursery.start_soon(self._run_second_stream)
            failure = None
            with self._scope:
                try:
                    await self._sessions.run()
                except Exception as error:
                    failure = error
                if (last := self._held) is not None:
                    await trio.sleep(max(self._seconds_early(last), 0))
                    last.is_last = True
                    self.queue.append(last)
            self._held = None
            self.queue.close(failure)

    def stop(self) -> None:
        """Give no more frames. A read that is blocked ends at its timeout, and its thread then closes the container."""
        self.queue.discard()
        self._scope.cancel()

    def note_record(self, frame: Frame, record: Record) -> None:
        """Called with each frame's record, as that goes to the sinks."""

    def end(self, failure: Exception | None) -> None:
        """Called when the pipeline's sinks have closed, with the reason if it failed."""
        self._close_second_stream()
        self._second_scope.cancel()

    async def _run_second_stream(self) -> None:
        if (sessions := self._second_sessions) is None:
            return
        with self._second_scope:
            try:
                await sessions.run()
            except Exception as error:
                sessions.outage.begin(str(error), f"{error}; clips come from `uri` from now on")
            finally:
                self._close_second_stream()

    def _close_second_stream(self) -> None:
        if self.second_stream is not None and self.second_stream.packets is not None:
            self.second_stream.packets.close()

    def _pace_second_stream(self, _: None, session: SourceSession) -> None:
        assert self.second_stream is not None and self.second_stream.packets is not None
        if not self.second_stream.live:
            self.second_stream.packets.wait_until_more_is_wanted()

    def _take(self, frame: Frame, session: SourceSession) -> None:
        """On the source's thread: pass a frame on, if `max_fps` wants it."""
        if session.lost:
            self.queue.count_lost(session.lost)
            self.skipped += session.lost
            session.lost = 0
        is_due = frame.clock >= self._next_due - ROUNDING_SECONDS
        if is_due and self._config.max_fps is not None:
            self._next_due = next_due(self._next_due, frame.clock, 1 / self._config.max_fps)
        session.next_due = self._next_due
        if is_due:
            self._count()
            self._pass_on(frame, session)

    def _count(self) -> None:
        self.frames_read += 1
        seconds = time.thread_time()  # It starts from 0 with each session's thread.
        self.cpu_seconds += seconds - (self._thread_seconds if seconds >= self._thread_seconds else 0)
        self._thread_seconds = seconds

    def _pass_on(self, frame: Frame, session: SourceSession) -> None:
        due: Frame | None = frame
        if not self.source.live:
            due, self._held = self._held, frame
        if due is not None:
            if self._config.realtime:
                session.abandoned.wait(self._seconds_early(due))
            self.queue.put(due, self.drops)

    def _seconds_early(self, frame: Frame) -> float:
        """Return how long a file must wait before this frame, to play at its own speed if it is meant to."""
        if self._start is None:
            self._start = time.monotonic() - frame.clock
        return self._start + frame.clock - time.monotonic() if self._config.realtime else 0.0
