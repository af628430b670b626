"""Records on their way from the pipelines to the program that opened the deployment."""

import itertools
from collections import Counter, defaultdict, deque
from typing import NamedTuple

import msgspec
import trio

from edgerun.pipeline.frame import Record
from edgerun.pipeline.records import encode

CAPACITY = 256  # Records of each pipeline.


class _Letter(NamedTuple):
    arrival: int
    frames: int  # Its own, and those dropped before it.
    json: bytes  # Far smaller than the record, and a copy that the sinks are not reading.


class Mailbox:
    """A queue for each pipeline, so that a camera cannot push out a file's records."""

    def __init__(self) -> None:
        self._queues: defaultdict[str, deque[_Letter]] = defaultdict(deque)
        self._arrivals = itertools.count()
        self._lost: Counter[str] = Counter()  # Frames, since the last record that was taken.
        self._has_reader: bool | None = None  # Not known at first.
        self._closed, self._changed = False, trio.Event()

    def expect_reader(self) -> None:
        self._has_reader = True

    def abandon(self) -> None:
        """Nobody will read, so nothing waits and nothing more is kept."""
        self._has_reader = False
        self._notify()

    def close(self) -> None:
        self._closed = True
        self._notify()

    async def put(self, pipeline: str, record: Record, may_drop: bool) -> None:
        queue = self._queues[pipeline]
        while self._has_reader and not may_drop and len(queue) == CAPACITY:
            await self._changed.wait()
        if self._has_reader is False:
            return
        if len(queue) == CAPACITY:
            self._lost[pipeline] += queue.popleft().frames
        queue.append(_Letter(next(self._arrivals), 1 + record.get("dropped", 0), encode(record)))
        self._notify()

    async def get(self) -> Record | None:
        """The oldest record, which is the caller's to keep. None once closed and empty."""
        await trio.lowlevel.checkpoint()
        while not (heads := [(queue[0].arrival, name) for name, queue in self._queues.items() if queue]):
            if self._closed:
                return None
            await self._changed.wait()
        _, pipeline = min(heads)
        record = msgspec.json.decode(self._queues[pipeline].popleft().json)
        if lost := self._lost.pop(pipeline, 0):
            record["dropped"] = record.get("dropped", 0) + lost
        self._notify()
        return record

    def _notify(self) -> None:
        self._changed.set()
        self._changed = trio.Event()
