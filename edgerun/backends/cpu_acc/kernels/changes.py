"""Finding the pixels that a change reaches, and replacing those that have changed by enough."""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.change_layers import Cause, Mark, Update
from edgerun.backends.cpu_acc.kernels.parts.core_model import CACHE_LINE_BYTES
from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Operand, Work, generate
from edgerun.backends.cpu_acc.kernels.parts.loops import unravel
from edgerun.backends.cpu_acc.kernels.parts.masks import (
    WORD_BITS,
    MaskRows,
    as_bits,
    bit_runs,
    group_starts,
    set_bits,
    set_columns,
)
from edgerun.backends.cpu_acc.kernels.parts.micro_kernels import micro_kernel
from edgerun.codegen import simd
from edgerun.codegen.function import State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import BOOL, F32, I8, I16, I32, U8, Index, Value, concat
from edgerun.graph import Array, Tensor
from edgerun.integers import next_power_of_two

_MARK_CYCLES_PER_ROW = 100  # An estimate, as the next is; see `core_model.py`.
_UPDATE_CYCLES_PER_VECTOR = 4
_PREFETCH_ROWS = 1  # What is kept has left the caches since the last frame, and a change goes on in the rows below.
_MAX_UNROLLED_VECTORS = 16  # Of one pixel.
_LEAST_DISTANCE = float(np.finfo(F32).tiny)
_GROUP_PIXELS = 8  # As many as a byte has bits.
_MAX_GROUPED_BYTES = 32  # Of one pixel.
_MAX_BYTES_IN_INTEGER_SUM = 2**31 // 255**2  # The squared differences of more could overflow an int32.


@generate.register
def mark(layer: Mark, kernel: Kernel) -> Work:
    function = kernel.function
    mask = kernel.operand(layer.output, readonly=False)
    full_row = kernel.constant(layer.mask.full_row())
    for row in function.range(*kernel.rows):
        for number in function.range(0, layer.mask.words):
            bits = function.index(0)
            if layer.refresh is not None:
                bits = _is_refreshed(kernel, layer.refresh, row).select((full_row + number).load(), 0)
            mask.at(row, number).store(bits)
        for cause in layer.causes:
            _mark_row(kernel, cause, row, mask.at(row))
    return Work(_MARK_CYCLES_PER_ROW * layer.mask.rows, rows=layer.mask.rows)


def _mark_row(kernel: Kernel, cause: Cause, row: Index, marked: Pointer) -> None:
    """Set the pixels of one row that look at a set pixel of the cause."""
    rows, columns = cause.footprint
    source = kernel.operand(cause.mask.tensor)
    if rows.is_same:
        looked_at = MaskRows(source.at(row), cause.mask.words)
    else:
        start = _look_up(kernel, rows.starts, row)
        looked_at = MaskRows(source.at(start), cause.mask.words, _look_up(kernel, rows.stops, row) - start)

    # Made to rise from left to right, these give the range that a run of columns reaches from its two ends alone.
    reached = columns.inverse()
    starts = np.minimum.accumulate(reached.starts[::-1])[::-1]
    stops = np.maximum.accumulate(reached.stops)
    for number in kernel.function.range(0, cause.mask.words):
        bits = looked_at.word(number)
        if columns.is_same:
            (marked + number).store((marked + number).load() | bits)
            continue
        for first, last in bit_runs(bits):
            offset = number * WORD_BITS
            set_columns(marked, _look_up(kernel, starts, first + offset), _look_up(kernel, stops, last + offset))


def _look_up(kernel: Kernel, table: Array, position: Index) -> Value:
    return (kernel.constant(table.astype(I32)) + position).load_index()


def _is_refreshed(kernel: Kernel, refresh: Tensor, row: Index) -> Value:
    bounds = kernel.operand(refresh)
    return (bounds.at(0).load_index() <= row) & (bounds.at(1).load_index() > row)


