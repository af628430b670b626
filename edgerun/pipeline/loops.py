"""The steps' branchy loops, which numba compiles when this module is imported. That is slow, so import it late."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

from edgerun.cache import default_folder
from edgerun.graph import Array
from edgerun.tasks import geometry

F = TypeVar("F", bound=Callable[..., Any])

_LEAST_OVERLAP = 0.1  # Less than this counts as none.
_NEARNESS_WEIGHT = 0.1  # No more than the least overlap, so that any overlap outranks being near.
_MOST_GROWTH = 2  # A box that is this many times larger or smaller is not the same object.


def _compiled(signature: str) -> Callable[[F], F]:
    """Compile the function now, and keep its code beside edgerun's own unless NUMBA_CACHE_DIR says otherwise."""

    def compile_now(function: F) -> F:
        chosen_elsewhere = numba.config.CACHE_DIR
        folder = default_folder()
        numba.config.CACHE_DIR = chosen_elsewhere or (os.path.join(folder, "numba") if folder else "")
        try:
            return numba.njit(signature, nogil=True, cache=True)(function)
        except Exception:  # There is no folder to keep the code in, or what is kept there is damaged.
            return numba.njit(signature, nogil=True)(function)
        finally:
            numba.config.CACHE_DIR = chosen_elsewhere

    return compile_now


iou = _compiled("f8(f8[:], f8[:])")(geometry.iou)


@_compiled("f8(f8[:], f8[:])")
def _affinity(expected: Array, found: Array) -> float:
    """Overlap counts first. Boxes of a like size that are less than that size apart still match, but weakly."""
    size = max(expected[2] - expected[0], expected[3] - expected[1], 1e-6)
    growth = max(found[2] - found[0], found[3] - found[1]) / size
    nearness = 0.0
    if 1 / _MOST_GROWTH < growth < _MOST_GROWTH:
        across = (found[0] + found[2] - expected[0] - expected[2]) / 2
        down = (found[1] + found[3] - expected[1] - expected[3]) / 2
        nearness = max(1 - (across**2 + down**2) ** 0.5 / size, 0.0)
    overlap = iou(expected, found)
    return (overlap if overlap > _LEAST_OVERLAP else 0.0) + _NEARNESS_WEIGHT * nearness


@_compiled("i8[:](f8[:, :], i8[:], f8[:, :], i8[:])")
def match(expected: Array, expected_kinds: Array, found: Array, found_kinds: Array) -> Array:
    """For each found box, return the index of the expected box of its kind that it continues, or -1."""
    scores = np.zeros((len(found), len(expected)))
    for i in range(len(found)):
        for j in range(len(expected)):
            if found_kinds[i] == expected_kinds[j]:
                scores[i, j] = _affinity(expected[j], found[i])
    partners = np.full(len(found), -1, np.int64)
    for _ in range(min(len(found), len(expected))):  # The best pair first.
        i, j = divmod(int(scores.argmax()), len(expected))
        if not scores[i, j] > 0:
            break
        partners[i] = j
        scores[i, :] = 0
        scores[:, j] = 0
    return partners


@_compiled("b1(f8[:, :], f8, f8)")
def contains(polygon: Array, x: float, y: float) -> bool:
    """A point is inside if a ray from it to the right crosses an odd number of edges."""
    inside = False
    for i in range(len(polygon)):
        x0, y0 = polygon[i - 1]
        x1, y1 = polygon[i]
        if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
            inside = not inside
    return inside


@_compiled("UniTuple(i8, 5)(b1[:, :], i8, i8[:])")
def _clear_patch(changed: Array, start: int, stack: Array) -> tuple[int, int, int, int, int]:
    """Clear the cells that are connected to `start`, and return their number, left, top, right and bottom."""
    rows, columns = changed.shape
    changed[start // columns, start % columns] = False
    stack[0] = start
    depth = 1
    size = 0
    left, top, right, bottom = columns, rows, 0, 0
    while depth:
        depth -= 1
        size += 1
        y, x = divmod(stack[depth], columns)
        left, top, right, bottom = min(left, x), min(top, y), max(right, x + 1), max(bottom, y + 1)
        for row in range(max(y - 1, 0), min(y + 2, rows)):
            for column in range(max(x - 1, 0), min(x + 2, columns)):
                if changed[row, column]:
                    changed[row, column] = False
                    stack[depth] = row * columns + column
                    depth += 1
    return size, left, top, right, bottom


@_compiled("UniTuple(i8, 5)(b1[:, :])")
def largest_patch(changed: Array) -> tuple[int, int, int, int, int]:
    """Return the size, left, top, right and bottom of the largest connected patch. The array is cleared."""
    rows, columns = changed.shape
    stack = np.empty(rows * columns, np.int64)
    best = (0, 0, 0, 0, 0)
    for start in range(rows * columns):
        if changed[start // columns, start % columns]:
            patch = _clear_patch(changed, start, stack)
            if patch[0] > best[0]:
                best = patch
    return best
