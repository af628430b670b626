"""Where the elements of a tensor lie within a flat array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edgerun.graph import Shape


def dense_strides(shape: Shape) -> tuple[int, ...]:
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
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return self.offset + sum(min(r, 0) for r in reaches), self.offset + sum(max(r, 0) for r in reaches) + 1

    def collapsed(self) -> "Strided":
        """The same positions in as few axes as possible."""
        axes: list[tuple[int, int]] = []
        for n, stride in zip(self.shape, self.strides, strict=True):
            if axes and axes[-1][1] == n * stride:
                axes[-1] = (axes[-1][0] * n, stride)
            elif n > 1:
                axes.append((n, stride))
        return Strided(tuple(n for n, _ in axes), tuple(stride for _, stride in axes), self.offset)

    def broadcast(self, shape: Shape) -> "Strided":
        strides = [stride if n > 1 else 0 for n, stride in zip(self.shape, self.strides, strict=True)]
        return Strided(shape, (0,) * (len(shape) - len(strides)) + tuple(strides), self.offset)

    def box(self, corner: Shape, shape: Shape) -> "Strided":
        return Strided(shape, self.strides, self.offset + sum(i * s for i, s in zip(corner, self.strides, strict=True)))

    def reshaped(self, shape: Shape) -> "Strided | None":
        return self.through(Strided.dense(shape))

    def through(self, view: "Strided") -> "Strided | None":
        """Where the elements of `view` lie, given that it was taken of this tensor as if that were dense.

        None if strides cannot say, because a step of the view would carry from one axis here into the next.
        """
        own = self.collapsed()
        units = dense_strides(own.shape)
        start = [view.offset // unit % n for unit, n in zip(units, own.shape, strict=True)]
        low, high, strides = list(start), list(start), []
        for n, stride in zip(view.shape, view.strides, strict=True):
            if n == 1 or stride == 0:
                strides.append(0)
                continue
            axis = next(axis for axis, unit in enumerate(units) if unit <= abs(stride))
            if stride % units[axis]:
                return None
            step = stride // units[axis]
            (high if step > 0 else low)[axis] += step * (n - 1)
            strides.append(step * own.strides[axis])
        if min(low, default=0) < 0 or any(i >= n for i, n in zip(high, own.shape, strict=True)):
            return None
        return Strided(view.shape, tuple(strides), own.box(tuple(start), own.shape).offset)


def merge_axes(views: Sequence[Strided]) -> list[Strided]:
    """Views of one shape, in as few axes as they all step through evenly, but at least one."""
    axes: list[tuple[int, tuple[int, ...]]] = []
    for n, strides in zip(views[0].shape, zip(*(view.strides for view in views), strict=True), strict=True):
        if axes and axes[-1][1] == tuple(n * stride for stride in strides):
            axes[-1] = axes[-1][0] * n, strides
        elif n > 1:
            axes.append((n, strides))
    shape, columns = zip(*axes or [(1, (0,) * len(views))], strict=True)
    return [
        Strided(shape, strides, view.offset) for view, strides in zip(views, zip(*columns, strict=True), strict=True)
    ]
