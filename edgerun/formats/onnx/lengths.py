"""The record of which tensors have a varying length, and of how much of each is in use; see `varying.py`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from edgerun.formats.onnx.builder import Builder, constant
from edgerun.graph import Tensor
from edgerun.ops import Unsupported


class Length(NamedTuple):
    """How a tensor's length depends on a count. The part that is in use comes first."""

    axis: int
    used: Tensor  # The count, as an int32 scalar.
    unit: int = 1  # The elements along the axis that each step of the count stands for.


class Lengths:
    """The tensors of one model whose length varies."""

    def __init__(self, builder: Builder, capacities: Mapping[Tensor, int]) -> None:
        """`capacities` has the greatest value of each count."""
        self._builder = builder
        self._capacities = capacities
        self._lengths: dict[Tensor, Length] = {}

    def __contains__(self, x: Tensor | None) -> bool:
        return x in self._lengths

    def __getitem__(self, x: Tensor) -> Length:
        return self._lengths[x]

    def note(self, x: Tensor, length: Length) -> Tensor:
        """Record that the tensor's length varies, and return the tensor."""
        if x.shape[length.axis] < length.unit:
            raise Unsupported("a varying length that is always 0")
        if length.unit < 0 or self._least(x, length) < 0:
            raise Unsupported(f"the length of {x.name!r} depends on the input's values, and does not grow evenly")
        self._lengths[x] = length
        return x

    def is_the_count(self, x: Tensor) -> bool:
        """Return whether the varying length is the count itself, and not a multiple of it or a sum."""
        return self[x].unit == 1 and self._least(x, self[x]) == 0

    def unused(self, x: Tensor) -> Tensor:
        """Return how much of the varying axis is not in use, as an int32 scalar."""
        _, used, unit = self[x]
        return self._builder.mul(self._builder.sub(self._capacities[used], used), unit)

    def filled(self, x: Tensor | None, value: Tensor | None = None) -> Tensor | None:
        """Return the tensor with `value`, or else zeros, in its unused part. Return any other tensor as it is."""
        if x is None or x not in self:
            return x
        b = self._builder
        length = self[x]
        steps = (np.arange(x.shape[length.axis], dtype=np.int32) - self._least(x, length)) // length.unit
        is_used = b.less(constant(steps.reshape(-1, *[1] * (x.rank - 1 - length.axis))), length.used)
        return self.note(b.select(is_used, x, 0 if value is None else b.reshape(value, ())), length)

    def _least(self, x: Tensor, length: Length) -> int:
        """Return the length at a count of 0."""
        return x.shape[length.axis] - length.unit * self._capacities[length.used]
