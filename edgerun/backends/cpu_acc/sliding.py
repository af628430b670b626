"""Depthwise convolutions and pools, in which each channel keeps to its own lane."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from edgerun.backends.cpu_acc.formula import Formula
from edgerun.backends.cpu_acc.kernel import Kernel, Operand, Work, generate
from edgerun.backends.cpu_acc.runs import Run, gap, load_runs, next_power_of_two
from edgerun.backends.cpu_acc.tiles import ColumnTile, Image, blocks, column_tiles, even_widths
from edgerun.codegen import simd
from edgerun.codegen.function import State
from edgerun.codegen.values import F32, I16, I32, Index, Value, concat
from edgerun.graph import Array
from edgerun.lowering.expr import limits
from edgerun.lowering.layers import Depthwise, Pool, Windowed
from edgerun.lowering.strided import dense_strides

_SMALL_WINDOW = 9  # Taps. Up to this, a window is unrolled whole and neighbouring outputs share their loads.


class _Sliding:
    """The loops and the edges. A subclass says how a group of input rows adds to an output.

    A vector holds one block of channels; a narrow last block is repeated for several neighbouring pixels.
    """

    rows_per_group = 1
    sums_per_output = 1
    order: Sequence[int] | None = None
    fill: float = 0

    def __init__(self, layer: Windowed, k: Kernel, lanes: int) -> None:
        self.layer, self.k, self.lanes = layer, k, lanes
        self.image, self.formula = Image(k, layer), Formula(k, layer, 4)
        rows = layer.rows
        self.unrolled = rows.taps * layer.columns.taps <= _SMALL_WINDOW
        overlapping = self.unrolled and rows.stride == rows.dilation == 1 < rows.taps
        self.height = 2 if overlapping and self.image.batch == 1 and rows.count >= 8 else 1
        self.groups = -(-(rows.taps + self.height - 1) // self.rows_per_group)

    def start(self, part: Index) -> list[Value]:
        """An output's sums before any input is added."""
        raise NotImplementedError

    def prepare(self, rows: Sequence[Value]) -> list[Value]:
        return list(rows)

    def add(self, sums: list[Value], inputs: list[Value], part: Index, row: int, group: Index, tap: int) -> list[Value]:
        """Add the prepared `group` of rows under column `tap` to an output in `row` of the tile."""
        raise NotImplementedError

    def slot(self, channels: int) -> int:
        return max(next_power_of_two(channels), self.lanes // 16, 1)

    def spread(self, array: Array) -> Array:
        """From [..., channels] to [parts, ..., lanes], laid out as the inputs are."""
        parts = []
        for first in range(0, array.shape[-1], self.lanes):
            block = array[..., first : first + self.lanes]
            slot = self.slot(block.shape[-1])
            padded = np.pad(block, [(0, 0)] * (array.ndim - 1) + [(0, slot - block.shape[-1])])
            parts.append(np.tile(padded, self.lanes // slot))
        return np.stack(parts)

    def generate(self) -> Work:
        k, layer, total = self.k, self.layer, self.image.channels
        if self.unrolled:
            vectors = 8 if self.sums_per_output == 1 else 7 if k.target.registers > 16 else 4
        else:
            vectors = max(min(k.target.registers // 2 // self.sums_per_output, 8, 256 // layer.columns.taps), 1)
        for part in k.f.range(*k.parts):
            for first, channels in blocks(k.f, part, total, self.lanes):
                together = self.lanes // self.slot(channels)
                widest = together * (vectors if together == 1 else max(vectors // 2, 1))
                for image, row in self.image.row_tiles(self.height):
                    for column, tile in column_tiles(
                        k.f, layer.columns, even_widths(layer.columns.count, widest, together)
                    ):
                        self._tile((image, row, column, first), tile, part, channels)
        taps = layer.rows.taps * layer.columns.taps
        cycles = layer.output.type.size * taps * self.sums_per_output / self.rows_per_group / self.lanes
        return Work(
            cycles + self.formula.cycles,
            self.image.total_rows,
            -(-total // self.lanes),
            self.height,
            self.image.reach(),
        )

    def _tile(self, corner: tuple[Index, Index, Index, Index], tile: ColumnTile, part: Index, channels: int) -> None:
        image, row, column, first = corner
        rows, columns, slot = self.layer.rows, self.layer.columns, self.slot(channels)
        together = self.lanes // slot

        def lines(group: Index) -> list[Operand]:
            count = min(self.rows_per_group, rows.taps + self.height - 1)
            taps = [group * self.rows_per_group + i for i in range(count)]
            if isinstance(group, int):
                taps = [tap for tap in taps if tap < rows.taps + self.height - 1]
            elif rows.taps % self.rows_per_group:  # The rows that pad the last group have no weight, but are read.
                taps = [self.k.f.index(tap).minimum(rows.taps - 1) for tap in taps]
            return [
                self.image.row(image, row * rows.stride + tap * rows.dilation - rows.before, self.fill) for tap in taps
            ]

        def add_group(
            sums: list[Value], inputs: Sequence[Operand], group: Index, i: int, j: int, tap: int
        ) -> list[Value]:
            runs = [
                Run((column * columns.stride + columns.position(pixel, tap), first), channels, slot)
                if pixel < tile.width and tile.inside[pixel][tap]
                else gap(slot)
                for pixel in range(j, j + together)
            ]
            if not any(run.count for run in runs) and not self.fill:
                return sums
            return self.add(
                sums, self.prepare([load_runs(line, runs, self.fill) for line in inputs]), part, i, group, tap
            )

        def finish(sums: list[Value], i: int, j: int) -> None:
            runs = [
                Run((image, row + i, column + pixel, first), channels, slot) if pixel < tile.width else gap(slot)
                for pixel in range(j, j + together)
            ]
            self.formula.store(runs, concat(sums), self.order)

        starts = range(0, tile.width, together)
        if self.unrolled:
            inputs = [lines(group) for group in range(self.groups)]
            for j, i in product(starts, range(self.height)):
                sums = self.start(part)
                for tap, group in product(range(columns.taps), range(self.groups)):
                    if -self.rows_per_group < group * self.rows_per_group - i < rows.taps:
                        sums = add_group(sums, inputs[group], group, i, j, tap)
                finish(sums, i, j)
            return
        each = range(self.sums_per_output)
        state: State = {(j, n): value for j in starts for n, value in enumerate(self.start(part))}
        for looped in self.k.f.range(0, self.groups, state=state):
            group_lines = lines(looped)
            for j, tap in sorted(product(starts, range(columns.taps)), key=lambda at: columns.position(*at)):
                sums = add_group([state[j, n] for n in each], group_lines, looped, 0, j, tap)
                state.update({(j, n): sums[n] for n in each})
        for j in starts:
            finish([state[j, n] for n in each], 0, j)


class _Pool(_Sliding):
    def __init__(self, layer: Pool, k: Kernel) -> None:
        self.summing = layer.kind == "sum"
        self.dtype = F32 if self.summing else layer.x.dtype
        self.fill = 0 if self.summing else limits(self.dtype)[0]
        super().__init__(layer, k, k.lanes(self.dtype))

    def start(self, part: Index) -> list[Value]:
        return [self.k.f.constant(self.fill, self.dtype, self.lanes)]

    def add(self, sums: list[Value], inputs: list[Value], part: Index, row: int, group: Index, tap: int) -> list[Value]:
        return [sums[0] + inputs[0].astype(F32) if self.summing else sums[0].maximum(inputs[0])]


class _FloatDepthwise(_Sliding):
    def __init__(self, layer: Depthwise, k: Kernel) -> None:
        super().__init__(layer, k, k.lanes())
        self.weights, self.bias = _Table(k, self.spread(layer.weights)), _Table(k, self.spread(layer.bias))

    def start(self, part: Index) -> list[Value]:
        return [self.bias.load(part)]

    def add(self, sums: list[Value], inputs: list[Value], part: Index, row: int, group: Index, tap: int) -> list[Value]:
        return [simd.dot(sums[0], inputs[0], self.weights.load(part, group - row, tap))]


class _WordDepthwise(_Sliding):
    """int16 inputs. Where `dot` multiplies pairs, each input gets a lane to itself and the second weight is zero."""

    def __init__(self, layer: Depthwise, k: Kernel) -> None:
        super().__init__(layer, k, k.lanes())
        self.paired = simd.dot_operand(k.target, I16)[1] == 2
        weights = self.spread(layer.weights)
        if self.paired:
            weights = np.stack([weights, np.zeros_like(weights)], -1).reshape(*weights.shape[:-1], -1)
        self.weights, self.bias = _Table(k, weights), _Table(k, self.spread(layer.bias))

    def start(self, part: Index) -> list[Value]:
        return [self.bias.load(part)]

    def prepare(self, rows: Sequence[Value]) -> list[Value]:
        return [row.astype(I32).view(I16) if self.paired else row for row in rows]

    def add(self, sums: list[Value], inputs: list[Value], part: Index, row: int, group: Index, tap: int) -> list[Value]:
        return [simd.dot(sums[0], inputs[0], self.weights.load(part, group - row, tap))]


class _ByteDepthwise(_Sliding):
    """Interleaves the bytes of several rows, so that the dot-product instruction sums down a column of the window."""

    sums_per_output = 4

    def __init__(self, layer: Depthwise, k: Kernel) -> None:
        dtype, self.rows_per_group = simd.dot_operand(k.target)
        super().__init__(layer, k, k.lanes(layer.x.dtype))
        self.fill, self.order = layer.zero_point, simd.interleaved_order(k.target)
        bias = (layer.bias - layer.zero_point * layer.weights.sum(axis=(0, 1), dtype=np.int64)).astype(np.int32)
        self.bias = _Table(k, self.spread(bias)[:, self.order].reshape(-1, 4, k.lanes()))

        # uint8 weights less their zero point need nine bits, so they go in as a sum of terms that have eight.
        terms: list[Array] = []
        rest = layer.weights
        while not terms or rest.any():
            terms.append(rest.clip(*limits(dtype)))
            rest = rest - terms[-1]
        total = self.groups * self.rows_per_group
        placed = [np.pad(terms, ((0, 0), (i, total - layer.rows.taps - i), (0, 0), (0, 0))) for i in range(self.height)]
        lanes = self.spread(np.array(placed, dtype))[..., self.order]  # [parts, row, term, input row, tap, lane]
        grouped = lanes.reshape(*lanes.shape[:3], self.groups, self.rows_per_group, -1, 4, k.lanes())
        packed = np.moveaxis(grouped, 4, -1)
        self.weights = _Table(k, packed.reshape(*packed.shape[:-2], -1))
        # Few weights need a second term, so most of its vectors are zero in every part. [row, term, tap, quarter]
        self.needed = np.asarray(packed.any(axis=(0, 3, 6, 7)))

    def start(self, part: Index) -> list[Value]:
        return [self.bias.load(part, n) for n in range(4)]

    def prepare(self, rows: Sequence[Value]) -> list[Value]:
        return simd.interleave(rows)

    def add(self, sums: list[Value], inputs: list[Value], part: Index, row: int, group: Index, tap: int) -> list[Value]:
        sums = list(sums)
        for term, n in np.argwhere(self.needed[row, :, tap]).tolist():
            sums[n] = simd.dot(sums[n], inputs[n], self.weights.load(part, row, term, group, tap, n))
        return sums


class _Table:
    """A constant array whose last axis is one vector."""

    def __init__(self, k: Kernel, array: Array) -> None:
        self._operand = Operand(k.constant(array), array.shape, dense_strides(array.shape))

    def load(self, *index: Index) -> Value:
        return self._operand.at(*index).load(self._operand.shape[-1])


@generate.register
def pool(layer: Pool, k: Kernel) -> Work:
    return _Pool(layer, k).generate()


@generate.register
def depthwise(layer: Depthwise, k: Kernel) -> Work:
    return {F32: _FloatDepthwise, I16: _WordDepthwise}.get(layer.x.dtype, _ByteDepthwise)(layer, k).generate()
