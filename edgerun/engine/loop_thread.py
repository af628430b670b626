"""An engine or a deployment on an event loop of its own, for the length of a `with` or an `async with` block."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from typing import Generic, TypeVar

import trio

from edgerun.actors.concurrency import EventLoop, bare_nursery
from edgerun.engine.portal import Portal
from edgerun.errors import BackendError

Subject = TypeVar("Subject")
Handle = TypeVar("Handle")


class LoopThread(Generic[Subject, Handle]):
    """A thread that runs an event loop, in which a subject is open. Entering the block gives a handle to that.

    Leaving normally waits for the tasks that were started, and an error cancels them.
    """

    def __init__(
        self,
        opener: Callable[[], AbstractAsyncContextManager[Subject]],
        make_handle: Callable[[Portal[Subject]], Handle],
        kind: str = "engine",
        on_leaving: Callable[[Subject], None] | None = None,
    ) -> None:
        """`on_leaving` ends what tasks would otherwise wait on for ever."""
        self._opener = opener
        self._make_handle = make_handle
        self._kind = kind
        self._on_leaving = on_leaving
        self._failure: Exception | None = None  # What ended the loop, if it did not end as asked.
        self._pid = os.getpid()
        self._opened: Future[Portal[Subject]] = Future()
        self._has_loop = threading.Event()
        self._ended = threading.Event()
        self._scope = trio.CancelScope()
        self._leave = trio.Event()
        self._thread = threading.Thread(target=trio.run, args=[self._main], name="edgerun", daemon=True)

    def __enter__(self) -> Handle:
        self._thread.start()
        try:
            failure = self._opened.exception()
        except BaseException:  # Interrupted while opening. `__exit__` will not be called.
            self._has_loop.wait()
            self._loop.call_soon(self._scope.cancel)
            self._ended.wait()
            self._thread.join()
            raise
        if failure is not None:
            self._thread.join()
        return self._make_handle(self._opened.result())

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if os.getpid() != self._pid or self._opened.exception() is not None:
            return
        self._opened.result().close()
        try:
            self._loop.call_soon(self._leave.set if error_type is None else self._scope.cancel)
            self._ended.wait()  # Not `join`, which after an interrupt may take the thread for ended.
        except BaseException:  # Interrupted while draining.
            self._loop.call_soon(self._scope.cancel)
            raise
        finally:
            self._thread.join()
        if self._failure is not None and error_type is None:
            raise self._failure

    async def __aenter__(self) -> Handle:
        import asyncio

        try:
            return await asyncio.shield(asyncio.to_thread(self.__enter__))
        except asyncio.CancelledError:  # The opening goes on, and must be undone.
            await self.__aexit__(asyncio.CancelledError)
            raise

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        import asyncio

        await asyncio.shield(asyncio.to_thread(self.__exit__, error_type))

    async def _main(self) -> None:
        self._loop = EventLoop()
        self._has_loop.set()
        try:
            with self._scope:
                async with self._opener() as subject, bare_nursery() as tasks:
                    self._opened.set_result(Portal(subject, tasks, self._kind))
                    await self._leave.wait()
                    if self._on_leaving is not None:
                        self._on_leaving(subject)
        except Exception as error:
            self._failure = error
        finally:
            if self._opened.done():
                self._opened.result().close(self._failure)
            else:
                self._opened.set_exception(self._failure or BackendError(f"opening the {self._kind} was interrupted"))
            self._ended.set()
