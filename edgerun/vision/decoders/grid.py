"""The grids of cells that YOLO and its relatives lay over their input, one for each stride."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import Array

# The strides of the levels of each kind of model, the usual kind first.
YOLO_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
NANODET_STRIDES = (8, 16, 32, 64)  # PicoDet's too. The first NanoDet has only the first three.


def cell_count(size: tuple[int, int], strides: Sequence[int]) -> int:
    width, height = size
    return sum(math.ceil(width / stride) * math.ceil(height / stride) for stride in strides)


def grid_cells(size: tuple[int, int], strides: Sequence[int]) -> tuple[Array, Array]:
    """Return each cell's top left corner in the input's pixels as [cells, 2], and its side as [cells, 1]."""
    width, height = size
    cells = [(x, y, stride) for stride in strides for y in range(0, height, stride) for x in range(0, width, stride)]
    table = np.array(cells, np.float32)
    return table[:, :2], table[:, 2:]


def grid_boxes(offsets: Array, top_lefts: Array, sides: Array) -> Array:
    """Turn rows of a shift and the logarithm of a size, both counted in cells, into centres and sizes in pixels."""
    with np.errstate(over="ignore"):
        return np.concatenate([top_lefts + offsets[:, :2] * sides, np.exp(offsets[:, 2:4]) * sides], axis=1)


def around_cells(points: Array, distances: Array) -> Array:
    """Turn the distances from points to the left, top, right and bottom into boxes."""
    return np.hstack([points - distances[:, :2], points + distances[:, 2:]])
