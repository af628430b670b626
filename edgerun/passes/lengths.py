"""How the length of an axis follows from the size of the picture, through flattening and joining.

A detector flattens each of its grids and joins them. Its 8,400 cells are then `Sum(Product(80, 80), Product(40, 40),
Product(20, 20))`. Knowing that, a reshape can be undone at another size, and a constant for each cell can be cut to it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgerun.graph import Array
from edgerun.ops import ShapeError


@dataclass(frozen=True)
class Length:
    """The length of an axis in the file, and at the new size."""

    old: int
    new: int

    @property
    def changes(self) -> bool:
        return self.old != self.new

    def factors(self) -> Iterator["Length"]:
        """Yield the axes that were flattened into this one, outermost first."""
        yield self

    def refit(self, values: Array) -> Array:
        """Give a constant the new length along its first axis. It is cut short, or continued if its steps are even."""
        if self.new <= self.old:
            return values[: self.new]
        step = (values[-1].astype(np.float64) - values[0]) / max(self.old - 1, 1)
        line = values[0] + np.multiply.outer(np.arange(self.new), step)
        is_even = np.allclose(line[: self.old], values, rtol=1e-3, atol=0)  # Within the rounding of float16.
        if not is_even or (values.dtype.kind != "f" and (line != line.astype(values.dtype)).any()):
            raise ShapeError(f"a constant has {self.old} values along an axis, and cannot be continued to {self.new}")
        return np.concatenate([values, line[self.old :].astype(values.dtype)])


@dataclass(frozen=True)
class _Compound(Length):
    """An axis that was made from several."""

    parts: tuple[Length, ...]

    @property
    def changes(self) -> bool:
        return any(part.changes for part in self.parts)


class Product(_Compound):
    """Several axes that were flattened."""

    def factors(self) -> Iterator[Length]:
        yield from self.parts

    def refit(self, values: Array) -> Array:
        grid = values.reshape(*(part.old for part in self.parts), *values.shape[1:])
        for axis, part in enumerate(self.parts):
            grid = refit_along(grid, axis, part)
        return grid.reshape(self.new, *values.shape[1:])


class Sum(_Compound):
    """Several axes that were joined end to end."""

    def refit(self, values: Array) -> Array:
        pieces = np.split(values, np.cumsum([part.old for part in self.parts])[:-1])
        return np.concatenate([part.refit(piece) for part, piece in zip(self.parts, pieces, strict=True)])


def product_of(parts: Sequence[Length]) -> Length:
    if len(parts) == 1:
        return parts[0]
    return Product(math.prod(part.old for part in parts), math.prod(part.new for part in parts), tuple(parts))


def sum_of(parts: Sequence[Length]) -> Length:
    return Sum(sum(part.old for part in parts), sum(part.new for part in parts), tuple(parts))


def refit_along(values: Array, axis: int, length: Length) -> Array:
    return np.moveaxis(length.refit(np.moveaxis(values, axis, 0)), 0, axis)


def reshaped(lengths: Sequence[Length], old_shape: Sequence[int]) -> list[Length]:
    """Return the axes of a tensor after the reshape that the file makes to `old_shape`."""
    left = [factor for length in lengths for factor in length.factors() if factor.old != 1 or factor.changes]
    result = []
    for wanted in old_shape:
        taken = []
        while wanted > 1:
            factor = left.pop(0)
            if wanted % factor.old:
                factor, rest = _split(factor, math.gcd(wanted, factor.old))
                left.insert(0, rest)
            taken.append(factor)
            wanted //= factor.old
        result.append(product_of(taken))
    return result


def _split(length: Length, outer: int) -> tuple[Length, Length]:
    """Split an axis in two. The longer part takes the change, since the other counts such things as heads or areas."""
    inner = length.old // outer
    fixed = min(outer, inner)
    if outer == 1 or (length.changes and length.new % fixed):
        raise ShapeError(f"an axis of {length.old} that is reshaped cannot become {length.new}")
    if not length.changes:
        return Length(outer, outer), Length(inner, inner)
    if outer < inner:
        return Length(outer, outer), Length(inner, length.new // outer)
    return Length(outer, length.new // inner), Length(inner, inner)


def moved_position(position: int, length: Length) -> int:
    """Return where a cut of an axis falls at the new size.

    A cut between joined parts stays between them. Otherwise, it keeps its distance from the nearer end.
    """
    if position < 0:
        return position
    old = new = 0
    for part in length.parts if isinstance(length, Sum) else ():
        old += part.old
        new += part.new
        if position == old:
            return new
    return position if 2 * position < length.old else min(position, length.old) + length.new - length.old
