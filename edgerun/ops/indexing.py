"""Operators that read or write at positions which another tensor holds."""

import math
from collections.abc import Sequence

import numpy as np

from edgerun.graph import BOOL, FLOAT32, INT8, INT16, INT32, UINT8, Array, Shape, Tensor, TensorType
from edgerun.ops.base import (
    INDICES,
    QUANTIZED,
    Operator,
    ShapeError,
    Unsupported,
    constant,
    normalize_axis,
    operator,
    require,
    require_dtype,
    require_rank,
)
from edgerun.ops.shape import MOVABLE, blaming_input, constant_int, constant_shape, moved


def _check_indices(indices: Tensor, lengths: int | Shape) -> None:
    """Check the values, if they are known yet, against one length or against one for each place in the last axis."""
    require_dtype(indices, INT16, *INDICES)
    if indices.data is None:
        return
    stray = (indices.data < 0) | (indices.data >= lengths)
    if stray.any():
        index = indices.data[stray][0]
        length = np.broadcast_to(lengths, stray.shape)[stray][0]
        raise ShapeError(f"index {index} in tensor {indices.name!r} is out of range for an axis of length {length}")


def _positions(indices: Tensor, lengths: int | Shape) -> Array:
    """Return the indices at run time, when one that is out of range is the input's fault."""
    with blaming_input():
        _check_indices(indices, lengths)
    return indices.array


def _slice_shape(indices: Tensor, shape: Shape) -> Shape:
    """Return the shape that one row of coordinates (the last axis of `indices`) picks from a tensor of `shape`."""
    require(indices.rank and indices.shape[-1] <= len(shape), f"tensor {indices} cannot index the shape {list(shape)}")
    _check_indices(indices, shape[: indices.shape[-1]])
    return shape[indices.shape[-1] :]


def _slice_numbers(indices: Tensor, shape: Shape) -> tuple[Array, Shape]:
    """View a tensor of `shape` as a matrix. Return the row that each set of coordinates picks, and its shape."""
    depth = indices.shape[-1]
    strides = np.array([math.prod(shape[axis + 1 : depth]) for axis in range(depth)], np.int64)
    numbers = _positions(indices, shape[:depth]) @ strides
    matrix_shape = (math.prod(shape[:depth]), math.prod(shape[depth:]))
    return numbers.ravel(), matrix_shape


@operator("GATHER", "GatherOptions")
class Gather(Operator):
    """Pick along one axis. The first `batch_dims` axes are shared: each item has indices of its own."""

    axis: int = 0
    batch_dims: int = 0

    dtypes = MOVABLE

    def axes(self, x: Tensor, indices: Tensor) -> tuple[int, int]:
        """Return `batch_dims` and `axis`, both counted from the front."""
        axis = normalize_axis(self.axis, x.rank)
        batch = self.batch_dims + indices.rank if self.batch_dims < 0 else self.batch_dims
        require(0 <= batch <= min(axis, indices.rank), f"batch_dims cannot be {self.batch_dims} with axis {axis}")
        return batch, axis

    def infer(self, out: TensorType, x: Tensor, indices: Tensor) -> TensorType:
        batch, axis = self.axes(x, indices)
        require(x.shape[:batch] == indices.shape[:batch], f"tensors {x} and {indices} must share {batch} batch axes")
        _check_indices(indices, x.shape[axis])
        require(x.shape[axis] or not indices.type.size, f"there is nothing to pick from tensor {x}")
        return moved(out, x, x.shape[:axis] + indices.shape[batch:] + x.shape[axis + 1 :])

    def reference(self, out: TensorType, x: Tensor, indices: Tensor) -> Array:
        batch, axis = self.axes(x, indices)
        items = math.prod(x.shape[:batch])
        between = math.prod(x.shape[batch:axis])
        length = x.shape[axis]
        inner = math.prod(x.shape[axis + 1 :])
        table = x.array.reshape(items, between, length, inner)
        picks = _positions(indices, length).reshape(items, math.prod(indices.shape[batch:]))
        return table[np.arange(items)[:, None], :, picks].swapaxes(1, 2)


@operator("GATHER_ND", "GatherNdOptions")
class GatherNd(Operator):
    """Pick a slice for each row of coordinates."""

    dtypes = MOVABLE

    def infer(self, out: TensorType, x: Tensor, indices: Tensor) -> TensorType:
        require(x.type.size or not indices.type.size, f"there is nothing to pick from tensor {x}")
        return moved(out, x, indices.shape[:-1] + _slice_shape(indices, x.shape))

    def reference(self, out: TensorType, x: Tensor, indices: Tensor) -> Array:
        rows, matrix_shape = _slice_numbers(indices, x.shape)
        return x.array.reshape(matrix_shape)[rows]


@operator("SCATTER_ND", "ScatterNdOptions")
class ScatterNd(Operator):
    """Add a slice for each row of coordinates into stored zeros."""

    dtypes = (FLOAT32, UINT8, INT8, *INDICES, BOOL)
    data_input = 1

    def infer(self, out: TensorType, indices: Tensor, updates: Tensor, shape: Tensor) -> TensorType:
        result = constant_shape(shape)
        wanted = indices.shape[:-1] + _slice_shape(indices, result)
        require(updates.shape == wanted, f"tensor {updates} must have the shape {list(wanted)}")
        return moved(out, updates, result)

    def reference(self, out: TensorType, indices: Tensor, updates: Tensor, shape: Tensor) -> Array:
        rows, matrix_shape = _slice_numbers(indices, out.shape)
        result = np.zeros(matrix_shape, out.dtype)
        np.add.at(result, rows, updates.array.reshape(len(rows), matrix_shape[1]))
        return result


