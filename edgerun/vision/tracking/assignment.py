"""Choosing the pairs of track and detection that are worth the most together."""

from collections import defaultdict
from collections.abc import Mapping

import lap
import numpy as np

Pair = tuple[int, int]  # A row and a column.


def best_pairs(worths: Mapping[Pair, float]) -> list[Pair]:
    """Of these pairs, whose worths are positive, return the best set that shares no row or column.

    Most pairs have no rival. The others fall into small groups, each solved alone, so a crowd costs little more.
    """
    if len({row for row, _ in worths}) == len({column for _, column in worths}) == len(worths):
        return list(worths)
    return [pair for group in _groups(list(worths)) for pair in (group if len(group) == 1 else _solve(group, worths))]


def _groups(pairs: list[Pair]) -> list[list[Pair]]:
    """Return the pairs in groups that share no row or column with each other."""
    leaders = {row: row for row, _ in pairs}

    def leader(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = leaders[leaders[row]]
            row = leaders[row]
        return row

    first_rows: dict[int, int] = {}
    for row, column in pairs:
        leaders[leader(row)] = leader(first_rows.setdefault(column, row))
    groups = defaultdict(list)
    for pair in pairs:
        groups[leader(pair[0])].append(pair)
    return list(groups.values())


def _solve(group: list[Pair], worths: Mapping[Pair, float]) -> list[Pair]:
    """A row and a column that make no pair are worth nothing."""
    rows, columns = ({index: i for i, index in enumerate(set(indices))} for indices in zip(*group, strict=True))
    costs = np.zeros((max(len(rows), len(columns)),) * 2)
    for row, column in group:
        costs[rows[row], columns[column]] = -worths[row, column]
    column_of_row = lap.lapjv(costs, return_cost=False)[0].tolist()
    return [(row, column) for row, column in group if column_of_row[rows[row]] == columns[column]]
