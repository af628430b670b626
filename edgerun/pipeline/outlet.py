"""A sink on its own thread, behind a bounded queue."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Generic, TypeVar

import trio

from edgerun.actors.concurrency import Servant
from edgerun.errors import BackendError
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.base import Sink

log = logging.getLogger("edgerun")

T = TypeVar("T")
_GATHER_SECONDS, _GATHERED = 0.05, 256  # A queue must hold this many for that not to slow the pipeline.


class Outlet(Generic[T]):
    """A file waits for a slow sink. A live camera does not: what the sink misses is dropped and counted."""

    def __init__(self, sink: Sink[T]) -> None:
        self.sink, self.written, self.seconds = sink, 0, 0.0
        self._send, self._receive = trio.open_memory_channel[T](math.inf)
        self._room = trio.lowlevel.ParkingLot()
        self._live, self._finished = False, trio.Event()

    def offer(self, item: Item, may_drop: bool) -> None:
        """Never waits, so that a cancellation cannot fall between one sink's copy and another's."""
        if not self.sink.wants(item):
            return
        self._live = may_drop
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
        self._send.close()
        self._finished.set()

    async def run(self) -> None:
        """Until `finish`, even if cancelled: all that was offered is written, and the sink's file is whole."""
        try:
            with trio.CancelScope(shield=True):
                await self._serve()
        except Exception as error:
            raise BackendError(
                f"cannot write {self.sink.target}: {getattr(error, 'strerror', None) or error}"
            ) from error

    async def _serve(self) -> None:
        async with Servant("sink") as servant:
            try:
                await servant.call(self.sink.open)
                async for first in self._receive:
                    items = [first, *(self._receive.receive_nowait() for _ in range(self._queued()))]
                    self._room.unpark_all()
                    await servant.call(self._write, items)
                    await self._gather()
            finally:
                closed = servant.start(self.sink.close)
        closed.result()

    async def _gather(self) -> None:
        """Nobody waits on a file's records, and waking the sink's thread for each costs as much as writing it."""
        if not self._live and self.sink.backlog >= _GATHERED:
            with trio.move_on_after(_GATHER_SECONDS):
                await self._finished.wait()

    def _queued(self) -> int:
        return self._receive.statistics().current_buffer_used

    def _write(self, items: Sequence[T]) -> None:
        start = time.perf_counter()
        for item in items:
            self.sink.write(item)
            self.written += 1
        self.seconds += time.perf_counter() - start
