"""The sinks that one pipeline has open. During a reload, those are both the old and the new."""

import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.errors import BackendError
from edgerun.pipeline.notifications import Started, StateChanged
from edgerun.pipeline.sinks.worker import SinkWorker


class SinkGroup:
    """Opens and closes a pipeline's sinks. One that has been added takes records, which wait until it is opened."""

    def __init__(self, on_failure: Callable[[BackendError], None]) -> None:
        self._on_failure = on_failure
        self._waiting: list[SinkWorker] = []
        self._open: list[SinkWorker] = []
        self._tasks: trio.Nursery | None = None
        self._tries_again = False
        self._deadline = math.inf
        self._state = StateChanged(is_watching=False)

    @property
    def is_running(self) -> bool:
        return self._tasks is not None

    def add(self, workers: Sequence[SinkWorker], started: Started) -> None:
        """Take in those of the sinks that are new."""
        for worker in workers:
            if worker not in (*self._waiting, *self._open):
                self._waiting.append(worker)
                worker.sink.listen(started)
                worker.sink.listen(self._state)

    def open_waiting(self) -> None:
        while self._waiting and self._tasks is not None:
            self._open.append(worker := self._waiting.pop(0))
            worker.give_up_at(self._deadline)
            self._tasks.start_soon(self._run, worker)

    @asynccontextmanager
    async def running(self, tries_again: bool) -> AsyncIterator[None]:
        """Have the sinks open for the length of the block, and finish their files after it."""
        self._tries_again = tries_again
        async with bare_nursery() as self._tasks:
            try:
                self.open_waiting()
                yield
            finally:
                # A file may end in the middle of a reload. The new sinks then still write, after the old have closed.
                with trio.CancelScope(shield=True):
                    await self.close_all()
                    self.open_waiting()
                    await self.close_all()
                self._tasks = None

    async def close_all(self, but: Sequence[SinkWorker] = (), seconds: float = math.inf) -> None:
        """Let the open sinks write what they have, and wait until they have closed. `seconds` is as for `drain`."""
        leaving = [worker for worker in self._open if worker not in but]
        for worker in leaving:
            worker.finish()
        async with bare_nursery() as nursery:
            for worker in leaving:
                nursery.start_soon(worker.drain, seconds)
        self._open = [worker for worker in self._open if worker not in leaving]

    def give_up_at(self, deadline: float) -> None:
        self._deadline = min(self._deadline, deadline)
        for worker in self._open:
            worker.give_up_at(deadline)

    def note_state(self, state: StateChanged) -> None:
        if state != self._state:
            self._state = state
            for worker in (*self._waiting, *self._open):
                worker.sink.listen(state)

    async def _run(self, worker: SinkWorker) -> None:
        try:
            await worker.run(self._tries_again)
        except BackendError as failure:
            self._on_failure(failure)
