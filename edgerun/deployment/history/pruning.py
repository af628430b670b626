"""`history.keep`: deleting the oldest rows. The totals of lines stay."""

import math
import sqlite3
from collections.abc import Mapping

_ROWS_AT_ONCE = 5000  # The most that one transaction deletes from a table.
_SHARE_TO_DELETE = 0.05  # Of the rows, each time that the file is too large.
# For each table, the column that is indexed, and the one by which a row's age counts.
TIME_COLUMNS = {"tracks": ("first_seen", "last_seen"), "events": ("time", "time")}


def delete_before(connection: sqlite3.Connection, moment: float, after_ids: Mapping[str, int] | None = None) -> int:
    """Delete some of the rows that ended by this time, and return how many. With `after_ids`, only later rows count."""
    deleted = 0
    for table, (start, end) in TIME_COLUMNS.items():
        old = (
            f"SELECT id FROM {table} WHERE {start} <= :moment AND {end} <= :moment AND +id > :id LIMIT {_ROWS_AT_ONCE}"
        )
        values = {"moment": moment, "id": after_ids[table] if after_ids else 0}
        deleted += connection.execute(f"DELETE FROM {table} WHERE id IN ({old})", values).rowcount
    return deleted


def delete_oldest(connection: sqlite3.Connection) -> int:
    """Delete a share of the rows, the oldest of both tables first, and return how many."""
    [[rows]] = connection.execute("SELECT (SELECT count(*) FROM tracks) + (SELECT count(*) FROM events)")
    in_order = "SELECT first_seen FROM tracks UNION ALL SELECT time FROM events ORDER BY 1 LIMIT 1 OFFSET ?"
    position = min(int(rows * _SHARE_TO_DELETE), _ROWS_AT_ONCE)
    while position < rows:
        [[moment]] = connection.execute(in_order, [position])
        if deleted := delete_before(connection, moment):
            return deleted
        position = 2 * position + 1  # Those were all tracks that went on for longer.
    return delete_before(connection, math.inf)


def used_bytes(connection: sqlite3.Connection) -> int:
    pages, free_pages, page_bytes = (
        connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free_pages) * page_bytes
