"""One engine, with each model loaded once, that turns recordings into files of records."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import msgspec
import trio

from edgerun.batch.recordings import RecordingFile
from edgerun.batch.spec import BatchSpec
from edgerun.batch.time_format import dated_by_name
from edgerun.deployment.history.row_maker import RowMaker
from edgerun.deployment.history.rows import RecordingRow, Rows, shown
from edgerun.engine.asynchronous import open_engine
from edgerun.engine.threaded import ThreadedEngine, open_to_threads
from edgerun.errors import BackendError, EdgerunError, InputError
from edgerun.files import make_private_folder, replacing
from edgerun.media.start_times import Basis, Recording
from edgerun.pipeline.frame import Item
from edgerun.pipeline.pipeline import Pipeline
from edgerun.vision.records import encode

DAMAGED_SUFFIX = ".damaged"
_BUFFER_BYTES = 1 << 18  # Of records, before they are written.


@dataclass(frozen=True)
class RecordingJob:
    """What is to be done with one recording."""

    recording: RecordingFile
    output: Path
    named_times: tuple[float, ...]  # What the time in the recording's name may mean.
    history_digest: str | None  # Its `made_from` in the history, or None if no rows are wanted.


@dataclass
class Outcome:
    """What became of one recording."""

    job: RecordingJob
    frames: int = 0
    problem: str | None = None  # Why it has no output.
    basis: Basis | None = None
    rows: Rows = field(default_factory=Rows)


class _Unfinished(Exception):
    """Leaves the block that writes an output, so that nothing appears under its name."""


@asynccontextmanager
async def open_worker(spec: BatchSpec, cores: int | None = None) -> AsyncIterator["Worker"]:
    """`cores` is how many it may use, if that is not all."""
    options = msgspec.structs.asdict(spec.engine)
    if cores is not None:
        options["workers"] = {"CpuAcc": cores, **spec.engine.workers}
    async with open_engine(**options) as engine:
        for name, model in spec.models.items():
            with (spec.top / "models" / name).blamed():
                # Many frames are in flight, which fill the cores better than the threads of one request would.
                network = await engine.load(model.file.with_options(threads=model.file.options.threads or 1), name=name)
            model.attach(network)
        async with open_to_threads(engine) as threaded_engine:
            yield Worker(spec, threaded_engine)


class Worker:
    """Runs the spec's steps on recordings, several at once if it is asked to."""

    def __init__(self, spec: BatchSpec, engine: ThreadedEngine) -> None:
        self._engine = engine
        self._spec = spec
        self.frames = 0  # So far, in all recordings.

    async def run(self, job: RecordingJob) -> Outcome:
        """A fault in the recording or in a step is the outcome's `problem`. An output that cannot be written raises."""
        outcome = Outcome(job)
        try:
            pipeline, origin = await trio.to_thread.run_sync(self._open, outcome)
        except EdgerunError as error:
            outcome.problem = str(error).removeprefix(f"{self._spec.where / 'source' / 'uri'}: ")
            return outcome
        try:
            make_private_folder(job.output.parent)
            with suppress(_Unfinished), replacing(job.output, is_private=True) as file:
                await self._write_records(pipeline, origin, outcome, file)
        except OSError as error:
            raise BackendError(f"cannot write {job.output}: {error.strerror}") from None
        return outcome

    def _open(self, outcome: Outcome) -> tuple[Pipeline, Recording]:
        """Each recording gets steps of its own, so none remembers another."""
        spec = self._spec
        recording = outcome.job.recording
        pipeline = Pipeline(spec.name, spec.pipeline_for(recording.path), spec.where, spec.models)
        if pipeline.source.recording is None:
            raise InputError(f"{pipeline.source.name} is not a recording")
        origin = dated_by_name(pipeline.source.recording, outcome.job.named_times)
        outcome.basis = origin.basis
        if outcome.job.history_digest is not None:
            outcome.rows.recordings.append(RecordingRow.of(spec.name, origin, outcome.job.history_digest))
        return pipeline, origin._replace(path=shown(origin.path))

    async def _write_records(self, pipeline: Pipeline, origin: Recording, outcome: Outcome, file: BinaryIO) -> None:
        row_maker = RowMaker(pipeline.name, next(iter(outcome.rows.recordings), None))
        lines = bytearray()
        write_errors: list[OSError] = []

        async def publish(item: Item, may_drop: bool) -> None:
            self.frames += 1
            outcome.frames += 1
            lines.extend(encode(item.record) + b"\n")
            if outcome.rows.recordings:
                for thumbnail in row_maker.note(
                    item, outcome.rows, takes_thumbnails=self._spec.history is None or self._spec.history.thumbnails
                ):
                    await trio.to_thread.run_sync(thumbnail.take)
            if len(lines) > _BUFFER_BYTES:
                try:
                    await trio.to_thread.run_sync(file.write, lines)
                except OSError as error:  # It is no fault of the recording's, as the pipeline would have it.
                    write_errors.append(error)
                    pipeline.stop()
                lines.clear()

        await pipeline.run(publish, self._engine, origin)
        if write_errors:
            raise write_errors[0]
        row_maker.close(outcome.rows)
        await trio.to_thread.run_sync(_finish, file, lines)
        if pipeline.failure:
            outcome.problem = str(pipeline.failure).removeprefix(f"pipeline {pipeline.name!r}, ")
            raise _Unfinished
        partial_output = outcome.job.output.with_name(outcome.job.output.name + DAMAGED_SUFFIX)
        if pipeline.source.damage:
            os.replace(file.name, partial_output)
            outcome.problem = f"{pipeline.source.damage}; what could be read is in {partial_output}"
            raise _Unfinished
        partial_output.unlink(missing_ok=True)


def _finish(file: BinaryIO, lines: bytearray) -> None:
    file.write(lines)
    file.flush()
    os.fsync(file.fileno())
