"""An engine or a deployment on an event loop of its own, which any thread can call."""

import contextlib
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Generic, TypeVar

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.errors import BackendError
from edgerun.scheduler.session import check_process

T = TypeVar("T")
Subject = TypeVar("Subject")


class LoopThread(Generic[Subject]):
    subject: Subject  # To be used on the loop only.

    def __init__(
        self,
        opener: Callable[[], AbstractAsyncContextManager[Subject]],
        kind: str = "engine",
        on_leaving: Callable[[Subject], None] | None = None,
    ) -> None:
        """Start the thread, and wait until the subject is open. `on_leaving` ends what tasks would wait on for ever."""
        self.is_stopping = False
        self._kind = kind
        self._on_leaving = on_leaving
        self._failure: Exception | None = None  # What ended the loop, if it did not end as asked.
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._ended = threading.Event()
        started: Future[None] = Future()
        arguments = (self._main, opener, started)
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
                raise self._closed_error()
            self._token.run_sync_soon(function, *arguments)

    def call(self, function: Callable[[], Awaitable[T]]) -> T:
        """Run an async function on the loop, and wait for its result."""
        check_process(self._pid)
        self.require_other_thread()
        future: Future[T] = Future()
        self.soon(self.start_task, future, function)
        return future.result()

    def require_other_thread(self) -> None:
        if threading.current_thread() is self._thread:
            kind = self._kind
            raise BackendError(f"a future's callback runs on the {kind}'s thread, and cannot wait for the {kind}")

    def start_task(self, future: Future[T], function: Callable[[], Awaitable[T]]) -> None:
        """On the loop: run an async function, and put its outcome in the future."""
        try:
            self._tasks.start_soon(_settle, future, function, self._closed_error)
        except RuntimeError:  # The subject has failed, and its tasks are gone.
            with contextlib.suppress(InvalidStateError):
                future.set_exception(self._closed_error())

    def stop(self, abort: bool) -> None:
        """Wait for the tasks to finish, or cancel them, and end the thread."""
        if os.getpid() != self._pid:
            return
        with self._lock:
            self.is_stopping = True
        try:
            with contextlib.suppress(trio.RunFinishedError):
                self._token.run_sync_soon(self._scope.cancel if abort else self._leave.set)
            self._ended.wait()  # Not `join`, which after an interrupt may take the thread for ended.
        except BaseException:  # Interrupted while draining.
            with contextlib.suppress(trio.RunFinishedError):
                self._token.run_sync_soon(self._scope.cancel)
            raise
        finally:
            self._thread.join()
        if self._failure is not None and not abort:
            raise self._failure

    def _closed_error(self) -> BackendError:
        return BackendError(str(self._failure or f"the {self._kind} is closed"))

    async def _main(self, opener: Callable[[], AbstractAsyncContextManager[Subject]], started: Future[None]) -> None:
        self._token = trio.lowlevel.current_trio_token()
        self._clock = trio.lowlevel.current_clock()
        self._leave = trio.Event()
        try:
            with trio.CancelScope() as self._scope:
                async with opener() as self.subject, bare_nursery() as self._tasks:
                    started.set_result(None)
                    await self._leave.wait()
                    if self._on_leaving is not None:
                        self._on_leaving(self.subject)
        except Exception as error:
            self._failure = error
            if not started.done():
                started.set_exception(error)
        finally:
            with self._lock:
                self.is_stopping = True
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


async def _settle(future: Future[T], function: Callable[[], Awaitable[T]], closed: Callable[[], Exception]) -> None:
    settle: Callable[[], None] | None = None
    try:
        settle = partial(future.set_result, await function())
    except Exception as error:
        settle = partial(future.set_exception, error)
    finally:
        try:
            if settle is None:  # The task was cancelled.
                future.set_exception(closed())
            else:
                settle()
        except InvalidStateError:  # The caller has cancelled it.
            future.set_running_or_notify_cancel()  # This is what wakes `concurrent.futures.wait`.
        del settle, future  # An error's traceback holds this frame.
