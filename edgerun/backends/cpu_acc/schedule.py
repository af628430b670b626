"""Grouping steps into phases, and dividing each phase among threads.

A phase is one step, or several that run in bands. Its threads meet only at its end: each computes a strip of the
outputs with all that the strip needs, so a few rows are computed twice, and the bits never depend on the thread count.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from edgerun.backends.cpu_acc.bands import Call, band_calls, ring_rows, share, strip
from edgerun.backends.cpu_acc.steps import Step
from edgerun.graph import Tensor

# The cost model, in cycles. It only has to rank the choices.
_MEETING = 2500  # For the threads to start and end a phase.
_CALL = 60
_MISS_PER_BYTE = 0.25  # For data that does not fit the level-2 cache.
_RELOAD_PER_BYTE = 1 / 32  # For weights, which each band reads again.
_LONGEST_GROUP = 12
_MAX_ROWS = 1 << 15  # Past this, the multiplication that wraps a ring's rows would be inexact.


@dataclass(frozen=True)
class Phase:
    chunks: list[list[Call]]  # The calls of each thread.
    rings: dict[Tensor, int] = field(default_factory=dict)  # Rows kept, by each thread, of tensors that stay within.


Option = tuple[float, Callable[[], Phase]]  # Estimated cycles, and how to build the phase.


def schedule(
    steps: Sequence[Step], ringed: Collection[Tensor], results: Collection[Tensor], cache_bytes: int, threads: int
) -> list[Phase]:
    """The cheapest way to cut `steps` into phases."""
    planner = _Planner(steps, ringed, results, cache_bytes, threads)
    best: list[tuple[float, int, Callable[[], Phase]]] = [(0, 0, lambda: Phase([]))]
    for stop in range(1, len(steps) + 1):
        options = [(stop - 1, planner.single(steps[stop - 1]))]
        for start in reversed(range(max(stop - _LONGEST_GROUP, 0), stop - 1)):
            if not _can_band(steps[start:stop]):
                break
            options += [(start, option) for option in planner.banded(start, stop)]
        best.append(min(((best[i][0] + cost, i, build) for i, (cost, build) in options), key=lambda found: found[0]))
    phases, stop = [], len(steps)
    while stop:
        _, stop, build = best[stop]
        phases.append(build())
    return phases[::-1]


def _can_band(steps: Sequence[Step]) -> bool:
    written = {step.writes for step in steps}
    return all(
        step.streams and step.work.rows < _MAX_ROWS and all(reach or x not in written for x, reach in step.reads)
        for step in steps
    )


class _Planner:
    def __init__(
        self, steps: Sequence[Step], ringed: Collection[Tensor], results: Collection[Tensor], cache: int, threads: int
    ) -> None:
        self._steps, self._ringed, self._cache, self._threads = steps, ringed, cache, threads
        touches = [(x, i) for i, step in enumerate(steps) for x in (step.writes, *(x for x, _ in step.reads))]
        self._first, self._last = dict(reversed(touches)), dict(touches) | dict.fromkeys(results, len(steps))

    def _misses(self, traffic: float, resident: float) -> float:
        """For `traffic` bytes that pass through a cache in which `resident` bytes stay."""
        return traffic * _MISS_PER_BYTE * min(max((traffic + resident) / self._cache - 0.5, 0.05), 1)

    def single(self, step: Step) -> Option:
        work = step.work
        inputs = sum(x.type.nbytes for x in step.layer.inputs if x.data is None)
        traffic, weights = inputs + step.layer.output.type.nbytes, step.constant_bytes
        rows, parts = (0, work.rows), (0, work.parts)
        options = [(work.cycles + self._misses(traffic, weights) + weights * _MISS_PER_BYTE, [Call(step, rows, parts)])]
        if (count := min(self._threads, work.rows // work.granule)) > 1:
            units = work.rows // work.granule
            starts = [share(units, i, count)[0] * work.granule for i in range(count)] + [work.rows]
            cost = work.cycles * -(-units // count) / units + self._misses(traffic / count, weights)
            calls = [Call(step, (starts[i], starts[i + 1]), parts) for i in range(count)]
            options.append((cost + weights * _MISS_PER_BYTE + _MEETING, calls))
        if (count := min(self._threads, work.parts)) > 1:
            # Each thread reads all of the input, which the others wrote, but only its own weights.
            cost = work.cycles * -(-work.parts // count) / work.parts + (traffic + weights / count) * _MISS_PER_BYTE
            options.append((cost + _MEETING, [Call(step, rows, share(work.parts, i, count)) for i in range(count)]))
        cost, calls = min(options, key=lambda option: option[0])
        return cost + _CALL, lambda: Phase([self._sliced(call, traffic) for call in calls])

    def _sliced(self, call: Call, traffic: int) -> list[Call]:
        """Each part of a call passes over all its rows, so those had better stay in the cache."""
        step, (start, stop), (first, last) = call
        units, volume = (stop - start) // step.work.granule, traffic * (stop - start) / step.work.rows
        count = min(math.ceil(volume / (0.4 * self._cache)), units)
        if count * step.constant_bytes > volume * (last - first - 1):  # Reading the weights again would cost more.
            return [call]
        starts = [start + share(units, i, count)[0] * step.work.granule for i in range(count)] + [stop]
        return [call._replace(rows=rows) for rows in pairwise(starts)]

    def banded(self, start: int, stop: int) -> list[Option]:
        steps = self._steps[start:stop]
        written = {step.writes for step in steps}
        inner = {x for x in written if start <= self._first[x] and self._last[x] < stop}
        rings = [x for x in inner if x in self._ringed]
        outer = {x for step in steps for x, _ in step.reads} - inner | written - inner
        weights = sum(step.constant_bytes for step in steps)
        halos = sum(3 * x.type.nbytes / x.shape[1] for x in rings)
        room = 0.45 * self._cache - weights - halos
        options: list[Option] = []
        for threads in {1, self._threads} if room > 0 else ():
            volume = sum(x.type.nbytes for x in inner) / threads
            bands = min(max(math.ceil(volume / room), 1), max(step.work.rows for step in steps))
            rows = strip(steps, written - inner, threads // 2, threads)
            cost = sum(step.work.cycles * (b - a) / step.work.rows for step, (a, b) in rows.items())
            cost += self._misses(sum(x.type.nbytes for x in outer) / threads, weights + halos + volume / bands)
            cost += weights * _MISS_PER_BYTE + bands * (len(steps) * _CALL + weights * _RELOAD_PER_BYTE)
            if threads == 1 or min(step.work.rows for step in steps) >= threads:
                build = partial(_banded_phase, steps, written - inner, rings, bands, threads)
                options.append((cost + _MEETING * (threads > 1), build))
        return options


def _banded_phase(steps: Sequence[Step], kept: set[Tensor], rings: Sequence[Tensor], bands: int, threads: int) -> Phase:
    chunks = [list(band_calls(strip(steps, kept, i, threads), kept, bands)) for i in range(threads)]
    sizes = [ring_rows(calls, rings) for calls in chunks]
    return Phase(chunks, {x: max(size[x] for size in sizes) for x in rings})
