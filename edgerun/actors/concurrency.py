"""Tools that edgerun's tasks share: nurseries whose errors arrive bare, and threads that really end."""

import contextlib
import math
import queue
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import Any, Self, TypeVar

import trio

from edgerun.errors import ConfigError

T = TypeVar("T")


def require_trio(name: str, advice: str) -> None:
    try:
        trio.lowlevel.current_task()
    except RuntimeError:
        raise ConfigError(f"{name} must be called inside trio.run; {advice}") from None


@contextlib.asynccontextmanager
async def bare_nursery() -> AsyncIterator[trio.Nursery]:
    """A nursery that raises its first error as it is, since the rest only follow from that one."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
        return
    except BaseExceptionGroup as group:
        first = next((e for e in group.exceptions if not _is_cancellation(e)), group.exceptions[0])
    try:
        raise first
    finally:
        del first  # Which would otherwise keep this frame, and all that it holds, in a cycle.


def _is_cancellation(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):  # From a nursery within.
        return all(map(_is_cancellation, error.exceptions))
    return isinstance(error, trio.Cancelled)


class EventLoop:
    """The event loop on which this was made, for other threads to hand work to."""

    def __init__(self) -> None:
        self._token = trio.lowlevel.current_trio_token()

    def call_soon(self, function: Callable[..., object], *arguments: object) -> bool:
        """Have the loop call a plain function, and return False if the loop has ended. Such calls keep their order."""
        try:
            self._token.run_sync_soon(function, *arguments)
        except trio.RunFinishedError:
            return False
        return True


class HelperThread:
    """One thread that makes blocking calls in order. Unlike trio's own threads, it is gone when the block ends."""

    def __init__(self, name: str, exit_timeout: float = math.inf) -> None:
        """Leaving the block waits up to `exit_timeout` seconds for a call under way, and then leaves it behind."""
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._make_calls, name=f"edgerun {name}", daemon=True)
        self._exit_timeout = exit_timeout
        self._loop = EventLoop()
        self._latest_done = trio.Event()
        self._latest_done.set()
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return not self._latest_done.is_set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        self._calls.put(None)
        with trio.move_on_after(self._exit_timeout, shield=True):
            await self._latest_done.wait()
        if self._latest_done.is_set():
            self._thread.join()

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call the function on the thread. Cancellation returns at once, but the call is still made."""
        future: Future[T] = Future()
        self._latest_done = done = trio.Event()

        def work() -> None:
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)
            self._loop.call_soon(done.set)

        self._calls.put(work)
        await done.wait()
        return future.result()

    def _make_calls(self) -> None:
        while work := self._calls.get():
            work()
            del work  # An idle thread holds nobody's arguments.
