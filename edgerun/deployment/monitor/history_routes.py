"""The routes that read the history. Thumbnails and clips are named by a row's id, and never by a path."""

import os
import re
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
from edgerun.deployment.history.queries import Query, Table, attachment, count_by_hour, find, place_in_clip
from edgerun.errors import ConfigError
from edgerun.storage.retention import read_mark

T = TypeVar("T")
_Moment = Annotated[float, Meta(ge=0, le=1e11)]
_LARGEST_ID = 2**63 - 1
_QUERIES_AT_ONCE = 2
_KEPT_EXCERPTS = 2
_NO_CLIP = "This clip has been deleted, or is not written yet."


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
    label_part: Annotated[str, Meta(max_length=200)] | None = None
    before_id: Annotated[int, Meta(ge=0, le=_LARGEST_ID)] | None = None  # With `until`, the row to go on from.
    search: Annotated[str, Meta(max_length=200)] | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50

    def query(self) -> Query:
        values = self.camera, self.label, self.zone, self.line, self.type
        cameras, labels, zones, lines, types = (() if value is None else (value,) for value in values)
        before = None if self.until is None or self.before_id is None else (self.until, self.before_id)
        period = self.since, None if before else self.until
        return Query(
            self.table, *period, cameras, labels, zones, lines, types, self._attributes(), self.label_part, before
        )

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
        self._excerpts: dict[tuple[str, int], bytes] = {}  # The latest few, by table and id.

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
        return FileResponse(await self._clip_path(request), media_type="video/mp4")

    async def playback(self, request: Request) -> Response:
        """Cut the seconds around a row from its clip, and say how to play them and what to draw over them."""
        from edgerun.media.excerpt import cut_excerpt  # It needs an extra.

        path = Path(await self._clip_path(request))
        table, row_id = request.path_params["table"], request.path_params["id"]
        moment, places = await self._ask(lambda connection: place_in_clip(connection, table, row_id))
        if (excerpt := await trio.to_thread.run_sync(cut_excerpt, path, moment, limiter=self._threads)) is None:
            raise HTTPException(404, _NO_CLIP)
        others = [pair for pair in self._excerpts.items() if pair[0] != (table, row_id)]
        self._excerpts = dict([*others, ((table, row_id), excerpt.data)][-_KEPT_EXCERPTS:])
        places = [[clock - excerpt.start, *box] for clock, *box in places]
        return JSONResponse({"codec": excerpt.codec, "start": excerpt.wanted_start - excerpt.start, "places": places})

    async def excerpt(self, request: Request) -> Response:
        """Give what `playback` has cut, or the range of it that a player asks for."""
        if (data := self._excerpts.get((request.path_params["table"], request.path_params["id"]))) is None:
            raise HTTPException(404)
        headers = {"Accept-Ranges": "bytes"}
        wanted = re.fullmatch(r"bytes=([0-9]{1,12})-([0-9]{0,12})", request.headers.get("Range", ""))
        if wanted is None or not (part := data[int(wanted[1]) : int(wanted[2] or len(data)) + 1]):
            return Response(data, 200, headers, "video/mp4")
        headers["Content-Range"] = f"bytes {wanted[1]}-{int(wanted[1]) + len(part) - 1}/{len(data)}"
        return Response(part, 206, headers, "video/mp4")

    async def _clip_path(self, request: Request) -> str:
        path = await self._attachment(request, "clip")
        if not await trio.to_thread.run_sync(_is_a_clip, path):
            raise HTTPException(404, _NO_CLIP)
        return path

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