@generate.register
def update(layer: Update, kernel: Kernel) -> Work:
    function = kernel.function
    wanted = kernel.operand(layer.wanted.tensor)
    changed = kernel.operand(layer.changed.tensor)
    zones = [kernel.operand(zone.tensor) for zone in layer.zones]
    limits = [kernel.operand(layer.limits).at(i).load() for i in range(len(zones))]
    pixels = _Pixels(kernel, layer)
    for row in function.range(*kernel.rows):
        is_refreshed = _is_refreshed(kernel, layer.refresh, 0 if layer.is_refreshed_whole else row)
        for number in function.range(0, layer.wanted.words):
            first_column = number * WORD_BITS
            wanted_bits = wanted.at(row, number).load()
            past: State = dict.fromkeys(range(len(zones)), function.index(0))  # The pixels that are past each limit.
            for place in set_bits(group_starts(wanted_bits, pixels.group), past):
                pixels.prefetch(row + _PREFETCH_ROWS, first_column + place)
                distances = pixels.distances(row, first_column + place)
                for i, limit in enumerate(limits):
                    past[i] |= as_bits(distances > limit) << place
            in_zones = (past[i] & zone.at(row, number).load() for i, zone in enumerate(zones))
            changed_bits = wanted_bits & reduce(Value.__or__, in_zones)
            changed.at(row, number).store(changed_bits)
            for place in set_bits(is_refreshed.select(wanted_bits, changed_bits), {}):
                pixels.copy(row, first_column + place)
    vectors = layer.output.type.nbytes / kernel.target.vector_bytes
    return Work(_UPDATE_CYCLES_PER_VECTOR * vectors, rows=layer.wanted.rows)


