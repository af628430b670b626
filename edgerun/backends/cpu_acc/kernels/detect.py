"""Greedy non-maximum suppression, with no sorting: each detection costs two vector passes over its group's boxes.

live[group, box] = the box's score, or minus infinity if that is too low
repeat until the limit is reached or no box is live:
    find the group with the best live score, and its first box with that score      (the first pass)
    report that box
    set live to minus infinity for it, and for the group's boxes that overlap it    (the second pass)
"""

import math
from typing import NamedTuple

from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Operand, Work, generate
from edgerun.backends.cpu_acc.kernels.parts.loops import overlapping_tiles
from edgerun.backends.cpu_acc.kernels.parts.searching import STRUCK_OUT, Values, first_equal, lanes_for, largest
from edgerun.codegen import simd
from edgerun.codegen.function import State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import F32, I32, Index, Value
from edgerun.lowering.layers import Detect

_CORNERS = 4
_VALUES_PER_SLOT = _CORNERS + 2  # With the class and the score.
_SUPPRESS_CYCLES_PER_VECTOR = 20  # For both passes over a vector of boxes. This is an estimate; see `core_model.py`.


@generate.register
def detect(layer: Detect, kernel: Kernel) -> Work:
    _Detector(layer, kernel).generate()
    _, boxes = layer.scores.shape
    admit_cycles = layer.scores.type.size / kernel.lanes()
    suppress_cycles = _SUPPRESS_CYCLES_PER_VECTOR * layer.limit * boxes / kernel.lanes()
    return Work(admit_cycles + suppress_cycles)


class _Box(NamedTuple):
    """The corners of one box, or of a box in each lane."""

    top: Value
    left: Value
    bottom: Value
    right: Value

    def area(self) -> Value:
        return (self.bottom - self.top) * (self.right - self.left)


