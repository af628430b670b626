"""What the engine has been doing."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

_WINDOW = 1024  # Requests.


@dataclass(frozen=True, slots=True)
class Percentiles:
    """In seconds, over a model's latest 1024 completed requests."""

    p50: float
    p95: float
    p99: float


def percentiles(seconds: Iterable[float]) -> Percentiles:
    return Percentiles(*np.percentile(list(seconds) or [0], [50, 95, 99]).tolist())


@dataclass(frozen=True, slots=True)
class ModelStatistics:
    completed: int
    dropped: int  # Late or cancelled.
    failed: int
    queue: Percentiles  # Time spent waiting, before and between stages.
    run: Percentiles


@dataclass(frozen=True, slots=True)
class DeviceStatistics:
    workers: int
    busy_seconds: float  # Summed over the workers.
    utilisation: float  # From 0 to 1, since the workers started.


@dataclass(frozen=True, slots=True)
class Statistics:
    models: Mapping[str, ModelStatistics]
    devices: Mapping[str, DeviceStatistics]


class Tally:
    """The running counts behind `ModelStatistics`."""

    def __init__(self) -> None:
        self.completed = self.dropped = self.failed = 0
        self._queue: deque[float] = deque(maxlen=_WINDOW)
        self._run: deque[float] = deque(maxlen=_WINDOW)

    def complete(self, total_seconds: float, run_seconds: float) -> None:
        self.completed += 1
        self._queue.append(total_seconds - run_seconds)
        self._run.append(run_seconds)

    def freeze(self) -> ModelStatistics:
        return ModelStatistics(
            self.completed, self.dropped, self.failed, percentiles(self._queue), percentiles(self._run)
        )
