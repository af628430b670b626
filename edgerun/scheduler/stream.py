"""Several pieces of work in flight, with their results in order."""

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from typing import Any, Generic, Protocol, Self, TypeVar

import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery
from edgerun.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result", covariant=True)


class Pending(Protocol[Result]):
    """Work that has been started."""

    def is_ready(self) -> bool: ...

    async def wait(self) -> None: ...

    def result(self) -> Result: ...

    def abandon(self) -> None: ...


def may_reuse_items(items: object) -> bool:
    """Check that these can be streamed, and return whether they may hand out one array again, as a generator may."""
    if not (isinstance(items, Iterable | AsyncIterable) or hasattr(items, "__getitem__")):
        raise InputError(f"a stream takes an iterable or an async iterable of inputs, not {type(items).__name__}")
    return not isinstance(items, list | tuple)


@asynccontextmanager
async def open_stream(
    items: Iterable[Item] | AsyncIterable[Item],
    start: Callable[[Item, trio.Nursery], Awaitable[Pending[Result]]],
    window: int,
) -> AsyncIterator[AsyncIterator[Result]]:
    """Call `start` on each item while fewer than `window` results are unread. Its nursery ends with the block."""
    stream: _Stream[Result] = _Stream(window)
    try:
        async with bare_nursery() as nursery:
            nursery.start_soon(stream.feed, items, lambda item: start(item, nursery))
            yield stream
            nursery.cancel_scope.cancel()
    finally:
        stream.abandon()


class _Stream(Generic[Result]):
    """Gives the results of several requests in flight, in order."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._pending: deque[Pending[Result]] = deque()
        self._errors: list[Exception] = []  # Why the items ended early, if they did. Raised once, after the results.
        self._has_room = trio.Event()
        self._arrived = trio.Event()
        self._ended = False

    async def feed(
        self, items: Iterable[Item] | AsyncIterable[Item], start: Callable[[Item], Awaitable[Pending[Result]]]
    ) -> None:
        try:
            async with aclosing(_iterate(items)) as iterator:
                async for item in iterator:
                    await trio.lowlevel.checkpoint_if_cancelled()
                    self._pending.append(await start(item))
                    self._arrived.set()
                    while len(self._pending) >= self._window:
                        self._has_room = trio.Event()
                        await self._has_room.wait()
        except Exception as error:
            self._errors.append(error)
        finally:
            self._ended = True
            self._arrived.set()

    def abandon(self) -> None:
        self._errors.clear()
        while self._pending:
            self._pending.pop().abandon()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Result:
        """If this is cancelled, the result stays in its place for the next call."""
        while self._pending or not self._ended:
            if not self._pending:
                if self._arrived.is_set():
                    self._arrived = trio.Event()
                await self._arrived.wait()
                continue
            first = self._pending[0]
            if first.is_ready():  # It costs no turn of the event loop, and there is at most a window of such.
                await trio.lowlevel.checkpoint_if_cancelled()
            else:
                await first.wait()
            if self._pending and self._pending[0] is first:  # Or else another reader has taken it.
                self._has_room.set()
                return self._pending.popleft().result()
        await trio.lowlevel.checkpoint()
        raise self._errors.pop() if self._errors else StopAsyncIteration


async def _iterate(items: Iterable[Item] | AsyncIterable[Item]) -> AsyncGenerator[Item, None]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    elif isinstance(items, list | tuple):
        for item in items:
            yield item
    else:  # It may block, as one that reads a camera does.
        async with HelperThread("stream", exit_timeout=0) as thread:
            iterator = await thread.call(iter, items)
            end = object()
            following: Any
            while (following := await thread.call(next, iterator, end)) is not end:
                yield following
