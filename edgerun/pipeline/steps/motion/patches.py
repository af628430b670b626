"""The motion step's branchy loops. numba compiles them when this module is imported, so import it late."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

from edgerun.cache import default_folder
from edgerun.graph import Array

F = TypeVar("F", bound=Callable[..., Any])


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
