"""An actor's queue of messages."""

from collections import deque
from typing import Generic, Self, TypeVar

import trio

Message = TypeVar("Message")


class Inbox(Generic[Message]):
    """Putting never blocks, and is for the event loop's thread only. Closing the inbox is how its actor is stopped.

    It needs no bound of its own, since a request causes only a few messages and the requests are bounded. Unlike a trio
    channel, it hands over messages that are waiting without a turn of the event loop for each.
    """

    def __init__(self) -> None:
        self._messages: deque[Message] = deque()
        self._arrived = trio.Event()
        self._closed = False

    def put(self, message: Message) -> None:
        self._messages.append(message)
        self._arrived.set()

    def close(self) -> None:
        """End the iteration once the messages that are waiting have been read."""
        self._closed = True
        self._arrived.set()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        while not self._messages:
            if self._closed:
                raise StopAsyncIteration
            self._arrived = trio.Event()
            await self._arrived.wait()
        return self._messages.popleft()
