"""Putting frames that are worked on at once back in order."""

import trio


class Sequencer:
    """Lets frames through one at a time, by their numbers."""

    def __init__(self, first: int = 0) -> None:
        self._next = first
        self._waiting: dict[int, trio.Event] = {}

    @property
    def turn(self) -> int:
        """The number of the frame that may go through now."""
        return self._next

    async def wait(self, number: int) -> None:
        """Wait until every earlier frame has called `advance`."""
        if number > self._next:
            await self._waiting.setdefault(number, trio.Event()).wait()

    def advance(self) -> None:
        self._next += 1
        if self._next in self._waiting:
            self._waiting.pop(self._next).set()
