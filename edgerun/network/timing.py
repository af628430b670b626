"""Comparing ways to run a model by how long one request takes."""

import statistics
import time
from collections.abc import Callable, Mapping

_PAUSE_SECONDS = 0.01  # Between turns, for the threads of the one before to stop spinning.


def median_seconds(runs: Mapping[str, Callable[[], object]], seconds: float, rounds: int) -> dict[str, float]:
    """Call each for about `seconds` in all. They take turns, so that heat and other programs slow them alike."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            time.sleep(_PAUSE_SECONDS)
            run()  # This one wakes threads and fills caches.
            turn: list[float] = []
            end = time.perf_counter() + seconds / rounds
            while (start := time.perf_counter()) < end or not turn:
                run()
                turn.append(time.perf_counter() - start)
            times[name] += turn
    return {name: statistics.median(found) for name, found in times.items()}
