"""The engine on a thread of its own, for programs that use plain threads or asyncio."""

import contextlib
import weakref
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.actors.limits import Admission
from edgerun.actors.request import PRIORITIES, Request, check_timeout, late, rank_of
from edgerun.engine.asynchronous import Engine
from edgerun.engine.loading import load_feeder, load_session
from edgerun.engine.loop_thread import LoopThread
from edgerun.engine.portal import LoopFuture, Portal
from edgerun.errors import BackendError
from edgerun.network.content import ModelLike
from edgerun.network.interface import Inputs, Outputs, TensorSpec
from edgerun.network.model_file import ModelFile
from edgerun.network.stage import Stage
from edgerun.options import EngineOptions, Priority, from_keywords
from edgerun.scheduler.scheduler import Scheduler, open_scheduler
from edgerun.scheduler.session import Session
from edgerun.scheduler.statistics import Statistics

if TYPE_CHECKING:
    from edgerun.tasks.feeder import Feeder
    from edgerun.tasks.result import Result
    from edgerun.tasks.sound_feeder import SoundFeeder
    from edgerun.vision.pictures.given_picture import PictureLike

T = TypeVar("T")


def start_engine(**options: Any) -> LoopThread[Scheduler, "ThreadedEngine"]:
    """Run an engine for the length of a `with` block, or of an `async with` block under asyncio.

    Leaving normally finishes the requests made; an error aborts them.
    """
    return LoopThread(partial(open_scheduler, from_keywords(EngineOptions, options)), ThreadedEngine)


@contextlib.asynccontextmanager
async def open_to_threads(engine: Engine) -> AsyncIterator["ThreadedEngine"]:
    """Let other threads use an engine that runs on this event loop, for the length of the block."""
    async with bare_nursery() as tasks:
        portal = Portal(engine._scheduler, tasks)
        try:
            yield ThreadedEngine(portal)
        finally:
            portal.close()
        tasks.cancel_scope.cancel()


def _admissions(name: str, loop: Portal[Scheduler]) -> list[Admission]:
    """Return a bound on a network's unfinished requests for each priority, since `submit` cannot wait."""
    depth = loop.subject.options.queue_depth
    return [Admission(depth, f"{name} has a full queue of {priority}-priority requests") for priority in PRIORITIES]


class ThreadedEngine:
    """An engine that any thread may use, made by `start_engine`."""

    def __init__(self, loop: Portal[Scheduler]) -> None:
        self._loop = loop

    def load(self, model: ModelLike | ModelFile, *, name: str | None = None, **options: Any) -> "ThreadedNetwork":
        """Read and compile a model. This blocks until it is ready, while the others go on running."""
        session = self._loop.call(partial(load_session, self._loop.subject, model, name, options))
        return ThreadedNetwork(self._loop, session, _admissions(session.service.name, self._loop))

    def load_task(self, model: ModelLike, *, name: str | None = None, **options: Any) -> "ThreadedTask":
        """Load a model with its pre- and post-processing. The options are those of `edgerun.load_task`."""
        feeder = self._loop.call(partial(load_feeder, self._loop.subject, model, name, options))
        return ThreadedTask(self._loop, feeder, _admissions(feeder.network.name, self._loop))

    def statistics(self) -> Statistics:
        """Return a snapshot for the networks that are loaded, and for each device that any has used."""

        async def snapshot() -> Statistics:
            return self._loop.subject.statistics()

        return self._loop.call(snapshot)


