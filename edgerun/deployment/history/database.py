"""The history's file: its tables, and writing to them."""

import json
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgerun.deployment.history.rows import EventRow, Rows, TrackRow
from edgerun.errors import ConfigError
from edgerun.storage.retention import Keep

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"EDGE")
_BUSY_SECONDS = 2.0  # How long to wait for another program's lock.
_ROWS_AT_ONCE = 5000  # The most that one transaction deletes from a table.
_SHARE_TO_DELETE = 0.05  # Of the rows, each time that the file is too large.
_LARGEST_LOG_BYTES = 1 << 22

# Ids are never used twice, since the monitor serves pictures and clips by them.
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS tracks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, camera TEXT NOT NULL, track_id INTEGER NOT NULL,
    first_seen REAL NOT NULL, last_seen REAL NOT NULL, label TEXT, score REAL, zones TEXT NOT NULL, lines TEXT NOT NULL,
    clip TEXT, recording TEXT, thumbnail BLOB
);
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, camera TEXT NOT NULL, time REAL NOT NULL, type TEXT NOT NULL, track INTEGER,
    label TEXT, zone TEXT, line TEXT, direction TEXT, dwell REAL, clip TEXT, recording TEXT, thumbnail BLOB
);
CREATE TABLE IF NOT EXISTS totals (
    camera TEXT, line TEXT, direction TEXT, label TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (camera, line, direction, label)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS tracks_by_time ON tracks (first_seen);
CREATE INDEX IF NOT EXISTS events_by_time ON events (time);
CREATE INDEX IF NOT EXISTS tracks_by_recording ON tracks (recording) WHERE recording IS NOT NULL;
CREATE INDEX IF NOT EXISTS events_by_recording ON events (recording) WHERE recording IS NOT NULL;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
# For each table, the column that is indexed, and the one by which a row's age counts.
_TIMES = {"tracks": ("first_seen", "last_seen"), "events": ("time", "time")}
Totals = Counter[tuple[str, str, str, str | None]]  # Crossings by camera, line, direction and label.


def open_for_reading(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", timeout=_BUSY_SECONDS, uri=True)
    try:
        _check_version(connection, path)
    except BaseException:
        connection.close()
        raise
    return connection


def _check_version(connection: sqlite3.Connection, path: Path | None) -> bool:
    """Refuse a file that is not a history which this edgerun knows. Return whether it is still empty."""
    try:
        [[application]] = connection.execute("PRAGMA application_id")
        [[version]] = connection.execute("PRAGMA user_version")
        [[tables]] = connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        raise ConfigError(
            f"{path} is not a history, or is damaged ({error}); move it away to start a new one"
        ) from None
    if tables and application != _APPLICATION_ID:
        raise ConfigError(f"{path} is another program's database; give the history a file of its own")
    if version > VERSION:
        raise ConfigError(f"{path} is a history of version {version}, from a later edgerun; upgrade to read it")
    return not tables


class Database:
    """It is opened when first used, and again after that has failed. Without a path, it is in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Give a connection for any thread. That to a file is a new one, so a slow query holds up no writing."""
        if self.path is None:
            with self._transaction() as connection:
                yield connection
            return
        connection = open_for_reading(self.path)
        try:
            yield connection
        finally:
            connection.close()

    def totals(self) -> Totals:
        with self._transaction() as connection:
            rows = connection.execute("SELECT camera, line, direction, nullif(label, ''), count FROM totals")
            return Counter({row[:4]: row[4] for row in rows})

    def write(self, rows: Rows, replacing: str | None = None) -> None:
        """Write all of the rows or none. Those of the recording `replacing` go first."""
        with self._transaction() as connection:
            for table in _TIMES if replacing is not None else ():
                connection.execute(f"DELETE FROM {table} WHERE recording = ?", [replacing])
            ids = {track: _put(connection, "tracks", _track_columns(track)) for track in rows.tracks}
            for event in rows.events:
                track = event.track and ids.get(event.track, event.track.id)
                _put(connection, "events", vars(event) | {"track": track})
                if event.recording is None:
                    _count(connection, event)
        for track_row, row_id in ids.items():
            track_row.id = row_id

    def apply(self, keep: Keep) -> None:
        """Delete the rows that are too old, and then the oldest while the file is too large. Totals stay."""
        while self._delete_before(time.time() - keep.most_seconds):
            pass
        while self._used_bytes() > keep.most_bytes and self._delete_oldest():
            pass
        with self._transaction() as connection:
            connection.executescript("PRAGMA incremental_vacuum")

    def keep_latest(self, count: int) -> None:
        with self._transaction() as connection:
            for table in _TIMES:
                connection.execute(f"DELETE FROM {table} WHERE id <= (SELECT max(id) FROM {table}) - ?", [count])

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            self._connection = self._connection or self._open()
            with self._connection:
                yield self._connection

    def _open(self) -> sqlite3.Connection:
        if self.path is not None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(
            self.path.absolute() if self.path else ":memory:", timeout=_BUSY_SECONDS, check_same_thread=False
        )
        try:
            is_empty = _check_version(connection, self.path)
            if is_empty:
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # So that the file can shrink.
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA journal_size_limit = {_LARGEST_LOG_BYTES}")
            if is_empty:
                connection.executescript(_TABLES)
        except BaseException:
            connection.close()
            raise
        return connection

    def _used_bytes(self) -> int:
        with self._transaction() as connection:
            pages, free_pages, page_bytes = (
                connection.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
        return (pages - free_pages) * page_bytes

    def _delete_before(self, moment: float) -> int:
        deleted = 0
        with self._transaction() as connection:
            for table, (start, end) in _TIMES.items():
                old = f"SELECT id FROM {table} WHERE {start} < :moment AND {end} < :moment LIMIT {_ROWS_AT_ONCE}"
                deleted += connection.execute(f"DELETE FROM {table} WHERE id IN ({old})", {"moment": moment}).rowcount
        return deleted

    def _delete_oldest(self) -> int:
        deleted = 0
        with self._transaction() as connection:
            for table, (start, _) in _TIMES.items():
                [[rows]] = connection.execute(f"SELECT count(*) FROM {table}")
                oldest = f"SELECT id FROM {table} ORDER BY {start} LIMIT ?"
                count = min(int(rows * _SHARE_TO_DELETE) + 1, _ROWS_AT_ONCE)
                deleted += connection.execute(f"DELETE FROM {table} WHERE id IN ({oldest})", [count]).rowcount
        return deleted


def _track_columns(track: TrackRow) -> dict[str, Any]:
    return vars(track) | {key: json.dumps(getattr(track, key), ensure_ascii=False) for key in ("zones", "lines")}


def _put(connection: sqlite3.Connection, table: str, columns: dict[str, Any]) -> int | None:
    sql = f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    return connection.execute(sql, list(columns.values())).lastrowid


def _count(connection: sqlite3.Connection, event: EventRow) -> None:
    if event.line is not None and event.direction is not None:
        connection.execute(
            "INSERT INTO totals VALUES (?, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1",
            [event.camera, event.line, event.direction, event.label or ""],
        )
