"""Asking the history what happened."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from edgerun.errors import ConfigError, suggest

Table = Literal["events", "tracks"]
Row = dict[str, Any]

_TIMES = {"events": "time", "tracks": "first_seen"}
_COLUMNS = {
    "events": "e.id, e.time, e.camera, e.type, e.label, e.zone, e.line, e.direction, e.dwell, "
    "t.track_id, e.clip, e.recording, e.fields, t.attributes",
    "tracks": "t.id, t.first_seen, t.last_seen, t.camera, t.label, t.score, t.zones, t.lines, "
    "t.track_id, t.clip, t.recording, t.attributes",
}
_SOURCES = {"events": "events AS e LEFT JOIN tracks AS t ON t.id = e.track", "tracks": "tracks AS t"}
_JSON_COLUMNS = ("zones", "lines", "fields", "attributes")  # A row leaves out one that is empty.
_TRACK_IDS = {"events": "e.track", "tracks": "t.id"}
_SECONDS_AN_HOUR = 3600
_PERIODS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "month": "%Y-%m"}
_COUNTABLE = {"events": ("camera", "type", "label", "zone", "line", "direction"), "tracks": ("camera", "label")}


@dataclass(frozen=True)
class Query:
    """Which rows to find. Each list allows any of its values, or everything if it is empty. Times are Unix seconds."""

    table: Table = "events"
    since: float | None = None
    until: float | None = None
    cameras: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    # Names, each with a pattern in which * is any text. A track must fit them all. No name stands for any.
    attributes: tuple[tuple[str | None, str], ...] = ()
    label_part: str | None = None  # A text that the label must contain.
    before: tuple[float, int] | None = None  # A row's time and id. Only rows that come before it are found.

    @property
    def time_column(self) -> str:
        return f"{self.table[0]}.{_TIMES[self.table]}"

    def where(self) -> tuple[str, list[object]]:
        """Return the condition in SQL, and the values that it takes. None of the user's text is in the SQL itself."""
        own = self.table[0]
        terms: list[tuple[str, tuple[object, ...]]] = [
            (f"{self.time_column} >= ?", () if self.since is None else (self.since,)),
            (f"{self.time_column} < ?", () if self.until is None else (self.until,)),
            (f"{own}.camera IN ({_marks(self.cameras)})", self.cameras),
            (f"{own}.label IN ({_marks(self.labels)})", self.labels),
        ]
        for column, values in (("zone", self.zones), ("line", self.lines)):
            in_list = f"EXISTS (SELECT 1 FROM json_each(t.{column}s) WHERE value IN ({_marks(values)}))"
            terms.append((f"e.{column} IN ({_marks(values)})" if self.table == "events" else in_list, values))
        if self.table == "events":
            terms.append((f"e.type IN ({_marks(self.types)})", self.types))
        terms.append((f"({self.time_column}, {own}.id) < (?, ?)", self.before or ()))
        terms.append((f"{own}.label LIKE ? ESCAPE '!'", (_like(f"*{self.label_part}*"),) if self.label_part else ()))
        for name, pattern in self.attributes:
            fitting = f"SELECT track FROM attribute_index WHERE {'name = ? AND ' * bool(name)}value LIKE ? ESCAPE '!'"
            like = _like(pattern.replace(" ", ""))
            terms.append((f"{_TRACK_IDS[self.table]} IN ({fitting})", (name, like) if name else (like,)))
        condition = " AND ".join(sql for sql, values in terms if values) or "1"
        return condition, [value for _, values in terms for value in values]


def _like(pattern: str) -> str:
    """Return what SQL's LIKE takes for a pattern in which * is any text. Its escape character is !."""
    return re.sub("[!%_]", r"!\g<0>", pattern).replace("*", "%")


def _marks(values: tuple[str, ...]) -> str:
    return ", ".join("?" * len(values))


def column_names(table: Table) -> list[str]:
    return [column.partition(".")[2] for column in _COLUMNS[table].split(", ")]


