"""One caller's use of a service: its requests, and its copy of the model's state."""

import math
import os
from collections import deque
from collections.abc import Sequence

import trio

from edgerun.actors.request import Request, late
from edgerun.errors import BackendError
from edgerun.graph import Array
from edgerun.network.camera_state import CameraState
from edgerun.network.interface import Inputs, Outputs
from edgerun.scheduler.service import Service

_RESET = None  # In the line of requests, this stands for going back to the initial state.


def check_process(pid: int) -> None:
    if os.getpid() != pid:
        raise BackendError("this engine belongs to the parent process; after a fork, open a new one")


class Session:
    """One caller's requests to a service, and its copy of the model's state.

    With state, requests run one at a time in the order that they came, whatever their priority.

    The state travels as a request's last inputs, and comes back as its last outputs. What an incremental model
    keeps of a camera's frames counts as state too, but is changed in place.
    """

    def __init__(self, service: Service, owns_service: bool = False, is_camera: bool = True) -> None:
        """The session that loading gives `owns_service`: closing it unloads the network, and so ends the others.

        Without `is_camera`, its requests are unrelated, so an incremental model keeps nothing of them.
        """
        self.service = service
        self.interface = service.model.interface
        self.open_shapes = service.model.open_shapes
        self._owns_service = owns_service
        self._pid = os.getpid()
        self._closed = False
        self._requests: dict[Request, None] = {}  # Those that are not yet retired, oldest first.
        self._initial_state = service.model.graph.state
        self._state: Sequence[Array] = self._initial_state
        self.camera = CameraState() if is_camera and service.model.is_incremental else None
        self._line: deque[Request | None] = deque()  # Only with state. The first has been dispatched.

    @property
    def is_stateful(self) -> bool:
        return bool(self._initial_state) or self.camera is not None

    def check_open(self) -> None:
        """Raise `BackendError` if the session takes no more requests. Any thread may call this."""
        check_process(self._pid)
        if self._closed:
            raise BackendError(self._closed_message())
        if self.service.refusal is not None:
            raise BackendError(self.service.refusal)

    @trio.lowlevel.enable_ki_protection  # Half done, it would leave a request that never retires.
    def submit(self, request: Request) -> None:
        self._requests[request] = None
        self.service.accept(request, self)
        if self.is_stateful:
            request.changes_state = True
            request.camera = self.camera
            self._join_line(request)
        else:
            self.service.dispatch(request)

    async def for_inputs(self, inputs: Inputs, deadline: float) -> "Session":
        """Return this session, or one for the other shapes that the inputs have, once that has been loaded."""
        self.check_open()
        if (shapes := self.interface.other_shapes(inputs, self.open_shapes)) is None:
            return self
        with trio.move_on_at(deadline):
            return Session(await self.service.variants.get(shapes))
        raise late()

    async def run(self, request: Request) -> Outputs:
        """Submit the request and return its outputs. Cancellation gives it up."""
        self.submit(request)
        try:
            await self.wait(request)
        finally:
            self.service.abandon_if_unanswered(request)
        return self.result(request)

    async def wait(self, request: Request) -> None:
        """Wait for the request's answer, or fail it when its deadline passes. Cancellation leaves it running."""
        if request.deadline == math.inf:
            await request.answered.wait()
            return
        with trio.move_on_at(request.deadline):
            await request.answered.wait()
        self.service.abandon_if_unanswered(request)

    def result(self, request: Request) -> Outputs:
        """Return the outputs of a request that has been answered, or raise its error."""
        if request.error is not None:
            # A copy, since a traceback on the request's own would tie the two, and the caller's arrays, in a cycle.
            raise _copy_of(request.error)
        return self.interface.name(request.outputs)

    @trio.lowlevel.enable_ki_protection
    def reset(self) -> None:
        """Go back to the initial state, after the requests that were made so far."""
        if self.is_stateful:
            self._join_line(_RESET)

    async def aclose(self) -> None:
        """Finish the requests that were made, or abort them if cancelled."""
        check_process(self._pid)
        if self._owns_service:
            services = [self.service, *self.service.variants.services]
            for service in services:
                service.close()
            try:
                for service in services:
                    await service.stopped.wait()
            finally:
                for service in services:
                    service.abort()
            return
        self._closed = True
        try:
            await trio.lowlevel.checkpoint()
            for request in list(self._requests):
                await self.wait(request)
        finally:
            for request in reversed(list(self._requests)):  # So that none makes room for another to start.
                self.service.abandon_if_unanswered(request, BackendError(self._closed_message()))

    # The service calls these two.

    def take_back(self, request: Request) -> bool:
        if not self._line or request is self._line[0]:
            return False
        self._line.remove(request)
        return True

    def note_retired(self, request: Request, succeeded: bool) -> None:
        del self._requests[request]
        if self._line and request is self._line[0]:
            if succeeded:
                self._state = request.outputs[len(request.outputs) - len(self._state) :]
            self._line.popleft()
            self._dispatch_first()

    def _join_line(self, item: Request | None) -> None:
        self._line.append(item)
        if len(self._line) == 1:
            self._dispatch_first()

    def _dispatch_first(self) -> None:
        while self._line and self._line[0] is _RESET:
            self._state = self._initial_state
            if self.camera is not None:
                self.camera.forget()
            self._line.popleft()
        if self._line and (request := self._line[0]):
            request.inputs += tuple(self._state)
            self.service.dispatch(request)

    def _closed_message(self) -> str:
        return f"this session of {self.service.name} is closed"


def _copy_of(error: BaseException) -> BaseException:
    kind = BackendError if isinstance(error, BackendError) else type(error)
    copy = kind(*error.args)
    copy.__cause__ = error.__cause__
    return copy
