"""One state of a stateful network, and the requests that wait to build on it."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from edgerun.actors.request import Request
from edgerun.graph import Array


class Line:
    """Runs requests one at a time in the order they came, whatever their priority, and hands the state along."""

    def __init__(self, initial: Sequence[Array], dispatch: Callable[[Request], None]) -> None:
        self._initial, self._state, self._dispatch = initial, initial, dispatch
        self._waiting: deque[Request | None] = deque()  # None for a reset. The first has been dispatched.

    def put(self, request: Request) -> None:
        request.must_finish, request.withdraw = True, partial(self._withdraw, request)
        self._append(request)

    def reset(self) -> None:
        self._append(None)

    def _append(self, item: Request | None) -> None:
        self._waiting.append(item)
        if len(self._waiting) == 1:
            self._advance()

    def _advance(self) -> None:
        while self._waiting and self._waiting[0] is None:
            self._state = self._initial
            self._waiting.popleft()
        if self._waiting and (request := self._waiting[0]):
            request.inputs += tuple(self._state)
            request.on_retire.insert(0, self._keep_state)  # Called last, when a lost device is already known of.
            self._dispatch(request)

    def _keep_state(self, request: Request) -> None:
        if request.failure is None:
            self._state = request.outputs[-len(self._initial) :]
        self._waiting.popleft()
        self._advance()

    def _withdraw(self, request: Request) -> None:
        self._waiting.remove(request)
        request.retire(request.error)
