"""Boxes at an angle. Each is a row of centre x, centre y, width, height, and radians clockwise."""

import numpy as np

from edgerun.graph import Array

_CORNER_SIGNS = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)])  # Along the box's width, and along its height.
_ROWS_AT_ONCE = 64  # Of the table of overlaps, which is seldom needed whole.
_TINY = 1e-7  # Keeps a box without area from a division by zero.


def turned_corners(boxes: Array) -> Array:
    """Return [n, 4, 2]: each box's corners, in order around it."""
    cos = np.cos(boxes[:, 4])
    sin = np.sin(boxes[:, 4])
    along_width = np.stack([cos, sin], axis=1) * boxes[:, 2:3] / 2
    along_height = np.stack([-sin, cos], axis=1) * boxes[:, 3:4] / 2
    return boxes[:, None, :2] + _CORNER_SIGNS @ np.stack([along_width, along_height], axis=1)


def suppress_turned(boxes: Array, classes: Array, threshold: float, limit: int) -> list[int]:
    """Of boxes sorted best first, return the indices of up to `limit` that no better one of their class overlaps.

    As in Ultralytics' reading of these models, a box that is itself suppressed still suppresses others.
    """
    gaussians = _as_gaussians(boxes.astype(np.float64))
    kept: list[int] = []
    for start in range(0, len(boxes), _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, len(boxes))
        rows = np.arange(start, stop)
        is_rival = (np.arange(stop) < rows[:, None]) & (classes[:stop] == classes[rows, None])
        overlaps = _probabilistic_iou(gaussians[:, rows, None], gaussians[:, None, :stop])
        kept += rows[~(is_rival & (overlaps >= threshold)).any(axis=1)].tolist()
        if len(kept) >= limit:
            break
    return kept[:limit]


def _as_gaussians(boxes: Array) -> Array:
    """Return [5, n]: the mean x and y of the points in each box, their two variances, and their covariance."""
    x, y, width, height, angle = boxes.T
    along = width**2 / 12
    across = height**2 / 12
    cos = np.cos(angle)
    sin = np.sin(angle)
    variance_x = along * cos**2 + across * sin**2
    variance_y = along * sin**2 + across * cos**2
    return np.stack([x, y, variance_x, variance_y, (along - across) * cos * sin])


def _probabilistic_iou(first: Array, second: Array) -> Array:
    """Return one less the Hellinger distance of two Gaussians: ProbIoU, by Llerena and others (2021)."""

    def determinant(variance_x: Array, variance_y: Array, covariance: Array) -> Array:
        return np.maximum(variance_x * variance_y - covariance**2, _TINY)

    dx, dy = first[:2] - second[:2]
    variance_x, variance_y, covariance = mean = (first[2:] + second[2:]) / 2
    spread = determinant(*mean)
    apart = (variance_y * dx**2 - 2 * covariance * dx * dy + variance_x * dy**2) / (8 * spread)
    unlike = np.log(spread / np.sqrt(determinant(*first[2:]) * determinant(*second[2:]))) / 2
    bhattacharyya_distance = np.maximum(apart + unlike, 0)
    return 1 - np.sqrt(1 - np.exp(-bhattacharyya_distance))
