"""What a pipeline has lately seen, and how fast it goes."""

import statistics
import time
from collections import deque
from itertools import pairwise
from typing import NamedTuple

from edgerun.pipeline.frame import Item
from edgerun.vision.records import Record, best_label, listed, results_of

_RECENT_FRAMES = 100  # Latency is given over this many.
_RATE_SECONDS = 5.0  # And the rate over this long, or over two frames if they are further apart.
_OUTAGE_INTERVALS = 5  # A pause of this many usual intervals is an outage, and no part of the rate...
_SHORTEST_OUTAGE = 1.0  # ...if it is also this many seconds.


class Scene:
    """The latest record, in which what a skipped step last found still stands."""

    def __init__(self) -> None:
        self.item: Item | None = None
        self.objects: list[Record] = []
        self.results: Record = {}

    def update(self, item: Item) -> None:
        standing = [one for one in self.objects if one.get("model") in item.unsearched]
        self.objects = listed(item.record, "objects") + standing
        self.results = {name: self.results[name] for name in item.unwritten & self.results.keys()} | results_of(
            item.record
        )
        self.item = item

    @property
    def labels(self) -> list[str]:
        """Those of the objects, and the top classes of the whole frame."""
        classes = (label for label in map(best_label, self.results.values()) if label is not None)
        return [*(str(one.get("label")) for one in self.objects), *map(str, classes)]


class Delivery(NamedTuple):
    """One frame that was given a record."""

    time: float  # By the monotonic clock.
    latency: float  # Seconds since the frame arrived.


class Deliveries(deque[Delivery]):
    """The latest frames that were given a record."""

    def __init__(self) -> None:
        super().__init__(maxlen=_RECENT_FRAMES)

    def rate(self) -> float:
        """Return the frames a second since the latest outage. It falls while the next frame is overdue."""
        intervals = [later.time - earlier.time for earlier, later in pairwise(self)]
        if not intervals:
            return 0.0
        outage = max(_OUTAGE_INTERVALS * statistics.median(intervals), _SHORTEST_OUTAGE)
        count = 0
        span = 0.0
        for interval in reversed(intervals):
            if interval > outage or span >= _RATE_SECONDS:
                break
            count += 1
            span += interval
        overdue = max(time.monotonic() - self[-1].time - span / max(count, 1), 0)
        return count / (span + overdue) if span else 0.0
