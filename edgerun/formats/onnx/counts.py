"""Arithmetic on a length that is known only at run time; see `varying.py`.

A *count* is such a length, as an int32 scalar in the graph. Shape gives it to the model as a *number*: a constant that
has its value at the greatest count. Arithmetic on a number gives another, if each step of the count changes the result
by the same amount. Any other result is computed at run time, and can no longer serve as a shape.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgerun.formats.onnx.builder import Builder, check_size, constant
from edgerun.formats.onnx.call import TRANSLATORS, Call
from edgerun.formats.onnx.operators.elementwise import ELEMENTWISE
from edgerun.graph import Array, Tensor

ARITHMETIC = {*ELEMENTWISE, "ReduceMin"}


class Number(NamedTuple):
    """How a constant depends on a count."""

    used: Tensor  # The count.
    step: Array  # What each step of the count adds.


class Counts:
    """The counts of one model, and the numbers that depend on them."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.capacities: dict[Tensor, int] = {}  # The greatest value of each count.
        self.numbers: dict[Tensor, Number] = {}
        self._capped: dict[tuple[Tensor, int], Tensor] = {}

    def at_most(self, count: Tensor, limit: int) -> Tensor:
        """Return the count, cut to a limit. Tensors that are cut alike get the same one, and so can be combined."""
        if limit >= self.capacities[count]:
            return count
        if (count, limit) not in self._capped:
            capped = self._capped[count, limit] = self._builder.minimum(count, limit)
            self.capacities[capped] = limit
        return self._capped[count, limit]

    def is_within(self, x: Tensor, count: Tensor) -> bool:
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

    def compute(self, call: Call, inputs: Sequence[Tensor | None]) -> Tensor:
        """Translate arithmetic that has a number among its inputs."""
        translator = TRANSLATORS[call.name]
        count, *other_counts = {self.numbers[x].used for x in inputs if x is not None and x in self.numbers}
        result: Tensor = translator(self._builder, call, *inputs)
        is_constant = result.data is not None and not other_counts
        if is_constant and (call.name in ELEMENTWISE or result.type.size == 1):
            table = self._results_by_count(call, inputs, result, self.capacities[count])
            if (table == table[-1]).all():
                return result
            if (number := self._as_number(table, count)) is not None:
                self.numbers[result] = number
                return result
        return translator(self._builder, call, *(x if x is None else self.at_run_time(x) for x in inputs))

    def _results_by_count(self, call: Call, inputs: Sequence[Tensor | None], result: Tensor, capacity: int) -> Array:
        """Return what the arithmetic gives for each count from 0 to the greatest, along a new first axis."""
        shape = check_size((capacity + 1, *result.shape))

        def by_count(x: Tensor) -> Array:
            unused = np.arange(capacity, -1, -1).reshape(-1, *[1] * max(x.rank, result.rank))
            return (x.array - unused * self.numbers[x].step).astype(x.dtype)

        if call.name == "ReduceMin" and inputs[0] is not None:
            return by_count(inputs[0]).reshape(capacity + 1, -1).min(axis=1).reshape(shape)
        tables = [constant(by_count(x)) if x is not None and x in self.numbers else x for x in inputs]
        return np.broadcast_to(TRANSLATORS[call.name](Builder(), call, *tables).array, shape)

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
