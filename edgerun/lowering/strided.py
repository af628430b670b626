"""Where the elements of a tensor lie within a flat array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edgerun.graph import Shape


def dense_strides(shape: Shape) -> tuple[int, ...]:
    """Return the strides, in elements, of an array of this shape in C order."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True, slots=True)
class Strided:
    """Element `i` is at offset + sum(i * strides), all counted in elements."""

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def dense(cls, shape: Shape) -> "Strided":
        return cls(shape, dense_strides(shape))

    @property
    def is_dense(self) -> bool:
        return self.collapsed().strides in ((), (1,))

    @property
    def span(self) -> tuple[int, int]:
        """The first position, and one past the last."""
        reaches = [(length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True)]
        first = self.offset + sum(reach for reach in reaches if reach < 0)
        last = self.offset + sum(reach for reach in reaches if reach > 0)
        return first, last + 1

    def collapsed(self) -> "Strided":
        """Return the same positions in as few axes as possible."""
        shape: list[int] = []
        strides: list[int] = []
        for length, stride in zip(self.shape, self.strides, strict=True):
            if strides and strides[-1] == length * stride:  # The axis before carries on where this one ends.
                shape[-1] *= length
                strides[-1] = stride
            elif length > 1:
                shape.append(length)
                strides.append(stride)
        return Strided(tuple(shape), tuple(strides), self.offset)

    def broadcast(self, shape: Shape) -> "Strided":
        """Return the positions repeated to fill `shape`."""
        strides = [stride if length > 1 else 0 for length, stride in zip(self.shape, self.strides, strict=True)]
        return Strided(shape, (0,) * (len(shape) - len(strides)) + tuple(strides), self.offset)

    def box(self, corner: Shape, shape: Shape) -> "Strided":
        """Return the positions of the box of this shape that starts at `corner`."""
        distance = sum(index * stride for index, stride in zip(corner, self.strides, strict=True))
        return Strided(shape, self.strides, self.offset + distance)

    def reshaped(self, shape: Shape) -> "Strided | None":
        """Return the same positions under another shape, or None if strides cannot express that."""
        return self.through(Strided.dense(shape))

    def through(self, view: "Strided") -> "Strided | None":
        """Return where the elements of `view` lie, given that it was taken of this tensor as if that were dense.

        Return None if strides cannot say, because a step of the view would carry from one axis here into the next.
        """
        own = self.collapsed()
        units = dense_strides(own.shape)
        start = [view.offset // unit % length for unit, length in zip(units, own.shape, strict=True)]
        # These become the least and the greatest index that the view reaches along each of this tensor's axes.
        low = list(start)
        high = list(start)
        strides = []
        for length, stride in zip(view.shape, view.strides, strict=True):
            if length == 1 or stride == 0:
                strides.append(0)
                continue
            axis = next(axis for axis, unit in enumerate(units) if unit <= abs(stride))
            if stride % units[axis]:
                return None
            step = stride // units[axis]
            if step > 0:
                high[axis] += step * (length - 1)
            else:
                low[axis] += step * (length - 1)
            strides.append(step * own.strides[axis])
        if min(low, default=0) < 0 or any(i >= length for i, length in zip(high, own.shape, strict=True)):
            return None
        return Strided(view.shape, tuple(strides), own.box(tuple(start), own.shape).offset)


def merge_axes(views: Sequence[Strided]) -> list[Strided]:
    """Rewrite views of one shape in as few axes as they all step through evenly, but at least one."""
    shape: list[int] = []
    strides_by_axis: list[list[int]] = []  # For each merged axis, its stride in each view.
    for axis, length in enumerate(views[0].shape):
        strides = [view.strides[axis] for view in views]
        if strides_by_axis and strides_by_axis[-1] == [length * stride for stride in strides]:
            shape[-1] *= length
            strides_by_axis[-1] = strides
        elif length > 1:
            shape.append(length)
            strides_by_axis.append(strides)
    if not shape:
        return [Strided((1,), (0,), view.offset) for view in views]
    strides_by_view = zip(*strides_by_axis, strict=True)
    return [Strided(tuple(shape), own, view.offset) for view, own in zip(views, strides_by_view, strict=True)]
