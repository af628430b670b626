"""One engine, with each model loaded once, that turns recordings into files of records."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import msgspec
import trio

from edgerun.batch.recordings import Recording
from edgerun.batch.spec import BatchSpec
from edgerun.batch.start_times import Basis, start_time
from edgerun.deployment.history.row_maker import RowMaker
from edgerun.deployment.history.rows import Rows
from edgerun.engine.asynchronous import open_engine
from edgerun.errors import BackendError, EdgerunError
from edgerun.files import replacing
from edgerun.pipeline.frame import Item
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.sources.base import Origin
from edgerun.tasks.feeder import Feeder
from edgerun.vision.records import encode

DAMAGED_SUFFIX = ".damaged"
_BUFFER_BYTES = 1 << 18  # Of records, before they are written.


@dataclass(frozen=True)
class RecordingJob:
    recording: Recording
    output: Path
    named_time: float | None  # The time in the recording's name.
    wants_history: bool


@dataclass
class Outcome:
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
            model.feeder = Feeder(network, model.processing)
        yield Worker(spec)


class Worker:
    def __init__(self, spec: BatchSpec) -> None:
        self._spec = spec
        self.frames = 0  # So far, in all recordings.

    async def run(self, job: RecordingJob) -> Outcome:
        """A fault in the recording or in a step is the outcome's `problem`. An output that cannot be written raises."""
        outcome = Outcome(job)
        try:
            pipeline = await trio.to_thread.run_sync(self._open, outcome)
        except EdgerunError as error:
            outcome.problem = str(error).removeprefix(f"{self._spec.where / 'source' / 'uri'}: ")
            return outcome
        try:
            job.output.parent.mkdir(parents=True, exist_ok=True)
            with suppress(_Unfinished), replacing(job.output) as file:
                await self._write_records(pipeline, outcome, file)
        except OSError as error:
            raise BackendError(f"cannot write {job.output}: {error.strerror}") from None
        return outcome

    def _open(self, outcome: Outcome) -> Pipeline:
        """Each recording gets steps of its own, so none remembers another."""
        spec = self._spec
        recording = outcome.job.recording
        pipeline = Pipeline(spec.name, spec.pipeline_for(recording.path), spec.where, spec.models)
        start, outcome.basis = start_time(
            recording, outcome.job.named_time, pipeline.source.tags, pipeline.source.seconds
        )
        pipeline.source.origin = Origin(shown(recording.path), start)
        return pipeline

    async def _write_records(self, pipeline: Pipeline, outcome: Outcome, file: BinaryIO) -> None:
        journal = RowMaker(pipeline.name, shown(outcome.job.recording.path))
        lines = bytearray()
        write_errors: list[OSError] = []

        async def publish(item: Item, may_drop: bool) -> None:
            self.frames += 1
            outcome.frames += 1
            lines.extend(encode(item.record) + b"\n")
            for sitting in journal.note(item, outcome.rows, True) if outcome.job.wants_history else ():
                await trio.to_thread.run_sync(sitting.take)
            if len(lines) > _BUFFER_BYTES:
                try:
                    await trio.to_thread.run_sync(file.write, lines)
                except OSError as error:  # It is no fault of the recording's, as the pipeline would have it.
                    write_errors.append(error)
                    pipeline.stop()
                lines.clear()

        await pipeline.run(publish)
        if write_errors:
            raise write_errors[0]
        journal.close(outcome.rows)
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


def shown(path: str) -> str:
    """Return the path as text that can be written anywhere, which a file's name need not be."""
    return path.encode(errors="backslashreplace").decode()


def _finish(file: BinaryIO, lines: bytearray) -> None:
    file.write(lines)
    file.flush()
    os.fsync(file.fileno())
