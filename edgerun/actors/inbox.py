"""The channel into a stage. It carries requests, and with each the ownership of its buffers."""

import bisect
from functools import partial

import trio

from edgerun.actors.request import PRIORITIES, Request


class Inbox:
    """Admits the most urgent request that a slot is free for.

    Each priority has slots of its own, so pre-empted work never keeps urgent work out. A request holds its slot until
    the next stage admits it: that bounds the next inbox, and makes a slow stage slow the one before it.
    """

    def __init__(self, slots: float) -> None:
        self._waiting: list[list[Request]] = [[] for _ in PRIORITIES]
        self._free = [slots] * len(PRIORITIES)
        self._changed = trio.Event()
        self._closed = False

    def put(self, request: Request) -> None:
        bisect.insort(self._waiting[request.rank], request, key=lambda waiting: waiting.order)
        request.withdraw = partial(self._withdraw, request)
        self._changed.set()

    def admit_now(self, request: Request) -> bool:
        """Give the request a slot, if one is free and no other waits for it."""
        if self._waiting[request.rank] or not self._free[request.rank]:
            return False
        self._admit(request)
        return True

    def close(self) -> None:
        """End the iteration. The owner first waits for every request to retire."""
        self._closed = True
        self._changed.set()

    def __aiter__(self) -> "Inbox":
        return self

    async def __anext__(self) -> Request:
        while not self._closed:
            for rank, waiting in enumerate(self._waiting):
                if waiting and self._free[rank]:
                    return self._admit(waiting.pop(0))
            self._changed = trio.Event()
            await self._changed.wait()
        raise StopAsyncIteration

    def _admit(self, request: Request) -> Request:
        self._free[request.rank] -= 1
        if request.release_slot is not None:
            request.release_slot()
        request.release_slot = partial(self._release, request.rank)
        return request

    def _release(self, rank: int) -> None:
        self._free[rank] += 1
        if self._waiting[rank]:
            self._changed.set()

    def _withdraw(self, request: Request) -> None:
        self._waiting[request.rank].remove(request)
        request.retire(request.error)
