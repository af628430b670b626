"""Calling an engine or a deployment on its event loop, from any other thread."""

import contextlib
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from functools import partial
from typing import Generic, TypeVar

import trio

from edgerun.actors.concurrency import EventLoop
from edgerun.errors import BackendError
from edgerun.scheduler.session import check_process

T = TypeVar("T")
Subject = TypeVar("Subject")


class Portal(Generic[Subject]):
    """Runs other threads' calls on the event loop that it was made on. Its `subject` is for that loop alone."""

    def __init__(self, subject: Subject, tasks: trio.Nursery, kind: str = "engine") -> None:
        self.subject = subject
        self.is_closed = False
        self._tasks = tasks
        self._kind = kind
        self._refusal = f"the {kind} is closed"
        self._loop = EventLoop()
        self._clock = trio.lowlevel.current_clock()
        self._thread = threading.current_thread()
        self._pid = os.getpid()
        self._lock = threading.Lock()

    def now(self) -> float:
        """Return the time by the loop's clock."""
        return self._clock.current_time()

    def soon(self, function: Callable[..., object], *arguments: object) -> None:
        """Have the loop call a plain function. Such calls keep their order."""
        check_process(self._pid)
        with self._lock:
            if self.is_closed or not self._loop.call_soon(function, *arguments):
                raise self._closed_error()

    def call(self, function: Callable[[], Awaitable[T]]) -> T:
        """Run an async function on the loop, and wait for its result."""
        check_process(self._pid)
        self.require_other_thread()
        future: Future[T] = Future()
        self.soon(self.start_task, future, function)
        return future.result()

    def read(self, function: Callable[[], T]) -> T:
        """Call a plain function that only reads the subject, and return its result.

        This works after `close` too. The function runs on the loop until that has ended, and then on this thread.
        """
        future: Future[T] = LoopFuture()

        def settle() -> None:
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

        if not self.is_closed:
            check_process(self._pid)
            self.require_other_thread()
        if threading.current_thread() is self._thread or not self._loop.call_soon(settle):
            return function()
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

    def close(self, failure: Exception | None = None) -> None:
        """Refuse further calls, with the failure as the reason if there is one."""
        with self._lock:
            self.is_closed = True
            self._refusal = str(failure or self._refusal)

    def _closed_error(self) -> BackendError:
        return BackendError(self._refusal)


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