class _Detector:
    def __init__(self, layer: Detect, kernel: Kernel) -> None:
        self.layer = layer
        self.function = kernel.function
        self.groups, self.box_count = layer.scores.shape
        self.boxes = kernel.operand(layer.boxes)
        self.scores = kernel.operand(layer.scores)
        self.class_scores = None if layer.table is None else kernel.operand(layer.table)
        self.output = kernel.operand(layer.output, readonly=False).pointer
        self.takes_groups_in_turn = layer.reports_numbers  # They then share the memory for their live scores.
        self.live_scores = kernel.scratch(F32, self.box_count * (1 if self.takes_groups_in_turn else self.groups))
        self.best_in_group = kernel.scratch(F32, self.groups)
        self.taken_from_group = kernel.scratch(I32, self.groups)

    def generate(self) -> None:
        function = self.function
        self._clear_output()
        state: State = {"found": function.index(0)}
        for group in function.range(0, self.groups, state=state):
            self._admit_boxes(group)
            if self.takes_groups_in_turn:
                self._take_boxes(group, 1, state)
        if not self.takes_groups_in_turn:
            self._take_boxes(0, self.groups, state)
        count_position = self.layer.output.type.size - 1
        (self.output + count_position).store(state["found"].astype(F32))

    def _take_boxes(self, first_group: Index, groups: int, outer: State) -> None:
        """Take boxes from these groups until none is live, and count them in `outer["found"]`."""
        function = self.function
        bests = self.best_in_group + first_group
        state: State = {"found": outer["found"]}
        with function.repeat(state):
            score = largest(function, groups, lambda start, lanes: (bests + start).load(lanes))
            with function.when(score > STRUCK_OUT, state):
                group = first_equal(bests, groups, score) + first_group
                number = first_equal(self._live_scores_of(group), self.box_count, score)
                box = self._load_boxes(number, lanes=1)
                self._report(state["found"] * self.layer.slots_per_box, box, group, number, score)
                self._suppress(group, number, box)
                state["found"] += 1
            state["again"] = (score > STRUCK_OUT) & (state["found"] < self.layer.limit)
        outer["found"] = state["found"]

    def _live_scores_of(self, group: Index) -> Pointer:
        return self.live_scores + (0 if self.takes_groups_in_turn else group * self.box_count)

    def _load_boxes(self, start: Index, lanes: int) -> _Box:
        return _Box(*(self.boxes.at(corner, start).load(lanes) for corner in range(_CORNERS)))

    def _clear_output(self) -> None:
        size = self.layer.output.type.size
        lanes = lanes_for(self.function, size)
        for start in overlapping_tiles(self.function, size, lanes):
            (self.output + start).store(self.function.constant(0, F32, lanes))

    def _admit_boxes(self, group: Index) -> None:
        """Start a group with the boxes whose scores are high enough."""

        def high_enough(start: Index, lanes: int) -> Value:
            scores = self.scores.at(group, start).load(lanes)
            return (scores >= self.layer.least_score).select(scores, STRUCK_OUT)

        (self.best_in_group + group).store(self._replace_live_scores(group, high_enough))
        (self.taken_from_group + group).store(self.function.constant(0, I32))

    def _suppress(self, group: Index, number: Index, box: _Box) -> None:
        """Drop the box that was taken and those that overlap it, or the whole group if it has reached its limit."""
        live_scores = self._live_scores_of(group)

        def surviving(start: Index, lanes: int) -> Value:
            state: State = {"scores": (live_scores + start).load(lanes)}
            with self.function.when(simd.any_lane(state["scores"] > STRUCK_OUT), state):  # Most boxes score too little.
                survives = ~_overlaps(box, self._load_boxes(start, lanes), self.layer.most_overlap)
                state["scores"] = survives.select(state["scores"], STRUCK_OUT)
            return state["scores"]

        (live_scores + number).store(self.function.constant(STRUCK_OUT, F32))
        best = self._replace_live_scores(group, surviving)
        taken = (self.taken_from_group + group).load() + 1
        (self.taken_from_group + group).store(taken)
        (self.best_in_group + group).store((taken < self.layer.limit_per_group).select(best, STRUCK_OUT))

    def _replace_live_scores(self, group: Index, new_scores: Values) -> Value:
        """Store new live scores for a group, and return the largest."""

        def stored(start: Index, lanes: int) -> Value:
            scores = new_scores(start, lanes)
            (self._live_scores_of(group) + start).store(scores)
            return scores

        return largest(self.function, self.box_count, stored)

    def _report(self, first_slot: Value, box: _Box, group: Index, number: Index, score: Value) -> None:
        """Write a box to the output: once with its group as the class, or once for each of its best classes."""
        if self.class_scores is None:
            label = group * self.box_count + number if self.layer.reports_numbers else group
            self._fill_slot(first_slot, box, label, score)
            return
        _, classes = self.class_scores.shape
        previous: State = {"class": self.function.index(-1), "score": self.function.constant(math.inf, F32)}
        for rank in self.function.range(0, min(self.layer.slots_per_box, classes), state=previous):
            best = self._next_best_class(self.class_scores, number, previous)
            slot = first_slot + rank
            self._fill_slot(slot, box, best["class"], (best["score"] - self.layer.zero_point) * self.layer.scale)
            previous.update(best)

    def _next_best_class(self, class_scores: Operand, number: Index, previous: State) -> State:
        """Find the class and score that come after `previous` for a box. Of equal scores, the lower class is first."""
        function = self.function
        _, classes = class_scores.shape
        best: State = {"class": function.index(0), "score": function.constant(-math.inf, F32)}
        for label in function.range(0, classes, state=best):
            score = class_scores.at(number, label).load().astype(F32)
            is_lower = score < previous["score"]
            is_later_tie = score.equals(previous["score"]) & (previous["class"] < label)
            is_best_so_far = (is_lower | is_later_tie) & (score > best["score"])
            best["class"] = is_best_so_far.select(function.index(label), best["class"])
            best["score"] = is_best_so_far.select(score, best["score"])
        return best

    def _fill_slot(self, slot: Value, box: _Box, label: Index, score: Value) -> None:
        slots = self.layer.output.type.size // _VALUES_PER_SLOT
        labels = self.output + _CORNERS * slots
        scores = labels + slots
        for i, corner in enumerate(box):
            (self.output + slot * _CORNERS + i).store(corner)
        (labels + slot).store(self.function.index(label).astype(F32))
        (scores + slot).store(score)


def _overlaps(box: _Box, others: _Box, threshold: float) -> Value:
    """Test whether the intersection over union exceeds `threshold`. A box without an area intersects nothing."""
    area = box.area()
    other_areas = others.area()
    height = (others.bottom.minimum(box.bottom) - others.top.maximum(box.top)).maximum(0)
    width = (others.right.minimum(box.right) - others.left.maximum(box.left)).maximum(0)
    intersection = height * width
    union = other_areas + area - intersection
    # Fused multiply-adds can take the ratio of two equal boxes just past 1.
    return (intersection / union).minimum(1) > threshold
