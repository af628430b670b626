"""Finding the largest of some floats in memory, and where it is."""

import math
from collections.abc import Callable

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.loops import overlapping_tiles
from edgerun.codegen import simd
from edgerun.codegen.function import Function, State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import F32, I32, I64, Index, Value
from edgerun.integers import previous_power_of_two

STRUCK_OUT = -math.inf  # In place of a value that can no longer be taken.

# A function that generates the `lanes` values from `start` on.
Values = Callable[[Index, int], Value]


def lanes_for(function: Function, count: int) -> int:
    """Return the lanes of the widest vector that `count` values can fill."""
    return min(function.target.lanes, previous_power_of_two(count))


def largest(function: Function, count: int, values: Values) -> Value:
    """Return the largest of `count` values. The last vector may overlap the one before, so some are asked for twice."""
    lanes = lanes_for(function, count)
    state: State = {"largest": function.constant(STRUCK_OUT, F32, lanes)}
    for start in overlapping_tiles(function, count, lanes, state):
        state["largest"] = state["largest"].maximum(values(start, lanes))
    return simd.fold(state["largest"], Value.maximum)


def first_equal(values: Pointer, count: int, wanted: Value) -> Index:
    """Return the position of the first of `count` values that equals `wanted`, or the last position if none does."""
    if count == 1:
        return 0
    function = Function.of(values)
    lanes = lanes_for(function, count)
    state: State = {"first": function.constant(count - 1, I32, lanes)}
    for start in overlapping_tiles(function, count, lanes, state):
        positions = function.constant(np.arange(lanes), I32) + function.index(start).astype(I32)
        is_equal = (values + start).load(lanes).equals(wanted)
        state["first"] = state["first"].minimum(is_equal.select(positions, count))
    return simd.fold(state["first"], Value.minimum).astype(I64)