class ThreadedNetwork:
    """A model in a threaded engine, made by `ThreadedEngine.load`."""

    name: str
    """Its key in the engine's statistics, and its label in traces."""
    inputs: tuple[TensorSpec, ...]
    """The inputs, in the file's order."""
    outputs: tuple[TensorSpec, ...]
    """The outputs, in the file's order."""

    def __init__(self, loop: Portal[Scheduler], session: Session, admissions: list[Admission]) -> None:
        self.name = session.service.name
        self.inputs = session.interface.inputs
        self.outputs = session.interface.outputs
        self._loop = loop
        self._session = session
        self._admissions = admissions

    @property
    def plan(self) -> tuple[Stage, ...]:
        """Which backend runs which operators."""
        return self._session.service.stages

    def submit(self, inputs: Inputs, *, priority: Priority = "medium", timeout: float | None = None) -> Future[Outputs]:
        """Copy the inputs and return at once, or raise `Overloaded`. Cancelling the future gives the request up."""
        self._session.check_open()
        rank = rank_of(priority)
        deadline = self._loop.now() + check_timeout(timeout)
        if self._session.interface.other_shapes(inputs, self._session.open_shapes) is not None:
            return self._submit_other_shape(self._session.interface.copy_of(inputs), rank, deadline)
        request = Request(self._session.interface.accept(inputs, copy=True), rank, deadline)
        self._admissions[rank].enter()
        future: Future[Outputs] = LoopFuture()
        self._loop.soon(self._start, request, future)
        future.add_done_callback(
            partial(_if_cancelled, self._loop, self._session.service.abandon_if_unanswered, weakref.ref(request))
        )
        return future

    def _submit_other_shape(self, inputs: Inputs, rank: int, deadline: float) -> Future[Outputs]:
        """Submit inputs for which the model may have to be loaded first."""
        scope = trio.CancelScope()

        async def outcome() -> Outputs:
            try:
                with scope:
                    session = await self._session.for_inputs(inputs, deadline)
                    return await session.run(Request(session.interface.accept(inputs), rank, deadline))
                raise late()
            finally:
                self._admissions[rank].leave()

        self._admissions[rank].enter()
        future: Future[Outputs] = LoopFuture()
        self._loop.soon(self._loop.start_task, future, outcome)
        future.add_done_callback(partial(_if_cancelled, self._loop, trio.CancelScope.cancel, lambda: scope))
        return future

    def reset(self) -> None:
        """Go back to the initial state, after the requests that were submitted so far."""
        self._session.check_open()
        self._loop.soon(self._session.reset)

    def session(self) -> "ThreadedNetwork":
        """Return a handle that shares this network's code, weights and queues, and has a fresh state of its own."""
        self._session.check_open()
        return ThreadedNetwork(self._loop, Session(self._session.service), self._admissions)

    def close(self) -> None:
        """Finish the requests that were submitted, then unload the network; or, on a session, end that alone."""
        if not self._loop.is_closed:
            self._loop.call(self._session.aclose)

    def _start(self, request: Request, future: Future[Outputs]) -> None:
        """On the loop. The request is submitted here and not in its task, since tasks start in no particular order."""

        async def outcome() -> Outputs:
            await self._session.wait(request)
            self._admissions[request.rank].leave()
            return self._session.result(request)

        try:
            self._session.check_open()
        except BackendError as refusal:  # It has been closed since the caller checked.
            request.error = refusal.with_traceback(None)
            request.answered.set()
        else:
            self._session.submit(request)
        self._loop.start_task(future, outcome)


class ThreadedTask:
    """A model with its pre- and post-processing in a threaded engine, made by `ThreadedEngine.load_task`."""

    def __init__(self, loop: Portal[Scheduler], feeder: "Feeder | SoundFeeder", admissions: list[Admission]) -> None:
        from edgerun.tasks.pending import Backlog  # A program that passes only tensors does without tasks.

        self._loop = loop
        self._backlog = Backlog(feeder)
        self._admissions = admissions

    def submit(
        self,
        picture: "PictureLike",
        *,
        color: Literal["rgb", "bgr"] = "rgb",
        priority: Priority = "medium",
        timeout: float | None = None,
    ) -> "Future[Result]":
        """Copy or read the picture, and return a future or raise `Overloaded`. Cancelling the future gives the work up.

        Under asyncio, await `asyncio.wrap_future(task.submit(picture))`.
        """
        from edgerun.tasks.pending import PendingResult

        if self._backlog.is_closed:
            raise self._backlog.closed_error()
        rank = rank_of(priority)
        deadline = self._loop.now() + check_timeout(timeout)
        pending = PendingResult(self._backlog, self._backlog.feeder.open(picture, color, copy=True), priority, deadline)

        async def outcome() -> "Result":
            await pending.run()
            self._admissions[rank].leave()
            return pending.result()

        def start() -> None:
            pending.enqueue()
            self._loop.start_task(future, outcome)

        self._admissions[rank].enter()
        future: Future[Result] = LoopFuture()
        self._loop.soon(start)
        future.add_done_callback(partial(_if_cancelled, self._loop, PendingResult.abandon, weakref.ref(pending)))
        return future

    def session(self) -> "ThreadedTask":
        """Return a handle for another camera. It shares this task's code and weights, and has a state of its own."""
        return ThreadedTask(self._loop, self._backlog.feeder.session(), self._admissions)

    def close(self) -> None:
        """Finish the pictures that were submitted, and then unload the model; or, on a session, end that alone."""
        if not self._loop.is_closed:
            self._loop.call(self._backlog.aclose)


def _if_cancelled(
    loop: Portal[Scheduler], abandon: Callable[[T], None], work: Callable[[], T | None], future: Future[Any]
) -> None:
    """Give up the work of a cancelled future. `work` is a weak reference, so that a future keeps no inputs alive."""
    if future.cancelled() and (alive := work()) is not None:
        with contextlib.suppress(BackendError):
            loop.soon(abandon, alive)
