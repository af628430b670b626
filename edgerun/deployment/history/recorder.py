"""Keeping a running deployment's history, without ever holding up a camera."""

import importlib.util
import math
import sqlite3
import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery
from edgerun.deployment.history.config import HistoryConfig
from edgerun.deployment.history.database import Database
from edgerun.deployment.history.row_maker import RowMaker, ThumbnailJob
from edgerun.deployment.history.rows import RecordingRow, Rows, Totals, TrackRow
from edgerun.errors import BackendError, ConfigError
from edgerun.notices import Notices, Outage, log
from edgerun.pipeline.frame import Item
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.steps.lines import Lines

MOST_WAITING_ROWS = 10_000  # While the file cannot be written. Past this, a camera's oldest go, and a file waits.
ROWS_IN_MEMORY = 500  # Of each table, when there is no file.
_WRITE_SECONDS = 2.0
_PATIENCE_SECONDS = 30.0  # How long a file waits for its rows to be written. Chosen to outlast a backup's lock.
_KEEP_SECONDS = 60.0  # How often the limits are applied.
_MOST_WAITING_FRAMES = 8  # For their thumbnails.
_FAILURES = (sqlite3.Error, OSError, ConfigError)


@asynccontextmanager
async def open_recorder(config: HistoryConfig | None, deployment_folder: Path) -> AsyncIterator["Recorder"]:
    """Record for the length of the block. Without a config, the latest rows are kept in memory for the monitor."""
    with closing(Database(None if config is None else Path(config.path), deployment_folder)) as database:
        async with HelperThread("history") as writer, HelperThread("thumbnails") as thumbnail_thread:
            recorder = Recorder(database, config, writer, thumbnail_thread)
            await recorder.read_totals()  # So that a file which is no history is refused before anything runs.
            try:
                async with bare_nursery() as nursery:
                    nursery.start_soon(recorder.write_for_ever)
                    nursery.start_soon(recorder.take_thumbnails_for_ever)
                    yield recorder
                    nursery.cancel_scope.cancel()
            finally:
                with trio.CancelScope(shield=True):
                    await recorder.finish()
            recorder.require_recordings_written()


