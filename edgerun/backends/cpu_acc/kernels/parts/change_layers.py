"""The two kinds of layer that follow what changes between frames. `incremental/__init__.py` explains their use."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.masks import Mask
from edgerun.graph import Array, Tensor
from edgerun.lowering.layers import Compute


class Ranges(NamedTuple):
    """For each position along one image's axis, a range of positions along another's. It is empty if start >= stop."""

    starts: Array
    stops: Array
    size: int  # The length of the other axis.

    @classmethod
    def same(cls, size: int) -> "Ranges":
        return cls(np.arange(size), np.arange(size) + 1, size)

    @classmethod
    def all(cls, count: int, size: int) -> "Ranges":
        return cls(np.zeros(count, int), np.full(count, size), size)

    @classmethod
    def in_proportion(cls, count: int, size: int, start: float, stop: float, margin: int) -> "Ranges":
        """Lay the other axis over the part of this one between two fractions of its length.

        Each position gets those that it overlaps, and `margin` more on either side.
        """
        edges = ((np.arange(count + 1) / count - start) / (stop - start) * size).round(6)
        starts = np.floor(edges[:-1]).astype(int) - margin
        stops = np.ceil(edges[1:]).astype(int) + margin
        return cls(starts.clip(0, size), stops.clip(0, size), size)

    @property
    def is_same(self) -> bool:
        """Whether each position has itself and no other."""
        return np.array_equal(self.starts, np.arange(self.size)) and np.array_equal(self.stops, self.starts + 1)

    def then(self, further: "Ranges") -> "Ranges":
        """Follow each range through `further`, which starts from this one's other axis."""
        is_empty = further.starts >= further.stops
        starts = np.where(is_empty, further.size, further.starts)
        stops = np.where(is_empty, 0, further.stops)
        spans = list(map(slice, self.starts, self.stops))
        return Ranges(
            np.array([starts[span].min(initial=further.size) for span in spans]),
            np.array([stops[span].max(initial=0) for span in spans]),
            further.size,
        )

    def inverse(self) -> "Ranges":
        """Return, for each position along the other axis, the range of the positions whose ranges have it."""
        count = len(self.starts)
        starts = np.full(self.size, count)
        stops = np.zeros(self.size, int)
        for position, span in enumerate(map(slice, self.starts, self.stops)):
            starts[span] = np.minimum(starts[span], position)
            stops[span] = position + 1
        return Ranges(starts, stops, count)


class Footprint(NamedTuple):
    """For each pixel of one image, a rectangle of pixels in another."""

    rows: Ranges
    columns: Ranges

    def then(self, further: "Footprint") -> "Footprint":
        return Footprint(self.rows.then(further.rows), self.columns.then(further.columns))

    def inverse(self) -> "Footprint":
        return Footprint(self.rows.inverse(), self.columns.inverse())


class Cause(NamedTuple):
    """A mask that another is made from, and the pixels of it that each pixel of the other looks at."""

    mask: Mask
    footprint: Footprint


@dataclass(frozen=True, eq=False)
class Mark(Compute):
    """Write a mask in which a pixel is set if any that it looks at is set, or if its row is being refreshed."""

    mask: Mask  # Its tensor is the output.
    causes: tuple[Cause, ...]
    refresh: Tensor | None  # int32: the first row that is being refreshed, and the end of those rows.

    @property
    def operands(self) -> list[Tensor]:
        return [*super().operands, *(cause.mask.tensor for cause in self.causes)]


@dataclass(frozen=True, eq=False)
class Update(Compute):
    """Copy to the output each wanted pixel of `fresh` that differs from it by more than a limit, and mark those.

    Both are [1, rows, columns, ...], and all that follows the columns belongs to one pixel. Their last axis is
    contiguous. A row that is being refreshed is copied whole. Its small differences are still not marked, since the
    layers that read it are refreshed soon after.
    """

    fresh: Tensor
    wanted: Mask
    changed: Mask
    zones: tuple[Mask, ...]  # Where each of the limits applies. A pixel has changed if it is past any that does.
    limits: Tensor  # float32: of the sum of a pixel's squared differences.
    refresh: Tensor  # As for `Mark`.
    is_refreshed_whole: bool  # Whether all the rows are refreshed when the first is.
