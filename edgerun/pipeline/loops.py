"""The branchy loops, compiled by numba when this module is imported. Import it only where it is needed: it is slow."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

from edgerun.graph import Array
from edgerun.pipeline import geometry

F = TypeVar("F", bound=Callable[..., Any])


def _compiled(signature: str) -> Callable[[F], F]:
    def compile_(function: F) -> F:
        try:
            return numba.njit(signature, nogil=True, cache=True)(function)
        except Exception:  # There is no folder to keep the code in, or what is kept there is damaged.
            return numba.njit(signature, nogil=True)(function)

    return compile_


iou = _compiled("f8(f8[:], f8[:])")(geometry.iou)


@_compiled("i8[:](f8[:, :], i8[:], f8, i8)")
def suppress(boxes: Array, classes: Array, threshold: float, limit: int) -> Array:
    """Of boxes sorted best first, the indices of those that no better one of their class overlaps."""
    kept, count = np.empty(min(limit, len(boxes)), np.int64), 0
    for i in range(len(boxes)):
        if count == len(kept):
            break
        for j in kept[:count]:
            if classes[i] == classes[j] and iou(boxes[i], boxes[j]) > threshold:
                break
        else:
            kept[count] = i
            count += 1
    return kept[:count]


@_compiled("f8(f8[:], f8[:])")
def _affinity(expected: Array, found: Array) -> float:
    """Overlap counts first. Boxes of a like size that are less than that size apart still match, but weakly."""
    size = max(expected[2] - expected[0], expected[3] - expected[1], 1e-6)
    growth = max(found[2] - found[0], found[3] - found[1]) / size
    across, down = found[0] + found[2] - expected[0] - expected[2], found[1] + found[3] - expected[1] - expected[3]
    nearness = max(1 - (across**2 + down**2) ** 0.5 / (2 * size), 0.0) if 0.5 < growth < 2 else 0.0
    overlap = iou(expected, found)
    return (overlap if overlap > 0.1 else 0.0) + 0.1 * nearness


@_compiled("i8[:](f8[:, :], i8[:], f8[:, :], i8[:])")
def match(expected: Array, expected_kinds: Array, found: Array, found_kinds: Array) -> Array:
    """For each found box, the index of the expected box of its kind that it continues, or -1. Best pairs go first."""
    scores, partners = np.zeros((len(found), len(expected))), np.full(len(found), -1, np.int64)
    for i in range(len(found)):
        for j in range(len(expected)):
            if found_kinds[i] == expected_kinds[j]:
                scores[i, j] = _affinity(expected[j], found[i])
    for _ in range(min(len(found), len(expected))):
        i, j = divmod(int(scores.argmax()), len(expected))
        if not scores[i, j] > 0:
            break
        partners[i], scores[i], scores[:, j] = j, 0, 0
    return partners


@_compiled("b1(f8[:, :], f8, f8)")
def contains(polygon: Array, x: float, y: float) -> bool:
    """By the parity of the edges that a ray to the right crosses."""
    inside = False
    for i in range(len(polygon)):
        x0, y0, x1, y1 = polygon[i - 1, 0], polygon[i - 1, 1], polygon[i, 0], polygon[i, 1]
        if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
            inside = not inside
    return inside


@_compiled("UniTuple(i8, 5)(b1[:, :])")
def largest_patch(changed: Array) -> tuple[int, int, int, int, int]:
    """The size, left, top, right and bottom of the largest connected patch. Clears the array."""
    rows, columns = changed.shape
    best, stack = (0, 0, 0, 0, 0), np.empty(rows * columns, np.int64)
    for start in range(rows * columns):
        if not changed[start // columns, start % columns]:
            continue
        changed[start // columns, start % columns] = False
        stack[0], depth, size, left, top, right, bottom = start, 1, 0, columns, rows, 0, 0
        while depth:
            depth, size = depth - 1, size + 1
            y, x = divmod(stack[depth], columns)
            left, top, right, bottom = min(left, x), min(top, y), max(right, x + 1), max(bottom, y + 1)
            for v in range(max(y - 1, 0), min(y + 2, rows)):
                for u in range(max(x - 1, 0), min(x + 2, columns)):
                    if changed[v, u]:
                        changed[v, u], stack[depth] = False, v * columns + u
                        depth += 1
        if size > best[0]:
            best = size, left, top, right, bottom
    return best
