"""A deployment file, checked and running."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import trio

from edgerun.actors.concurrency import Servant, bare_nursery, require_trio
from edgerun.backends import check_backend_name
from edgerun.cores import available_cores
from edgerun.errors import BackendError
from edgerun.options import ModelOptions
from edgerun.pipeline.config.document import read_document
from edgerun.pipeline.config.schema import DeploymentConfig
from edgerun.pipeline.frame import Record
from edgerun.pipeline.mailbox import Mailbox
from edgerun.pipeline.models import check_model
from edgerun.pipeline.monitor import check_monitor, listen, serving
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.sinks.base import check_writable
from edgerun.scheduler.engine import Engine, open_engine

log = logging.getLogger("edgerun")

# The models get the time that decoding leaves: a decoder that falls behind makes its camera late for good.
_WORKER_NICENESS = 10


class Blueprint:
    """A deployment that has passed every check, with nothing compiled, started or written."""

    def __init__(self, path: Path) -> None:
        self.config, self.where = config, where = read_document(path, DeploymentConfig)
        for name in config.engine.workers:
            with (where / "engine" / "workers" / name).blamed():
                check_backend_name(name)
        for name, model in config.models.items():
            with (where / "models" / name / "backends").blamed():
                for backend in model.backends or ():
                    check_backend_name(backend, model.backend_path)
        self.models = {name: check_model(name, model, where / "models" / name) for name, model in config.models.items()}
        self.pipelines = [
            Pipeline(name, pipeline, where / "pipelines" / name, self.models)
            for name, pipeline in config.pipelines.items()
        ]
        self._check_outputs()
        if config.monitor is not None:
            check_monitor(config.monitor.host, where / "monitor")

    def model_options(self, name: str) -> ModelOptions:
        options = {key: getattr(self.config.models[name], key) for key in ModelOptions.__struct_fields__}
        # Each source keeps a core busy decoding, which the engine cannot see.
        if available_cores() - len(self.pipelines) < 3:
            options["threads"] = options["threads"] or 1
        return ModelOptions(**options)

    def _check_outputs(self) -> None:
        """No output may write over an input, or over another output."""
        inputs: list[Any] = [self.where.file]
        for model in self.config.models.values():
            inputs += [model.path, getattr(model.output, "labels", None)]
        inputs += [file for pipeline in self.pipelines for file in pipeline.reader.source.files]
        taken = {_real(file): "an input of this deployment" for file in inputs if isinstance(file, str | Path)}
        if (dumps := self.config.engine.dump_dir) is not None:
            check_writable(os.path.join(dumps, "0.npz"), self.where / "engine" / "dump_dir")
        if (trace := self.config.engine.trace) is not None:
            check_writable(trace, self.where / "engine" / "trace")
            if _real(trace) in taken:
                raise (self.where / "engine" / "trace").error(f"{trace} is {taken[_real(trace)]}")
            taken[_real(trace)] = "the engine's trace"
        for pipeline in self.pipelines:
            for i, sink in enumerate(outlet.sink for outlet in pipeline.outlets):
                if sink.path is None or sink.path.is_char_device():
                    continue
                for file in filter(sink.overwrites, taken):
                    where = self.where / "pipelines" / pipeline.name / "sinks" / i / "path"
                    raise where.error(f"{file} is {taken[file]}")
                taken[_real(sink.path)] = f"already written by pipeline {pipeline.name!r}"


def _real(file: str | Path) -> Path:
    return Path(os.path.realpath(file))


@asynccontextmanager
async def open_deployment(path: str | os.PathLike[str]) -> AsyncIterator["Deployment"]:
    """Check and start a deployment. Leaving the block stops its sources and finishes its sinks' files."""
    require_trio("open_deployment", "under asyncio, run it on a thread with asyncio.to_thread(trio.run, main)")
    async with Servant("check") as servant:
        blueprint = await servant.call(Blueprint, Path(path))
    async with AsyncExitStack() as stack:
        listener = None
        if (monitor := blueprint.config.monitor) is not None:
            listener = stack.enter_context(listen(monitor.host, monitor.port, blueprint.where / "monitor"))
        with (blueprint.where / "engine").blamed():
            engine = await stack.enter_async_context(open_engine(**msgspec.structs.asdict(blueprint.config.engine)))
        engine._cpu_niceness = _WORKER_NICENESS
        for name, model in blueprint.models.items():
            with (blueprint.where / "models" / name).blamed():
                model.network = await engine._load(model.source, blueprint.model_options(name), name)
        deployment = Deployment(engine, blueprint.pipelines)
        if listener is not None:
            deployment.monitor_url = await stack.enter_async_context(serving(listener, engine, blueprint.pipelines))
        async with bare_nursery() as nursery:
            nursery.start_soon(deployment._run)
            yield deployment
            deployment.stop()
            deployment._mailbox.abandon()
    deployment._raise_failure()


class Deployment:
    """Made by `open_deployment`."""

    def __init__(self, engine: Engine, pipelines: list[Pipeline]) -> None:
        self.engine = engine
        self.monitor_url: str | None = None
        self._pipelines, self._mailbox = pipelines, Mailbox()
        self._reported = False
        self._done = trio.Event()

    def records(self) -> AsyncIterator[Record]:
        """Every pipeline's records, each in frame order, until all have ended. Then raises, if one of them failed.

        From this call on, files wait for the reader. Before it, and for a camera, only the latest 256 records of a
        pipeline are kept; those that are lost count in `dropped`.
        """
        self._mailbox.expect_reader()
        return _Records(self)

    async def wait(self) -> None:
        """In place of `records`: until every pipeline has ended. Then raises, if one of them failed."""
        self._mailbox.abandon()
        await self._done.wait()
        self._raise_failure()

    def stop(self) -> None:
        """Take no more frames. Those in flight still reach the sinks."""
        for pipeline in self._pipelines:
            pipeline.reader.stop()

    async def _run(self) -> None:
        async def run(pipeline: Pipeline) -> None:
            await pipeline.run(available_cores(), partial(self._mailbox.put, pipeline.name))
            if pipeline.failure and not all(other.ended for other in self._pipelines):
                log.error("%s; the other pipelines go on", pipeline.failure)

        async with bare_nursery() as nursery:
            for pipeline in self._pipelines:
                nursery.start_soon(run, pipeline)
        self._done.set()
        self._mailbox.close()

    def _raise_failure(self) -> None:
        failures = [pipeline.failure for pipeline in self._pipelines if pipeline.failure]
        if failures and not self._reported:
            self._reported = True
            raise BackendError("\n".join(map(str, failures))) from failures[0].__cause__


class _Records:
    """Not a generator, which a loop that ends early would leave for the garbage collector to close."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment

    def __aiter__(self) -> "_Records":
        return self

    async def __anext__(self) -> Record:
        if (record := await self._deployment._mailbox.get()) is None:
            self._deployment._raise_failure()
            raise StopAsyncIteration
        return record
