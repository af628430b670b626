"""A deployment that is running."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path

import msgspec
import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery, require_trio
from edgerun.engine.asynchronous import Engine, open_engine
from edgerun.errors import BackendError
from edgerun.pipeline.blueprint import Blueprint
from edgerun.pipeline.mailbox import Mailbox
from edgerun.pipeline.monitor.server import MonitorServer
from edgerun.pipeline.pipeline import Pipeline
from edgerun.tasks.feeder import Feeder
from edgerun.tasks.records import Record

log = logging.getLogger("edgerun")

# The models get the time that decoding leaves: a decoder that falls behind makes its camera late for good.
_WORKER_NICENESS = 10


@asynccontextmanager
async def open_deployment(path: str | os.PathLike[str]) -> AsyncIterator["Deployment"]:
    """Check and start a deployment. Leaving the block stops its sources and finishes its sinks' files."""
    require_trio("open_deployment", "under asyncio, run it on a thread with asyncio.to_thread(trio.run, main)")
    async with HelperThread("check") as thread:
        blueprint = await thread.call(Blueprint.read, Path(path))
    async with deploy(blueprint) as deployment:
        yield deployment


@asynccontextmanager
async def deploy(blueprint: Blueprint) -> AsyncIterator["Deployment"]:
    """Compile the blueprint's models, and run its pipelines for the length of the block."""
    async with AsyncExitStack() as stack:
        server = None
        if (monitor := blueprint.config.monitor) is not None:
            with (blueprint.where / "monitor").blamed():
                server = stack.enter_context(closing(MonitorServer(monitor.host, monitor.port)))
        with (blueprint.where / "engine").blamed():
            options = msgspec.structs.asdict(blueprint.config.engine)
            if options["niceness"] is None:
                options["niceness"] = _WORKER_NICENESS
            engine = await stack.enter_async_context(open_engine(**options))
        for name, model in blueprint.models.items():
            with (blueprint.where / "models" / name).blamed():
                network = await engine.load(blueprint.model_to_load(name), name=name)
            model.feeder = Feeder(network, model.processing)
        if server is not None:
            await stack.enter_async_context(server.serving(engine, blueprint.pipelines))
        deployment = Deployment(engine, blueprint.pipelines, server)
        async with bare_nursery() as nursery:
            nursery.start_soon(deployment._run)
            yield deployment
            deployment.stop()
            deployment._mailbox.abandon()
    deployment._raise_failure()


class Deployment:
    """A running deployment, made by `open_deployment`."""

    engine: Engine
    """The engine, on which you can load further models."""

    def __init__(self, engine: Engine, pipelines: list[Pipeline], monitor: MonitorServer | None) -> None:
        self.engine = engine
        self._pipelines = pipelines
        self._monitor = monitor
        self._mailbox = Mailbox()
        self._has_reported_failure = False
        self._done = trio.Event()

    @property
    def monitor_url(self) -> str | None:
        """The monitor's address, or None if there is no monitor."""
        return None if self._monitor is None else self._monitor.url

    def records(self) -> AsyncIterator[Record]:
        """Yield every pipeline's records, each in frame order, until all have ended. Then raise, if one failed.

        From this call on, files wait for the reader. Before it, and for a camera, only the latest 256 records of a
        pipeline are kept; those that are lost count in `dropped`.
        """
        self._mailbox.expect_reader()
        return _Records(self)

    async def wait(self) -> None:
        """Wait until every pipeline has ended, without reading the records. Then raise, if one failed."""
        self._mailbox.abandon()
        await self._done.wait()
        self._raise_failure()

    def stop(self) -> None:
        """Take no more frames. Those in flight still reach the sinks, unless a step holds them for 10 seconds."""
        for pipeline in self._pipelines:
            pipeline.stop()

    async def _run(self) -> None:
        async def run(pipeline: Pipeline) -> None:
            await pipeline.run(partial(self._mailbox.put, pipeline.name))
            if pipeline.failure and not all(other.ended for other in self._pipelines):
                log.error("%s; the other pipelines go on", pipeline.failure)

        async with bare_nursery() as nursery:
            for pipeline in self._pipelines:
                nursery.start_soon(run, pipeline)
        self._done.set()
        self._mailbox.close()

    def _raise_failure(self) -> None:
        failures = [pipeline.failure for pipeline in self._pipelines if pipeline.failure]
        if failures and not self._has_reported_failure:
            self._has_reported_failure = True
            raise BackendError("\n".join(map(str, failures))) from failures[0].__cause__


class _Records:
    """This is not a generator, which a loop that ends early would leave for the garbage collector to close."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment

    def __aiter__(self) -> "_Records":
        return self

    async def __anext__(self) -> Record:
        if (record := await self._deployment._mailbox.get()) is None:
            self._deployment._raise_failure()
            raise StopAsyncIteration
        return record
