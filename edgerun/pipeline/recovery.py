"""How a camera goes on after a step has raised."""

import trio

from edgerun.errors import BackendError
from edgerun.notices import Outage
from edgerun.pipeline.back_off import BackOff
from edgerun.pipeline.frame import Item
from edgerun.vision.records import Record, listed

_MOST_KEPT_EVENTS = 1000  # Past this, the oldest go.


class Recovery:
    """Pauses a camera's pipeline after a failure, for longer each time. The source and the steps' memory go on.

    The frame that failed gets no record, and counts as dropped. The events that it had go into the next record.
    """

    def __init__(self, pipeline: str) -> None:
        self.failures = 0
        self._pipeline = pipeline
        self._outage = Outage()
        self._back_off = BackOff()
        self._resumes_at: float | None = None  # By trio's clock.
        self._first_after_pause = 0  # The number of the frame.
        self._lost_frames = 0
        self._events: list[Record] = []
        self._stopped = trio.Event()

    @property
    def problem(self) -> str:
        return self._outage.problem

    @property
    def is_pausing(self) -> bool:
        return self._resumes_at is not None

    def note_failure(self, failure: BackendError, number: int, frames_taken: int) -> None:
        """The frames that were in flight with the first to fail do not make the pause longer."""
        self.failures += 1
        self._outage.begin(str(failure), f"{failure}; trying again", kind=repr(type(failure.__cause__)))
        if number >= self._first_after_pause:
            self._first_after_pause = frames_taken
            self._resumes_at = trio.current_time() + self._back_off.after_failure()

    def keep_events_of(self, item: Item) -> None:
        self._lost_frames += 1 + item.dropped
        self._events = (self._events + item.events)[-_MOST_KEPT_EVENTS:]

    def note_delivery(self, item: Item) -> None:
        """Add to a record what the failed frames before it have left."""
        if self._lost_frames:
            item.dropped = item.record["dropped"] = item.dropped + self._lost_frames
            self._lost_frames = 0
        if self._events:
            item.record["events"] = [*self._events, *listed(item.record, "events")]
            self._events = []
        if item.number >= self._first_after_pause:
            self._back_off.note_success()
            if self._outage.problem:
                self._outage.end(f"pipeline {self._pipeline!r} is running again")

    async def pause(self) -> None:
        with trio.move_on_at(self._resumes_at or 0):
            await self._stopped.wait()
        self._resumes_at = None

    def stop(self) -> None:
        self._stopped.set()