def find(connection: sqlite3.Connection, query: Query, latest: int | None = None) -> Iterator[Row]:
    """Yield the rows in order of time: all, or the `latest` so many."""
    condition, values = query.where()
    columns = re.sub(r"\w\.(clip|recording)\b", r"full_path(\g<0>)", _COLUMNS[query.table])
    sql = f"SELECT {columns} FROM {_SOURCES[query.table]} WHERE {condition} ORDER BY"
    keys = query.time_column, f"{query.table[0]}.id"
    if latest is None:
        found: Iterable[Any] = connection.execute(f"{sql} {keys[0]}, {keys[1]}", values)
    else:
        found = connection.execute(f"{sql} {keys[0]} DESC, {keys[1]} DESC LIMIT ?", [*values, latest]).fetchall()[::-1]
    names = column_names(query.table)
    for cells in found:
        row = dict(zip(names, cells, strict=True))
        for key in row.keys() & _JSON_COLUMNS:
            if row[key] is None:
                del row[key]
            else:
                row[key] = json.loads(row[key])
        yield row


def count_by(connection: sqlite3.Connection, query: Query, keys: Sequence[str]) -> list[Row]:
    """Count the rows for each combination of these periods, columns and attributes. One that lacks any is left out."""
    own = query.table[0]
    groups = []
    names = []
    for key in keys:
        if key in _PERIODS:
            groups.append(f"strftime('{_PERIODS[key]}', {query.time_column}, 'unixepoch', 'localtime')")
        elif key in _COUNTABLE[query.table]:
            groups.append(f"{own}.{key}")
        elif connection.execute("SELECT 1 FROM attribute_index WHERE name = ?", [key]).fetchone():
            groups.append(f"(SELECT value FROM attribute_index WHERE track = {_TRACK_IDS[query.table]} AND name = ?)")
            names.append(key)
        else:
            hint = suggest(key, [*_PERIODS, *_COUNTABLE[query.table]])
            raise ConfigError(f"cannot count {query.table} by {key!r}, and no track has such an attribute. {hint}")
    condition, values = query.where()
    positions = ", ".join(str(i + 1) for i in range(len(keys)))
    any_track = f"max({_TRACK_IDS[query.table]})" if names else "NULL"
    sql = f"SELECT {', '.join(groups)}, count(*), {any_track} FROM {query.table} AS {own} WHERE {condition}"
    rows = connection.execute(f"{sql} GROUP BY {positions} ORDER BY {positions}", [*names, *values])
    return [
        dict(zip([*keys, "count"], cells, strict=True)) | _texts_of(connection, track, names)
        for *cells, track in rows
        if None not in cells
    ]


def _texts_of(connection: sqlite3.Connection, track: int | None, names: Sequence[str]) -> dict[str, str]:
    """Return those of these attributes that are texts, with the spaces that the index leaves out."""
    if track is None:
        return {}
    [stored] = connection.execute("SELECT attributes FROM tracks WHERE id = ?", [track]).fetchone()
    return {name: value for name, value in json.loads(stored).items() if name in names and isinstance(value, str)}


def count_by_hour(connection: sqlite3.Connection, query: Query) -> dict[int, int]:
    """Return the number of rows in each hour that has any, with hours counted from `since`."""
    condition, values = query.where()
    hour = f"CAST(({query.time_column} - ?) / {_SECONDS_AN_HOUR} AS INTEGER)"
    sql = f"SELECT {hour}, count(*) FROM {query.table} AS {query.table[0]} WHERE {condition} GROUP BY 1"
    return dict(connection.execute(sql, [query.since or 0, *values]))


def attachment(connection: sqlite3.Connection, table: Table, row_id: int, column: Literal["thumbnail", "clip"]) -> Any:
    """Return a row's thumbnail or the path of its clip, or None. An event without a thumbnail has its track's."""
    thumbnail = "coalesce(e.thumbnail, t.thumbnail)" if table == "events" else "t.thumbnail"
    value = thumbnail if column == "thumbnail" else f"full_path({table[0]}.clip)"
    found = connection.execute(f"SELECT {value} FROM {_SOURCES[table]} WHERE {table[0]}.id = ?", [row_id]).fetchone()
    return found and found[0]


def place_in_clip(connection: sqlite3.Connection, table: Table, row_id: int) -> tuple[float | None, list[list[float]]]:
    """Return a row's time on its source's clock, and its track's places. The history must be of the latest version."""
    sql = f"SELECT {table[0]}.clock, t.places FROM {_SOURCES[table]} WHERE {table[0]}.id = ?"
    clock, places = connection.execute(sql, [row_id]).fetchone() or (None, None)
    return clock, json.loads(places or "[]")
