"""Loops that visit every element of a layer's output, a full vector at a time whatever its shape."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from edgerun.backends.cpu_acc.formula import Formula
from edgerun.backends.cpu_acc.kernel import Kernel, Operand, Span, Work, same_rows
from edgerun.backends.cpu_acc.runs import Run, next_power_of_two
from edgerun.codegen.function import Function, State
from edgerun.codegen.values import Index, Value
from edgerun.graph import Shape
from edgerun.lowering.layers import Compute
from edgerun.lowering.strided import Strided

_LONG_ROW = 128  # Elements. Shorter rows of an image are not worth a loop of their own.


def previous_power_of_two(n: int) -> int:
    return 1 << n.bit_length() - 1


def tile_start(f: Function, start: Index, total: int, size: int) -> Index:
    """A tile that would stick out moves back to overlap its neighbour, so that one body of code serves them all."""
    if isinstance(start, int):
        return min(start, total - size)
    return 0 if total == size else start.minimum(total - size) if total % size else start


def overlapping(f: Function, total: int, size: int, state: State | None = None) -> Iterator[Index]:
    """Loop over the starts of tiles of `size` that cover `total`, which is no less."""
    for start in f.range(0, total, size, state):
        yield tile_start(f, start, total, size)


def nest(f: Function, extents: Sequence[int], index: tuple[Index, ...] = ()) -> Iterator[tuple[Index, ...]]:
    if not extents:
        yield index
        return
    for i in f.range(0, extents[0]):
        yield from nest(f, extents[1:], (*index, i))


def unravel(flat: Index, shape: Sequence[int]) -> tuple[Index, ...]:
    index: list[Index] = []
    for n in reversed(shape[1:]):
        flat, position = divmod(flat, n)
        index.append(position)
    return (flat if shape[0] > 1 else 0, *reversed(index)) if shape else ()


class _Loop(NamedTuple):
    length: int
    strides: tuple[int, ...]  # Of each operand.
    axis: int | None = None  # The one axis that it stands for, if that must stay apart.


def merge_axes(
    shape: Shape, operands: Sequence[Operand], apart: Collection[int] = (), by_rows: bool = False
) -> tuple[list[Operand], list[int | None]]:
    """The operands in one shape of at least two axes, and for each of those the axis that was kept `apart` in it.

    Axes merge where every operand steps through them evenly. `by_rows` keeps an image's rows as the first of at least
    three axes, which is what lets its operands be rings.
    """
    steps = [Strided(operand.shape, operand.strides).broadcast(shape).strides for operand in operands]
    loops: list[_Loop] = []
    for axis, n in enumerate(shape):
        strides = tuple(step[axis] for step in steps)
        if axis in apart or (by_rows and axis == 1):
            loops.append(_Loop(n, strides, axis))
        elif n > 1:
            if loops and loops[-1].axis is None and loops[-1].strides == tuple(n * stride for stride in strides):
                n *= loops.pop().length
            loops.append(_Loop(n, strides))
    while len(loops) < 2 + by_rows:
        loops.insert(by_rows, _Loop(1, (0,) * len(operands)))
    lengths = tuple(loop.length for loop in loops)
    merged = [
        Operand(x.pointer, lengths, tuple(loop.strides[i] for loop in loops), x.ring if by_rows else None, row_axis=0)
        for i, x in enumerate(operands)
    ]
    return merged, [loop.axis for loop in loops]


class Sweep:
    """The loops of a layer whose every output is computed on its own.

    A layer that resamples passes its `source`, which has the output's shape except along `axis`. Both are then
    available as attributes, in terms of the merged axes.
    """

    def __init__(
        self,
        k: Kernel,
        layer: Compute,
        source: Operand | None = None,
        axis: int | None = None,
        reach: Callable[[int, int], Span] | None = same_rows,
    ) -> None:
        shape, tensors = layer.output.shape, (layer.output, *layer.value.tensors())
        operands = [k.operand(x) for x in tensors] + ([] if source is None else [source])
        is_image = len(shape) == 4 and shape[0] == 1 < shape[1] and axis != 0 and reach is not None
        by_rows = is_image and (any(x.ring for x in operands) or math.prod(shape[2:]) >= _LONG_ROW)
        operands, axes = merge_axes(shape, operands, () if axis is None else (axis,), by_rows)
        self._k, self._reach, self._output = k, reach if by_rows else None, operands[0]
        self.shape = self._output.shape
        self._formula = Formula(k, layer, len(self.shape), dict(zip(tensors, operands, strict=False)))
        if source is not None and axis is not None:
            self.axis = axes.index(axis)
            lengths = (*self.shape[: self.axis], source.shape[axis], *self.shape[self.axis + 1 :])
            self.source = replace(operands[-1], shape=lengths)

    def run(self, result: Callable[[Sequence[Run]], Value] | None = None, cycles: float = 0) -> Work:
        """`result` computes the layer's result for some runs of the output, in about `cycles` for each vector."""
        f, (*outer, pixels, length) = self._k.f, self.shape
        slot, together = self._tile()
        count = min(slot, length)

        def store(leading: Sequence[Index], pixel: Index, start: Index) -> None:
            runs = [Run((*leading, pixel + i, start), count, slot) for i in range(together)]
            self._formula.store(runs, result(runs) if result else None)

        def store_row(leading: Sequence[Index], pixel: Index) -> None:
            for start in overlapping(f, length, count):
                store(leading, pixel, start)

        rows = outer[0] if outer else -(-pixels // together) if pixels > 1 else -(-length // count)
        for row in f.range(*self._k.rows):
            if outer:
                for leading in nest(f, outer[1:], (row,)):
                    for pixel in overlapping(f, pixels, together):
                        store_row(leading, pixel)
            elif pixels > 1:
                store_row((), tile_start(f, row * together, pixels, together))
            else:
                store((), 0, tile_start(f, row * count, length, count))
        cycles *= math.prod(self.shape) / self._k.lanes()
        return Work(self._formula.cycles + cycles, rows, reach=self._reach)

    def _tile(self) -> tuple[int, int]:
        """The lanes that a stretch of the last axis takes, and how many such stretches are computed together."""
        lanes, (pixels, length) = self._formula.lanes, self.shape[-2:]
        common = math.gcd(lanes, length)
        few_vectors = length < 8 or (length < lanes and length // common <= 3)
        if few_vectors and self._output.strides[-2:] == (length, 1) and pixels >= lanes // common:
            return length, lanes // common  # End to end, short rows fill a whole number of vectors.
        slot = min(next_power_of_two(length), lanes)
        return slot, min(lanes // slot, pixels)
