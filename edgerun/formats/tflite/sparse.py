"""Sparse weights: a tree with a level per dimension, each dense or compressed, optionally in blocks."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgerun.errors import ModelError
from edgerun.formats.tflite import generated
from edgerun.formats.tflite.schema import tables, vector
from edgerun.graph import MAX_RANK, Array, Shape

_INDEX_VECTORS = {
    generated.SparseIndexVector.Int32Vector: generated.Int32Vector,
    generated.SparseIndexVector.Uint16Vector: generated.Uint16Vector,
    generated.SparseIndexVector.Uint8Vector: generated.Uint8Vector,
}


class Level(NamedTuple):
    """A dense level has only a size, and a compressed one only segments and indices."""

    size: int
    segments: Array | None = None
    indices: Array | None = None


def densify(values: Array, shape: Shape, sparsity: Any) -> Array:
    """Expand a constant by the table that describes it in the file."""
    if max(sparsity.TraversalOrderLength(), sparsity.BlockMapLength(), sparsity.DimMetadataLength()) > 2 * MAX_RANK:
        raise ModelError("its sparsity has too many dimensions")
    order = vector(sparsity, "TraversalOrder").tolist()
    blocked = vector(sparsity, "BlockMap").tolist()
    return expand(values, shape, order, blocked, [_read_level(level) for level in tables(sparsity, "DimMetadata")])


def _read_level(level: Any) -> Level:
    if level.Format() == generated.DimensionType.DENSE:
        return Level(level.DenseSize())
    segments = _indices(level.ArraySegmentsType(), level.ArraySegments())
    return Level(level.DenseSize(), segments, _indices(level.ArrayIndicesType(), level.ArrayIndices()))


def expand(values: Array, shape: Shape, order: list[int], blocked: list[int], levels: Sequence[Level]) -> Array:
    """`order` is that in which the levels go through the dimensions, and `blocked` lists those that have blocks."""
    rank = len(shape)
    if (
        sorted(order) != list(range(rank + len(blocked)))
        or len(levels) != len(order)
        or len(set(blocked) & set(range(rank))) != len(blocked)
    ):
        raise ModelError(f"its sparsity does not describe a tensor of {rank} dimensions")

    # Each dimension, block dimensions included, has an extent and a step in the dense array.
    extents = list(shape)
    steps = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for i, axis in enumerate(blocked):
        block = levels[order.index(rank + i)].size
        if block <= 0 or shape[axis] % block:
            raise ModelError(f"its sparse blocks of {block} do not divide {shape[axis]}")
        extents.append(block)
        steps.append(steps[axis])
        extents[axis] //= block
        steps[axis] *= block

    places = np.zeros(1, np.int32)
    for axis, level in zip(order, levels, strict=True):
        places = _descend(places, level, extents[axis], steps[axis])
    if len(values) < len(places):
        raise ModelError(f"its buffer has {len(values)} values, but its sparsity lists {len(places)}")
    dense = np.zeros(math.prod(shape), values.dtype)
    dense[places] = values[: len(places)]
    return dense.reshape(shape)


def _descend(places: Array, level: Level, extent: int, step: int) -> Array:
    """Return the dense offsets of the children of the nodes at `places`."""
    _, segments, indices = level
    if segments is None or indices is None:
        return (places[:, None] + np.arange(extent, dtype=np.int32) * step).ravel()
    counts = np.diff(segments)
    if (
        len(counts) != len(places)
        or ((counts < 0) | (counts > extent)).any()
        or (segments[0], segments[-1]) != (0, len(indices))
        or ((indices < 0) | (indices >= extent)).any()
    ):
        raise ModelError("its sparse indices are out of range")
    return np.repeat(places, counts) + indices * step


def _indices(kind: int, where: Any) -> Array:
    if kind not in _INDEX_VECTORS or where is None:
        raise ModelError("its sparse indices are missing")
    table = _INDEX_VECTORS[kind]()
    table.Init(where.Bytes, where.Pos)
    return vector(table, "Values").astype(np.int32)
