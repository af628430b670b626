"""Operators that pick or place values by index, and those that find indices."""

import math

import numpy as np

from edgerun.formats.onnx.builder import Builder, check_size, constant, integers, known
from edgerun.formats.onnx.call import Call, translates
from edgerun.graph import BOOL, FLOAT32, INT32, INT64, Array, Shape, Tensor, TensorType
from edgerun.ops import Unsupported
from edgerun.ops.base import INDICES, constant_ints, normalize_axis, require, require_dtype, require_rank
from edgerun.ops.indexing import ScatterNd, TopK
from edgerun.ops.logic import Equal
from edgerun.ops.onnx_only import ScatterLast, Suppress
from edgerun.ops.reduction import Sum


def _from_the_front(b: Builder, indices: Tensor, lengths: int | Shape) -> Tensor:
    """Return int32 indices in which none counts from the end."""
    require_dtype(indices, *INDICES)
    if indices.data is not None:
        fits = (-np.array(lengths) <= indices.data) & (indices.data < lengths)
        require(fits.all(), f"an index is out of range for the length {lengths}")
    narrow = b.cast(indices, INT32)
    return b.select(b.less(narrow, 0), b.add(narrow, integers(lengths)), narrow)


def _strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


@translates("Gather")
def gather(b: Builder, call: Call, x: Tensor, indices: Tensor) -> Tensor:
    axis = normalize_axis(call.integer("axis", 0), x.rank)
    positions = _from_the_front(b, indices, x.shape[axis])
    if positions.data is None or positions.type.size != 1:
        return b.take(x, positions, axis)
    at = positions.data.item()
    return b.reshape(b.slice(x, {axis: range(at, at + 1)}), x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


def _element_positions(b: Builder, call: Call, x: Tensor, indices: Tensor) -> Tensor:
    """Return the position in the flattened `x` that each index of GatherElements or ScatterElements stands for."""
    axis = normalize_axis(call.integer("axis", 0), x.rank)
    fits = all(i == axis or own <= whole for i, (own, whole) in enumerate(zip(indices.shape, x.shape, strict=True)))
    require(fits, f"the indices {indices} do not fit tensor {x}")
    strides = _strides(x.shape)
    grids = np.indices(indices.shape, np.int32, sparse=True)
    starts = sum(grid * strides[i] for i, grid in enumerate(grids) if i != axis)
    return b.add(b.mul(_from_the_front(b, indices, x.shape[axis]), strides[axis]), constant(starts, INT32))


@translates("GatherElements")
def gather_elements(b: Builder, call: Call, x: Tensor, indices: Tensor) -> Tensor:
    return b.take(b.reshape(x, [-1]), _element_positions(b, call, x, indices))


def _row_positions(b: Builder, x: Tensor, indices: Tensor, batch_axes: int) -> tuple[Tensor, Tensor]:
    """Return `x` as a list of the slices that GatherND's or ScatterND's indices name, and the position of each."""
    indexed = batch_axes + indices.shape[-1]
    require(indexed <= x.rank and x.shape[:batch_axes] == indices.shape[:batch_axes], f"{indices} cannot index {x}")
    lengths = x.shape[batch_axes:indexed]
    terms = b.mul(_from_the_front(b, indices, lengths), integers(_strides(lengths)))
    positions = b.reshape(terms, indices.shape[:-1]) if len(lengths) == 1 else b.reduce(Sum, terms, [-1], keep=False)
    items = x.shape[:batch_axes]
    if math.prod(items) > 1:
        starts = np.arange(math.prod(items)).reshape(items + (1,) * (positions.rank - batch_axes)) * math.prod(lengths)
        positions = b.add(positions, constant(starts, INT32))
    return b.reshape(x, (math.prod(x.shape[:indexed]), *x.shape[indexed:])), positions


@translates("GatherND")
def gather_nd(b: Builder, call: Call, x: Tensor, indices: Tensor) -> Tensor:
    return b.take(*_row_positions(b, x, indices, call.integer("batch_dims", 0)))


@translates("ScatterND")
def scatter_nd(b: Builder, call: Call, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    rows, positions = _row_positions(b, x, indices, 0)
    return b.reshape(_scatter(b, call, rows, positions, updates), x.shape)


@translates("ScatterElements", "Scatter")
def scatter_elements(b: Builder, call: Call, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    positions = _element_positions(b, call, x, indices)
    return b.reshape(_scatter(b, call, b.reshape(x, [-1]), positions, updates), x.shape)


def _scatter(b: Builder, call: Call, rows: Tensor, positions: Tensor, updates: Tensor) -> Tensor:
    """Replace, or add to, the rows at these positions."""
    reduction = call.word("reduction", "none")
    if reduction not in ("none", "add"):
        raise Unsupported(f"reduction {reduction!r}")
    positions = b.reshape(positions, (-1, 1))
    updates = b.reshape(updates, (positions.shape[0], *rows.shape[1:]))
    if reduction == "none" and positions.data is not None:
        sources = np.arange(rows.shape[0])
        sources[positions.data.ravel()] = rows.shape[0] + np.arange(positions.shape[0])
        if sources.min() >= rows.shape[0]:  # Every row is replaced.
            return b.take(updates, sources - rows.shape[0])
        return b.take(b.concatenate([rows, updates], 0), sources)
    if reduction == "add":
        return b.add(rows, b.emit(ScatterNd(), positions, updates, integers(rows.shape), out=updates.dtype))
    if not updates.type.size:
        return rows
    numbers = constant(np.arange(positions.shape[0]) + 1, INT32)  # A row that no update names gets 0.
    latest = b.emit(ScatterLast(), positions, numbers, integers(rows.shape[:1]), out=INT32)
    placed = b.take(updates, b.maximum(b.sub(latest, 1), 0))
    return b.select(b.reshape(b.less(0, latest), (-1, *[1] * (rows.rank - 1))), placed, rows)


@translates("OneHot")
def one_hot(b: Builder, call: Call, indices: Tensor, depth: Tensor, values: Tensor) -> Tensor:
    [count] = check_size([int(known(depth, "depth").item())])
    if indices.dtype == INT64:  # An index that is out of range must stay so in int32.
        indices = b.minimum(b.maximum(indices, -count - 1), count)
    column = b.reshape(b.cast(indices, INT32), (*indices.shape, 1))
    column = b.select(b.less(column, 0), b.add(column, count), column)
    off, on = b.split(b.reshape(values, [2]), 0, 2)
    hot = b.select(b.binary(Equal(), column, constant(np.arange(count), INT32), BOOL), on, off)
    return b.move_axis(hot, -1, call.integer("axis", -1))


def _largest(b: Builder, x: Tensor, count: int) -> list[Tensor]:
    return b.emit_many(TopK(), [x, integers(count)], [x.type, TensorType((), INT32)])


@translates("TopK")
def top_k(b: Builder, call: Call, x: Tensor, k: Tensor | None = None) -> list[Tensor]:
    call.ignore("sorted")  # They always are.
    [count] = constant_ints(k) if k else [call.integer("k")]
    axis = call.integer("axis", -1)
    wants_largest = call.integer("largest", 1)

    def ranked(values: Tensor) -> Tensor:
        """Turn the order round, or back again. This way the lowest integer does not overflow."""
        if wants_largest:
            return values
        return b.mul(values, -1) if x.dtype == FLOAT32 else b.sub(255 if x.dtype.kind == "u" else -1, values)

    values, indices = _largest(b, ranked(b.move_axis(x, axis, -1)), count)
    return [b.move_axis(ranked(values), -1, axis), b.move_axis(b.cast(indices, INT64), -1, axis)]


# The next two return their result at its greatest length, and then how much of that is in use; see `varying.py`.


@translates("NonZero")
def non_zero(b: Builder, call: Call, x: Tensor) -> list[Tensor]:
    marks = b.cast(b.reshape(x, [-1]), BOOL)
    _, positions = _largest(b, b.cast(marks, FLOAT32), x.type.size)  # Equal values keep their order.
    coordinates = []
    for stride in _strides(x.shape or (1,))[:-1]:
        coordinates.append(b.div(positions, stride))
        positions = b.sub(positions, b.mul(coordinates[-1], stride))
    table = b.concatenate([b.reshape(row, (1, -1)) for row in (*coordinates, positions)], 0)
    return [b.cast(table, INT64), b.reduce(Sum, b.cast(marks, INT32), [0], keep=False)]


@translates("NonMaxSuppression")
def suppress(
    b: Builder,
    call: Call,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor | None = None,
    most_overlap: Tensor | None = None,
    least_score: Tensor | None = None,
) -> list[Tensor]:
    require_rank(scores, 3)
    images, classes, count = scores.shape
    if images != 1:
        raise Unsupported("several images")
    first, second = b.split(b.reshape(boxes, (count, 4)), 1, 2)
    if call.integer("center_point_box", 0):
        half = b.mul(second, 0.5)
        first, second = b.sub(first, half), b.add(first, half)
    corners = b.concatenate([b.minimum(first, second), b.maximum(first, second)], 1)

    def setting(x: Tensor | None, default: float) -> Array:
        return np.array(default) if x is None else known(x, "limit and thresholds")

    most = max(min(int(setting(limit, 0).item()), count), 0)
    op = Suppress(most, setting(most_overlap, 0).item(), setting(least_score, -math.inf).item())
    numbers, found = b.emit_many(op, [corners, b.reshape(scores, (classes, count))], [TensorType((), INT32)] * 2)
    column = b.reshape(numbers, (classes * most, 1))
    of_class = b.div(column, max(count, 1))
    rows = b.concatenate([b.mul(column, 0), of_class, b.sub(column, b.mul(of_class, count))], 1)
    return [b.cast(rows, INT64), found]  # Each row is an image, a class and a box.
