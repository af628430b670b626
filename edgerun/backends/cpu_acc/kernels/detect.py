"""Greedy non-maximum suppression, with no sorting: each detection costs two vector passes over its group's boxes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from edgerun.backends.cpu_acc.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.sweep import overlapping, previous_power_of_two
from edgerun.codegen import simd
from edgerun.codegen.function import Function, State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import F32, I32, I64, Index, Value
from edgerun.lowering.layers import Detect

_GONE = -math.inf  # The score of a box that is out of the running.


@generate.register
def detect(layer: Detect, k: Kernel) -> Work:
    _Detector(layer, k).generate()
    return Work(layer.scores.type.size / k.lanes() + 20 * layer.limit * layer.boxes.shape[1] / k.lanes())


class _Detector:
    def __init__(self, layer: Detect, k: Kernel) -> None:
        self.layer, self.f = layer, k.f
        self.groups, self.count = layer.scores.shape
        self.boxes, self.scores = k.operand(layer.boxes), k.operand(layer.scores)
        self.table = None if layer.table is None else k.operand(layer.table)
        self.output = k.operand(layer.output, readonly=False).pointer
        self.live = k.scratch(F32, self.groups * self.count)
        self.best, self.taken = k.scratch(F32, self.groups), k.scratch(I32, self.groups)

    def generate(self) -> None:
        f, layer, size = self.f, self.layer, self.layer.output.type.size
        for start in overlapping(f, size, _lanes(f, size)):
            (self.output + start).store(f.constant(0, F32, _lanes(f, size)))
        for group in f.range(0, self.groups):
            self._admit(group)
        state: State = {"found": f.index(0)}
        with f.repeat(state):
            score = _largest(f, self.groups, lambda start, lanes: (self.best + start).load(lanes))
            with f.when(score > _GONE, state):
                group = _first_equal(self.best, self.groups, score)
                box = _first_equal(self.live + group * self.count, self.count, score)
                corners = [self.boxes.at(i, box).load() for i in range(4)]
                self._report(state["found"] * layer.slots_per_box, corners, group, box, score)
                self._suppress(group, box, corners)
                state["found"] += 1
            state["again"] = (score > _GONE) & (state["found"] < layer.limit)
        (self.output + (size - 1)).store(state["found"].astype(F32))

    def _admit(self, group: Index) -> None:
        def eligible(start: Index, lanes: int) -> Value:
            scores = self.scores.at(group, start).load(lanes)
            return (scores >= self.layer.least_score).select(scores, _GONE)

        (self.best + group).store(self._rescore(group, eligible))
        (self.taken + group).store(self.f.constant(0, I32))

    def _suppress(self, group: Index, box: Index, corners: Sequence[Value]) -> None:
        live = self.live + group * self.count

        def surviving(start: Index, lanes: int) -> Value:
            others = [self.boxes.at(i, start).load(lanes) for i in range(4)]
            return (~_overlaps(corners, others, self.layer.most_overlap)).select((live + start).load(lanes), _GONE)

        (live + box).store(self.f.constant(_GONE, F32))
        best, taken = self._rescore(group, surviving), (self.taken + group).load() + 1
        (self.taken + group).store(taken)
        (self.best + group).store((taken < self.layer.limit_per_group).select(best, _GONE))

    def _rescore(self, group: Index, scores: Callable[[Index, int], Value]) -> Value:
        """Replace a group's live scores, and return the largest."""

        def replaced(start: Index, lanes: int) -> Value:
            values = scores(start, lanes)
            (self.live + group * self.count + start).store(values)
            return values

        return _largest(self.f, self.count, replaced)

    def _report(self, slot: Value, corners: Sequence[Value], group: Index, box: Index, score: Value) -> None:
        f, layer = self.f, self.layer
        if self.table is None:
            self._fill_slot(slot, corners, group, score)
            return
        classes = self.table.shape[1]
        last: State = {"class": f.index(-1), "score": f.constant(math.inf, F32)}
        for rank in f.range(0, min(layer.slots_per_box, classes), state=last):
            best: State = {"class": f.index(0), "score": f.constant(-math.inf, F32)}
            for i in f.range(0, classes, state=best):
                found = self.table.at(box, i).load().astype(F32)
                unused = (found < last["score"]) | (found.equals(last["score"]) & (last["class"] < i))
                better = unused & (found > best["score"])
                best["class"] = better.select(f.index(i), best["class"])
                best["score"] = better.select(found, best["score"])
            self._fill_slot(slot + rank, corners, best["class"], (best["score"] - layer.zero_point) * layer.scale)
            last.update(best)

    def _fill_slot(self, slot: Value, corners: Sequence[Value], label: Index, score: Value) -> None:
        slots = self.layer.output.type.size // 6
        for i, corner in enumerate(corners):
            (self.output + slot * 4 + i).store(corner)
        (self.output + 4 * slots + slot).store(self.f.index(label).astype(F32))
        (self.output + 5 * slots + slot).store(score)


def _lanes(f: Function, count: int) -> int:
    return min(f.target.lanes, previous_power_of_two(count))


def _largest(f: Function, count: int, values: Callable[[Index, int], Value]) -> Value:
    """`values(start, lanes)` gives some of the `count` values. It may be asked for one twice."""
    lanes = _lanes(f, count)
    state: State = {"most": f.constant(_GONE, F32, lanes)}
    for start in overlapping(f, count, lanes, state):
        state["most"] = state["most"].maximum(values(start, lanes))
    return simd.fold(state["most"], Value.maximum)


def _first_equal(values: Pointer, count: int, wanted: Value) -> Index:
    if count == 1:
        return 0
    f = values.function
    lanes = _lanes(f, count)
    state: State = {"first": f.constant(count - 1, I32, lanes)}
    for start in overlapping(f, count, lanes, state):
        positions = f.constant(np.arange(lanes), I32) + f.index(start).astype(I32)
        state["first"] = state["first"].minimum((values + start).load(lanes).equals(wanted).select(positions, count))
    return simd.fold(state["first"], Value.minimum).astype(I64)


def _overlaps(box: Sequence[Value], others: Sequence[Value], threshold: float) -> Value:
    """Whether the intersection over union exceeds the threshold. Without an area there is no intersection."""
    area, areas = ((b[2] - b[0]) * (b[3] - b[1]) for b in (box, others))
    height, width = ((others[i + 2].minimum(box[i + 2]) - others[i].maximum(box[i])).maximum(0) for i in range(2))
    shared = height * width
    # Fused multiply-adds can take the ratio of two equal boxes just past 1.
    return (shared / (areas + area - shared)).minimum(1) > threshold
