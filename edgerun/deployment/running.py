"""A deployment that is running."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, contextmanager
from functools import partial

import msgspec
import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery, require_trio
from edgerun.config.document import Document
from edgerun.deployment.checked import CheckedDeployment
from edgerun.deployment.history.recorder import Recorder, open_recorder
from edgerun.deployment.monitor.server import MonitorServer
from edgerun.deployment.record_queue import RecordQueue
from edgerun.deployment.reload import check_reloadable, load_models, switch_pipelines, unload_models
from edgerun.deployment.status import DeploymentStatus, status_of
from edgerun.engine.asynchronous import Engine, open_engine
from edgerun.engine.threaded import ThreadedEngine, open_to_threads
from edgerun.errors import BackendError, ConfigError, suggest
from edgerun.notices import log
from edgerun.pipeline.frame import Item
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.sources.push import PushReader, Reply
from edgerun.vision.pictures.given_picture import Color, PictureLike, takes_long_to_open, to_picture
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Record

# The models get the time that decoding leaves: a decoder that falls behind makes its camera late for good.
_WORKER_NICENESS = 10


@asynccontextmanager
async def open_deployment(path: Document) -> AsyncIterator["Deployment"]:
    """Check and start a deployment, given as a file's path or as a dict of what the file would hold.

    Leaving the block stops its sources and finishes its sinks' files.
    """
    require_trio("open_deployment", "under asyncio, use start_deployment")
    async with HelperThread("check") as thread:
        checked = await thread.call(CheckedDeployment.read, path)
    async with deploy(checked) as deployment:
        yield deployment


@asynccontextmanager
async def deploy(checked: CheckedDeployment) -> AsyncIterator["Deployment"]:
    """Compile the deployment's models, and run its pipelines for the length of the block."""
    async with AsyncExitStack() as stack:
        server = None
        if (monitor := checked.config.monitor) is not None:
            with (checked.where / "monitor").blamed():
                server = stack.enter_context(closing(MonitorServer(monitor.host, monitor.port)))
        with (checked.where / "engine").blamed():
            options = msgspec.structs.asdict(checked.config.engine)
            if options["niceness"] is None:
                options["niceness"] = _WORKER_NICENESS
            engine = await stack.enter_async_context(open_engine(**options))
        recorder = None
        if checked.config.history is not None or monitor is not None:
            with (checked.where / "history" / "path").blamed():
                recorder = await stack.enter_async_context(
                    open_recorder(checked.config.history, checked.where.file.parent)
                )
        await load_models(engine, checked)
        threaded_engine = await stack.enter_async_context(open_to_threads(engine))
        deployment = Deployment(engine, threaded_engine, checked, server, recorder)
        if server is not None and monitor is not None and recorder is not None:
            await stack.enter_async_context(server.serving(monitor, deployment.status, deployment._pipelines, recorder))
        async with bare_nursery() as deployment._nursery:
            with deployment._kept_running():
                await deployment._start(deployment._pipelines)
            yield deployment
            deployment.stop()
            deployment._records.abandon()
    deployment._raise_failure()