class _Pixels:
    """Compares and copies the pixels of an `Update`, a vector at a time.

    Adding up the lanes of a vector takes longer than comparing a small pixel. So those are compared in groups.
    """

    def __init__(self, kernel: Kernel, layer: Update) -> None:
        self._function = kernel.function
        dtype = U8 if layer.output.dtype == BOOL else layer.output.dtype
        self._fresh = _viewed(kernel.operand(layer.fresh), dtype)
        self._kept = _viewed(kernel.operand(layer.output, readonly=False), dtype)
        *self._outer_shape, self._length = layer.output.shape[3:]

        elements = math.prod(layer.output.shape[3:])
        self._sums_integers = dtype.itemsize == 1 and elements <= _MAX_BYTES_IN_INTEGER_SUM
        self._dots_bytes = dtype == I8 and kernel.target.has("dotprod")
        if self._sums_integers:
            self._multiplier = micro_kernel(kernel.target, I8 if self._dots_bytes else I16)
            self._lanes = kernel.lanes() * self._multiplier.products_per_lane
        else:
            self._lanes = min(kernel.lanes(), next_power_of_two(self._length))
        self.group = _GROUP_PIXELS if self._sums_integers and self._can_group(layer.wanted.columns) else 1

    def _can_group(self, columns: int) -> bool:
        is_small = self._length <= _MAX_GROUPED_BYTES and not self._outer_shape
        return is_small and self._length % self._multiplier.products_per_lane == 0 and columns % _GROUP_PIXELS == 0

    def distances(self, row: Index, column: Index) -> Value:
        """Return the sum of the squared differences of each pixel of the group that starts here, as float32."""
        if not self._sums_integers:
            return self._float_sum(row, column)
        return (self._group_sums(row, column) if self.group > 1 else self._integer_sum(row, column)).astype(F32)

    def _float_sum(self, row: Index, column: Index) -> Value:
        """The result is 0 only if the bits are the same, and is infinite in place of NaN."""
        bits_dtype = np.dtype(f"i{self._kept.pointer.dtype.itemsize}")
        state = {
            "sums": self._function.constant(0, F32, self._lanes),
            "bits": self._function.constant(0, bits_dtype, self._lanes),
        }
        for fresh, kept in self._vectors(row, column, state):
            difference = fresh.astype(F32) - kept.astype(F32)
            state["sums"] += difference * difference
            state["bits"] |= fresh.view(bits_dtype) ^ kept.view(bits_dtype)
        total = simd.fold(state["sums"], Value.__add__)
        total = (total < math.inf).select(total + _LEAST_DISTANCE, math.inf)
        return simd.fold(state["bits"], Value.__or__).equals(0).select(total.like(0), total)

    def _integer_sum(self, row: Index, column: Index) -> Value:
        state = {"sums": self._function.constant(0, I32, self._function.target.lanes)}
        for fresh, kept in self._vectors(row, column, state):
            state["sums"] = self._add_squares(state["sums"], fresh, kept)
        sums = state["sums"]
        return self._function.call(f"llvm.vector.reduce.add.v{sums.lanes}i32", I32, 1, sums)

    def _group_sums(self, row: Index, column: Index) -> Value:
        """Return a vector with the sum of the squared differences of each pixel of a group."""
        zeros = self._function.constant(0, I32, self._function.target.lanes)
        pairs = zip(self._load_group(self._fresh, row, column), self._load_group(self._kept, row, column), strict=True)
        sums = [self._add_squares(zeros, fresh, kept) for fresh, kept in pairs]
        parts = self._length // self._multiplier.products_per_lane  # The lanes that each pixel has.
        lanes = concat(sums)[: self.group * parts]
        while parts % 2 == 0:
            lanes = lanes[0::2] + lanes[1::2]
            parts //= 2
        return reduce(Value.__add__, (lanes[part::parts] for part in range(parts)))

    def _load_group(self, x: Operand, row: Index, column: Index) -> list[Value]:
        """Load the pixels of a group end to end, as vectors. Spare lanes are zero."""
        first = x.at(0, row, column)
        count = self.group * self._length
        if x.strides[2] == self._length:
            starts = range(0, count, self._lanes)
            return [(first + start).load(self._lanes, min(self._lanes, count - start)) for start in starts]
        pixels = concat([(first + i * x.strides[2]).load(self._length) for i in range(self.group)])
        return [vector.widen(self._lanes) for vector in pixels.split(self._lanes)]

    def _add_squares(self, sums: Value, fresh: Value, kept: Value) -> Value:
        if self._dots_bytes:  # A difference that saturates is past any limit.
            difference = fresh.intrinsic("ssub.sat", kept)
        else:
            difference = fresh.astype(I16) - kept.astype(I16)
        return self._multiplier.multiply_add(sums, difference, difference)

    def _vectors(self, row: Index, column: Index, state: State) -> Iterator[tuple[Value, Value]]:
        """Yield each vector of the fresh pixel with that of the kept one. Spare lanes are zero."""
        for fresh, kept, count in self._pieces(row, column, self._lanes, state):
            yield fresh.load(self._lanes, count), kept.load(self._lanes, count)

    def prefetch(self, row: Index, column: Index) -> None:
        """Start to fetch the kept pixels of the group that starts here. They may lie past the image's end."""
        lanes = CACHE_LINE_BYTES // self._kept.pointer.dtype.itemsize
        for pixel in range(0, self.group, max(lanes // max(self._kept.strides[2], 1), 1)):
            for _, kept, _ in self._pieces(row, column + pixel, lanes, {}):
                kept.prefetch(level=2)

    def copy(self, row: Index, column: Index) -> None:
        lanes = self._function.target.vector_bytes // self._kept.pointer.dtype.itemsize
        for fresh, kept, count in self._pieces(row, column, lanes, {}):
            kept.store(fresh.load(count))

    def _pieces(self, row: Index, column: Index, lanes: int, state: State) -> Iterator[tuple[Pointer, Pointer, int]]:
        """Yield the two addresses and the length of each piece of a pixel. A large pixel gets loops."""
        whole_vectors, rest = divmod(self._length, lanes)
        runs = math.prod(self._outer_shape)
        is_unrolled = runs * (whole_vectors + bool(rest)) <= _MAX_UNROLLED_VECTORS

        def loop(stop: int) -> Iterator[Index]:
            return iter(range(stop)) if is_unrolled else self._function.range(0, stop, state=state)

        for run in loop(runs):
            index = (0, row, column, *unravel(run, self._outer_shape))
            fresh = self._fresh.at(*index)
            kept = self._kept.at(*index)
            for vector in loop(whole_vectors):
                yield fresh + vector * lanes, kept + vector * lanes, lanes
            if rest:
                yield fresh + whole_vectors * lanes, kept + whole_vectors * lanes, rest


def _viewed(operand: Operand, dtype: np.dtype) -> Operand:
    return Operand(operand.pointer.cast(dtype), operand.shape, operand.strides, operand.ring)
