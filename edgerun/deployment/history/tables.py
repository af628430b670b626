"""The history's tables, their versions, and opening a file that holds them."""

import os
import sqlite3
import time
from pathlib import Path

from edgerun.errors import ConfigError

VERSION = 3
BUSY_SECONDS = 2.0  # How long to wait for another program's lock.
_APPLICATION_ID = int.from_bytes(b"EDGE")
_CHECK_SECONDS = 5.0  # The longest that a start spends on looking for damage. Any further in shows when it is written.
_STEPS_BETWEEN_CHECKS = 1000  # Of SQLite's virtual machine.

# What `attribute_index` holds: a row for each attribute of each track, without spaces.
_ATTRIBUTE_ROWS = (
    "SELECT tracks.id AS track, key AS name, replace(value, ' ', '') AS value "
    "FROM tracks, json_each(tracks.attributes) WHERE key IS NOT NULL"
)
# The statements that lead to each version from the one before. Each ends with a semicolon at the end of a line.
# In a table WITHOUT ROWID the key's columns come first, or SQLite 3.40's `quick_check` takes it for damaged.
# Ids are never used twice, since the monitor serves pictures and clips by them.
_MIGRATIONS = {
    1: f"""
CREATE TABLE tracks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, camera TEXT NOT NULL, track_id INTEGER NOT NULL,
    first_seen REAL NOT NULL, last_seen REAL NOT NULL, label TEXT, score REAL, zones TEXT NOT NULL, lines TEXT NOT NULL,
    clip TEXT, recording TEXT, thumbnail BLOB
);
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, camera TEXT NOT NULL, time REAL NOT NULL, type TEXT NOT NULL, track INTEGER,
    label TEXT, zone TEXT, line TEXT, direction TEXT, dwell REAL, clip TEXT, recording TEXT, thumbnail BLOB
);
CREATE TABLE totals (
    camera TEXT, line TEXT, direction TEXT, label TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (camera, line, direction, label)
) WITHOUT ROWID;
CREATE INDEX tracks_by_time ON tracks (first_seen);
CREATE INDEX events_by_time ON events (time);
CREATE INDEX tracks_by_recording ON tracks (recording) WHERE recording IS NOT NULL;
CREATE INDEX events_by_recording ON events (recording) WHERE recording IS NOT NULL;
PRAGMA application_id = {_APPLICATION_ID}
""",
    2: """
ALTER TABLE events ADD COLUMN fields TEXT;
ALTER TABLE tracks ADD COLUMN attributes TEXT;
ALTER TABLE events ADD COLUMN recording_id INTEGER;
ALTER TABLE tracks ADD COLUMN recording_id INTEGER;
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, camera TEXT NOT NULL, path TEXT NOT NULL, content TEXT, start REAL,
    made_from TEXT
);
CREATE TABLE recording_totals (
    recording_id INTEGER, line TEXT, direction TEXT, label TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (recording_id, line, direction, label)
) WITHOUT ROWID;
CREATE INDEX recordings_by_path ON recordings (path);
CREATE INDEX recordings_by_content ON recordings (content);
UPDATE events SET clip = stored_path(clip), recording = stored_path(recording)
    WHERE clip != stored_path(clip) OR recording != stored_path(recording);
UPDATE tracks SET clip = stored_path(clip), recording = stored_path(recording)
    WHERE clip != stored_path(clip) OR recording != stored_path(recording);
INSERT INTO recordings (camera, path)
    SELECT camera, recording FROM tracks WHERE recording IS NOT NULL
    UNION SELECT camera, recording FROM events WHERE recording IS NOT NULL;
UPDATE events SET recording_id = (SELECT id FROM recordings WHERE camera = events.camera AND path = recording)
    WHERE recording IS NOT NULL;
UPDATE tracks SET recording_id = (SELECT id FROM recordings WHERE camera = tracks.camera AND path = recording)
    WHERE recording IS NOT NULL;
DROP INDEX tracks_by_recording;
DROP INDEX events_by_recording;
CREATE INDEX tracks_by_recording ON tracks (recording_id) WHERE recording_id IS NOT NULL;
CREATE INDEX events_by_recording ON events (recording_id) WHERE recording_id IS NOT NULL
""",
    3: f"""
ALTER TABLE events ADD COLUMN clock REAL;
ALTER TABLE tracks ADD COLUMN clock REAL;
ALTER TABLE tracks ADD COLUMN places TEXT;
CREATE TABLE attribute_index (
    track INTEGER, name TEXT, value TEXT COLLATE NOCASE, PRIMARY KEY (track, name)
) WITHOUT ROWID;
INSERT OR REPLACE INTO attribute_index {_ATTRIBUTE_ROWS};
CREATE INDEX attributes_by_value ON attribute_index (name, value);
CREATE INDEX events_by_track ON events (track) WHERE track IS NOT NULL;
CREATE TRIGGER index_attributes AFTER INSERT ON tracks BEGIN
    DELETE FROM attribute_index WHERE track = new.id; INSERT INTO attribute_index
    SELECT new.id, key, replace(value, ' ', '') FROM json_each(new.attributes) WHERE key IS NOT NULL; END;
CREATE TRIGGER forget_attributes AFTER DELETE ON tracks BEGIN DELETE FROM attribute_index WHERE track = old.id; END
""",
}
# A reader changes nothing, so it sees a file of version 1 through these views.
_VIEWS_OF_VERSION_1 = """
CREATE TEMP VIEW events AS SELECT *, NULL AS fields FROM main.events;
CREATE TEMP VIEW tracks AS SELECT *, NULL AS attributes FROM main.tracks;
"""


