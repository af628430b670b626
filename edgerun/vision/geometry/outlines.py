"""From a map of values to the polygons around its positive parts, by marching squares."""

from collections.abc import Iterator

import numpy as np

from edgerun.graph import Array

# The four sides of a cell, clockwise from the top, as steps across and down.
_SIDES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])
_THINNING_ROUNDS = 6  # Each may drop every second point.
_FEWEST_POINTS = 8  # A polygon with no more than these is left as it is.


def trace_outlines(values: Array) -> list[Array]:
    """Return the loops along which the values cross zero, each as [points, 2] of x and y.

    The first value is at (0, 0). A loop goes clockwise around a positive part, and the other way around a hole.
    """
    padded = np.pad(np.nan_to_num(values.astype(np.float64), posinf=1), 1, constant_values=-1)
    width = padded.shape[1]
    flat = padded.ravel()
    is_inside = flat > 0
    steps = _SIDES @ (1, width)

    # A border is one side of a positive cell, with a neighbour there that is not positive.
    inside = np.flatnonzero(is_inside)
    position, side = np.nonzero(~is_inside[inside[:, None] + steps])
    cell = inside[position]

    # Going clockwise, the border turns around its own cell, runs straight on, or turns the other way.
    onward = (side + 1) % 4
    ahead = cell + steps[onward]
    diagonal = ahead + steps[side]
    turns = [~is_inside[ahead], ~is_inside[diagonal]]
    following = np.select(turns, [4 * cell + onward, 4 * ahead + side], 4 * diagonal + (side - 1) % 4)
    successors = np.searchsorted(4 * cell + side, following)

    distance = flat[cell] / (flat[cell] - flat[cell + steps[side]])
    points = np.stack([cell % width, cell // width], axis=1) - 1 + _SIDES[side] * distance[:, None]
    return [points[loop] for loop in _loops(successors.tolist())]


def _loops(successors: list[int]) -> Iterator[list[int]]:
    is_visited = [False] * len(successors)
    for current in range(len(successors)):
        loop = []
        while not is_visited[current]:
            is_visited[current] = True
            loop.append(current)
            current = successors[current]
        if loop:
            yield loop


def signed_area(polygon: Array) -> float:
    """Return the area, which is positive if the points go clockwise on the picture."""
    x, y = polygon.T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1] + x[-1] * y[0] - x[0] * y[-1]) / 2


def thin(polygon: Array, tolerance: float) -> Array:
    """Drop the points that lie within `tolerance` of the line between their neighbours."""
    points = polygon[:, 0] + 1j * polygon[:, 1]  # As complex numbers, a cross product is one multiplication.
    for attempt in range(_THINNING_ROUNDS):
        if len(points) <= _FEWEST_POINTS:
            break
        # Two neighbours never go in one round, since each is judged by the other.
        middle = np.arange(1 + attempt % 2, len(points) - 1, 2)
        chord = points[middle + 1] - points[middle - 1]
        offset = points[middle] - points[middle - 1]
        is_near = (np.abs((offset * chord.conj()).imag) < tolerance * np.abs(chord)) | (offset == 0)
        points = np.delete(points, middle[is_near])
    return np.stack([points.real, points.imag], axis=1)
