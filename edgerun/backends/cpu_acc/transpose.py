"""Copies whose source is contiguous along another axis than their destination, transposed in registers."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.backends.cpu_acc.kernel import Kernel, Work
from edgerun.backends.cpu_acc.sweep import merge_axes, overlapping, previous_power_of_two, tile_start, unravel
from edgerun.codegen.values import Index, Value, concat
from edgerun.graph import Tensor

_LINE = 64  # Bytes of a cache line.
_SEGMENT = 16  # Bytes. Shuffles that stay within such a part of a vector are cheap on every target.


def transposing_copy(k: Kernel, output: Tensor, x: Tensor) -> Work | None:
    """None if the copy is no transpose, or so narrow a one that shuffling whole vectors does better."""
    (destination, source), _ = merge_axes(output.shape, [k.operand(output), k.operand(x)])
    if destination.strides[-1] != 1 or source.strides[-1] in (0, 1) or 1 not in source.strides:
        return None
    across, shape, size = source.strides.index(1), destination.shape, x.dtype.itemsize
    width, height = shape[across], shape[-1]  # Of the source, whose rows are contiguous.
    if min(width, height) < (4 if size >= 4 else 5):
        return None
    f, bits = k.f, np.dtype(f"u{size}")
    side = min(_SEGMENT // size, previous_power_of_two(min(width, height)))
    tall = min(k.lanes(bits) * side * size // _SEGMENT, previous_power_of_two(height))
    wide = min(_LINE // size, width)  # Each line of the source is used up before the next is touched.
    strips = (*shape[:across], -(-width // wide), *shape[across + 1 : -1])

    def tile(index: Sequence[Index], column: Index, row: Index) -> None:
        before, after = index[:across], index[across + 1 :]
        rows = [source.at(*before, column, *after, row + i).cast(bits).load(side) for i in range(tall)]
        for i, value in enumerate(_transpose_squares([concat(rows[i::side]) for i in range(side)])):
            destination.at(*before, column + i, *after, row).cast(bits).store(value)

    for strip in f.range(*k.rows):
        index = unravel(strip, strips)
        first = tile_start(f, index[across] * wide, width, wide)
        for row in overlapping(f, height, tall):
            for column in overlapping(f, wide, side):
                tile(index, first + column, row)
    return Work(output.type.size / tall * (2 + math.log2(side) + tall / side), math.prod(strips))


def _transpose_squares(vectors: list[Value]) -> list[Value]:
    """n vectors hold squares of n by n side by side. Transpose each, in log2(n) rounds of interleaving."""
    side, lanes = len(vectors), vectors[0].lanes
    half = side // 2
    low = [start + i + operand for start in range(0, lanes, side) for i in range(half) for operand in (0, lanes)]
    high = [i + half for i in low]
    for _ in range(side.bit_length() - 1):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [a.shuffle(picks, b) for a, b in pairs for picks in (low, high)]
    return vectors
