"""A deployment file, checked and running."""

import itertools
import logging
import os
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import trio

from edgerun.actors.concurrency import Servant, bare_nursery
from edgerun.backends import check_backend_name
from edgerun.cores import available_cores
from edgerun.errors import BackendError
from edgerun.options import ModelOptions
from edgerun.pipeline.config.document import read_document
from edgerun.pipeline.config.schema import DeploymentConfig
from edgerun.pipeline.frame import Record
from edgerun.pipeline.models import check_model
from edgerun.pipeline.monitor import check_monitor, serving
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.records import encode
from edgerun.scheduler.engine import Engine, open_engine

log = logging.getLogger("edgerun")

_UNREAD = 256  # Records of each pipeline that may wait for `records`.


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
                    check_backend_name(backend)
        self.models = {name: check_model(name, model, where / "models" / name) for name, model in config.models.items()}
        self.pipelines = [
            Pipeline(name, pipeline, where / "pipelines" / name, self.models)
            for name, pipeline in config.pipelines.items()
        ]
        self._check_outputs()
        if config.monitor is not None:
            check_monitor(where / "monitor")

    def model_options(self, name: str) -> dict[str, Any]:
        options = {key: getattr(self.config.models[name], key) for key in ModelOptions.__struct_fields__}
        # Each source keeps a core busy decoding, which the engine cannot see.
        if available_cores() - len(self.pipelines) < 3:
            options["threads"] = options["threads"] or 1
        return options

    def _check_outputs(self) -> None:
        """No sink may write over an input, or over another sink."""
        inputs = [str(self.where.file), *(model.path for model in self.config.models.values())]
        inputs += [str(file) for pipeline in self.pipelines for file in pipeline.reader.source.files]
        taken = dict.fromkeys(map(os.path.realpath, inputs), "an input of this deployment")
        for pipeline in self.pipelines:
            for i, path in enumerate(outlet.sink.path for outlet in pipeline.outlets):
                if path is not None and not path.is_char_device():
                    if owner := taken.get(os.path.realpath(path)):
                        raise (self.where / "pipelines" / pipeline.name / "sinks" / i / "path").error(
                            f"{path} is {owner}"
                        )
                    taken[os.path.realpath(path)] = f"already written by pipeline {pipeline.name!r}"


@asynccontextmanager
async def open_deployment(path: str | os.PathLike[str]) -> AsyncIterator["Deployment"]:
    """Check and start a deployment. Leaving the block stops its sources and finishes its sinks' files."""
    async with Servant("check") as servant:
        blueprint = await servant.call(Blueprint, Path(path))
    async with AsyncExitStack() as stack:
        with (blueprint.where / "engine").blamed():
            engine = await stack.enter_async_context(open_engine(**msgspec.structs.asdict(blueprint.config.engine)))
        for name, model in blueprint.models.items():
            with (blueprint.where / "models" / name).blamed():
                model.network = await engine.load(
                    blueprint.config.models[name].path, name=name, **blueprint.model_options(name)
                )
        deployment = Deployment(engine, blueprint.pipelines)
        if (monitor := blueprint.config.monitor) is not None:
            server = serving(monitor.host, monitor.port, blueprint.where / "monitor", engine, blueprint.pipelines)
            deployment.monitor_url = await stack.enter_async_context(server)
        async with bare_nursery() as nursery:
            nursery.start_soon(deployment._run)
            yield deployment
            deployment.stop()
            deployment._stop_listening()
    deployment._raise_failure()


class Deployment:
    """Made by `open_deployment`."""

    def __init__(self, engine: Engine, pipelines: list[Pipeline]) -> None:
        self.engine = engine
        self.monitor_url: str | None = None
        self._pipelines = pipelines
        # A queue for each pipeline, so that a camera cannot push out a file's records. The numbers order them.
        self._unread: dict[Pipeline, deque[tuple[int, Record]]] = {one: deque(maxlen=_UNREAD) for one in pipelines}
        self._numbers = itertools.count()
        self._listening: bool | None = None  # Not known until `records` or `wait` is called.
        self._reported = False
        self._changed, self._done = trio.Event(), trio.Event()

    def records(self) -> AsyncIterator[Record]:
        """Every pipeline's records, each in frame order, until all have ended. Then raises, if one of them failed.

        From this call on, files wait for the reader; a camera's oldest record is dropped if 256 are unread.
        """
        self._listening = True
        return _Records(self)

    async def wait(self) -> None:
        """In place of `records`: until every pipeline has ended. Then raises, if one of them failed."""
        self._stop_listening()
        await self._done.wait()
        self._raise_failure()

    def stop(self) -> None:
        """Take no more frames. Those in flight still reach the sinks."""
        for pipeline in self._pipelines:
            pipeline.reader.stop()

    async def _run(self) -> None:
        async def run(pipeline: Pipeline) -> None:
            await pipeline.run(available_cores(), partial(self._publish, self._unread[pipeline]))
            if pipeline.failure and not all(other.ended for other in self._pipelines):
                log.error("%s; the other pipelines go on", pipeline.failure)

        async with bare_nursery() as nursery:
            for pipeline in self._pipelines:
                nursery.start_soon(run, pipeline)
        self._done.set()
        self._notify()

    async def _publish(self, unread: deque[tuple[int, Record]], record: Record, may_drop: bool) -> None:
        while self._listening and not may_drop and len(unread) == _UNREAD:
            await self._changed.wait()
        if self._listening is not False:
            unread.append((next(self._numbers), record))
            self._notify()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = trio.Event()

    def _stop_listening(self) -> None:
        self._listening = False
        self._notify()

    def _raise_failure(self) -> None:
        failures = [pipeline.failure for pipeline in self._pipelines if pipeline.failure]
        if failures and not self._reported:
            self._reported = True
            raise BackendError("\n".join(map(str, failures))) from failures[0].__cause__


class _Records:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment

    def __aiter__(self) -> "_Records":
        return self

    async def __anext__(self) -> Record:
        deployment = self._deployment
        await trio.lowlevel.checkpoint()
        while not any(deployment._unread.values()):
            if deployment._done.is_set():
                deployment._raise_failure()
                raise StopAsyncIteration
            await deployment._changed.wait()
        deployment._notify()
        _, record = min(filter(None, deployment._unread.values()), key=lambda unread: unread[0][0]).popleft()
        return msgspec.json.decode(encode(record))  # A copy, which the sinks are not writing.
