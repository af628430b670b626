"""A sink on its own thread, behind a bounded queue."""

import logging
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
        self._send, self._receive = trio.open_memory_channel[T](sink.backlog)
        self._live, self._finished = False, trio.Event()

    async def offer(self, item: Item, may_drop: bool) -> None:
        if not self.sink.wants(item):
            return
        kept, self._live = self.sink.keep(item), may_drop
        try:
            self._send.send_nowait(kept)
        except trio.WouldBlock:
            if not may_drop:
                await self._send.send(kept)
                return
            if not self.sink.dropped:
                log.warning("%s cannot keep up with the camera, so it will miss some records", self.sink.target)
            self.sink.dropped += 1

    def finish(self) -> None:
        self._send.close()
        self._finished.set()

    async def run(self) -> None:
        """Until `finish`. However it ends, the sink is closed, so that its file is whole."""
        try:
            async with Servant("sink") as servant:
                try:
                    await servant.call(self.sink.open)
                    async for item in self._receive:
                        await servant.call(self._write, [item, *self._waiting()])
                        await self._gather()
                except trio.Cancelled:  # The fault lies elsewhere, so what has been offered is still written.
                    servant.start(self._write, self._waiting())
                    raise
                finally:
                    closed = servant.start(self.sink.close)
            closed.result()
        except Exception as error:
            raise BackendError(
                f"cannot write {self.sink.target}: {getattr(error, 'strerror', None) or error}"
            ) from error

    async def _gather(self) -> None:
        """Nobody waits on a file's records, and waking the sink's thread for each costs as much as writing it."""
        if not self._live and self.sink.backlog >= _GATHERED:
            with trio.move_on_after(_GATHER_SECONDS):
                await self._finished.wait()

    def _waiting(self) -> list[T]:
        return [self._receive.receive_nowait() for _ in range(self._receive.statistics().current_buffer_used)]

    def _write(self, items: Sequence[T]) -> None:
        start = time.perf_counter()
        for item in items:
            self.sink.write(item)
            self.written += 1
        self.seconds += time.perf_counter() - start
