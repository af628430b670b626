"""The handle through which async programs use a loaded network."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

import numpy as np
import trio

from edgerun.actors.request import Request, check_timeout, rank_of
from edgerun.backends import Buffer
from edgerun.network.interface import Inputs, Outputs, TensorSpec
from edgerun.network.stage import Stage
from edgerun.options import Priority
from edgerun.scheduler.session import Session
from edgerun.scheduler.stream import may_reuse_items, open_stream


class Network:
    """A model in an engine, made by `Engine.load`."""

    inputs: tuple[TensorSpec, ...]
    """The inputs, in the file's order."""
    outputs: tuple[TensorSpec, ...]
    """The outputs, in the file's order."""

    def __init__(self, session: Session) -> None:
        self.inputs = session.interface.inputs
        self.outputs = session.interface.outputs
        self._session = session
        self._service = session.service

    @property
    def name(self) -> str:
        """Its key in the engine's statistics, and its label in traces."""
        return self._service.name

    @property
    def plan(self) -> tuple[Stage, ...]:
        """Which backend runs which operators."""
        return self._service.stages

    async def infer(self, inputs: Inputs, *, priority: Priority = "medium", timeout: float | None = None) -> Outputs:
        """Run one request. Waits if the queue is full, and raises `DeadlineExceeded` after `timeout` seconds.

        Cancellation and the timeout return at once: queued work is dropped, and running work stops between operators.
        But with state, a request that has begun runs to its end, and updates the state all the same.
        """
        await trio.lowlevel.checkpoint_if_cancelled()
        session, request = await self._new_request(inputs, rank_of(priority), check_timeout(timeout))
        return await session.run(request)

    def stream(
        self,
        frames: Iterable[Inputs] | AsyncIterable[Inputs],
        *,
        priority: Priority = "medium",
        timeout: float | None = None,
    ) -> AbstractAsyncContextManager[AsyncIterator[Outputs]]:
        """Give the results for `frames` in order, with several in flight. Leaving the block cancels the rest."""
        self._session.check_open()
        copy = may_reuse_items(frames)
        rank = rank_of(priority)
        seconds = check_timeout(timeout)

        async def start(inputs: Inputs, nursery: trio.Nursery) -> _PendingRequest:
            session, request = await self._new_request(inputs, rank, seconds, copy)
            request.prefers_throughput = timeout is None
            session.submit(request)
            return _PendingRequest(session, request)

        return open_stream(frames, start, self._service.window())

    def input_buffer(self, key: int | str = 0) -> Buffer:
        """Return memory to fill and pass as that input. A GPU that shares the CPU's memory reads it without a copy."""
        self._session.check_open()
        x = self._service.model.graph.inputs[self._session.interface.position_for_buffer(key)]
        plans = self._service.plans
        return plans[0].allocate(x) if plans else Buffer(np.zeros(x.shape, x.dtype))

    def reset(self) -> None:
        """Go back to the initial state, after the requests that were made so far."""
        self._session.check_open()
        self._session.reset()

    def session(self) -> "Network":
        """Return a handle that shares this network's code, weights and queues, and has a fresh state of its own."""
        self._session.check_open()
        return Network(Session(self._service))

    async def aclose(self) -> None:
        """Finish the requests that were made, or abort them if cancelled. Then unload the network and its sessions.

        On a session, this closes that session alone.
        """
        await self._session.aclose()

    async def _new_request(
        self, inputs: Inputs, rank: int, timeout: float, copy: bool = False
    ) -> tuple[Session, Request]:
        deadline = trio.current_time() + timeout
        session = await self._session.for_inputs(inputs, deadline)
        # A stateful request runs on after its caller has left, and must not see the caller's next use of the array.
        return session, Request(session.interface.accept(inputs, copy or session.is_stateful), rank, deadline)


class _PendingRequest(NamedTuple):
    """A request of a stream, on its way."""

    session: Session
    request: Request

    def is_ready(self) -> bool:
        return self.request.answered.is_set()

    async def wait(self) -> None:
        await self.session.wait(self.request)

    def result(self) -> Outputs:
        return self.session.result(self.request)

    def abandon(self) -> None:
        self.session.service.abandon_if_unanswered(self.request)
