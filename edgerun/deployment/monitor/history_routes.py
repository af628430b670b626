"""The routes that read the history. Thumbnails and clips are named by a row's id, and never by a path."""

import os
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import trio
from msgspec import Meta
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response

from edgerun.deployment.history.database import Database
from edgerun.deployment.history.queries import Query, Table, attachment, count_by_hour, find
from edgerun.errors import ConfigError
from edgerun.storage.retention import read_mark

T = TypeVar("T")
_Moment = Annotated[float, Meta(ge=0, le=1e11)]
_LARGEST_ID = 2**63 - 1
_QUERIES_AT_ONCE = 2


class _Parameters(msgspec.Struct):
    """What the query of a URL may hold."""

    table: Table = "events"
    since: _Moment | None = None
    until: _Moment | None = None
    camera: str | None = None
    label: str | None = None
    zone: str | None = None
    line: str | None = None
    type: str | None = None
    search: Annotated[str, Meta(max_length=200)] | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50

    def query(self) -> Query:
        values = self.camera, self.label, self.zone, self.line, self.type
        cameras, labels, zones, lines, types = (() if value is None else (value,) for value in values)
        return Query(self.table, self.since, self.until, cameras, labels, zones, lines, types, self._attributes())

    def _attributes(self) -> tuple[tuple[str | None, str], ...]:
        """A search is NAME=PATTERN, or else a text that any attribute may contain."""
        if not self.search:
            return ()
        name, equals, pattern = self.search.partition("=")
        return ((name.strip(), pattern) if equals else (None, f"*{self.search}*"),)


class HistoryRoutes:
    """Answers the page's questions about the history, on threads."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._threads = trio.CapacityLimiter(_QUERIES_AT_ONCE)

    async def rows(self, request: Request) -> Response:
        """Give the latest rows that match, newest first."""
        parameters = _parameters(request)

        def read(connection: sqlite3.Connection) -> list[dict[str, Any]]:
            rows = list(find(connection, parameters.query(), parameters.limit))[::-1]
            for row in rows:
                row["has_thumbnail"] = attachment(connection, parameters.table, row["id"], "thumbnail") is not None
                row["has_clip"] = os.path.isfile(row.pop("clip") or "")
                row["recording"] = row["recording"] and os.path.basename(row["recording"])
            return rows

        return JSONResponse(await self._ask(read))

    async def hours(self, request: Request) -> Response:
        query = _parameters(request).query()
        return JSONResponse(await self._ask(lambda connection: count_by_hour(connection, query)))

    async def thumbnail(self, request: Request) -> Response:
        return Response(await self._attachment(request, "thumbnail"), media_type="image/jpeg")

    async def clip(self, request: Request) -> Response:
        path = await self._attachment(request, "clip")
        if not await trio.to_thread.run_sync(_is_a_clip, path):
            raise HTTPException(404, "This clip has been deleted, or is not written yet.")
        return FileResponse(path, media_type="video/mp4")

    async def _attachment(self, request: Request, column: Any) -> Any:
        table, row_id = request.path_params["table"], request.path_params["id"]
        is_a_row = table in ("events", "tracks") and row_id <= _LARGEST_ID
        if not is_a_row or (found := await self._ask(lambda c: attachment(c, table, row_id, column))) is None:
            raise HTTPException(404)
        return found

    async def _ask(self, read: Callable[[sqlite3.Connection], T]) -> T:
        def connected() -> T:
            with self._database.reading() as connection:
                return read(connection)

        try:
            return await trio.to_thread.run_sync(connected, limiter=self._threads)
        except (sqlite3.Error, ConfigError):
            raise HTTPException(503, "The history cannot be read just now.") from None


def _parameters(request: Request) -> _Parameters:
    try:
        return msgspec.convert(dict(request.query_params), _Parameters, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(400, str(error)) from None


def _is_a_clip(path: str) -> bool:
    """A user's step may have put any path in a record, so only what edgerun wrote as video is served."""
    return path.lower().endswith(".mp4") and os.path.isfile(path) and read_mark(Path(path)) is not None
