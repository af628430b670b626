"""Refitting the constants with which a YOLO gives its boxes as fractions of its input.

Ultralytics' TFLite exports have two such constants, with an x and a y for each cell of each grid: the cell's centre,
and the size of a cell. Both are divided by the input's size, so they cannot just be cut to another one.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgerun.graph import Array, Quant, Tensor
from edgerun.passes.lengths import Length, Product, Sum

_TOLERANCE = 1e-3  # Relative, for the rounding of float16.
Grids = list[tuple[int, int]]  # The rows and columns of each.


def _centres(grids: Grids) -> Array:
    return np.vstack([(np.indices(grid).reshape(2, -1).T + 0.5) / grid for grid in grids])[:, ::-1]


def _cell_sizes(grids: Grids) -> Array:
    return np.vstack([np.tile(1 / np.array(grid), (math.prod(grid), 1)) for grid in grids])[:, ::-1]


_PATTERNS: tuple[Callable[[Grids], Array], ...] = (_centres, _cell_sizes)  # Each gives [cells, 2] of x and y.


def refit_fractions(x: Tensor, axis: int, cells: Length) -> Tensor | None:
    """Return the constant as an export at the new size would have it, or None if it is not one of those two."""
    levels = cells.parts if isinstance(cells, Sum) else ()
    sides = [level.parts for level in levels if isinstance(level, Product) and len(level.parts) == 2]
    columns = x.type.size // cells.old
    if not sides or len(sides) < len(levels) or columns not in (2, 4) or (x.type.quant and x.type.quant.per_channel):
        return None
    by_cell = np.moveaxis(x.array, axis, 0)
    real = (by_cell.reshape(cells.old, columns).astype(np.float64) - x.type.zero_point) * x.type.scale
    step = x.type.scale if x.type.quant else 0
    for pattern in _PATTERNS:
        expected = np.tile(pattern([(rows.old, across.old) for rows, across in sides]), columns // 2)
        if np.allclose(real, expected, rtol=_TOLERANCE, atol=step):
            values = np.tile(pattern([(rows.new, across.new) for rows, across in sides]), columns // 2)
            return _stored_like(x, np.moveaxis(values.reshape(cells.new, *by_cell.shape[1:]), 0, axis))
    return None


def _stored_like(x: Tensor, real: Array) -> Tensor:
    """Store values in the type of `x`. Its scale is doubled until they fit, which keeps most of its steps."""
    tensor_type = x.type.with_shape(real.shape)
    if x.type.quant is not None:
        most = np.iinfo(x.dtype).max
        scale = x.type.scale
        while real.max() / scale + x.type.zero_point > most + 1:
            scale *= 2
        tensor_type = replace(tensor_type, quant=Quant.of(scale, x.type.zero_point))
        real = np.minimum(np.rint(real / scale) + x.type.zero_point, most)
    return Tensor(x.name, tensor_type, np.ascontiguousarray(real, x.dtype))
