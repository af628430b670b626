"""Keeping a running deployment's history, without ever holding up a camera."""

import importlib.util
import math
import sqlite3
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from pathlib import Path

import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery
from edgerun.deployment.history.config import HistoryConfig
from edgerun.deployment.history.database import Database, Totals
from edgerun.deployment.history.row_maker import RowMaker, ThumbnailJob
from edgerun.deployment.history.rows import Rows, TrackRow
from edgerun.notices import Notices, log
from edgerun.pipeline.frame import Item
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.steps.lines import DIRECTIONS, Lines
from edgerun.storage.retention import Keep

MOST_WAITING_ROWS = 10_000  # While the file cannot be written. Past this, the oldest go.
ROWS_IN_MEMORY = 500  # Of each table, when there is no file.
_WRITE_SECONDS = 2.0
_KEEP_SECONDS = 60.0  # How often the limits are applied.
_MOST_WAITING_FRAMES = 8  # For their thumbnails.
_FAILURES = (sqlite3.Error, OSError)


@asynccontextmanager
async def open_recorder(config: HistoryConfig | None) -> AsyncIterator["Recorder"]:
    """Record for the length of the block. Without a config, the latest rows are kept in memory for the monitor."""
    with closing(Database(None if config is None else Path(config.path))) as database:
        async with HelperThread("history") as writer, HelperThread("thumbnails") as photographer:
            recorder = Recorder(database, config.keep if config else None, writer, photographer)
            await recorder.read_totals()
            try:
                async with bare_nursery() as nursery:
                    nursery.start_soon(recorder.write_for_ever)
                    nursery.start_soon(recorder.take_thumbnails_for_ever)
                    yield recorder
                    nursery.cancel_scope.cancel()
            finally:
                with trio.CancelScope(shield=True):
                    await recorder.finish()


class Recorder:
    def __init__(self, database: Database, keep: Keep | None, writer: HelperThread, photographer: HelperThread) -> None:
        self.database = database
        self.problem = ""  # Why the file cannot be written just now.
        self._keep = keep
        self._writer = writer
        self._photographer = photographer
        self._journals: dict[str, RowMaker] = {}
        self._rows = Rows()
        self._totals: Totals = Counter()
        self._sittings: deque[list[ThumbnailJob]] = deque()  # For each frame that waits.
        self._sittings_changed = trio.lowlevel.ParkingLot()
        self._can_draw = importlib.util.find_spec("PIL") is not None
        self._kept = -math.inf
        self._outages = Notices()

    def restore_totals(self, pipelines: Iterable[Pipeline]) -> None:
        """Have their lines count on from where earlier runs stopped."""
        for pipeline in pipelines if self.database.path else ():
            for step in (step for step in pipeline.chain.steps if isinstance(step, Lines)):
                for (camera, line, direction, label), count in self._totals.items():
                    if camera == pipeline.name and line in step.lines and direction in DIRECTIONS:
                        step.totals[line, direction, label] = count

    async def note(self, camera: str, item: Item, may_drop: bool) -> None:
        """A file waits for its thumbnails. A camera does without some."""
        journal = self._journals.setdefault(camera, RowMaker(camera))
        earlier_events = len(self._rows.events)
        has_room = not may_drop or len(self._sittings) < _MOST_WAITING_FRAMES
        if sittings := journal.note(item, self._rows, self._can_draw and has_room):
            self._sittings.append(sittings)
            self._sittings_changed.unpark_all()
        for event in self._rows.events[earlier_events:]:
            if event.line is not None and event.direction is not None:
                self._totals[camera, event.line, event.direction, event.label] += 1
        while not may_drop and len(self._sittings) > _MOST_WAITING_FRAMES:
            await self._sittings_changed.park()

    def end(self, camera: str) -> None:
        if camera in self._journals:
            self._journals.pop(camera).close(self._rows)

    async def read_totals(self) -> None:
        try:
            self._totals = await self._writer.call(self.database.totals)
        except _FAILURES as error:
            self._note_outage(error)

    async def take_thumbnails_for_ever(self) -> None:
        while True:
            while not self._sittings:
                await self._sittings_changed.park()
            await self._take_thumbnails()

    async def write_for_ever(self) -> None:
        while True:
            with trio.CancelScope(shield=True):  # The rows of a write that is under way must not be written twice.
                await self._write()
            await trio.sleep(_WRITE_SECONDS)

    async def finish(self) -> None:
        while self._sittings:
            await self._take_thumbnails()
        for camera in list(self._journals):
            self.end(camera)
        self._kept = -math.inf
        await self._write()
        if self._rows:
            log.warning("%s: %d rows were not written", self.database.path, len(self._rows))

    async def _take_thumbnails(self) -> None:
        sittings = self._sittings[0]
        await self._photographer.call(lambda: [sitting.take() for sitting in sittings])
        self._sittings.popleft()
        self._sittings_changed.unpark_all()
        self._rows.tracks.update((sitting.row, None) for sitting in sittings if isinstance(sitting.row, TrackRow))

    async def _write(self) -> None:
        rows = self._rows
        self._rows = Rows()
        try:
            if rows:
                await self._writer.call(self.database.write, rows)
                rows = Rows()
                self._note_return()
            await self._apply_limits()
        except _FAILURES as error:
            self._note_outage(error)
            self._rows.tracks = dict.fromkeys(list(rows.tracks | self._rows.tracks)[-MOST_WAITING_ROWS:])
            self._rows.events = (rows.events + self._rows.events)[-MOST_WAITING_ROWS:]

    async def _apply_limits(self) -> None:
        if self.database.path is None:
            await self._writer.call(self.database.keep_latest, ROWS_IN_MEMORY)
        elif self._keep is not None and trio.current_time() - self._kept >= _KEEP_SECONDS:
            self._kept = trio.current_time()
            await self._writer.call(self.database.apply, self._keep)

    def _note_outage(self, error: Exception) -> None:
        self.problem = f"cannot write the history: {getattr(error, 'strerror', None) or error}"
        self._outages.warn(f"{self.database.path}: {self.problem}; keeping its latest rows in memory, and trying again")

    def _note_return(self) -> None:
        if self.problem:
            log.warning("%s is being written again", self.database.path)
        self.problem = ""
        self._outages.forget()
