"""Sums, products and extremes along one axis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgerun.backends.cpu_acc.formula import FUNCTIONS, Formula
from edgerun.backends.cpu_acc.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.runs import Run, gap, load_runs, next_power_of_two
from edgerun.backends.cpu_acc.tiles import blocks
from edgerun.codegen.values import BOOL, Index, Value
from edgerun.lowering.expr import limits
from edgerun.lowering.layers import Reduce

_CHAINS = 4  # Independent vectors of partial results, to hide the latency of combining.


@generate.register
def reduce(layer: Reduce, k: Kernel) -> Work:
    outer, count, inner = layer.x.shape
    dtype = next(node.dtype for node in layer.value.walk() if node.kind == "result")
    identity = {"add": 0, "mul": 1, "min": limits(dtype)[1], "max": limits(dtype)[0]}[layer.kind]
    combine, x = FUNCTIONS[layer.kind], k.operand(layer.x)
    if inner == 1:  # Then it is the reduced axis that fills the lanes.
        x = replace(x, shape=(outer, 1, count), strides=(x.strides[0], 0, x.strides[1]))
    leading = layer.output.shape if inner == 1 else layer.output.shape[:-1]
    formula = Formula(k, layer, max(layer.output.rank, 1))
    width = min(next_power_of_two(inner), _CHAINS * k.lanes(dtype))

    def block(row: Index, start: Index, size: int) -> None:
        slot = next_power_of_two(size)
        together = min(_CHAINS * k.lanes(dtype) // slot, next_power_of_two(count))

        def load(first: Index, present: int) -> Value:
            runs = [Run((row, first + i, start), size, slot) for i in range(present)]
            runs = [Run((row, 0, first), present, present)] if inner == 1 else runs
            values = load_runs(x, [*runs, gap((together - present) * slot)]).astype(dtype)
            if present == together or identity == 0:
                return values
            return k.f.constant(np.arange(values.lanes) < present * slot, BOOL).select(values, identity)

        rest = (count - 1) % together + 1
        state = {"total": load(count - rest, rest)}
        for first in k.f.range(0, count - rest, together, state):
            state["total"] = combine(state["total"], load(first, together))
        total = state["total"]
        while total.lanes > slot:
            total = combine(*total.split(total.lanes // 2))
        index = _unravel(row, leading) if inner == 1 else (*_unravel(row, leading), start)
        formula.store([Run(index or (0,), size, slot)], total)

    for row in k.f.range(*k.rows):
        for part in k.f.range(*k.parts):
            for start, size in blocks(k.f, part, inner, width):
                block(row, start, size)
    return Work(layer.x.type.size / k.lanes(dtype) + 8 * outer + formula.cycles, outer, -(-inner // width))


def _unravel(flat: Index, shape: Sequence[int]) -> tuple[Index, ...]:
    index: list[Index] = []
    for n in reversed(shape):
        flat, position = divmod(flat, n)
        index.append(position)
    return tuple(reversed(index))