@operator("EMBEDDING_LOOKUP")
class EmbeddingLookup(Operator):
    """Pick rows of a table. An 8-bit table with a float output is dequantised: as a whole, by row or by block."""

    dtypes = MOVABLE
    data_input = 1
    block_input = 1

    def infer(self, out: TensorType, ids: Tensor, table: Tensor) -> TensorType:
        require_rank(ids, 1)
        require_dtype(ids, INT32)
        require(table.rank >= 2 and table.shape[0], f"tensor {table} must be a table with rows")
        _check_indices(ids, table.shape[0])
        shape = ids.shape + table.shape[1:]
        if table.blocks is not None:
            if out.dtype != FLOAT32:
                raise Unsupported(f"{out.dtype} rows from a block-quantised table")
            return TensorType(shape, FLOAT32)
        quant = table.type.quant
        if out.dtype != FLOAT32 or table.dtype == FLOAT32:
            require(quant is None or not quant.per_channel, "a table with several scales needs a float32 output")
            return moved(out, table, shape)
        if table.dtype not in (INT8, UINT8) or quant is None:
            raise Unsupported(f"float32 rows from a {table.dtype} table without 8-bit scales")
        require(quant.axis == 0 and not any(quant.zero_points), f"tensor {table} must be symmetric, row by row")
        return TensorType(shape, FLOAT32)

    def reference(self, out: TensorType, ids: Tensor, table: Tensor) -> Array:
        picks = _positions(ids, table.shape[0])
        if table.blocks is not None:
            return table.blocks.real(picks)
        quant = table.type.quant
        rows = table.array[picks].reshape(len(picks), math.prod(table.shape[1:]))
        if quant is None or out.dtype == table.dtype:
            return rows
        row_scales = [quant.scales[row] for row in picks.tolist()] if quant.per_channel else quant.scales
        scales = np.array(row_scales, np.float32)
        return rows.view(np.int8) * scales[:, None]  # Old converters label signed weights uint8.


@operator("ONE_HOT", "OneHotOptions")
class OneHot(Operator):
    """Write `on` at each index along a new axis, and `off` elsewhere. An index out of range turns nothing on."""

    axis: int = 0

    dtypes = (FLOAT32, *QUANTIZED, *INDICES, BOOL)
    data_input = 2

    def infer(self, out: TensorType, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> TensorType:
        require_dtype(indices, *INDICES)
        for x in (on, off):
            require(x.type.size == 1 and x.dtype == on.dtype, f"tensor {x} must be one {on.dtype} value")
        axis = normalize_axis(self.axis, indices.rank + 1)
        length = constant_int(depth)
        require(length >= 0, f"the depth {length} must not be negative")
        return moved(out, on, (*indices.shape[:axis], length, *indices.shape[axis:]))

    def reference(self, out: TensorType, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Array:
        flat = indices.array.ravel()
        length = constant_int(depth)
        rows = np.full((len(flat), length), off.array.reshape(()))
        hits = np.flatnonzero((flat >= 0) & (flat < length))
        rows[hits, flat[hits]] = on.array.reshape(())
        return np.moveaxis(rows.reshape(*indices.shape, length), -1, self.axis)


@operator("DYNAMIC_UPDATE_SLICE", "DynamicUpdateSliceOptions")
class DynamicUpdateSlice(Operator):
    """Copy a tensor and overwrite a box in it. A box that would stick out is moved until it fits."""

    dtypes = MOVABLE

    def infer(self, out: TensorType, x: Tensor, update: Tensor, start: Tensor) -> TensorType:
        require_dtype(update, x.dtype)
        require_dtype(start, *INDICES)
        require(start.shape == (x.rank,), f"tensor {start} must hold a value per axis of {x}")
        fits = update.rank == x.rank and all(part <= whole for part, whole in zip(update.shape, x.shape, strict=True))
        require(fits, f"tensor {update} does not fit in {x}")
        return moved(out, x, x.shape)

    def reference(self, out: TensorType, x: Tensor, update: Tensor, start: Tensor) -> Array:
        corner = np.clip(start.array, 0, np.subtract(x.shape, update.shape)).tolist()
        result = x.array.copy()
        box = tuple(slice(first, first + length) for first, length in zip(corner, update.shape, strict=True))
        result[box] = update.array
        return result


@operator("TOPK_V2", "TopKV2Options")
class TopK(Operator):
    """Return the `k` largest values along the last axis, largest first, and their indices. Ties keep their order."""

    dtypes = (FLOAT32, *QUANTIZED, *INDICES)
    multiple_outputs = True

    def infer(self, outs: Sequence[TensorType], x: Tensor, k: Tensor) -> list[TensorType]:
        require(len(outs) == 2, f"has {len(outs)} outputs, not 2")
        require(k.type.size == 1 and k.dtype in (INT16, INT32), f"tensor {k} must be one int16 or int32 value")
        count = constant(k).item()
        require(x.rank and 0 <= count <= x.shape[-1], f"cannot take the top {count} from tensor {x}")
        index_dtype = outs[1].dtype
        fits = index_dtype in (INT16, INT32) and x.shape[-1] - 1 <= np.iinfo(index_dtype).max
        require(fits, f"the indices into tensor {x} cannot be {index_dtype}")
        shape = (*x.shape[:-1], count)
        return [moved(outs[0], x, shape), TensorType(shape, index_dtype)]

    def reference(self, outs: Sequence[TensorType], x: Tensor, k: Tensor) -> list[Array]:
        descending = -x.array if x.dtype == FLOAT32 else ~x.array  # Negating the lowest integer would overflow.
        order = np.argsort(descending, kind="stable")[..., : outs[0].shape[-1]]
        return [np.take_along_axis(x.array, order, -1), order]
