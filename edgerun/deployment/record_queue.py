"""Records on their way from the pipelines to the program that opened the deployment."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
import trio

from edgerun.pipeline.frame import Item
from edgerun.vision.records import Record, encode

CAPACITY = 256  # Records of each pipeline.


class _Entry(NamedTuple):
    """One record that waits."""

    arrival: int
    dropped: int  # The frames that were lost just before it.
    json: bytes  # Far smaller than the record, and a copy that the sinks are not reading.


class RecordQueue:
    """Holds records until the program takes them. Each pipeline has a queue, so no camera pushes out a file's."""

    def __init__(self) -> None:
        self._queues: defaultdict[str, deque[_Entry]] = defaultdict(deque)
        self._arrivals = itertools.count()
        self._lost: Counter[str] = Counter()  # Frames, since the last record that was taken.
        self._has_reader: bool | None = None  # Not known at first.
        self._exempt_frames: Mapping[str, int] = {}
        self._closed = False
        self._changed = trio.Event()

    def expect_reader(self) -> None:
        self._has_reader = True

    def abandon(self) -> None:
        """Nobody will read, so nothing waits and nothing more is kept."""
        self._has_reader = False
        self._notify()

    def close(self) -> None:
        self._closed = True
        self._notify()

    @contextmanager
    def exempting(self, frames: Mapping[str, int]) -> Iterator[None]:
        """Within the block, the first so many frames of each pipeline do not wait for room.

        A reload waits for the frames in flight, and the program that should read them may be waiting for the reload.
        """
        self._exempt_frames = frames
        self._notify()
        try:
            yield
        finally:
            self._exempt_frames = {}

    async def put(self, pipeline: str, item: Item, may_drop: bool) -> None:
        queue = self._queues[pipeline]
        while self._has_reader and not may_drop and len(queue) >= CAPACITY:
            if item.number < self._exempt_frames.get(pipeline, 0):
                break
            await self._changed.wait()
        if self._has_reader is False:
            return
        if len(queue) >= CAPACITY and (may_drop or not self._has_reader):
            self._lost[pipeline] += 1 + queue.popleft().dropped
        queue.append(_Entry(next(self._arrivals), item.dropped, encode(item.record)))
        self._notify()

    async def get(self) -> Record | None:
        """Return the oldest record, which is the caller's to keep, or None once the queue is closed and empty."""
        await trio.lowlevel.checkpoint()
        while not (heads := [(queue[0].arrival, name) for name, queue in self._queues.items() if queue]):
            if self._closed:
                return None
            await self._changed.wait()
        _, pipeline = min(heads)
        entry = self._queues[pipeline].popleft()
        record = msgspec.json.decode(entry.json)
        if lost := self._lost.pop(pipeline, 0):
            record["dropped"] = entry.dropped + lost
        self._notify()
        return record

    def _notify(self) -> None:
        self._changed.set()
        self._changed = trio.Event()
