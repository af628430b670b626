"""What the engine has been doing."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from edgerun.errors import DeadlineExceeded

_WINDOW = 1024  # Requests.


@dataclass(frozen=True, slots=True)
class Percentiles:
    """Times in seconds, over a model's latest 1024 completed requests."""

    p50: float
    p95: float
    p99: float


def percentiles(seconds: Iterable[float]) -> Percentiles:
    return Percentiles(*np.percentile(list(seconds) or [0], [50, 95, 99]).tolist())


@dataclass(frozen=True, slots=True)
class ModelStatistics:
    """One network's requests and their times."""

    completed: int
    dropped: int  # Late or cancelled.
    failed: int
    queue: Percentiles  # Time spent waiting, before and between stages.
    run: Percentiles


@dataclass(frozen=True, slots=True)
class DeviceStatistics:
    """One device's workers and how busy they are."""

    workers: int
    busy_seconds: float  # Summed over the workers.
    utilisation: float  # From 0 to 1, since the workers started.


@dataclass(frozen=True, slots=True)
class Statistics:
    """A snapshot of an engine's networks and devices."""

    models: Mapping[str, ModelStatistics]
    devices: Mapping[str, DeviceStatistics]


class RequestCounts:
    """The running counts behind `ModelStatistics`."""

    def __init__(self) -> None:
        self.completed = 0
        self.dropped = 0
        self.failed = 0
        self._queue: deque[float] = deque(maxlen=_WINDOW)
        self._run: deque[float] = deque(maxlen=_WINDOW)

    def count(self, error: BaseException | None, total_seconds: float, run_seconds: float) -> None:
        """Count a request that has been answered."""
        if error is None:
            self.completed += 1
            self._queue.append(total_seconds - run_seconds)
            self._run.append(run_seconds)
        elif isinstance(error, DeadlineExceeded):
            self.dropped += 1
        else:
            self.failed += 1

    def freeze(self) -> ModelStatistics:
        return ModelStatistics(
            self.completed, self.dropped, self.failed, percentiles(self._queue), percentiles(self._run)
        )