class StoredPaths:
    """Stores the path of a clip or a recording so that it stays true when the deployment's folder is moved."""

    def __init__(self, history: Path | None, deployment_folder: Path | None = None) -> None:
        self._folder = None if history is None else os.path.realpath(history.parent)
        self._moving_together = self._folder
        if deployment_folder is not None and self._folder is not None:
            outer = os.path.realpath(deployment_folder)
            self._moving_together = outer if Path(self._folder).is_relative_to(outer) else self._folder

    def stored(self, path: str | None) -> str | None:
        """Return the path from the history's folder if the two move together, and otherwise as it is."""
        if path is None or self._moving_together is None or not os.path.isabs(path):
            return path
        real = os.path.realpath(path)
        return os.path.relpath(real, self._folder) if Path(real).is_relative_to(self._moving_together) else path

    def full(self, stored: str | None) -> str | None:
        if stored is None or self._folder is None or "://" in stored:  # A recording may be on a web server.
            return stored
        return os.path.normpath(os.path.join(self._folder, stored))


def connect(address: str, paths: StoredPaths) -> sqlite3.Connection:
    connection = sqlite3.connect(address, timeout=BUSY_SECONDS, check_same_thread=False, uri=True)
    connection.create_function("stored_path", 1, paths.stored)
    connection.create_function("full_path", 1, paths.full)
    return connection


def open_for_reading(path: Path) -> sqlite3.Connection:
    """Open a history of any version, with no need for permission to write."""
    log = path.with_name(f"{path.name}-wal")
    # SQLite would want to make a log. Where there is none, nobody is writing.
    mode = "mode=ro" if log.exists() or os.access(path.parent, os.W_OK) or not _is_in_wal_mode(path) else "immutable=1"
    connection = connect(f"{path.absolute().as_uri()}?{mode}", StoredPaths(path))
    try:
        version = version_of(connection, path)
        if version == 1:
            connection.executescript(_VIEWS_OF_VERSION_1)
        if version in (1, 2):
            connection.execute(f"CREATE TEMP VIEW attribute_index AS {_ATTRIBUTE_ROWS}")
    except BaseException:
        connection.close()
        raise
    return connection


def _is_in_wal_mode(path: Path) -> bool:
    """Byte 18 of an SQLite file is 2 in that mode."""
    try:
        with path.open("rb") as file:
            return file.read(19)[18:] == b"\2"
    except OSError:
        return False


def version_of(connection: sqlite3.Connection, path: Path | None) -> int:
    """Return 0 for a file that is still empty. Refuse one that is not a history which this edgerun knows."""
    try:
        [[application]] = connection.execute("PRAGMA application_id")
        [[version]] = connection.execute("PRAGMA user_version")
        [[tables]] = connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        raise _damaged(path, error) from None
    if tables and application != _APPLICATION_ID:
        raise ConfigError(f"{path} is another program's database; give the history a file of its own")
    if version > VERSION:
        raise ConfigError(f"{path} is a history of version {version}, from a later edgerun; upgrade to read it")
    return version if tables else 0


def check_for_damage(connection: sqlite3.Connection, path: Path | None) -> None:
    deadline = time.monotonic() + _CHECK_SECONDS
    connection.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
    try:
        [[verdict]] = connection.execute("PRAGMA quick_check(1)")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_INTERRUPT:
            return
        raise
    except sqlite3.DatabaseError as error:
        raise _damaged(path, error) from None
    finally:
        connection.set_progress_handler(None, 0)
    if verdict != "ok":
        raise _damaged(path, verdict.splitlines()[-1])


def migrate(connection: sqlite3.Connection) -> None:
    """Bring the tables to the latest version, in one transaction."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        [[version]] = connection.execute("PRAGMA user_version")  # Another process may have been quicker.
        for later in range(version + 1, VERSION + 1):
            for statement in _MIGRATIONS[later].split(";\n"):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {VERSION}")


def _damaged(path: Path | None, reason: object) -> ConfigError:
    return ConfigError(f"{path} is not a history, or is damaged ({reason}); move it away to start a new one")
