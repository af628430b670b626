"""Records on their way from the pipelines to the program that opened the deployment."""

import itertools
from collections import Counter, defaultdict, deque

import msgspec
import trio

from edgerun.pipeline.frame import Record
from edgerun.pipeline.records import encode

CAPACITY = 256  # Records of each pipeline.


class Mailbox:
    """A queue for each pipeline, so that a camera cannot push out a file's records."""

    def __init__(self) -> None:
        self._queues: defaultdict[str, deque[tuple[int, Record]]] = defaultdict(deque)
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
            self._lost[pipeline] += 1 + queue.popleft()[1].get("dropped", 0)
        queue.append((next(self._arrivals), record))
        self._notify()

    async def get(self) -> Record | None:
        """A copy of the oldest record, since the sinks may still be writing it. None once closed and empty."""
        await trio.lowlevel.checkpoint()
        while not (heads := [(queue[0][0], name) for name, queue in self._queues.items() if queue]):
            if self._closed:
                return None
            await self._changed.wait()
        _, pipeline = min(heads)
        record = msgspec.json.decode(encode(self._queues[pipeline].popleft()[1]))
        if lost := self._lost.pop(pipeline, 0):
            record["dropped"] = record.get("dropped", 0) + lost
        self._notify()
        return record

    def _notify(self) -> None:
        self._changed.set()
        self._changed = trio.Event()
