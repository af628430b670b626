"""Products of run-time matrices: a register tile of rows by columns, over a panel of the right-hand one."""

import math
from itertools import product

from edgerun.backends.cpu_acc.formula import Formula
from edgerun.backends.cpu_acc.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.runs import Run
from edgerun.backends.cpu_acc.tiles import blocks
from edgerun.codegen.function import State
from edgerun.codegen.simd import dot
from edgerun.codegen.targets import Target
from edgerun.codegen.values import F32, Index, Value, concat
from edgerun.lowering.layers import MatMul

_TALLEST = 12
_MAX_PANEL = 128 * 1024  # Bytes of stack.
_LEAST_REUSE = 4  # Tiles that must share a panel for copying it to pay.
_LATENCY = 4  # Cycles before a multiply-add's result can be added to again.


@generate.register
def matmul(layer: MatMul, k: Kernel) -> Work:
    f, lanes, rank = k.f, k.lanes(), layer.output.rank
    *batch, rows, columns = layer.output.shape
    x, y, formula = k.operand(layer.x).with_rank(rank), k.operand(layer.y).with_rank(rank), Formula(k, layer, rank)
    depth = x.shape[-1]
    cycles, height, vectors = _choose_tile(rows, columns, k.target)
    tiles = -(-rows // height)
    # Arm multiplies by a lane of a register, so it loads a vector of each row for several steps.
    by_lane = 1 if k.target.is_x86 else lanes
    # Rows of `y` that lie far apart compete for a few sets of the cache, and seldom start on a line.
    pitch = vectors * lanes
    copied = tiles >= _LEAST_REUSE and y.strides[-2] != pitch and depth * pitch * F32.itemsize <= _MAX_PANEL
    panel = f.allocate(F32, depth * pitch) if copied else None

    def tile(matrix: list[Index], row: Index, column: Index, width: int, fresh: Value) -> None:
        counts = [min(lanes, width - start) for start in range(0, width, lanes)]
        sums: State = dict.fromkeys(product(range(height), range(len(counts))), f.constant(0, F32, lanes))
        left, right, stride = x.at(*matrix, row), y.at(*matrix, 0, column), y.strides[-2]
        if panel is not None:
            with f.when(fresh):
                for n in f.range(0, depth):
                    for v, present in enumerate(counts):
                        (panel + n * pitch + v * lanes).store((right + n * stride + v * lanes).load(lanes, present))
            right, stride, counts = panel, pitch, [lanes] * len(counts)

        def steps(first: Index, count: int) -> None:
            for n in range(count):
                line = right + (first + n) * stride
                factors = [(line + v * lanes).load(lanes, present) for v, present in enumerate(counts)]
                for i in range(height):
                    value = (left + first + i * x.strides[-2]).load(count).shuffle([n] * lanes)
                    for v, factor in enumerate(factors):
                        sums[i, v] = dot(sums[i, v], value, factor)

        looped = depth - depth % by_lane
        for first in f.range(0, looped, by_lane, sums):
            steps(first, by_lane)
        for first in f.range(looped, depth, state=sums):
            steps(first, 1)
        runs = [Run((*matrix, row + i, column), width, len(counts) * lanes) for i in range(height)]
        formula.store(runs, concat(list(sums.values())))

    for part in f.range(*k.parts):
        for column, width in blocks(f, part, columns, vectors * lanes):
            for unit in f.range(*k.rows):
                flat, band = divmod(unit, tiles)
                matrix: list[Index] = []
                for n in reversed(batch):
                    flat, position = divmod(flat, n)
                    matrix.insert(0, position)
                # The last tile moves up to overlap, rather than be shorter.
                row = f.index(band * height).minimum(rows - height) if tiles > 1 else 0
                tile(matrix, row, column, width, fresh=f.index(band).equals(0) | f.index(unit).equals(k.rows[0]))
    matrices = math.prod(batch)
    return Work(matrices * depth * cycles + formula.cycles, matrices * tiles, -(-columns // (vectors * lanes)))


def _choose_tile(rows: int, columns: int, target: Target) -> tuple[float, int, int]:
    """The cycles that all the tiles take for one step of depth, and a tile's rows and vectors."""
    needed, candidates = -(-columns // target.lanes), []
    for vectors in range(1, min(needed, 8) + 1):
        fit = (target.registers - vectors - 2) // (vectors + (not target.is_x86))
        if fit:
            tiles = -(-rows // min(fit, _TALLEST))
            height = -(-rows // tiles)
            widths = [vectors] * (needed // vectors) + [needed % vectors] * (needed % vectors > 0)
            step = sum(max(height * n / 2, (height + n) / 2, _LATENCY) + 0.12 * (height + n) + 0.5 for n in widths)
            candidates.append((tiles * step, height, vectors))
    return min(candidates)
