"""Several requests in flight, with their results in order."""

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from typing import Any

import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery
from edgerun.actors.request import Request
from edgerun.network.interface import Inputs, Outputs

Frames = Iterable[Inputs] | AsyncIterable[Inputs]


@asynccontextmanager
async def open_stream(
    frames: Frames,
    submit: Callable[[Inputs], Request],
    result: Callable[[Request], Outputs],
    window: int,
) -> AsyncIterator[AsyncIterator[Outputs]]:
    stream = _Stream(result, window)
    try:
        async with bare_nursery() as nursery:
            nursery.start_soon(stream.feed, frames, submit)
            yield stream
            nursery.cancel_scope.cancel()
    finally:
        stream.abandon()


class _Stream:
    def __init__(self, result: Callable[[Request], Outputs], window: int) -> None:
        self._result, self._window = result, window
        self._pending: deque[Request] = deque()
        self._errors: list[Exception] = []  # Why the frames ended early, if they did. Raised once, after the results.
        self._room, self._arrived = trio.Event(), trio.Event()
        self._ended = False

    async def feed(self, frames: Frames, submit: Callable[[Inputs], Request]) -> None:
        try:
            async with aclosing(_iterate(frames)) as items:
                async for inputs in items:
                    await trio.lowlevel.checkpoint_if_cancelled()
                    self._pending.append(submit(inputs))
                    self._arrived.set()
                    while len(self._pending) >= self._window:
                        self._room = trio.Event()
                        await self._room.wait()
        except Exception as error:
            self._errors.append(error)
        finally:
            self._ended = True
            self._arrived.set()

    def abandon(self) -> None:
        self._errors.clear()
        while self._pending:
            self._pending.pop().abandon()

    def __aiter__(self) -> "_Stream":
        return self

    async def __anext__(self) -> Outputs:
        while self._pending or not self._ended:
            if not self._pending:
                if self._arrived.is_set():
                    self._arrived = trio.Event()
                await self._arrived.wait()
                continue
            request = self._pending[0]
            # If this is cancelled, the request stays in its place for the next call. Results that are ready cost no
            # turn of the event loop, and cannot hog it: there is at most a window of them.
            await (trio.lowlevel.checkpoint_if_cancelled() if request.answered.is_set() else request.wait())
            if self._pending and self._pending[0] is request:  # Or else another reader has taken it.
                self._room.set()
                return self._result(self._pending.popleft())
        await trio.lowlevel.checkpoint()
        raise self._errors.pop() if self._errors else StopAsyncIteration


async def _iterate(frames: Frames) -> AsyncGenerator[Inputs, None]:
    if isinstance(frames, AsyncIterable):
        async for inputs in frames:
            yield inputs
    elif isinstance(frames, list | tuple):
        for inputs in frames:
            yield inputs
    else:  # It may block.
        async with HelperThread("stream", exit_timeout=0) as thread:
            iterator, end = await thread.call(iter, frames), object()
            item: Any
            while (item := await thread.call(next, iterator, end)) is not end:
                yield item
