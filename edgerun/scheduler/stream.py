"""Several requests in flight, with their results in order."""

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from typing import Any

import trio

from edgerun.actors.concurrency import Servant, bare_nursery
from edgerun.actors.request import Request
from edgerun.network.interface import Inputs, Outputs

Frames = Iterable[Inputs] | AsyncIterable[Inputs]


@asynccontextmanager
async def open_stream(
    frames: Frames,
    submit: Callable[[Inputs], Awaitable[Request]],
    result: Callable[[Request], Outputs],
    window: int,
) -> AsyncIterator[AsyncIterator[Outputs]]:
    stream = _Stream(result, window)
    async with bare_nursery() as nursery:
        nursery.start_soon(stream.feed, frames, submit)
        try:
            yield stream
        finally:
            nursery.cancel_scope.cancel()
            stream.abandon()


class _Stream:
    def __init__(self, result: Callable[[Request], Outputs], window: int) -> None:
        self._result, self._window = result, window
        self._pending: deque[Request | Exception] = deque()  # An exception, at the end, is why there are no more.
        self._room, self._arrived = trio.Event(), trio.Event()
        self._abandoned = False

    async def feed(self, frames: Frames, submit: Callable[[Inputs], Awaitable[Request]]) -> None:
        try:
            async with aclosing(_iterate(frames)) as items:
                async for inputs in items:
                    self._append(await submit(inputs))
                    while len(self._pending) >= self._window:
                        self._room = trio.Event()
                        await self._room.wait()
            self._append(StopAsyncIteration())
        except Exception as error:
            self._append(error)  # It is raised in its turn, after the results before it.

    def _append(self, item: Request | Exception) -> None:
        self._pending.append(item)
        self._arrived.set()
        if self._abandoned:
            self.abandon()

    def abandon(self) -> None:
        self._abandoned = True
        while self._pending:
            if isinstance(item := self._pending.pop(), Request):
                item.abandon()
        self._arrived.set()

    def __aiter__(self) -> "_Stream":
        return self

    async def __anext__(self) -> Outputs:
        while not self._pending:
            if self._abandoned:
                raise StopAsyncIteration
            self._arrived = trio.Event()
            await self._arrived.wait()
        item = self._pending[0]
        if isinstance(item, Exception):
            self.abandon()
            raise item
        # If this wait is cancelled, the request stays in its place for the next call.
        await item.wait()
        self._pending.popleft()
        self._room.set()
        return self._result(item)


async def _iterate(frames: Frames) -> AsyncGenerator[Inputs, None]:
    if isinstance(frames, AsyncIterable):
        async for inputs in frames:
            yield inputs
    elif isinstance(frames, list | tuple):
        for inputs in frames:
            yield inputs
    else:  # It may block.
        iterator, end = iter(frames), object()
        async with Servant("stream", abandon=True) as servant:
            item: Any
            while (item := await servant.call(next, iterator, end)) is not end:
                yield item
