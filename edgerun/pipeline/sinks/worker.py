"""A sink on its own thread, behind a bounded queue."""

import contextlib
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import trio

from edgerun.actors.concurrency import HelperThread
from edgerun.errors import BackendError, EdgerunError
from edgerun.notices import Outage, log
from edgerun.pipeline.back_off import BackOff
from edgerun.pipeline.frame import Item
from edgerun.pipeline.notifications import Delivering
from edgerun.pipeline.sinks.base import Sink
from edgerun.pipeline.sinks.changes import Changes
from edgerun.pipeline.sinks.only import EventFilter
from edgerun.vision.records import listed

# A file's records are written in batches: nobody waits on them, and waking a thread costs as much as writing one.
_BATCH_SECONDS = 0.25
_LOSS_SECONDS = 60  # A sink counts as having a problem for this long after it has lost something.


class SinkWorker:
    """Runs one sink on a thread, and keeps the queue of what it has yet to write.

    A file waits for a slow sink, and ends if the sink fails. A camera does neither: what does not fit in the queue is
    counted as lost, and a sink that fails is tried again after a pause.
    """

    def __init__(self, sink: Sink[Any], pipeline: str) -> None:
        self.sink = sink
        self.written = 0
        self.seconds = 0.0  # Spent writing.
        self.closed = trio.Event()
        self.successor: SinkWorker | None = None  # The one that replaces it at a reload.
        self._pipeline = pipeline
        self._changes = Changes() if sink.config.emit == "changes" else None
        self._filter = None if sink.config.only is None else EventFilter(sink.config.only)
        self._queue: deque[Any] = deque()  # The event loop appends to it, and the sink's thread takes from it.
        self._arrived = trio.Event()
        self._batch_is_due = trio.Event()
        self._room = trio.lowlevel.ParkingLot()
        self._may_drop = False
        self._finished = trio.Event()
        self._scope = trio.CancelScope(shield=True)
        self._outage = Outage()
        self._failed_call: Callable[[], None] | None = None  # The one that began the outage.
        self._is_given_up = False
        self._missed = 0  # Records that never reached the sink. The event loop counts these...
        self._refused = 0  # ...and the sink's thread counts those for which it raised.
        self._latest_loss = (0, -math.inf)  # How many had been lost when that was last seen to rise, and when.

    @property
    def lost(self) -> int:
        return self._missed + self._refused + self.sink.lost

    @property
    def problem(self) -> str:
        if self.lost != self._latest_loss[0]:
            self._latest_loss = self.lost, trio.current_time()
        has_just_lost = self.lost and trio.current_time() - self._latest_loss[1] < _LOSS_SECONDS
        return self._outage.problem or self.sink.problem or (self._describe_losses() if has_just_lost else "")

    @property
    def is_finished(self) -> bool:
        return self._finished.is_set()

    @property
    def is_full(self) -> bool:
        return len(self._queue) >= self.sink.backlog

    def announce(self, item: Item) -> bool:
        """Tell the sink of the next item, and return whether that passes its `emit`."""
        has_changed = self._changes is not None and self._changes.is_new(item)
        events = listed(item.record, "events") if self._filter is None else self._filter.note(item)
        has_events = bool(item.record.get("events") if self._filter is None else events)
        is_chosen = has_changed or has_events or self.sink.config.emit == "frames"
        self.sink.listen(Delivering(item, is_chosen, events))
        return is_chosen

    def offer(self, item: Item, is_chosen: bool, may_drop: bool) -> None:
        """Queue the item. This never waits, so a cancellation cannot fall between one sink's copy and another's."""
        self._may_drop = may_drop
        if is_chosen and self._filter is not None:
            item = self._filter.narrowed(item)
        if (selected := self.sink.select(item, is_chosen)) is None:
            return
        if self.is_finished:
            self._missed += 1
        elif may_drop and self.is_full:
            if not (self._missed or self._outage.problem):
                log.warning("%s cannot keep up with the camera, so it will miss some records", self.sink.target)
            self._missed += 1
        else:
            self._queue.append(selected)
            self._arrived.set()
            if 2 * len(self._queue) >= self.sink.backlog:
                self._batch_is_due.set()

    async def wait_for_room(self) -> None:
        """Whoever may not drop calls this between offers, which is what bounds the queue."""
        while self.is_full:
            await self._room.park()

    def finish(self) -> None:
        """Say that nothing more will be offered."""
        self._finished.set()
        self._arrived.set()
        self._batch_is_due.set()

    async def drain(self, seconds: float) -> None:
        """After `finish`: wait until the sink has closed, or give up on it.

        A camera's sink has so many seconds in all. A file's is waited for as long as it writes a record in that time.
        """
        while not self.closed.is_set():
            written = self.written
            with trio.move_on_after(seconds):
                await self.closed.wait()
            if self._may_drop or self.written == written:
                self.give_up_at(trio.current_time())
                await self.closed.wait()

    def give_up_at(self, deadline: float) -> None:
        """Bound the wait for a sink that has hung, such as on a pipe that nobody reads."""
        self._scope.deadline = min(self._scope.deadline, deadline)

    async def run(self, tries_again: bool) -> None:
        """Write until `finish`, even if cancelled, so that all that was offered is written and the file is whole.

        Raise `BackendError` if the sink fails and is not to be tried again.
        """
        try:
            with self._scope:
                async with HelperThread("sink", exit_timeout=0) as thread:
                    await self._open_write_and_close(thread, tries_again)
        except Exception as error:
            raise BackendError(self._describe(error)) from error
        finally:
            self.closed.set()
        if self._scope.cancelled_caught:
            self._is_given_up = True
            log.warning("%s did not take its last records in time, and is left as it is", self.sink.target)
        if unwritten := len(self._queue):
            (self.successor or self)._missed += unwritten  # The status shows only the sinks that are in use.
            log.warning("%s: %d records were not written", self.sink.target, unwritten)

    async def _open_write_and_close(self, thread: HelperThread, tries_again: bool) -> None:
        back_off = BackOff() if tries_again else None
        try:
            await self._call(thread, self.sink.open, back_off)
            await self._write_all(thread, back_off)
        except Exception:
            with contextlib.suppress(Exception):  # It only follows from the first.
                await thread.call(self.sink.close)
            raise
        await self._call(thread, self.sink.close, back_off)

    async def _write_all(self, thread: HelperThread, back_off: BackOff | None) -> None:
        next_tick = trio.current_time() + self.sink.tick_seconds
        while True:
            with trio.move_on_at(next_tick):
                await self._arrived.wait()
            self._arrived = trio.Event()
            self._batch_is_due = trio.Event()
            is_last = self._finished.is_set()
            if self._queue:
                await self._call(thread, self._write_queued, back_off)
                self._room.unpark_all()
            if is_last:
                return
            if trio.current_time() >= next_tick:
                await self._call(thread, self.sink.tick, back_off)
                next_tick = trio.current_time() + self.sink.tick_seconds
            if not self._may_drop:
                with trio.move_on_after(_BATCH_SECONDS):
                    await self._batch_is_due.wait()

    async def _call(self, thread: HelperThread, function: Callable[[], None], back_off: BackOff | None) -> None:
        """Call a function of the sink's. With a `back_off`, go on trying until it works or the sink is finished."""
        while True:
            written = self.written
            is_last_try = self._finished.is_set()
            try:
                await thread.call(function)
            except Exception as error:
                if back_off is None or isinstance(error, BrokenPipeError):  # Nobody will read a closed pipe again.
                    raise
                self._failed_call = function
                problem = self._describe(error)
                self._outage.begin(
                    problem, f"{problem}; the camera goes on, and it is tried again", type(error).__name__
                )
                if is_last_try:
                    return
                with trio.move_on_after(back_off.after_failure()):
                    await self._finished.wait()
            else:
                has_worked = self.written > written or function != self._write_queued  # The queue may be empty.
                if has_worked and function == self._failed_call:
                    self._outage.end(f"{self.sink.target} is being written again")
                if back_off is not None and not self._outage.problem:
                    back_off.note_success()
                return

    def _write_queued(self) -> None:
        """On the sink's thread.

        What a disk had no room for stays in the queue; what the sink could not take does not.
        """
        start = time.perf_counter()
        try:
            for _ in range(len(self._queue)):
                if self._is_given_up:  # The rest count as lost, and a successor may be writing to the same place.
                    return
                try:
                    self.sink.write(self._queue[0])
                except Exception as error:
                    if not isinstance(error, OSError):
                        self._queue.popleft()
                        self._refused += 1
                    raise
                self._queue.popleft()
                self.written += 1
        finally:
            self.seconds += time.perf_counter() - start

    def _describe_losses(self) -> str:
        counts = Counter(records=self._missed + self._refused)
        counts[self.sink.lost_unit] += self.sink.lost
        losses = " and ".join(f"{count} {unit}" for unit, count in counts.items() if count)
        return f"{self.sink.target} has lost {losses}"

    def _describe(self, error: Exception) -> str:
        if isinstance(error, OSError):
            return f"cannot write {self.sink.target}: {error.strerror or error}"
        problem = str(error) if isinstance(error, EdgerunError) else repr(error)
        return f"pipeline {self._pipeline!r}, writing {self.sink.target}: {problem}"
