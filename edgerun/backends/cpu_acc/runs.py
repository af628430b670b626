"""Vectors that are put together from several stretches of memory, so that narrow tensors still fill every lane."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernel import Operand
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import BOOL, Index, Value, concat


@dataclass(slots=True)
class Run:
    """`count` elements along the last axis, from `index` on, in the first of `lanes` lanes."""

    index: tuple[Index, ...]
    count: int
    lanes: int

    def cut(self, start: int, stop: int) -> "Run":
        count = min(max(self.count - start, 0), stop - start)
        return Run((*self.index[:-1], self.index[-1] + start) if count else (), count, stop - start)


def gap(lanes: int) -> Run:
    return Run((), 0, lanes)


def next_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


def chunks(runs: Sequence[Run], lanes: int) -> Iterator[list[Run]]:
    """Regroup into lists of `lanes` lanes each; the last may have fewer."""
    chunk, room = [], lanes
    for run in runs:
        start = 0
        while start < run.lanes:
            taken = min(room, run.lanes - start)
            chunk.append(run if taken == run.lanes else run.cut(start, start + taken))
            start, room = start + taken, room - taken
            if not room:
                yield chunk
                chunk, room = [], lanes
    if chunk:
        yield chunk


class _Stretch(NamedTuple):
    pointer: Pointer
    size: int
    lanes: int


def _stretches(operand: Operand, runs: Sequence[Run]) -> list[_Stretch]:
    """Runs as contiguous memory, with neighbours merged."""
    if operand.strides[-1] != 1 and any(run.count > 1 for run in runs):
        runs = [run.cut(i, i + 1) for run in runs for i in range(run.lanes)]
    found: list[_Stretch] = []
    for run in runs:
        stretch = _Stretch(operand.at(*run.index), run.count, run.lanes)
        if found and (not run.count or _continues(found[-1], stretch.pointer)):
            last = found.pop()
            stretch = _Stretch(last.pointer, last.size + run.count, last.lanes + run.lanes)
        found.append(stretch)
    return found


def _continues(last: _Stretch, pointer: Pointer) -> bool:
    end = last.pointer.offset + last.size * pointer.dtype.itemsize
    return last.size == last.lanes and (pointer.base, pointer.offset) == (last.pointer.base, end)


def _vector_lanes(operand: Operand) -> int:
    return operand.pointer.function.target.vector_bytes // operand.pointer.dtype.itemsize


def load_runs(operand: Operand, runs: Sequence[Run], fill: float = 0) -> Value:
    """The runs side by side. A run with no elements holds `fill`; other spare lanes hold anything."""
    return concat([_load_vector(operand, chunk, fill) for chunk in chunks(runs, _vector_lanes(operand))])


def _load_vector(operand: Operand, runs: Sequence[Run], fill: float) -> Value:
    f, dtype = operand.pointer.function, operand.pointer.dtype
    if fill and any(not run.count for run in runs):
        present = f.constant([run.count > 0 for run in runs for _ in range(run.lanes)], BOOL)
        return present.select(_load_vector(operand, runs, 0), fill)
    if (operand.shape[-1] == 1 or operand.strides[-1] == 0) and any(run.count > 1 for run in runs):
        firsts = _load_vector(operand, [Run(run.index, min(run.count, 1), 1) for run in runs], 0)
        return firsts.shuffle(i for i, run in enumerate(runs) for _ in range(run.lanes))
    stretches = _stretches(operand, runs)
    if all(stretch == stretches[0] for stretch in stretches) and stretches[0].size:
        return stretches[0].pointer.load(stretches[0].lanes, stretches[0].size).repeat(sum(s.lanes for s in stretches))
    if (picked := _load_across_gaps(stretches, _vector_lanes(operand))) is not None:
        return picked
    return concat([s.pointer.load(s.lanes, s.size) if s.size else f.constant(0, dtype, s.lanes) for s in stretches])


def _load_across_gaps(stretches: Sequence[_Stretch], lanes: int) -> Value | None:
    """Many short stretches that lie in a few clusters are quicker to load whole, gaps and all, and shuffle."""
    first = stretches[0].pointer
    if len(stretches) < 3 or any(s.pointer.base != first.base or s.size < s.lanes for s in stretches):
        return None
    places = [(s.pointer.offset - first.offset) // first.dtype.itemsize + i for s in stretches for i in range(s.size)]
    end = max(places) + 1
    width = min(1 << (end - min(places)).bit_length() - 1, lanes)
    windows: list[int] = []
    for place in sorted(places):
        if not windows or place >= windows[-1] + width:
            windows.append(min(place, end - width))
    if len(windows) > max(len(stretches) // 2, 2):
        return None
    size = max(width, len(places))
    found, picks = (first + windows[0]).load(width).repeat(size), [(place - windows[0]) % width for place in places]
    for start in windows[1:]:
        picks = [size + at - start if 0 <= at - start < width else pick for at, pick in zip(places, picks, strict=True)]
        found = found.shuffle(picks, (first + start).load(width).repeat(size)).repeat(size)
        picks = list(range(len(places)))
    return found.shuffle(picks)


def store_runs(operand: Operand, runs: Sequence[Run], value: Value) -> None:
    start = 0
    for chunk in chunks(runs, _vector_lanes(operand)):
        for stretch in _stretches(operand, chunk):
            if stretch.size:
                stretch.pointer.store(value[start : start + stretch.size])
            start += stretch.lanes
