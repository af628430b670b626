"""Choosing the pairs of track and detection that are worth the most together."""

from collections import defaultdict

import lap
import numpy as np

from edgerun.graph import Array


def best_pairs(rows: Array, columns: Array, worths: Array) -> Array:
    """Of these pairs, whose worths are positive, return the positions of the best set that shares no row or column.

    Most pairs have no rival. The others fall into small groups, each solved alone, so a crowd costs little more.
    """
    is_alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    contested = np.flatnonzero(~is_alone)
    chosen = [np.flatnonzero(is_alone)]
    for members in _groups(rows[contested].tolist(), columns[contested].tolist()):
        group = contested[members]
        chosen.append(group[_solve(rows[group], columns[group], worths[group])])
    return np.concatenate(chosen)


def _groups(rows: list[int], columns: list[int]) -> list[list[int]]:
    """Return the positions of the pairs, in groups that share no row or column with each other."""
    leaders = {row: row for row in rows}

    def leader(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = leaders[leaders[row]]
            row = leaders[row]
        return row

    first_rows: dict[int, int] = {}
    for row, column in zip(rows, columns, strict=True):
        leaders[leader(row)] = leader(first_rows.setdefault(column, row))
    groups = defaultdict(list)
    for position, row in enumerate(rows):
        groups[leader(row)].append(position)
    return list(groups.values())


def _solve(rows: Array, columns: Array, worths: Array) -> Array:
    """Return whether each pair is chosen. A row and a column that make no pair are worth nothing."""
    rows = np.unique(rows, return_inverse=True)[1]
    columns = np.unique(columns, return_inverse=True)[1]
    side = max(rows.max(), columns.max()) + 1
    costs = np.zeros((side, side))
    costs[rows, columns] = -worths
    column_of_row, _ = lap.lapjv(costs, return_cost=False)
    return column_of_row[rows] == columns
