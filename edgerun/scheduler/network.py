"""The handle through which async programs use a loaded network."""

import os
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager
from functools import partial

import numpy as np
import trio

from edgerun.actors.request import Request, check_timeout, rank_of
from edgerun.backends import Buffer
from edgerun.errors import BackendError, InputError
from edgerun.network.interface import Inputs, Outputs, TensorSpec
from edgerun.network.plan import Stage
from edgerun.options import Priority
from edgerun.scheduler.line import Line
from edgerun.scheduler.service import Service
from edgerun.scheduler.stream import open_stream


def check_process(pid: int) -> None:
    if os.getpid() != pid:
        raise BackendError("this engine belongs to the parent process; after a fork, open a new one")


def _copy_error(error: BaseException) -> BaseException:
    copied = (BackendError if isinstance(error, BackendError) else type(error))(*error.args)
    copied.__cause__ = error.__cause__
    return copied


class Network:
    """A model in an engine, made by `Engine.load`."""

    def __init__(self, service: Service) -> None:
        self.inputs: tuple[TensorSpec, ...] = service.source.interface.inputs
        self.outputs: tuple[TensorSpec, ...] = service.source.interface.outputs
        self._service, self._interface, self._pid = service, service.source.interface, os.getpid()
        state = service.source.graph.state
        self._line = Line(state, service.dispatch) if state else None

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
        await trio.lowlevel.checkpoint_if_cancelled()
        request = self._submit(inputs, rank_of(priority), check_timeout(timeout))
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
        submit = partial(
            self._submit, rank=rank_of(priority), timeout=check_timeout(timeout), copy=copy, patient=timeout is None
        )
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
        return _Session(self._service)

    async def aclose(self) -> None:
        """Finish the requests that were made, or abort them if cancelled. Then unload the network and its sessions.

        On a session, this closes that session alone.
        """
        check_process(self._pid)
        self._service.close()
        try:
            await self._service.stopped.wait()
        finally:
            self._service.abort()

    def _refusal(self) -> str | None:
        """Why it takes no more requests."""
        return self._service.refusal

    def _check_open(self) -> None:
        check_process(self._pid)
        if (refusal := self._refusal()) is not None:
            raise BackendError(refusal)

    def _submit(self, inputs: Inputs, rank: int, timeout: float, copy: bool = False, patient: bool = False) -> Request:
        self._check_open()
        deadline = trio.current_time() + timeout
        # A stateful request runs on after its caller has left, and must not see the caller's next use of the array.
        request = Request(self._interface.accept(inputs, copy or self._line is not None), rank, deadline)
        request.patient = patient
        self._start(request)
        return request

    @trio.lowlevel.enable_ki_protection  # Half done, it would leave a request that never retires.
    def _start(self, request: Request) -> None:
        self._service.accept(request)
        if self._line is None:
            self._service.dispatch(request)
        else:
            self._line.put(request)

    def _reset(self) -> None:
        if self._line is not None:
            self._line.reset()

    def _result(self, request: Request) -> Outputs:
        if request.error is not None:
            # A copy, since a traceback on the request's own would tie the two, and the caller's arrays, in a cycle.
            raise _copy_error(request.error)
        return self._interface.name(request.outputs[: len(self.outputs)])


class _Session(Network):
    """Knows its own requests, so that it can close while the network and its other sessions go on."""

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._requests: dict[Request, None] = {}
        self._closed = False

    async def aclose(self) -> None:
        check_process(self._pid)
        self._closed = True
        try:
            await trio.lowlevel.checkpoint()
            for request in list(self._requests):
                await request.wait()
        finally:
            for request in reversed(list(self._requests)):  # So none starts its successor.
                request.abandon(BackendError(self._refusal()))

    def _refusal(self) -> str | None:
        return f"this session of {self.name} is closed" if self._closed else super()._refusal()

    @trio.lowlevel.enable_ki_protection
    def _start(self, request: Request) -> None:
        self._requests[request] = None
        request.on_retire.append(self._requests.pop)
        super()._start(request)
