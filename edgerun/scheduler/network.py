"""The handle through which async programs use a loaded network."""

import os
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial

import numpy as np
import trio

from edgerun.actors.request import Request, check_timeout, late, rank_of
from edgerun.backends import Buffer
from edgerun.errors import BackendError, InputError
from edgerun.graph import Array
from edgerun.network.interface import Inputs, Outputs, TensorSpec
from edgerun.network.plan import Stage
from edgerun.options import Priority
from edgerun.scheduler.service import Service
from edgerun.scheduler.stream import open_stream


def check_process(pid: int) -> None:
    if os.getpid() != pid:
        raise BackendError("this engine belongs to the parent process; after a fork, open a new one")


def copy_error(error: BaseException) -> BaseException:
    copied = (BackendError if isinstance(error, BackendError) else type(error))(*error.args)
    copied.__cause__ = error.__cause__
    return copied


class Network:
    """A model in an engine, made by `Engine.load`."""

    def __init__(self, service: Service) -> None:
        self.inputs: tuple[TensorSpec, ...] = service.source.interface.inputs
        self.outputs: tuple[TensorSpec, ...] = service.source.interface.outputs
        self._service, self._interface, self._pid = service, service.source.interface, os.getpid()
        self._stateful = bool(service.source.graph.state)
        self._state: Sequence[Array] = service.source.graph.state
        self._line: deque[Request | None] = deque()  # A stateful handle's requests, and None for each reset.

    @property
    def name(self) -> str:
        """Its key in the engine's statistics, and its label in traces."""
        return self._service.name

    @property
    def plan(self) -> tuple[Stage, ...]:
        return self._service.plan

    async def infer(self, inputs: Inputs, *, priority: Priority = "medium", timeout: float | None = None) -> Outputs:
        """Run one request. Waits if the queue is full, and raises `DeadlineExceeded` after `timeout` seconds.

        Cancellation and the timeout return at once: queued work is dropped, and running work stops between operators.
        """
        request = await self._submit(inputs, rank_of(priority), check_timeout(timeout))
        try:
            await request.wait()
        finally:
            request.abandon()
        return self._result(request)

    def stream(
        self,
        frames: Iterable[Inputs] | AsyncIterable[Inputs],
        *,
        priority: Priority = "medium",
        timeout: float | None = None,
    ) -> AbstractAsyncContextManager[AsyncIterator[Outputs]]:
        """Results for `frames` in order, with several in flight. Leaving the block cancels the rest."""
        self._check_open()
        if not (isinstance(frames, Iterable | AsyncIterable) or hasattr(frames, "__getitem__")):
            raise InputError(f"a stream takes an iterable or an async iterable of inputs, not {type(frames).__name__}")
        # A generator may hand out one array again and again.
        copy = not isinstance(frames, list | tuple)
        submit = partial(self._submit, rank=rank_of(priority), timeout=check_timeout(timeout), copy=copy)
        return open_stream(frames, submit, self._result, self._service.window())

    def input_buffer(self, key: int | str = 0) -> Buffer:
        """Memory to fill and pass as that input, which a GPU that shares the CPU's memory reads without a copy."""
        self._check_open()
        x, routes = self._service.source.graph.inputs[self._interface.position(key)], self._service.routes
        return routes[0].chain.allocate(x) if routes else Buffer(np.zeros(x.shape, x.dtype))

    def reset(self) -> None:
        """Go back to the initial state, after the requests that were made so far."""
        self._check_open()
        self._reset()

    def session(self) -> "Network":
        """A handle that shares this network's code, weights and queues, and has a fresh state of its own."""
        self._check_open()
        return Network(self._service)

    async def aclose(self) -> None:
        """Finish the requests that were made, then unload the network and its sessions. If cancelled, abort them."""
        check_process(self._pid)
        self._service.close()
        try:
            await self._service.stopped.wait()
        finally:
            self._service.abort()

    def _check_open(self) -> None:
        check_process(self._pid)
        self._service.check_open()

    async def _submit(self, inputs: Inputs, rank: int, timeout: float, copy: bool = False) -> Request:
        self._check_open()
        # A stateful request runs on after its caller has left, and must not see the caller's next use of the array.
        request = Request(self._interface.accept(inputs, copy or self._stateful), rank, trio.current_time() + timeout)
        await trio.lowlevel.checkpoint_if_cancelled()
        room = self._service.room[rank]
        if room.value:
            room.acquire_nowait()
        else:
            await self._wait_for(room, request.deadline)
        request.on_retire.append(lambda _: room.release())
        self._start(request)
        return request

    async def _wait_for(self, room: trio.Semaphore, deadline: float) -> None:
        with trio.move_on_at(deadline):
            try:
                return await room.acquire()
            except trio.Cancelled:
                self._service.tally.dropped += 1
                raise
        raise late()

    @trio.lowlevel.enable_ki_protection  # Half done, it would leave a request that never retires.
    def _start(self, request: Request) -> None:
        if self._service.refusal is not None:
            request.retire(BackendError(self._service.refusal))
            return
        self._service.accept(request)
        if not self._stateful:
            self._service.dispatch(request)
            return
        request.must_finish, request.withdraw = True, partial(self._leave_line, request)
        self._line.append(request)
        if len(self._line) == 1:
            self._advance()

    def _reset(self) -> None:
        self._line.append(None)
        if len(self._line) == 1:
            self._advance()

    def _advance(self) -> None:
        while self._line and self._line[0] is None:
            self._state = self._service.source.graph.state
            self._line.popleft()
        if self._line and (request := self._line[0]):
            request.inputs += tuple(self._state)
            request.on_retire.insert(0, self._keep_state)
            self._service.dispatch(request)

    def _keep_state(self, request: Request) -> None:
        if request.failure is None:
            self._state = request.outputs[len(self.outputs) :]
        self._line.popleft()
        self._advance()

    def _leave_line(self, request: Request) -> None:
        self._line.remove(request)
        request.retire(request.error)

    def _result(self, request: Request) -> Outputs:
        if request.error is not None:
            # A copy, since a traceback on the request's own would tie the two, and the caller's arrays, in a cycle.
            raise copy_error(request.error)
        return self._interface.name(request.outputs[: len(self.outputs)])
