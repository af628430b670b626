"""The engine on a thread of its own, for programs that use plain threads or asyncio."""

import contextlib
import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from functools import partial
from typing import Any, TypeVar

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.actors.request import PRIORITIES, Request, check_timeout, rank_of
from edgerun.errors import BackendError, Overloaded
from edgerun.network.interface import Inputs, Outputs, TensorSpec
from edgerun.network.plan import Stage
from edgerun.network.source import ModelLike
from edgerun.options import Priority
from edgerun.scheduler.engine import open_engine
from edgerun.scheduler.network import Network, check_process
from edgerun.scheduler.statistics import Statistics

T = TypeVar("T")


@contextlib.contextmanager
def start_engine(**options: Any) -> Iterator["ThreadedEngine"]:
    """Run an engine for the length of the block. Leaving normally finishes the requests made; an error aborts them."""
    engine = ThreadedEngine(options)
    try:
        yield engine
    except BaseException:
        engine._stop(abort=True)
        raise
    engine._stop(abort=False)


class ThreadedEngine:
    """Made by `start_engine`. Any thread may use it."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._pid, self._lock, self._stopping = os.getpid(), threading.Lock(), False
        started: Future[None] = Future()
        self._thread = threading.Thread(
            target=trio.run, args=(self._main, options, started), name="edgerun", daemon=True
        )
        self._thread.start()
        if started.exception() is not None:
            self._thread.join()
        started.result()

    def load(self, model: ModelLike, *, name: str | None = None, **options: Any) -> "ThreadedNetwork":
        """Blocks until the model is ready; the others go on running."""
        network = self._call(partial(self._engine.load, model, name=name, **options))
        depth = self._engine._options.queue_depth
        return ThreadedNetwork(self, network, [threading.Semaphore(depth) for _ in PRIORITIES])

    def statistics(self) -> Statistics:
        async def snapshot() -> Statistics:
            return self._engine.statistics()

        return self._call(snapshot)

    async def _main(self, options: dict[str, Any], started: Future[None]) -> None:
        self._token, self._clock = trio.lowlevel.current_trio_token(), trio.lowlevel.current_clock()
        self._leave = trio.Event()
        try:
            with trio.CancelScope() as self._scope:
                async with open_engine(**options) as self._engine, bare_nursery() as self._callers:
                    started.set_result(None)
                    await self._leave.wait()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    def _soon(self, function: Callable[..., object], *arguments: object) -> None:
        """Call `function` on the event loop. Calls keep their order."""
        check_process(self._pid)
        with self._lock:
            if self._stopping:
                raise BackendError("the engine is closed")
            self._token.run_sync_soon(function, *arguments)

    def _call(self, function: Callable[[], Awaitable[T]]) -> T:
        check_process(self._pid)
        if threading.current_thread() is self._thread:
            raise BackendError("a future's callback runs on the engine's thread, and cannot wait for the engine")
        future: Future[T] = Future()
        self._soon(self._callers.start_soon, _settle, future, function)
        return future.result()

    def _stop(self, abort: bool) -> None:
        if os.getpid() != self._pid:
            return
        with self._lock:
            self._stopping = True
        self._token.run_sync_soon(self._scope.cancel if abort else self._leave.set)
        try:
            self._thread.join()
        except BaseException:  # Interrupted while draining.
            with contextlib.suppress(trio.RunFinishedError):
                self._token.run_sync_soon(self._scope.cancel)
            self._thread.join()
            raise


class _Result(Future[Outputs]):
    """Nothing would ever settle it in a forked child."""

    def __init__(self) -> None:
        super().__init__()
        self._pid = os.getpid()

    def result(self, timeout: float | None = None) -> Outputs:
        self._check_process()
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._check_process()
        return super().exception(timeout)

    def _check_process(self) -> None:
        if not self.done():
            check_process(self._pid)


class ThreadedNetwork:
    """Made by `ThreadedEngine.load`."""

    def __init__(self, engine: ThreadedEngine, network: Network, room: list[threading.Semaphore]) -> None:
        self.name: str = network.name
        self.inputs: tuple[TensorSpec, ...] = network.inputs
        self.outputs: tuple[TensorSpec, ...] = network.outputs
        self._engine, self._network, self._room = engine, network, room

    @property
    def plan(self) -> tuple[Stage, ...]:
        return self._network.plan

    def submit(self, inputs: Inputs, *, priority: Priority = "medium", timeout: float | None = None) -> Future[Outputs]:
        """Copy the inputs and return at once, or raise `Overloaded`. Cancelling the future gives the request up."""
        self._network._check_open()
        rank, deadline = rank_of(priority), self._engine._clock.current_time() + check_timeout(timeout)
        request = Request(self._network._interface.accept(inputs, copy=True), rank, deadline)
        if not self._room[rank].acquire(blocking=False):
            raise Overloaded(f"{self.name} has a full queue of {priority}-priority requests")
        request.on_retire.append(lambda _: self._room[rank].release())
        future = _Result()
        self._engine._soon(self._start, request, future)
        future.add_done_callback(partial(self._on_done, weakref.ref(request)))
        return future

    def reset(self) -> None:
        """Go back to the initial state, after the requests that were submitted so far."""
        self._network._check_open()
        self._engine._soon(self._network._reset)

    def session(self) -> "ThreadedNetwork":
        """A handle that shares this network's code, weights and queues, and has a fresh state of its own."""
        return ThreadedNetwork(self._engine, self._network.session(), self._room)

    def close(self) -> None:
        """Finish the requests that were submitted, then unload the network; or, on a session, end that alone."""
        if not self._engine._stopping:
            self._engine._call(self._network.aclose)

    def _start(self, request: Request, future: Future[Outputs]) -> None:
        async def outcome() -> Outputs:
            await request.wait()
            return self._network._result(request)

        if (refusal := self._network._refusal()) is not None:
            request.retire(BackendError(refusal))
        else:
            self._network._start(request)  # Here and not in the task: tasks start in no particular order.
        self._engine._callers.start_soon(_settle, future, outcome)

    def _on_done(self, reference: Callable[[], Request | None], future: Future[Outputs]) -> None:
        if future.cancelled() and (request := reference()):
            with contextlib.suppress(BackendError):
                self._engine._soon(request.abandon)


async def _settle(future: Future[T], function: Callable[[], Awaitable[T]]) -> None:
    settle: Callable[[], None] = partial(future.set_exception, BackendError("the engine is closed"))  # If cancelled.
    try:
        settle = partial(future.set_result, await function())
    except Exception as error:
        settle = partial(future.set_exception, error)
    finally:
        try:
            settle()
        except InvalidStateError:  # The caller has cancelled it.
            future.set_running_or_notify_cancel()  # Which is what wakes `concurrent.futures.wait`.
        del settle, future  # An error's traceback holds this frame.
