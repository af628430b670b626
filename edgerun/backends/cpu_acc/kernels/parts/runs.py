"""Vectors that are put together from several places in memory, so that narrow tensors still fill every lane.

A list of runs describes such a vector by index, and so serves for every operand of a layer whatever its strides. Two
pixels of three channels might lie in a vector of eight lanes like this:

    [Run((y, x, 0), count=3, lanes=4), Run((y, x + 1, 0), count=3, lanes=4)]    r g b . r g b .
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernels.parts.kernel import Operand
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import BOOL, Index, Value, concat
from edgerun.integers import previous_power_of_two

_MIN_PIECES_TO_SHUFFLE = 3  # Fewer are loaded one by one.


@dataclass(slots=True)
class Run:
    """A run of `count` elements along the last axis, from `index` on, which take the first `count` of `lanes` lanes."""

    index: tuple[Index, ...]
    count: int
    lanes: int

    def cut(self, start: int, stop: int) -> "Run":
        """Return the part of the run that lies in these of its lanes."""
        lanes = stop - start
        if start >= self.count:
            return gap(lanes)
        index = (*self.index[:-1], self.index[-1] + start)
        return Run(index, min(self.count - start, lanes), lanes)


def gap(lanes: int) -> Run:
    """Return a run that takes up lanes but has no elements."""
    return Run((), 0, lanes)


def single_lanes(runs: Sequence[Run]) -> list[Run]:
    """Cut runs into one for each lane."""
    return [run.cut(lane, lane + 1) for run in runs for lane in range(run.lanes)]


def chunks(runs: Sequence[Run], lanes: int) -> Iterator[list[Run]]:
    """Regroup runs into lists of `lanes` lanes each, cutting those that lie across two. The last may have fewer."""
    chunk = []
    room = lanes
    for run in runs:
        start = 0
        while start < run.lanes:
            taken = min(room, run.lanes - start)
            chunk.append(run if taken == run.lanes else run.cut(start, start + taken))
            start += taken
            room -= taken
            if not room:
                yield chunk
                chunk = []
                room = lanes
    if chunk:
        yield chunk


def load_runs(operand: Operand, runs: Sequence[Run], fill: float = 0) -> Value:
    """Load the runs side by side. The lanes of a gap hold `fill`, and other spare lanes may hold anything."""
    return concat([_load_vector(operand, chunk, fill) for chunk in chunks(runs, _vector_lanes(operand))])


def store_runs(operand: Operand, runs: Sequence[Run], value: Value) -> None:
    """Store the lanes of `value` that hold elements of the runs."""
    start = 0
    for chunk in chunks(runs, _vector_lanes(operand)):
        for piece in _pieces(operand, chunk):
            if piece.size:
                piece.pointer.store(value[start : start + piece.size])
            start += piece.lanes


def _vector_lanes(operand: Operand) -> int:
    return operand.pointer.function.target.vector_bytes // operand.pointer.dtype.itemsize


class _Piece(NamedTuple):
    """A piece of `size` elements that are contiguous in memory, and take the first `size` of `lanes` lanes."""

    pointer: Pointer
    size: int
    lanes: int

    def is_followed_by(self, pointer: Pointer) -> bool:
        """Return whether the element at `pointer` would come next, both in memory and in the vector."""
        end = self.pointer.offset + self.size * pointer.dtype.itemsize
        return self.size == self.lanes and pointer.base == self.pointer.base and pointer.offset == end

    def load(self) -> Value:
        if not self.size:
            return self.pointer.function.constant(0, self.pointer.dtype, self.lanes)
        return self.pointer.load(self.lanes, self.size)


def _pieces(operand: Operand, runs: Sequence[Run]) -> list[_Piece]:
    """Find the runs in the operand's memory, and merge those that follow one another there."""
    if operand.strides[-1] != 1 and any(run.count > 1 for run in runs):
        runs = single_lanes(runs)
    pieces: list[_Piece] = []
    for run in runs:
        pointer = operand.at(*run.index)
        if pieces and (not run.count or pieces[-1].is_followed_by(pointer)):
            last = pieces[-1]
            pieces[-1] = _Piece(last.pointer, last.size + run.count, last.lanes + run.lanes)
        else:
            pieces.append(_Piece(pointer, run.count, run.lanes))
    return pieces


def _load_vector(operand: Operand, runs: Sequence[Run], fill: float) -> Value:
    """Load runs that fill at most one of the target's vectors."""
    if fill and any(not run.count for run in runs):
        is_present = [run.count > 0 for run in runs for _ in range(run.lanes)]
        return operand.pointer.function.constant(is_present, BOOL).select(_load_vector(operand, runs, 0), fill)

    broadcasts_last_axis = operand.shape[-1] == 1 or operand.strides[-1] == 0
    if broadcasts_last_axis and any(run.count > 1 for run in runs):
        one_of_each = _load_vector(operand, [Run(run.index, min(run.count, 1), 1) for run in runs], 0)
        return one_of_each.shuffle(number for number, run in enumerate(runs) for _ in range(run.lanes))

    pieces = _pieces(operand, runs)
    first = pieces[0]
    if first.size and all(piece == first for piece in pieces):
        return first.load().repeat(first.lanes * len(pieces))
    shuffled = _load_across_gaps(pieces, _vector_lanes(operand))
    if shuffled is not None:
        return shuffled
    return concat([piece.load() for piece in pieces])


def _load_across_gaps(pieces: Sequence[_Piece], vector_lanes: int) -> Value | None:
    """Load many short pieces with a few wide loads, gaps and all, and shuffle the wanted elements together.

    Return None if the pieces are too few or too scattered for that to be quicker.
    """
    origin = pieces[0].pointer
    if len(pieces) < _MIN_PIECES_TO_SHUFFLE:
        return None
    if any(piece.pointer.base != origin.base or piece.size < piece.lanes for piece in pieces):
        return None

    positions: list[int] = []  # Of each lane's element, counted from `origin`.
    for piece in pieces:
        start = (piece.pointer.offset - origin.offset) // origin.dtype.itemsize
        positions += range(start, start + piece.size)
    extent = max(positions) + 1 - min(positions)
    load_width = min(previous_power_of_two(extent), vector_lanes)
    load_starts = _covering_loads(positions, load_width)
    if len(load_starts) > max(len(pieces) // 2, 2):
        return None

    # Merge in one load at a time. `picks` says which lane of `merged` holds the element for each lane of the result.
    lanes = max(load_width, len(positions))
    merged = (origin + load_starts[0]).load(load_width).repeat(lanes)
    picks = [(position - load_starts[0]) % load_width for position in positions]
    for start in load_starts[1:]:
        for lane, position in enumerate(positions):
            if start <= position < start + load_width:
                picks[lane] = lanes + position - start
        loaded = (origin + start).load(load_width).repeat(lanes)
        merged = merged.shuffle(picks, loaded).repeat(lanes)
        picks = list(range(len(positions)))
    return merged.shuffle(picks)


def _covering_loads(positions: Sequence[int], width: int) -> list[int]:
    """Return the starts of the fewest loads of `width` that cover `positions` and read nothing past the last."""
    last_start = max(positions) + 1 - width
    starts: list[int] = []
    for position in sorted(positions):
        if not starts or position >= starts[-1] + width:
            starts.append(min(position, last_start))
    return starts
