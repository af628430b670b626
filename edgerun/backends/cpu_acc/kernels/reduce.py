"""Sums, products and extremes along one axis."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgerun.backends.cpu_acc.formula import FUNCTIONS, Formula
from edgerun.backends.cpu_acc.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.runs import Run, chunks, gap, load_runs, next_power_of_two
from edgerun.backends.cpu_acc.sweep import merge_axes, previous_power_of_two, tile_start, unravel
from edgerun.backends.cpu_acc.tiles import blocks
from edgerun.codegen.function import State
from edgerun.codegen.values import BOOL, DType, Index, Value, concat
from edgerun.lowering.expr import limits
from edgerun.lowering.layers import Reduce

_CHAINS = 4  # Independent vectors of partial results, to hide the latency of combining.


@generate.register
def reduce(layer: Reduce, k: Kernel) -> Work:
    dtype = layer.result_dtype
    identity = {"add": 0, "mul": 1, "min": limits(dtype)[1], "max": limits(dtype)[0]}[layer.kind]
    return (_along_rows if layer.x.shape[2] == 1 else _down_columns)(layer, k, dtype, identity)


def _down_columns(layer: Reduce, k: Kernel, dtype: DType, identity: float) -> Work:
    """Each lane keeps to one output. Where there are few of those, a vector holds several rows."""
    outer, count, inner = layer.x.shape
    combine, x, formula = FUNCTIONS[layer.kind], k.operand(layer.x), Formula(k, layer, layer.output.rank)
    width = min(next_power_of_two(inner), _CHAINS * k.lanes(dtype))

    def block(row: Index, start: Index, size: int) -> None:
        slot = next_power_of_two(size)
        together = min(_CHAINS * k.lanes(dtype) // slot, next_power_of_two(count))

        def load(first: Index, present: int) -> Value:
            runs = [Run((row, first + i, start), size, slot) for i in range(present)]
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
        formula.store([Run((*unravel(row, layer.output.shape[:-1]), start), size, slot)], total)

    for row in k.f.range(*k.rows):
        for part in k.f.range(*k.parts):
            for start, size in blocks(k.f, part, inner, width):
                block(row, start, size)
    return Work(layer.x.type.size / k.lanes(dtype) + 8 * outer + formula.cycles, outer, -(-inner // width))


def _along_rows(layer: Reduce, k: Kernel, dtype: DType, identity: float) -> Work:
    """The reduced axis fills the lanes. Many rows go together, so that they share the shuffles at the end."""
    outer, count, _ = layer.x.shape
    combine, lanes, x = FUNCTIONS[layer.kind], k.lanes(dtype), k.operand(layer.x)
    x = replace(x, shape=x.shape[:2], strides=x.strides[:2])
    tensors = (layer.output, *layer.value.tensors())
    operands, _ = merge_axes(layer.output.shape, [k.operand(tensor) for tensor in tensors])
    *leading, length = operands[0].shape
    formula = Formula(k, layer, len(leading) + 1, dict(zip(tensors, operands, strict=True)))
    together = min(k.lanes(), previous_power_of_two(length))
    width = min(previous_power_of_two(count), lanes * max(_CHAINS // together, 1))
    tiles, rest = -(-length // together), (count - 1) % width + 1

    def load(row: Index, first: Index) -> list[Value]:
        runs = [Run((row + i, first), width, width) for i in range(together)]
        return [load_runs(x, chunk).astype(dtype) for chunk in chunks(runs, lanes)]

    for number in k.f.range(*k.rows):
        line, tile = divmod(number, tiles)
        start = tile_start(k.f, tile * together, length, together)
        row = line * length + start
        totals: State = dict(enumerate(load(row, count - width)))
        if rest < width and layer.kind in ("add", "mul"):  # The last load overlaps the one before it.
            fresh = np.arange(together * width).reshape(len(totals), -1) % width >= width - rest
            totals = {i: k.f.constant(fresh[i], BOOL).select(total, identity) for i, total in totals.items()}
        for first in k.f.range(0, count - rest, width, totals):
            totals.update({i: combine(totals[i], value) for i, value in enumerate(load(row, first))})
        result = _fold_rows(list(totals.values()), width, combine)
        formula.store([Run((*unravel(line, leading), start), together, together)], result)
    return Work(layer.x.type.size / lanes + 3 * outer + formula.cycles, math.prod(leading) * tiles)


def _fold_rows(vectors: list[Value], width: int, combine: Callable[[Value, Value], Value]) -> Value:
    """Combine each stretch of `width` lanes into one lane, by halving every stretch and so the number of vectors."""
    while width > 1:
        halved = []
        for i in range(0, len(vectors), 2):
            a, *b = vectors[i : i + 2]
            if width > a.lanes:
                halved.append(combine(a, *b))
            else:
                halves = np.arange(a.lanes * (1 + len(b))).reshape(-1, 2, width // 2)
                halved.append(combine(*(a.shuffle(halves[:, half].ravel().tolist(), *b) for half in range(2))))
        vectors, width = halved, width // 2
    return concat(vectors)