class Recorder:
    """Turns the pipelines' records into rows, and writes those in batches on a thread."""

    def __init__(
        self, database: Database, config: HistoryConfig | None, writer: HelperThread, thumbnails: HelperThread
    ) -> None:
        self.database = database
        self._keep = config.keep if config else None
        self._writer = writer
        self._thumbnail_thread = thumbnails
        self._row_makers: dict[str, RowMaker] = {}
        self._rows = Rows()
        self._rows_being_written = 0
        self._writing = trio.Lock()
        self._thumbnail_jobs: deque[list[ThumbnailJob]] = deque()  # For each frame that waits.
        self._jobs_changed = trio.lowlevel.ParkingLot()
        self._can_draw = importlib.util.find_spec("PIL") is not None and (config is None or config.thumbnails)
        self._kept = -math.inf
        self._outage = Outage()
        self._lost = 0  # Rows of cameras that have been dropped in this outage.
        self._notices = Notices()

    @property
    def problem(self) -> str:
        """Why the file cannot be written just now."""
        return self._outage.problem and self._outage.problem + self._describe_loss()

    async def begin(self, pipeline: Pipeline) -> None:
        """Get ready for a pipeline that is about to start. What it finds in a file replaces what it found before."""
        self._row_makers[pipeline.name] = RowMaker(pipeline.name, None, self.database.clock)
        await self.restore_totals(pipeline)

    async def note_opened(self, pipeline: Pipeline) -> None:
        """Look at a pipeline's source again before its first frame, when a URL may have turned out to be a file."""
        if self._lacks_recording(pipeline):
            for step in pipeline.chain.steps:
                if isinstance(step, Lines):
                    step.memory.totals.clear()  # They include the share of an earlier run on this file.
            await self.restore_totals(pipeline)

    async def restore_totals(self, pipeline: Pipeline) -> None:
        """Have its lines count on from what the file holds."""
        await self._begin_recording(pipeline)
        steps = [step for step in pipeline.chain.steps if isinstance(step, Lines)]
        if not (steps and self.database.path):
            return
        await self._write()
        for (camera, line, direction, label), count in (await self.read_totals(is_starting=False)).items():
            for step in steps:
                if camera == pipeline.name and line in step.lines and direction in step.directions:
                    step.memory.totals |= {(line, direction, label): count}

    async def note(self, pipeline: Pipeline, item: Item, may_drop: bool) -> None:
        """Make the rows of a record. A file waits for its thumbnails and for room. A camera does without some.

        Raise `BackendError` if a file has waited for room in vain.
        """
        await self._begin_recording(pipeline)  # A reload may have added the first step that makes rows.
        row_maker = self._row_makers[pipeline.name]
        has_room = not may_drop or len(self._thumbnail_jobs) < _MOST_WAITING_FRAMES
        if jobs := row_maker.note(item, self._rows, self._can_draw and has_room):
            self._thumbnail_jobs.append(jobs)
            self._jobs_changed.unpark_all()
        while not may_drop and len(self._thumbnail_jobs) > _MOST_WAITING_FRAMES:
            await self._jobs_changed.park()
        if row_maker.recording is not None:
            self._warn_if_too_old(row_maker.recording, item)
            await self._wait_for_room()

    def end(self, camera: str) -> None:
        if camera in self._row_makers:
            self._row_makers.pop(camera).close(self._rows)

    async def read_totals(self, is_starting: bool = True) -> Totals:
        try:
            return await self._writer.call(self.database.totals)
        except _FAILURES as error:
            if is_starting and isinstance(error, ConfigError):
                raise
            self._note_outage(error)
            return Counter()

    async def take_thumbnails_for_ever(self) -> None:
        while True:
            while not self._thumbnail_jobs:
                await self._jobs_changed.park()
            await self._take_thumbnails()

    async def write_for_ever(self) -> None:
        while True:
            await self._write()
            await trio.sleep(_WRITE_SECONDS)

    async def finish(self) -> None:
        while self._thumbnail_jobs:
            await self._take_thumbnails()
        for camera in list(self._row_makers):
            self.end(camera)
        self._kept = -math.inf
        await self._write()
        if self._rows:
            log.warning("%s: %d rows were not written", self.database.path, len(self._rows) + self._lost)

    def require_recordings_written(self) -> None:
        """A run on a file must not pass for complete if its rows are missing."""
        if any(row.recording for row in self._rows.tracks) or any(row.recording for row in self._rows.events):
            raise BackendError(f"{self.database.path}: {self.problem}")

    def _lacks_recording(self, pipeline: Pipeline) -> bool:
        """Whether the pipeline makes rows from a file that has no row in `recordings` yet."""
        source = pipeline.source
        if source.recording is None or source.config.loop is True or self.database.path is None:
            return False
        row_maker = self._row_makers.get(pipeline.name)
        if row_maker is None or row_maker.recording is not None:
            return False
        return any(step.makes_events or step.makes_tracks for step in pipeline.chain.steps)

    async def _begin_recording(self, pipeline: Pipeline) -> None:
        """Give the pipeline's file its row in `recordings`, if it needs one."""
        if self._lacks_recording(pipeline):
            recording = await self._writer.call(RecordingRow.of, pipeline.name, pipeline.source.recording)
            if self._lacks_recording(pipeline):  # A reload and a frame may both have come here.
                self._row_makers[pipeline.name].recording = recording
                self._rows.recordings.append(recording)

    def _warn_if_too_old(self, recording: RecordingRow, item: Item) -> None:
        keep = self._keep
        if keep is not None and item.frame.taken is not None and time.time() - item.frame.taken > keep.most_seconds:
            self._notices.warn(
                f"{recording.path} was recorded over {keep.days:g} days ago, so `history.keep` deletes its rows; "
                "raise `keep.days` to keep them"
            )

    async def _wait_for_room(self) -> None:
        deadline = trio.current_time() + _PATIENCE_SECONDS
        while len(self._rows) + self._rows_being_written >= MOST_WAITING_ROWS and not await self._write():
            if trio.current_time() >= deadline:
                raise BackendError(f"{self.database.path}: {self.problem}")
            await trio.sleep(_WRITE_SECONDS)

    async def _take_thumbnails(self) -> None:
        jobs = self._thumbnail_jobs[0]
        await self._thumbnail_thread.call(self._take_each, jobs)
        self._thumbnail_jobs.popleft()
        self._jobs_changed.unpark_all()
        for job in jobs:  # Their rows may have been written meanwhile.
            if isinstance(job.row, TrackRow):
                self._rows.tracks[job.row] = None
            else:
                self._rows.thumbnails.append(job.row)

    def _take_each(self, jobs: list[ThumbnailJob]) -> None:
        """On the thumbnail thread. A large JPEG may be decoded here for the first time, and turn out to be damaged."""
        for job in jobs:
            try:
                job.take()
            except Exception as error:
                camera = job.row.camera
                self._notices.warn(f"{camera}: a row of the history gets no thumbnail: {error}", f"thumbnail {camera}")

    async def _write(self) -> bool:
        """Write the rows that wait, and return whether that worked."""
        is_written = False
        with trio.CancelScope(shield=True):  # The rows of a write that is under way must not be written twice.
            async with self._writing:
                rows, self._rows = self._rows, Rows()
                self._rows_being_written = len(rows)
                try:
                    await self._writer.call(self.database.write, rows)
                except _FAILURES as error:
                    self._note_outage(error)
                    self._rows = rows.followed_by(self._rows)
                    self._lost += self._rows.drop_oldest(MOST_WAITING_ROWS)
                else:
                    is_written = True
                    self._outage.end(f"{self.database.path} is being written again{self._describe_loss()}")
                    self._lost = 0
                self._rows_being_written = 0
                try:
                    await self._apply_limits()  # Even on a full disk, where it makes room.
                except _FAILURES as error:
                    self._note_outage(error)
        return is_written

    def _describe_loss(self) -> str:
        return f"; {self._lost} rows are lost" if self._lost else ""

    async def _apply_limits(self) -> None:
        if self.database.path is None:
            await self._writer.call(self.database.keep_latest, ROWS_IN_MEMORY)
        elif self._keep is not None and trio.current_time() - self._kept >= _KEEP_SECONDS:
            self._kept = trio.current_time()
            await self._writer.call(self.database.prune, self._keep)

    def _note_outage(self, error: Exception) -> None:
        problem = f"cannot write the history: {getattr(error, 'strerror', None) or error}"
        self._outage.begin(
            problem, f"{self.database.path}: {problem}; keeping its latest rows in memory, and trying again"
        )
