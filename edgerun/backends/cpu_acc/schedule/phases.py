"""Grouping steps into phases, and dividing each phase among threads.

A phase is one step, or several that run in bands (see `bands.py`). Its threads meet only at its end: each computes a
strip of the outputs with all that the strip needs. So a few rows are computed twice, and the bits never depend on the
number of threads.

The constants of the cost model are estimates that were chosen on x86 servers, and not measured on Arm; see
`core_model.py`. They only have to rank the choices. "The cache" is the level-2 cache of one core.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernels.parts.kernel import Span
from edgerun.backends.cpu_acc.schedule.bands import Call, band_calls, ring_rows, share, strip_rows
from edgerun.backends.cpu_acc.schedule.steps import LayerCode
from edgerun.graph import Tensor
from edgerun.integers import ceil_div

_BARRIER_CYCLES = 2500  # For the threads to start a phase, and to meet at its end.
_CALL_CYCLES = 60  # For entering a kernel and reading its operand table.
_MISS_CYCLES_PER_BYTE = 0.25  # For data that is not in the cache.
_RELOAD_CYCLES_PER_BYTE = 1 / 32  # For weights that each band reads again from the cache.

# Misses begin when the data in use fills this fraction of the cache, and reach 100% one cache size later.
_MISS_FREE_CACHE_FRACTION = 0.5
_MIN_MISS_RATE = 0.05  # The fraction of the bytes that miss however little is in use.
_BAND_CACHE_FRACTION = 0.45  # What one band of a group may fill, with the group's weights.
_SLICE_CACHE_FRACTION = 0.4  # What the rows of one call of a lone step may fill.
_HALO_ROWS = 3  # The rows that a ring is taken to hold beyond a band, for the windows that read it.

_MAX_STEPS_IN_PHASE = 12  # This bounds the search, and with it the compile time.
_MAX_RING_ROWS = 1 << 15  # Past this, the multiplication that wraps a ring's rows would be inexact.


@dataclass(frozen=True)
class Phase:
    """The work between two meetings of the threads."""

    chunks: list[list[Call]]  # The calls of each thread.
    # The tensors that never leave the phase, and how many of their rows each thread keeps in a ring buffer.
    rings: dict[Tensor, int] = field(default_factory=dict)


class _Option(NamedTuple):
    """One way to run some steps as a phase. Only the options that are chosen get built, since that is slow."""

    first_step: int
    cycles: float
    build: Callable[[], Phase]


class _Division(NamedTuple):
    """One way to divide a lone step among threads."""

    cycles: float
    calls: list[Call]  # One for each thread.


def schedule(
    steps: Sequence[LayerCode], ringed: Collection[Tensor], results: Collection[Tensor], cache_bytes: int, threads: int
) -> list[Phase]:
    """Cut `steps` into the phases that are estimated to take the fewest cycles, by dynamic programming.

    `ringed` are the tensors that may be kept in ring buffers, and `results` those that are read after the last step.
    """
    planner = _Planner(steps, ringed, results, cache_bytes, threads)
    least_cycles: list[float] = [0]  # Entry n is for running the first n steps.
    last_phase: dict[int, _Option] = {}  # Entry n is the last phase of that best way to run them.

    def total_cycles(option: _Option) -> float:
        return least_cycles[option.first_step] + option.cycles

    for stop in range(1, len(steps) + 1):
        last_phase[stop] = min(planner.phases_ending_at(stop), key=total_cycles)
        least_cycles.append(total_cycles(last_phase[stop]))

    phases = []
    stop = len(steps)
    while stop:
        phases.append(last_phase[stop].build())
        stop = last_phase[stop].first_step
    return phases[::-1]


class _Planner:
    """Lists the ways to run consecutive steps as one phase, and estimates the cycles of each."""

    def __init__(
        self,
        steps: Sequence[LayerCode],
        ringed: Collection[Tensor],
        results: Collection[Tensor],
        cache_bytes: int,
        threads: int,
    ) -> None:
        self._steps = steps
        self._ringed = ringed
        self._cache_bytes = cache_bytes
        self._threads = threads
        self._first_use: dict[Tensor, int] = {}
        self._last_use: dict[Tensor, int] = {}
        for number, step in enumerate(steps):
            for x in (step.writes, *(read.owner for read in step.reads)):
                self._first_use.setdefault(x, number)
                self._last_use[x] = number
        for x in results:
            self._last_use[x] = len(steps)

    def phases_ending_at(self, stop: int) -> Iterator[_Option]:
        """Yield the options for a phase whose last step is the one before `stop`."""
        yield self._alone(stop - 1)
        earliest = max(stop - _MAX_STEPS_IN_PHASE, 0)
        for start in reversed(range(earliest, stop - 1)):
            if not _can_run_in_bands(self._steps[start:stop]):
                break
            yield from self._in_bands(start, stop)

    def _miss_cycles(self, traffic_bytes: float, resident_bytes: float) -> float:
        """Estimate the cost of passing `traffic_bytes` through a cache in which `resident_bytes` have to stay."""
        fullness = (traffic_bytes + resident_bytes) / self._cache_bytes
        miss_rate = min(max(fullness - _MISS_FREE_CACHE_FRACTION, _MIN_MISS_RATE), 1)
        return traffic_bytes * _MISS_CYCLES_PER_BYTE * miss_rate

    def _alone(self, number: int) -> _Option:
        """Return the best way to run one step as a phase of its own."""
        step = self._steps[number]
        input_bytes = sum(x.type.nbytes for x in step.layer.inputs if x.data is None)
        traffic_bytes = input_bytes + step.layer.output.type.nbytes

        divisions = [self._undivided(step, traffic_bytes)]
        if self._threads > 1 and step.work.rows // step.work.granule > 1:
            divisions.append(self._divided_by_rows(step, traffic_bytes))
        if self._threads > 1 and step.work.parts > 1:
            divisions.append(self._divided_by_parts(step, traffic_bytes))
        best = min(divisions, key=lambda division: division.cycles)

        def build() -> Phase:
            return Phase([self._sliced_to_fit_cache(call, traffic_bytes) for call in best.calls])

        return _Option(number, best.cycles + _CALL_CYCLES, build)

    def _undivided(self, step: LayerCode, traffic_bytes: int) -> _Division:
        work = step.work
        weight_bytes = step.constant_bytes
        cycles = work.cycles + self._miss_cycles(traffic_bytes, weight_bytes) + weight_bytes * _MISS_CYCLES_PER_BYTE
        return _Division(cycles, [Call(step, (0, work.rows), (0, work.parts))])

    def _divided_by_rows(self, step: LayerCode, traffic_bytes: int) -> _Division:
        """Give each thread some of the rows, for which it reads all of the weights."""
        work = step.work
        weight_bytes = step.constant_bytes
        granules = work.rows // work.granule
        threads = min(self._threads, granules)
        slowest_thread_cycles = work.cycles * ceil_div(granules, threads) / granules
        traffic_cycles = self._miss_cycles(traffic_bytes / threads, weight_bytes)
        cycles = slowest_thread_cycles + traffic_cycles + weight_bytes * _MISS_CYCLES_PER_BYTE + _BARRIER_CYCLES
        calls = [Call(step, rows, (0, work.parts)) for rows in divide_rows((0, work.rows), work.granule, threads)]
        return _Division(cycles, calls)

    def _divided_by_parts(self, step: LayerCode, traffic_bytes: int) -> _Division:
        """Give each thread some of the parts. It reads only its own weights, but all the input that others wrote."""
        work = step.work
        threads = min(self._threads, work.parts)
        slowest_thread_cycles = work.cycles * ceil_div(work.parts, threads) / work.parts
        missed_bytes = traffic_bytes + step.constant_bytes / threads
        cycles = slowest_thread_cycles + missed_bytes * _MISS_CYCLES_PER_BYTE + _BARRIER_CYCLES
        calls = [Call(step, (0, work.rows), share(work.parts, thread, threads)) for thread in range(threads)]
        return _Division(cycles, calls)

    def _sliced_to_fit_cache(self, call: Call, step_traffic_bytes: int) -> list[Call]:
        """Cut a call into slices whose rows stay in the cache while each of its parts passes over them."""
        step = call.step
        rows = call.rows[1] - call.rows[0]
        parts = call.parts[1] - call.parts[0]
        traffic_bytes = step_traffic_bytes * rows / step.work.rows
        slices = math.ceil(traffic_bytes / (_SLICE_CACHE_FRACTION * self._cache_bytes))
        slices = min(slices, rows // step.work.granule)
        # Every slice reads the weights again. Without slices, every part but the first reads the rows again.
        if slices * step.constant_bytes > traffic_bytes * (parts - 1):
            return [call]
        return [Call(step, span, call.parts) for span in divide_rows(call.rows, step.work.granule, slices)]

    def _in_bands(self, start: int, stop: int) -> Iterator[_Option]:
        """Yield the ways to run these steps in bands: on one thread, and on all. There are none if no band fits."""
        group = self._group(start, stop)
        room_bytes = _BAND_CACHE_FRACTION * self._cache_bytes - group.weight_bytes - group.halo_bytes
        if room_bytes <= 0:
            return
        row_counts = [step.work.rows for step in group.steps]
        thread_counts = [1]
        if 1 < self._threads <= min(row_counts):
            thread_counts.append(self._threads)
        for threads in thread_counts:
            bands = math.ceil(group.internal_bytes / threads / room_bytes)
            bands = min(max(bands, 1), max(row_counts))
            yield _Option(start, self._banded_cycles(group, bands, threads), partial(group.phase, bands, threads))

    def _group(self, start: int, stop: int) -> "_Group":
        steps = self._steps[start:stop]
        written = {step.writes for step in steps}
        read = {read.owner for step in steps for read in step.reads}
        internal = {x for x in written if start <= self._first_use[x] and self._last_use[x] < stop}
        rings = [x for x in internal if x in self._ringed]
        return _Group(
            steps=steps,
            kept=written - internal,
            rings=rings,
            internal_bytes=sum(x.type.nbytes for x in internal),
            external_bytes=sum(x.type.nbytes for x in (read | written) - internal),
            weight_bytes=sum(step.constant_bytes for step in steps),
            halo_bytes=sum(_HALO_ROWS * x.type.nbytes / x.shape[1] for x in rings),
        )

    def _banded_cycles(self, group: "_Group", bands: int, threads: int) -> float:
        # A strip in the middle overlaps two others, so its thread has the most to do.
        rows = strip_rows(group.steps, group.kept, threads // 2, threads)
        compute_cycles = sum(step.work.cycles * (stop - start) / step.work.rows for step, (start, stop) in rows.items())

        resident_bytes = group.weight_bytes + group.halo_bytes + group.internal_bytes / threads / bands
        traffic_cycles = self._miss_cycles(group.external_bytes / threads, resident_bytes)

        cycles_per_band = len(group.steps) * _CALL_CYCLES + group.weight_bytes * _RELOAD_CYCLES_PER_BYTE
        overhead_cycles = group.weight_bytes * _MISS_CYCLES_PER_BYTE + bands * cycles_per_band
        barrier_cycles = _BARRIER_CYCLES if threads > 1 else 0
        return compute_cycles + traffic_cycles + overhead_cycles + barrier_cycles


class _Group(NamedTuple):
    """Consecutive steps that might run in bands, and the memory that they use."""

    steps: Sequence[LayerCode]
    kept: set[Tensor]  # The tensors that these steps write and others use.
    rings: list[Tensor]  # The tensors that only these steps use, and that may be ring buffers.
    internal_bytes: int  # Of all the tensors that only these steps use.
    external_bytes: int  # Of the tensors that they share with other steps.
    weight_bytes: int
    halo_bytes: float  # What the rings hold beyond one band.

    def phase(self, bands: int, threads: int) -> Phase:
        chunks = []
        ring_sizes = dict.fromkeys(self.rings, 0)
        for thread in range(threads):
            rows = strip_rows(self.steps, self.kept, thread, threads)
            calls = list(band_calls(rows, self.kept, bands))
            chunks.append(calls)
            for x, size in ring_rows(calls, self.rings).items():
                ring_sizes[x] = max(ring_sizes[x], size)
        return Phase(chunks, ring_sizes)


def _can_run_in_bands(steps: Sequence[LayerCode]) -> bool:
    """Return whether every step goes row by row, and reads only known rows of what the others write."""
    written = {step.writes for step in steps}
    for step in steps:
        if not step.streams or step.work.rows >= _MAX_RING_ROWS:
            return False
        if any(read.reach is None and read.owner in written for read in step.reads):
            return False
    return True


def divide_rows(rows: Span, granule: int, count: int) -> list[Span]:
    """Cut `rows` into `count` ranges of whole granules. The last also takes any rows that are left over."""
    start, stop = rows
    granules = (stop - start) // granule
    starts = [start + share(granules, index, count)[0] * granule for index in range(count)]
    return list(pairwise([*starts, stop]))
