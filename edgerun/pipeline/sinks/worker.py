"""A sink on its own thread, behind a bounded queue."""

import contextlib
import logging
import math
import time
from collections.abc import Sequence
from typing import Generic, TypeVar

import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.base import Sink

log = logging.getLogger("edgerun")

T = TypeVar("T")
# A file's records are written in batches: nobody waits on them, and waking a thread costs as much as writing one.
_BATCH_SECONDS = 0.05
_BACKLOG_FOR_BATCHES = 256  # A shorter queue could fill in that time, and slow the pipeline.


class SinkWorker(Generic[T]):
    """A file waits for a slow sink. A live camera does not: what the sink misses is dropped and counted."""

    def __init__(self, sink: Sink[T]) -> None:
        self.sink = sink
        self.written = 0
        self.seconds = 0.0  # Spent writing.
        self._send, self._receive = trio.open_memory_channel[T](math.inf)
        self._room = trio.lowlevel.ParkingLot()
        self._is_live = False
        self._finished = trio.Event()
        self._companions_error: Exception | None = None
        self.closed = trio.Event()
        self._scope = trio.CancelScope(shield=True)

    def offer(self, item: Item, may_drop: bool) -> None:
        """Queue the item. This never waits, so a cancellation cannot fall between one sink's copy and another's."""
        if self._finished.is_set() or not self.sink.wants(item):
            return
        self._is_live = may_drop
        if may_drop and self._queued() >= self.sink.backlog:
            if not self.sink.dropped:
                log.warning("%s cannot keep up with the camera, so it will miss some records", self.sink.target)
            self.sink.dropped += 1
        else:
            self._send.send_nowait(self.sink.keep(item))

    async def wait_for_room(self) -> None:
        """Whoever may not drop calls this between offers, which is what bounds the queue."""
        while self._queued() >= self.sink.backlog:
            await self._room.park()

    def finish(self) -> None:
        """Say that nothing more will be offered."""
        self._send.close()
        self._finished.set()

    def give_up_at(self, deadline: float) -> None:
        """Bound the wait for a sink that has hung, such as on a pipe that nobody reads."""
        self._scope.deadline = min(self._scope.deadline, deadline)

    async def run(self) -> None:
        """Write until `finish`, even if cancelled, so that all that was offered is written and the file is whole."""
        try:
            with self._scope:
                async with bare_nursery() as nursery:
                    nursery.start_soon(self._accompany)
                    await self._open_write_and_close()
                    nursery.cancel_scope.cancel()
                if self._companions_error is not None:
                    raise self._companions_error
        finally:
            self.closed.set()
        if self._scope.cancelled_caught:
            log.warning("%s did not take its last records in time, and is left as it is", self.sink.target)

    async def _accompany(self) -> None:
        """A failure here must not cancel the sink's thread, which has files to finish."""
        try:
            await self.sink.accompany()
        except Exception as error:
            self._companions_error = error
            self.finish()

    async def _open_write_and_close(self) -> None:
        async with HelperThread("sink", exit_timeout=0) as thread:
            try:
                await thread.call(self.sink.open)
                await self._write_all(thread)
            except Exception:
                with contextlib.suppress(Exception):  # It only follows from the first.
                    await thread.call(self.sink.close)
                raise
            await thread.call(self.sink.close)

    async def _write_all(self, thread: HelperThread) -> None:
        next_tick = trio.current_time() + self.sink.tick_seconds
        while True:
            with trio.move_on_at(next_tick) as waiting:
                try:
                    first = await self._receive.receive()
                except trio.EndOfChannel:
                    return
            if waiting.cancelled_caught:
                await thread.call(self.sink.tick)
                next_tick = trio.current_time() + self.sink.tick_seconds
            else:
                await self._write_batch(thread, first)

    async def _write_batch(self, thread: HelperThread, first: T) -> None:
        batch = [first, *(self._receive.receive_nowait() for _ in range(self._queued()))]
        self._room.unpark_all()
        await thread.call(self._write, batch)
        if not self._is_live and self.sink.backlog >= _BACKLOG_FOR_BATCHES:
            with trio.move_on_after(_BATCH_SECONDS):
                await self._finished.wait()

    def _queued(self) -> int:
        return self._receive.statistics().current_buffer_used

    def _write(self, batch: Sequence[T]) -> None:
        start = time.perf_counter()
        for item in batch:
            self.sink.write(item)
            self.written += 1
        self.seconds += time.perf_counter() - start
