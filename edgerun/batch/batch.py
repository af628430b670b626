"""One run over an archive: which recordings are still to do, and what has become of each."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import trio

from edgerun.batch.manifest import Manifest
from edgerun.batch.recordings import RecordingFile
from edgerun.batch.runners import Runner
from edgerun.batch.spec import BatchSpec
from edgerun.batch.time_format import TimeFormat
from edgerun.batch.worker import Outcome, RecordingJob
from edgerun.deployment.history.database import Database
from edgerun.deployment.history.rows import shown
from edgerun.errors import BackendError
from edgerun.media.start_times import Basis
from edgerun.notices import log


class Batch:
    """The recordings of one run, with counts of what has become of them."""

    def __init__(
        self,
        spec: BatchSpec,
        recordings: Sequence[RecordingFile],
        folder: Path,
        time_format: TimeFormat | None,
        fills_history: bool,
    ) -> None:
        if fills_history and spec.history is None:
            raise spec.top.error("--history needs a file to fill; add history: {path: history.db}")
        history_path = Path(spec.history.path) if fills_history and spec.history else None
        self._manifest = Manifest(folder, spec.digest)
        self._camera = spec.name
        self._history = None if history_path is None else Database(history_path, spec.top.file.parent)
        self._time_format = time_format
        with _history_errors():
            if self._history is not None:
                self._history.totals()  # So that a file which is no history is refused before any work.
            self.to_do = [recording for recording in recordings if not self._is_done(self._job(recording))]
        self.up_to_date = len(recordings) - len(self.to_do)
        self.done = 0
        self.failed = 0
        self.bytes_through = 0  # Of the recordings that are done or have failed.
        self.bases: Counter[Basis | None] = Counter()  # Where the times of those that are done came from.

    async def run(self, runner: Runner) -> None:
        if self.to_do:
            await runner.run(map(self._job, self.to_do), self._take)

    def close(self) -> None:
        self._manifest.clear_drafts()  # A node that died has left its own.
        self._manifest.close()
        if self._history is not None:
            self._history.close()

    def _job(self, recording: RecordingFile) -> RecordingJob:
        named_times = self._time_format.read(recording.path) if self._time_format else ()
        digest = None if self._history is None else self._manifest.digest(recording, named_times)
        return RecordingJob(recording, self._manifest.output_for(recording), named_times, digest)

    def _is_done(self, job: RecordingJob) -> bool:
        """The history itself says what it holds, since it may have been replaced since the last run."""
        if not self._manifest.is_done(job):
            return False
        return self._history is None or self._history.holds(
            self._camera, shown(job.recording.path), str(job.history_digest)
        )

    async def _take(self, outcome: Outcome) -> None:
        job = outcome.job
        path = shown(job.recording.path)
        self.bytes_through += job.recording.size
        if outcome.problem is not None:
            self.failed += 1
            outdated = f"; {job.output} is from an earlier run, and out of date" if job.output.exists() else ""
            log.error("%s%s%s", "" if path in outcome.problem else f"{path}: ", outcome.problem, outdated)
            return
        if self._history is not None:
            with _history_errors():
                await trio.to_thread.run_sync(self._history.write, outcome.rows)
        self._manifest.note_done(job)
        self.done += 1
        self.bases[outcome.basis] += 1


@contextmanager
def _history_errors() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise BackendError(f"cannot write the history: {getattr(error, 'strerror', None) or error}") from None
