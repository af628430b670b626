"""Elementwise formulas, and with them every copy and fill."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from edgerun.backends.cpu_acc.formula import Formula
from edgerun.backends.cpu_acc.kernel import Kernel, Operand, Work, generate, same_rows
from edgerun.backends.cpu_acc.runs import Run, next_power_of_two
from edgerun.codegen.function import Function
from edgerun.codegen.values import Index
from edgerun.graph import Shape, Tensor
from edgerun.lowering.layers import Map
from edgerun.lowering.strided import Strided

_LONG_ROW = 128  # Elements. Shorter rows are not worth a loop of their own.


@generate.register
def elementwise(layer: Map, k: Kernel) -> Work:
    shape = layer.output.shape
    operands = {x: k.operand(x) for x in (layer.output, *layer.value.tensors())}
    ringed = any(operand.ring for operand in operands.values())
    by_rows = len(shape) == 4 and shape[0] == 1 < shape[1] and (ringed or math.prod(shape[2:]) >= _LONG_ROW)
    loops, operands = _merge_axes(shape, operands, kept=2 if by_rows else 0)
    formula = Formula(k, layer, len(loops), operands)

    *outer, pixels, length = loops
    slot = min(next_power_of_two(length), formula.lanes)
    together = min(formula.lanes // slot, pixels)  # Short rows share a vector.
    granule = 1 if outer else together

    def block(index: Sequence[Index], count: int) -> None:
        *leading, pixel = index
        whole = length - length % slot
        for start in k.f.range(0, whole, slot):
            formula.store([Run((*leading, pixel + i, start), slot, slot) for i in range(count)])
        if whole < length:
            formula.store([Run((*leading, pixel + i, whole), length - whole, slot) for i in range(count)])

    for row in k.f.range(*k.rows, granule):
        if not outer:
            block([k.f.index(row).minimum(k.rows[1] - granule) if granule > 1 else row], granule)
            continue
        for index in _nest(k.f, outer[1:], (row,)):
            for pixel in k.f.range(0, pixels - pixels % together, together):
                block([*index, pixel], together)
            if pixels % together:
                block([*index, pixels - pixels % together], pixels % together)
    return Work(formula.cycles, loops[0], granule=granule, reach=same_rows if by_rows else None)


def _nest(f: Function, extents: Sequence[int], index: tuple[Index, ...]) -> Iterator[tuple[Index, ...]]:
    if not extents:
        yield index
        return
    for i in f.range(0, extents[0]):
        yield from _nest(f, extents[1:], (*index, i))


def _merge_axes(shape: Shape, operands: dict[Tensor, Operand], kept: int) -> tuple[Shape, dict[Tensor, Operand]]:
    """Merge the axes that every operand steps through evenly, except across the boundary after the first `kept`.

    At least two are left, or three after a boundary; the first then is the one that rings wrap around.
    """
    steps = [Strided(operand.shape, operand.strides).broadcast(shape).strides for operand in operands.values()]
    axes: list[tuple[int, tuple[int, ...]]] = []
    for axis, n in enumerate(shape):
        strides = tuple(step[axis] for step in steps)
        if n == 1:
            continue
        if len(axes) > bool(kept) and axes[-1][1] == tuple(n * stride for stride in strides):
            n *= axes.pop()[0]
        axes.append((n, strides))
    while len(axes) < 2 + bool(kept):
        axes.insert(bool(kept), (1, (0,) * len(operands)))
    loops = tuple(n for n, _ in axes)
    return loops, {
        x: replace(operand, shape=loops, strides=tuple(strides[i] for _, strides in axes), row_axis=0)
        for i, (x, operand) in enumerate(operands.items())
    }
