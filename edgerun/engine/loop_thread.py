"""A scheduler on an event loop of its own, which any thread can call."""

import contextlib
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from functools import partial
from typing import TypeVar

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.errors import BackendError
from edgerun.options import EngineOptions
from edgerun.scheduler.scheduler import Scheduler, open_scheduler
from edgerun.scheduler.session import check_process

T = TypeVar("T")


class LoopThread:
    scheduler: Scheduler  # To be used on the loop only.

    def __init__(self, options: EngineOptions) -> None:
        """Start the thread, and wait until the scheduler is open."""
        self.is_stopping = False
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._ended = threading.Event()
        started: Future[None] = Future()
        arguments = (self._main, options, started)
        self._thread = threading.Thread(target=trio.run, args=arguments, name="edgerun", daemon=True)
        self._thread.start()
        if started.exception() is not None:
            self._thread.join()
        started.result()

    def now(self) -> float:
        """Return the time by the loop's clock."""
        return self._clock.current_time()

    def soon(self, function: Callable[..., object], *arguments: object) -> None:
        """Have the loop call a plain function. Such calls keep their order."""
        check_process(self._pid)
        with self._lock:
            if self.is_stopping:
                raise BackendError("the engine is closed")
            self._token.run_sync_soon(function, *arguments)

    def call(self, function: Callable[[], Awaitable[T]]) -> T:
        """Run an async function on the loop, and wait for its result."""
        check_process(self._pid)
        if threading.current_thread() is self._thread:
            raise BackendError("a future's callback runs on the engine's thread, and cannot wait for the engine")
        future: Future[T] = Future()
        self.soon(self.start_task, future, function)
        return future.result()

    def start_task(self, future: Future[T], function: Callable[[], Awaitable[T]]) -> None:
        """On the loop: run an async function, and put its outcome in the future."""
        self._tasks.start_soon(_settle, future, function)

    def stop(self, abort: bool) -> None:
        """Wait for the tasks to finish, or cancel them, and end the thread."""
        if os.getpid() != self._pid:
            return
        with self._lock:
            self.is_stopping = True
        try:
            self._token.run_sync_soon(self._scope.cancel if abort else self._leave.set)
            self._ended.wait()  # Not `join`, which after an interrupt may take the thread for ended.
        except BaseException:  # Interrupted while draining.
            with contextlib.suppress(trio.RunFinishedError):
                self._token.run_sync_soon(self._scope.cancel)
            raise
        finally:
            self._thread.join()

    async def _main(self, options: EngineOptions, started: Future[None]) -> None:
        self._token = trio.lowlevel.current_trio_token()
        self._clock = trio.lowlevel.current_clock()
        self._leave = trio.Event()
        try:
            with trio.CancelScope() as self._scope:
                async with open_scheduler(options) as self.scheduler, bare_nursery() as self._tasks:
                    started.set_result(None)
                    await self._leave.wait()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)
        finally:
            self._ended.set()


class LoopFuture(Future[T]):
    """A future that raises in a forked child, where nothing would ever settle it."""

    def __init__(self) -> None:
        super().__init__()
        self._pid = os.getpid()

    def result(self, timeout: float | None = None) -> T:
        self._check_process()
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._check_process()
        return super().exception(timeout)

    def _check_process(self) -> None:
        if not self.done():
            check_process(self._pid)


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
            future.set_running_or_notify_cancel()  # This is what wakes `concurrent.futures.wait`.
        del settle, future  # An error's traceback holds this frame.
