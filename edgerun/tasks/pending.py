"""Pictures on their way through a task in an engine."""

from typing import Any

import trio

from edgerun.actors.request import late
from edgerun.errors import BackendError
from edgerun.options import Priority
from edgerun.tasks.feeder import Feeder
from edgerun.tasks.result import Result
from edgerun.tasks.sound_feeder import SoundFeeder


class Backlog:
    """The pictures that one task has been given and has not finished, in the order that they came."""

    def __init__(self, feeder: Feeder | SoundFeeder) -> None:
        self.feeder = feeder
        self.is_closed = False
        self._is_stateful = feeder.network._session.is_stateful
        self._turns: dict[PendingResult, trio.Event] = {}

    def join(self, pending: "PendingResult") -> trio.Event:
        """Return an event that is set when the picture may go ahead. With state, that is when the earlier are done."""
        turn = self._turns[pending] = trio.Event()
        if not self._is_stateful or len(self._turns) == 1:
            turn.set()
        return turn

    def leave(self, pending: "PendingResult") -> None:
        del self._turns[pending]
        if self._turns:
            next(iter(self._turns.values())).set()

    def closed_error(self) -> BackendError:
        return BackendError(f"{self.feeder.network.name} is closed")

    async def aclose(self) -> None:
        """Finish the pictures, or abort them if cancelled, and unload the network."""
        self.is_closed = True
        try:
            for pending in list(self._turns):
                await pending.wait()
        finally:
            await self.feeder.network.aclose()


class PendingResult:
    """One picture or sound, as its feeder has opened it.

    Any thread may make it; `enqueue`, and then `run`, are called on the event loop.
    """

    def __init__(self, backlog: Backlog, picture: Any, priority: Priority, deadline: float) -> None:
        self._backlog = backlog
        self._picture = picture
        self._priority = priority
        self._deadline = deadline
        self._scope = trio.CancelScope(deadline=deadline)
        self._turn: trio.Event | None = None
        self._done = trio.Event()
        self._outcome: list[Result | Exception] = []

    def enqueue(self) -> None:
        """Take a place in the order. This is apart from `run` because trio starts tasks in no particular order."""
        if not self._backlog.is_closed:
            self._turn = self._backlog.join(self)

    async def run(self) -> None:
        """Work the result out. An error is kept for `result` to raise."""
        feeder = self._backlog.feeder
        try:
            if self._turn is None:
                raise self._backlog.closed_error()
            with self._scope:
                await self._turn.wait()
                self._outcome.append(await feeder.answer(self._picture, self._priority, self._deadline))
        except Exception as error:
            self._outcome.append(error)
        finally:
            if self._turn is not None:
                self._backlog.leave(self)
            self._done.set()

    def is_ready(self) -> bool:
        return self._done.is_set()

    async def wait(self) -> None:
        await self._done.wait()

    def result(self) -> Result:
        """Hand the outcome over, once. An error that stayed here would tie the picture's memory in a cycle."""
        if not self._outcome:
            raise late()
        if isinstance(self._outcome[0], Result):
            return self._outcome[0]
        raise self._outcome.pop()  # type: ignore[misc]

    def abandon(self) -> None:
        self._scope.cancel()
