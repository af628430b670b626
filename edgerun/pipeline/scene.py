"""What a pipeline has lately seen, and how fast it goes."""

import time
from collections import deque
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from edgerun.pipeline.frame import Item
from edgerun.vision.records import Record, best_label, listed, results_of

_RECENT_FRAMES = 400
_RATE_SECONDS = 5.0  # The rate and the latency are over this long, or over two frames if they are further apart.
_OUTAGE_PAUSES = 3  # A pause that is this many times the next longest is an outage, and no part of the rate...
_SHORTEST_OUTAGE = 1.0  # ...if it is also this many seconds.
_SHORTEST_BURST_PAUSE = 0.25  # Seconds. Shorter pauses between bursts hardly change the rate.
_STALE_SECONDS = 1.0  # After this long, a box may no longer be where its object is.


class Scene:
    """The latest record, in which what a skipped step last found still stands."""

    def __init__(self) -> None:
        self.item: Item | None = None
        self.objects: list[Record] = []
        self.results: Record = {}
        self.has_looked = False  # Whether any detector has run.
        self._valid_at: dict[object, float] = {}  # By model: when its boxes were last known to fit the picture.

    def update(self, item: Item, detectors: Sequence[str]) -> None:
        """`detectors` names the steps that find objects."""
        self.has_looked |= not item.unwritten.issuperset(detectors)
        for one in [*listed(item.record, "objects"), *(self.objects if item.still else ())]:
            self._valid_at[one.get("model")] = item.frame.clock
        standing = [one for one in self.objects if one.get("model") in item.unsearched]
        self.objects = listed(item.record, "objects") + standing
        self.results = {name: self.results[name] for name in item.unwritten & self.results.keys()} | results_of(
            item.record
        )
        self.item = item

    @property
    def objects_to_draw(self) -> list[Record]:
        """Those whose boxes still fit the picture."""
        now = self.item.frame.clock if self.item else 0
        return [one for one in self.objects if now - self._valid_at.get(one.get("model"), now) <= _STALE_SECONDS]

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

    def latencies(self) -> list[float]:
        return [one.latency for one in self if one.time >= self[-1].time - _RATE_SECONDS]

    def rate(self) -> float:
        """Return the frames a second since the latest outage. It falls while the next frame is overdue.

        Frames may come in bursts, so it is measured from the end of one of the longer pauses to the end of another.
        """
        pauses = [later.time - earlier.time for earlier, later in pairwise(self)]
        longest = sorted(pauses, reverse=True)
        for pause, next_longest in pairwise(longest[:2]):
            if pause > max(_OUTAGE_PAUSES * next_longest, _SHORTEST_OUTAGE):
                pauses = pauses[pauses.index(pause) + 1 :]
        if not pauses:
            return 0.0
        usual = sorted(pauses)[-2:][0]  # The longest pause that has happened more than once.
        ends = [i for i, pause in enumerate(pauses) if pause >= usual / 2]
        if usual < _SHORTEST_BURST_PAUSE or len(ends) < 2 or sum(pauses[ends[-1] + 1 :]) > usual:
            ends = list(range(-1, len(pauses)))  # They come steadily.
        times = list(accumulate(pauses, initial=0.0))
        last = times[ends[-1] + 1]
        first = next((i for i in reversed(ends) if last - times[i + 1] >= _RATE_SECONDS), ends[0])
        span = last - times[first + 1]
        overdue = max(time.monotonic() - self[-1].time - usual, 0)
        return (ends[-1] - first) / (span + overdue) if span else 0.0
