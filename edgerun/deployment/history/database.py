"""Writing to the history's file."""

import contextlib
import json
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgerun.deployment.history import pruning, tables
from edgerun.deployment.history.pruning import TIME_COLUMNS
from edgerun.deployment.history.rows import EventRow, RecordingRow, Rows, Totals, TrackRow
from edgerun.files import create_private
from edgerun.notices import log
from edgerun.storage.retention import Keep
from edgerun.storage.space import HISTORY, require_room
from edgerun.storage.steady_clock import SteadyClock

_LARGEST_LOG_BYTES = 1 << 22
_SAME_START_SECONDS = 2  # File systems round a file's time by up to this much.


class Database:
    """A history that is written to. It is opened when first used, and again after that has failed.

    Without a path, it is in memory. The rows of cameras are timed by its `clock`, and stored by the system's.
    """

    def __init__(self, path: Path | None, deployment_folder: Path | None = None) -> None:
        self.path = path
        self.clock = SteadyClock()
        self._paths = tables.StoredPaths(path, deployment_folder)
        self._connection: sqlite3.Connection | None = None
        self._file: os.stat_result | None = None  # Of the file that is open.
        self._lock = threading.Lock()
        self._step = 0.0  # Of the system's clock, as far as this run's rows have been given it.
        self._ids_before: dict[str, int] = {}  # For each table, the highest from before this run.
        self._highest_ids: dict[str, int] = {}

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Give a connection for any thread. That to a file is a new one, so a slow query holds up no writing."""
        with (
            self._transaction() if self.path is None else contextlib.closing(tables.open_for_reading(self.path)) as one
        ):
            yield one

    def totals(self) -> Totals:
        with self._transaction() as connection:
            rows = connection.execute(
                "SELECT camera, line, direction, nullif(label, ''), count FROM totals WHERE count"
            )
            return Counter({row[:4]: row[4] for row in rows})

    def holds(self, camera: str, path: str, made_from: str) -> bool:
        """Whether `edgerun batch` has put the rows of this recording here, from these steps and this file."""
        with self._transaction() as connection:
            sql = "SELECT 1 FROM recordings WHERE camera = ? AND path = ? AND (made_from = ? OR content IS NULL)"
            return connection.execute(sql, [camera, self._paths.stored(path), made_from]).fetchone() is not None

    def write(self, rows: Rows) -> None:
        """Write all of the rows or none."""
        if self.path is not None and rows:
            require_room(self.path, HISTORY)
        step = self.clock.step()
        ids: dict[Any, int] = {}
        with self._transaction() as connection:
            if step != self._step:
                self._move_times(connection, step - self._step)
            for recording in rows.recordings:
                ids[recording] = self._replace_recording(connection, recording)
            for track in rows.tracks:
                ids[track] = _put(connection, "tracks", self._columns(track, ids, step))
            for event in rows.events:
                columns = self._columns(event, ids, step)
                ids[event] = _put(connection, "events", columns)
                _count(connection, event, columns["recording_id"])
            for event in rows.thumbnails:
                connection.execute("UPDATE events SET thumbnail = ? WHERE id = ?", [event.thumbnail, event.id])
            for (camera, line, direction, label), count in rows.crossings.items():
                _add_to_total(connection, "totals", [camera, line, direction, label or ""], count)
            highest_ids = _highest_ids(connection)
        self._step = step
        self._highest_ids = highest_ids
        for row, row_id in ids.items():
            row.id = row_id

    def prune(self, keep: Keep) -> None:
        """Delete the rows that are too old, and then the oldest while the file is too large.

        Rows from before this run age by the steady clock, so no step of the system's clock can delete them.
        """
        oldest = self.clock.now() - keep.most_seconds
        for moment, after_ids in ((oldest + min(self._step, 0), None), (oldest + self._step, self._ids_before)):
            while True:
                with self._transaction() as connection:
                    if not pruning.delete_before(connection, moment, after_ids):
                        break
        while True:
            with self._transaction() as connection:
                if pruning.used_bytes(connection) <= keep.most_bytes or not pruning.delete_oldest(connection):
                    break
        with self._transaction() as connection:
            connection.executescript("PRAGMA incremental_vacuum")

    def keep_latest(self, count: int) -> None:
        with self._transaction() as connection:
            for table in TIME_COLUMNS:
                connection.execute(f"DELETE FROM {table} WHERE id <= (SELECT max(id) FROM {table}) - ?", [count])

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                with contextlib.suppress(sqlite3.Error):  # Another program has it open.
                    self._connection.execute("PRAGMA busy_timeout = 0")
                    self._connection.execute("PRAGMA journal_mode = DELETE")  # Which needs no permission to read.
                self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._connection is not None and self._is_replaced():
                log.warning("%s has been deleted or moved, so a new history is started", self.path)
                self._connection.close()
                self._connection = None
            self._connection = self._connection or self._open()
            with self._connection:
                yield self._connection

    def _is_replaced(self) -> bool:
        if self.path is None or self._file is None:
            return False
        return not (self.path.exists() and os.path.samestat(self.path.stat(), self._file))

    def _open(self) -> sqlite3.Connection:
        if self.path is not None and not self.path.exists():
            create_private(self.path)
        connection = tables.connect(self.path.absolute().as_uri() if self.path else ":memory:", self._paths)
        try:
            version = tables.version_of(connection, self.path)
            tables.check_for_damage(connection, self.path)
            if self.path is not None:
                create_private(self.path)
                self._file = self.path.stat()
            if not version:
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # So that the file can shrink.
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA journal_size_limit = {_LARGEST_LOG_BYTES}")
            if version < tables.VERSION:
                tables.migrate(connection)
            if not version:  # The open tracks of a history that was deleted keep their ids.
                with connection:
                    connection.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", self._highest_ids.items())
            self._highest_ids = _highest_ids(connection)
            self._ids_before.update({table: self._highest_ids.get(table, 0) for table in TIME_COLUMNS})
        except BaseException:
            connection.close()
            raise
        return connection

    def _move_times(self, connection: sqlite3.Connection, seconds: float) -> None:
        """Add so many seconds to the times of the rows that this run's cameras have written.

        They were wrongly dated, since the system's clock has been set after they were written.
        """
        for table, columns in TIME_COLUMNS.items():
            changes = ", ".join(f"{column} = {column} + :seconds" for column in set(columns))
            values = {"seconds": seconds, "id": self._ids_before[table]}
            connection.execute(f"UPDATE {table} SET {changes} WHERE id > :id AND recording_id IS NULL", values)

    def _replace_recording(self, connection: sqlite3.Connection, recording: RecordingRow) -> int:
        """Remove all that this camera has found in the recording before, and return the id for what it finds now."""
        path = self._paths.stored(recording.path)
        sql = "SELECT id, path, content, start FROM recordings WHERE camera = ? AND (path = ? OR content = ?)"
        for row_id, earlier_path, content, start in connection.execute(
            sql, [recording.camera, path, recording.content]
        ).fetchall():
            if earlier_path == path:  # A camera that is run on a file may be given a new one under the same name.
                is_same = recording.made_from is not None or content in (None, recording.content)
            else:
                has_moved = not os.path.exists(str(self._paths.full(earlier_path)))
                is_same = has_moved and abs(start - recording.start) <= _SAME_START_SECONDS
            if is_same:
                _forget_recording(connection, recording.camera, row_id)
        return _put(connection, "recordings", vars(recording) | {"path": path, "id": None})

    def _columns(self, row: TrackRow | EventRow, ids: dict[Any, int], step: float) -> dict[str, Any]:
        """`ids` are those of the rows that this transaction has written."""
        columns: dict[str, Any] = vars(row) | {"clip": self._paths.stored(row.clip), "recording_id": None}
        if row.recording is not None:
            columns["recording"] = self._paths.stored(row.recording.path)
            columns["recording_id"] = ids.get(row.recording, row.recording.id)
        else:
            columns |= {name: columns[name] + step for name in ("time", "first_seen", "last_seen") if name in columns}
        if isinstance(row, EventRow):
            return columns | {
                "track": row.track and ids.get(row.track, row.track.id),
                "fields": _json(row.fields or None),
            }
        return columns | {
            "zones": _json(row.zones),
            "lines": _json(row.lines),
            "places": _json(row.places if row.clip else None),
            "attributes": _json(row.attributes or None),
        }


def _json(value: object) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False)


def _highest_ids(connection: sqlite3.Connection) -> dict[str, int]:
    return dict(connection.execute("SELECT name, seq FROM sqlite_sequence"))


def _put(connection: sqlite3.Connection, table: str, columns: dict[str, Any]) -> int:
    sql = f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    return connection.execute(sql, list(columns.values())).lastrowid or 0


def _count(connection: sqlite3.Connection, event: EventRow, recording_id: int | None) -> None:
    """Add a crossing to the totals, unless it is from `edgerun batch`. A recording's share is kept, to take it back."""
    if event.line is None or event.direction is None or (event.recording and event.recording.made_from):
        return
    crossing = [event.line, event.direction, event.label or ""]
    _add_to_total(connection, "totals", [event.camera, *crossing], 1)
    if recording_id is not None:
        _add_to_total(connection, "recording_totals", [recording_id, *crossing], 1)


def _add_to_total(connection: sqlite3.Connection, table: str, key: list[Any], count: int) -> None:
    owner = "camera" if table == "totals" else "recording_id"
    connection.execute(f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?, ?, 0)", key)
    sql = f"UPDATE {table} SET count = count + ? WHERE ({owner}, line, direction, label) = (?, ?, ?, ?)"
    connection.execute(sql, [count, *key])


def _forget_recording(connection: sqlite3.Connection, camera: str, recording_id: int) -> None:
    shares = connection.execute(
        "SELECT count, ?, line, direction, label FROM recording_totals WHERE recording_id = ?", [camera, recording_id]
    )
    sql = "UPDATE totals SET count = max(count - ?, 0) WHERE (camera, line, direction, label) = (?, ?, ?, ?)"
    connection.executemany(sql, shares.fetchall())
    for table in (*TIME_COLUMNS, "recording_totals"):
        connection.execute(f"DELETE FROM {table} WHERE recording_id = ?", [recording_id])
    connection.execute("DELETE FROM recordings WHERE id = ?", [recording_id])
