"""The largest values of each row, with no sorting. A row is cut into stretches, and the best of each is kept.

    repeat for each place in the output:
        find the first stretch that has the best value, and the first position there that has it
        report that position, strike it out, and find the best of its stretch again

So each place costs about three times the square root of the row's length.
"""

import math

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.kernels.parts.loops import overlapping_tiles
from edgerun.backends.cpu_acc.kernels.parts.searching import STRUCK_OUT, first_equal, lanes_for, largest
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import F32, I32, Value
from edgerun.integers import ceil_div, round_up
from edgerun.lowering.layers import Best

_LOWEST = float(np.finfo(F32).min)  # It stands in for minus infinity and NaN, to tell them from what is struck out.
_CYCLES_PER_PLACE = 100  # For three reductions across a vector, one after another. An estimate; see `core_model.py`.


@generate.register
def best(layer: Best, kernel: Kernel) -> Work:
    function = kernel.function
    rows, length = layer.x.shape
    _, places = layer.output.shape
    stretch = round_up(math.isqrt(length), kernel.lanes())
    stretches = ceil_div(length, stretch)
    x = kernel.operand(layer.x)
    output = kernel.operand(layer.output, readonly=False)
    live = kernel.scratch(F32, stretches * stretch)
    leaders = kernel.scratch(F32, stretches)

    def largest_of(values: Pointer, count: int) -> Value:
        return largest(function, count, lambda start, lanes: (values + start).load(lanes))

    for row in function.range(0, rows):
        for start in function.range((stretches - 1) * stretch, stretches * stretch, kernel.lanes()):
            (live + start).store(function.constant(STRUCK_OUT, F32, kernel.lanes()))
        lanes = lanes_for(function, length) if x.strides[-1] == 1 else 1
        for start in overlapping_tiles(function, length, lanes):
            values = x.at(row, start).load(lanes)
            (live + start).store((values > _LOWEST).select(values, _LOWEST))
        for number in function.range(0, stretches):
            (leaders + number).store(largest_of(live + number * stretch, stretch))

        for place in function.range(0, places):
            value = largest_of(leaders, stretches)
            number = first_equal(leaders, stretches, value)
            position = number * stretch + first_equal(live + number * stretch, stretch, value)
            output.at(row, place).store(function.index(position).astype(I32))
            (live + position).store(function.constant(STRUCK_OUT, F32))
            (leaders + number).store(largest_of(live + number * stretch, stretch))

    vectors_per_place = 2 * (stretch + stretches) / kernel.lanes()
    return Work(rows * (2 * length / kernel.lanes() + places * (vectors_per_place + _CYCLES_PER_PLACE)))
