"""Arithmetic on a length that is known only at run time; see `varying.py`.

A *count* is such a length, as an int32 scalar in the graph. Shape gives it to the model as a *number*: a constant that
has its value at the greatest count. Arithmetic on a number gives another, if each step of the count changes the result
by the same amount. Any other result is computed at run time, and cannot serve as a shape. Its value for each count
is kept, since further arithmetic may make a number of it again, as `Where(n > 5, 5, n)` does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgerun.formats.onnx.builder import Builder, check_size, constant
from edgerun.formats.onnx.call import TRANSLATORS, Call
from edgerun.formats.onnx.operators.elementwise import ELEMENTWISE
from edgerun.graph import Array, Tensor

ARITHMETIC = {*ELEMENTWISE, "ReduceMin"}  # Paddle's exports take the smaller of two lengths with ReduceMin.


class Number(NamedTuple):
    """How a constant depends on a count."""

    used: Tensor  # The count.
    step: Array  # What each step of the count adds.


class _Table(NamedTuple):
    """How a run-time tensor depends on a count."""

    used: Tensor  # The count.
    values: Array  # For each count from 0 to the greatest, along the first axis.


class Counts:
    """The counts of one model, and the numbers that depend on them."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.capacities: dict[Tensor, int] = {}  # The greatest value of each count.
        self.numbers: dict[Tensor, Number] = {}
        self._tables: dict[Tensor, _Table] = {}
        self._capped: dict[tuple[Tensor, int], Tensor] = {}

    def at_most(self, count: Tensor, limit: int) -> Tensor:
        """Return the count, cut to a limit. Tensors that are cut alike get the same one, and so can be combined."""
        if limit >= self.capacities[count]:
            return count
        if (count, limit) not in self._capped:
            capped = self._capped[count, limit] = self._builder.minimum(count, limit)
            self.capacities[capped] = limit
        return self._capped[count, limit]

    def is_capped_count(self, x: Tensor, count: Tensor) -> bool:
        """Return whether `x` is this count, or the smaller of it and a limit."""
        if x not in self.numbers or x.type.size != 1:
            return False
        used, step = self.numbers[x]
        capacity = self.capacities[used]
        return x.array.item() == capacity and step.item() == 1 and used is self.at_most(count, capacity)

    def at_run_time(self, x: Tensor) -> Tensor:
        """Return a number's true value, such as how many boxes were found. Return any other tensor as it is."""
        if x not in self.numbers:
            return x
        b = self._builder
        used, step = self.numbers[x]
        unused = b.cast(b.sub(self.capacities[used], used), x.dtype)
        return b.sub(x, b.mul(unused, constant(step, x.dtype)))

    def count_behind(self, x: Tensor | None) -> Tensor | None:
        """Return the count that `x` is computed from, if it depends on nothing else."""
        if x is None:
            return None
        known = self.numbers.get(x) or self._tables.get(x)
        return None if known is None else known.used

    def compute(self, call: Call, inputs: Sequence[Tensor | None]) -> Tensor:
        """Translate arithmetic of which some input is computed from a count."""
        true_inputs = [x if x is None else self.at_run_time(x) for x in inputs]
        computed: Tensor = TRANSLATORS[call.name](self._builder, call, *true_inputs)
        changing = [x for x in inputs if x is not None and (x.data is None or x in self.numbers)]
        count, *others = set(map(self.count_behind, changing))
        if count is None or others or (call.name == "ReduceMin" and computed.type.size != 1):
            return computed

        table = self._results_by_count(call, inputs, computed, self.capacities[count])
        at_capacity = constant(table[-1].copy())
        if (table == table[-1]).all():
            return at_capacity
        if (number := self._as_number(table, count)) is not None:
            self.numbers[at_capacity] = number
            return at_capacity
        self._tables[computed] = _Table(count, table)
        return computed

    def _results_by_count(self, call: Call, inputs: Sequence[Tensor | None], result: Tensor, capacity: int) -> Array:
        """Return what the arithmetic gives for each count from 0 to the greatest, along a new first axis."""
        shape = check_size((capacity + 1, *result.shape))
        tables = [None if x is None else self._values_by_count(x, result.rank) for x in inputs]
        if call.name == "ReduceMin" and tables[0] is not None:
            return tables[0].reshape(capacity + 1, -1).min(axis=1).reshape(shape)
        if call.name == "Clip" and any(table is not None for table in tables[1:]):  # Its translator takes no tables.
            x, low, high = [*tables, None][:3]
            return np.clip(np.asarray(x), low, high).reshape(shape)
        constants = [None if table is None else constant(table) for table in tables]
        return np.broadcast_to(TRANSLATORS[call.name](Builder(), call, *constants).array, shape)

    def _values_by_count(self, x: Tensor, least_rank: int) -> Array:
        """Return the values of `x` for each count, or its one value if it is fixed, in a shape that broadcasts."""
        if x in self._tables:
            return self._tables[x].values.reshape(-1, *[1] * (least_rank - x.rank), *x.shape)
        if x not in self.numbers:
            return x.array
        used, step = self.numbers[x]
        unused = np.arange(self.capacities[used], -1, -1).reshape(-1, *[1] * max(x.rank, least_rank))
        return (x.array - unused * step).astype(x.dtype)

    def _as_number(self, table: Array, count: Tensor) -> Number | None:
        """Return the number that has these values for the counts from 0 up, if there is one."""
        if table.dtype.kind == "b":
            return None
        steps = np.diff(table, axis=0)
        if (steps == steps[-1]).all():
            return Number(count, steps[-1])
        limit = table.max().item()
        if table.dtype.kind == "i" and np.array_equal(table.ravel(), np.minimum(np.arange(len(table)), limit)):
            return Number(self.at_most(count, limit), steps[0])
        return None
