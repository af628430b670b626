"""Masks of pixels, and the loops that visit only the pixels which are set.

A mask has one bit for each pixel of a layer's output. It is an int64 tensor of [row, word], in which column c is bit
c % 64 of word c // 64. The bits past the last column are zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgerun.codegen.function import Function, State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.values import I64, U8, Index, Value
from edgerun.graph import INT64, Array, Tensor, TensorType
from edgerun.integers import ceil_div

WORD_BITS = 64
_WORD_SHIFT = 6  # A column's word is the column shifted right by this.
_U64 = np.dtype(np.uint64)


@dataclass(frozen=True)
class Mask:
    """The tensor of a mask, and the number of its columns."""

    tensor: Tensor
    columns: int

    @classmethod
    def new(cls, rows: int, columns: int) -> "Mask":
        return cls(Tensor("mask", TensorType((rows, ceil_div(columns, WORD_BITS)), INT64)), columns)

    @property
    def rows(self) -> int:
        return self.tensor.shape[0]

    @property
    def words(self) -> int:
        """Of one row."""
        return self.tensor.shape[1]

    def full_row(self) -> Array:
        """Return the words of a row in which every pixel is set."""
        bits = np.arange(self.words * WORD_BITS) < self.columns
        return np.packbits(bits, bitorder="little").view(INT64)


@dataclass(frozen=True)
class Wanted:
    """The pixels that a kernel has to compute. It may compute some of their neighbours too."""

    mask: Mask
    row_axis: int = 1  # Of the layer's output.
    column_axis: int = 2


class MaskRows:
    """A few neighbouring rows of a mask, seen as one in which a column is set if it is set in any of them."""

    def __init__(self, first_row: Pointer, words: int, rows: Index = 1) -> None:
        self._function = Function.of(first_row)
        self._first_row = first_row
        self._words = words
        self._rows = rows

    def word(self, number: Index) -> Value:
        if isinstance(self._rows, int):
            bits = (self._first_row + number).load()
            for offset in range(1, self._rows):
                bits |= (self._first_row + offset * self._words + number).load()
            return bits
        state = {"bits": self._function.index(0)}
        for row in self._function.range(0, self._rows, state=state):
            state["bits"] |= (self._first_row + row * self._words + number).load()
        return state["bits"]

    def tiles(self, start: int, stop: int, width: int) -> Iterator[Index]:
        """Loop over the first columns of the fewest tiles that cover the set columns from `start` up to `stop`.

        A tile starts at a set column, unless it would then pass `stop`.
        """
        function = self._function
        if stop - start == width and start // WORD_BITS == (stop - 1) // WORD_BITS:
            with function.when(self.has_any(start, width)):
                yield start
            return
        state = {"column": self._next_set(start, stop)}
        with function.when(state["column"] < stop), function.repeat(state):
            column = state["column"]
            yield column.minimum(stop - width)
            state["column"] = self._next_set(column + width, stop)
            state["again"] = state["column"] < stop

    def has_any(self, start: Index, width: int) -> Value:
        """Test whether any of `width` columns is set. They must lie in one word."""
        number, place = divmod(start, WORD_BITS)
        return ~(_shifted_right(self.word(number), place) << (WORD_BITS - width)).equals(0)

    def _next_set(self, start: Index, stop: int) -> Value:
        """Return the first set column from `start` on, or else one that is at least `stop`."""
        function = self._function
        state = {"column": function.index(start)}
        with function.when(state["column"] < stop, state), function.repeat(state):
            column = state["column"]
            bits = _shifted_right(self.word(column >> _WORD_SHIFT), column & (WORD_BITS - 1))
            is_empty = bits.equals(0)
            state["column"] = is_empty.select((column | (WORD_BITS - 1)) + 1, column + lowest_set(bits))
            state["again"] = is_empty & (state["column"] < stop)
        return state["column"]


def lowest_set(bits: Value) -> Value:
    """Return the place of a word's lowest set bit, or 64 if it has none."""
    return bits.function.call("llvm.cttz.i64", I64, 1, bits, "i1 false")


def set_bits(bits: Value, state: State) -> Iterator[Value]:
    """Loop over the places of a word's set bits. The loop may assign to the entries of `state`."""
    function = Function.of(bits)
    state["left"] = bits
    with function.when(~bits.equals(0), state), function.repeat(state):
        left = state["left"]
        yield lowest_set(left)
        state["left"] = left & (left - 1)
        state["again"] = ~state["left"].equals(0)
    del state["left"]


def as_bits(flags: Value) -> Value:
    """Return a word with a bit for each of one or eight truth values."""
    return (flags if flags.lanes == 1 else flags.derive(f"bitcast {flags.typed} to i8", U8, 1)).astype(I64)


def group_starts(bits: Value, size: int) -> Value:
    """Cut a word into groups of `size` bits, a power of two, and keep the lowest bit of each group that has any set."""
    for step in range(size.bit_length() - 1):
        bits |= _shifted_right(bits, 1 << step)
    lowest_bits = np.packbits(np.arange(WORD_BITS) % size == 0, bitorder="little").view(INT64)
    return bits & int(lowest_bits[0])


def bit_runs(bits: Value) -> Iterator[tuple[Value, Value]]:
    """Loop over a word's runs of set bits, and yield the places of the first and the last bit of each."""
    function = Function.of(bits)
    state = {"left": bits}
    with function.when(~bits.equals(0)), function.repeat(state):
        left = state["left"]
        filled = left | (left - 1)  # With all the bits below the run set too.
        yield lowest_set(left), lowest_set(~filled) - 1
        state["left"] = left & (filled + 1)
        state["again"] = ~state["left"].equals(0)


def set_columns(row: Pointer, start: Value, stop: Value) -> None:
    """Set the columns of a mask's row from `start` up to `stop`, if there are any."""
    function = Function.of(row)
    ones = function.index(-1)
    with function.when(start < stop):
        for number in function.range(start >> _WORD_SHIFT, (stop + (WORD_BITS - 1)) >> _WORD_SHIFT):
            clear_below = (start - number * WORD_BITS).maximum(0)
            clear_above = ((number + 1) * WORD_BITS - stop).maximum(0)
            word = row + number
            word.store(word.load() | ((ones << clear_below) & _shifted_right(ones, clear_above)))


def _shifted_right(bits: Value, places: Index) -> Value:
    """Shift with zeros, rather than copies of the sign."""
    return (bits.view(_U64) >> (places if isinstance(places, int) else places.view(_U64))).view(I64)
