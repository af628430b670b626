"""Comparing many boxes with many, at a cost that grows with the pairs that touch. A box is left, top, right, bottom."""

import numpy as np

from edgerun.graph import Array

_TINY_AREA = 1e-9  # Keeps boxes without area from a division by zero.


def touching_pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the indices, into each array, of every pair of boxes that touch or overlap."""
    # Along the x axis, one box of such a pair starts within the other.
    i, j = _starting_within(first, second, include_left=True)
    other_j, other_i = _starting_within(second, first, include_left=False)
    i = np.concatenate([i, other_i])
    j = np.concatenate([j, other_j])
    touch = (first[i, 1] <= second[j, 3]) & (second[j, 1] <= first[i, 3])
    return i[touch], j[touch]


def _starting_within(outer: Array, inner: Array, include_left: bool) -> tuple[Array, Array]:
    """Return the pairs in which the left side of the inner box lies between the outer one's left and right."""
    order = inner[:, 0].argsort()
    lefts = inner[order, 0]
    starts = lefts.searchsorted(outer[:, 0], "left" if include_left else "right")
    counts = np.maximum(lefts.searchsorted(outer[:, 2], "right") - starts, 0)
    positions = np.arange(counts.sum()) + (starts - (counts.cumsum() - counts)).repeat(counts)
    return np.arange(len(outer)).repeat(counts), order[positions]


def areas(boxes: Array) -> Array:
    return np.maximum(boxes[:, 2:] - boxes[:, :2], 0).prod(axis=1)


def intersections(first: Array, second: Array) -> Array:
    """Return the box that each row of the first shares with the same row of the second."""
    return np.hstack([np.maximum(first[:, :2], second[:, :2]), np.minimum(first[:, 2:], second[:, 2:])])


def overlaps(first: Array, second: Array) -> Array:
    """Return the intersection over union of each row of the first with the same row of the second."""
    shared = areas(intersections(first, second))
    return shared / np.maximum(areas(first) + areas(second) - shared, _TINY_AREA)