class Deployment:
    """A running deployment, made by `open_deployment`."""

    engine: Engine
    """The engine, on which you can load further models."""

    _nursery: trio.Nursery  # Where the pipelines run.

    def __init__(
        self,
        engine: Engine,
        threaded_engine: ThreadedEngine,
        checked: CheckedDeployment,
        monitor: MonitorServer | None,
        recorder: Recorder | None,
    ) -> None:
        self.engine = engine
        self._threaded_engine = threaded_engine
        self._checked = checked
        self._pipelines = list(checked.pipelines)  # The monitor's routes share this list. A reload changes it in place.
        self._monitor = monitor
        self._recorder = recorder
        self._records = RecordQueue()
        self._applying = trio.Lock()
        self._running = 0  # Pipelines, and changes that may start one.
        self._is_stopping = False
        self._has_reported_failure = False
        self._done = trio.Event()

    @property
    def monitor_url(self) -> str | None:
        """The monitor's address, or None if there is no monitor."""
        return None if self._monitor is None else self._monitor.url

    def status(self) -> DeploymentStatus:
        """Return each pipeline's state and counts, as they are now."""
        history_problem = self._recorder.problem if self._recorder else ""
        pipelines = {pipeline.name: status_of(pipeline, history_problem) for pipeline in self._pipelines}
        return DeploymentStatus(pipelines, self.engine.statistics())

    def records(self) -> AsyncIterator[Record]:
        """Yield every pipeline's records, each in frame order, until all have ended. Then raise, if one failed.

        From this call on, files wait for the reader. Before it, and for a camera, only the latest 256 records of a
        pipeline are kept; those that are lost count in `dropped`.
        """
        self._records.expect_reader()
        return _Records(self)

    async def push(
        self, pipeline: str, picture: PictureLike, *, color: Color = "rgb", media_time: float | None = None
    ) -> Record:
        """Give a picture to a pipeline whose source is `push:`, and return its record.

        The picture is whatever a task takes. It is taken for now, unless `media_time` gives its time in seconds.
        """
        await trio.lowlevel.checkpoint_if_cancelled()
        if takes_long_to_open(picture):
            opened = await trio.to_thread.run_sync(to_picture, picture, color, True)
        else:
            opened = to_picture(picture, color, copy=True)  # The sinks still need it after this has returned.
        return await self._enqueue(pipeline, opened, media_time)()

    async def apply(self, path: Document) -> None:
        """Change to this deployment, given as for `open_deployment`. A faulty one raises, and changes nothing.

        It is checked and compiled first. A pipeline whose source is the same loses no frame, and keeps its ids and
        counts. Once the models are compiled, it cannot be cancelled.
        """
        # The docstring of deployment/reload.py lists the stages.
        async with self._applying:
            with self._kept_running():
                earlier = self._checked
                async with HelperThread("check") as thread:
                    wanted = await thread.call(CheckedDeployment.read, path, earlier.models)
                check_reloadable(earlier, wanted)
                await load_models(self.engine, wanted, earlier.models.values())
                with trio.CancelScope(shield=True):
                    if self._is_stopping:  # Nothing new would run, and the pipelines' counts would be lost.
                        await unload_models(
                            [one for one in wanted.models.values() if one not in earlier.models.values()]
                        )
                    else:
                        await self._change_to(wanted)

    async def wait(self) -> None:
        """Wait until every pipeline has ended, without reading the records. Then raise, if one failed."""
        self._records.abandon()
        await self._done.wait()
        self._raise_failure()

    def stop(self) -> None:
        """Take no more frames. Those in flight still reach the sinks, unless a step holds them for 10 seconds."""
        self._is_stopping = True
        for pipeline in self._pipelines:
            pipeline.stop()

    def _enqueue(self, name: str, picture: Picture, media_time: float | None) -> Callable[[], Awaitable[Record]]:
        """Put a picture in its pipeline's line, and return the function that waits for its record."""
        pipelines = {one.name: one for one in self._pipelines if isinstance(one.reader, PushReader)}
        if name not in pipelines:
            raise ConfigError(f"no pipeline named {name!r} has the source `push:`. {suggest(str(name), pipelines)}")
        pipeline = pipelines[name]
        if pipeline.failure:
            self._has_reported_failure = True
            raise BackendError(str(pipeline.failure))
        assert isinstance(pipeline.reader, PushReader)
        return partial(self._record, pipeline.reader.enqueue(picture, media_time))

    async def _record(self, reply: Reply) -> Record:
        try:
            return await reply.wait()
        except BackendError:
            self._has_reported_failure = True
            raise

    async def _change_to(self, wanted: CheckedDeployment) -> None:
        leaving = [model for model in self._checked.models.values() if model not in wanted.models.values()]
        with self._records.exempting({pipeline.name: pipeline.frames_taken for pipeline in self._pipelines}):
            await switch_pipelines(self._pipelines, wanted, self._start)
        self._checked.replace_with(wanted)  # The caller of `deploy` shares this object.
        if self._recorder is not None:
            for pipeline in self._pipelines:  # A line may be back that an earlier version had.
                await self._recorder.restore_totals(pipeline)
        self._has_reported_failure = False
        await unload_models(leaving)
        for name, model in wanted.models.items():
            self.engine._scheduler.rename(model.network.name, name)

    @contextmanager
    def _kept_running(self) -> Iterator[None]:
        """Keep the deployment running for the length of the block. It ends when the last of these blocks does."""
        if self._done.is_set():
            raise BackendError("the deployment has ended")
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            if not self._running:
                self._done.set()
                self._records.close()

    async def _start(self, pipelines: Sequence[Pipeline]) -> None:
        """Start the pipelines' tasks.

        None of them runs before this returns, so that a program which then asks for the records misses none.
        """
        if self._recorder is not None:
            for pipeline in pipelines:
                await self._recorder.begin(pipeline)
        for pipeline in pipelines:
            self._start_task(pipeline)

    def _start_task(self, pipeline: Pipeline) -> None:
        running = ExitStack()
        running.enter_context(self._kept_running())  # Now, since the task starts only later.

        async def publish(item: Item, may_drop: bool) -> None:
            if self._recorder is not None:
                await self._recorder.note(pipeline, item, may_drop)
            await self._records.put(pipeline.name, item, may_drop)

        async def note_opened() -> None:
            if self._recorder is not None:
                await self._recorder.note_opened(pipeline)

        async def run() -> None:
            with running:
                await pipeline.run(publish, self._threaded_engine, before_first_frame=note_opened)
                if self._recorder is not None:
                    self._recorder.end(pipeline.name)
                if pipeline.failure and not all(other.ended for other in self._pipelines):
                    log.error("%s; the other pipelines go on", pipeline.failure)

        self._nursery.start_soon(run)
        if self._is_stopping:
            pipeline.stop()

    def _raise_failure(self) -> None:
        failures = [pipeline.failure for pipeline in self._pipelines if pipeline.failure]
        if failures and not self._has_reported_failure:
            self._has_reported_failure = True
            raise BackendError("\n".join(map(str, failures))) from failures[0].__cause__


class _Records:
    """The iterator of `Deployment.records`.

    A generator would be left to the garbage collector by a loop that breaks.
    """

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment

    def __aiter__(self) -> "_Records":
        return self

    async def __anext__(self) -> Record:
        if (record := await self._deployment._records.get()) is None:
            self._deployment._raise_failure()
            raise StopAsyncIteration
        return record
