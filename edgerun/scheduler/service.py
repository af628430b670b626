"""A loaded network inside the engine: its routes, its queue limits, and what happens when a device fails."""

import bisect
import logging
import math
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import numpy as np
import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.actors.request import PRIORITIES, Request
from edgerun.actors.route import Route, depth
from edgerun.actors.stage import Device
from edgerun.backends import default_backends
from edgerun.errors import BackendError, DeadlineExceeded, DeviceLost, EdgerunError
from edgerun.files import replacing
from edgerun.network.plan import Stage
from edgerun.network.source import Source
from edgerun.network.workspace import as_array
from edgerun.notices import Notices
from edgerun.options import EngineOptions, ModelOptions
from edgerun.scheduler.placement import Placement
from edgerun.scheduler.statistics import Tally

log = logging.getLogger("edgerun")

_notices = Notices()
_SMOOTHING = 0.1  # The weight of the newest request in a replica's running time.


class Service:
    """Everything here runs on the event loop."""

    def __init__(
        self,
        name: str,
        source: Source,
        options: ModelOptions,
        engine_options: EngineOptions,
        devices: Callable[[str], Device],
        place: Callable[[Source, ModelOptions], Awaitable[Placement]],
    ) -> None:
        self.name, self.source, self.tally = name, source, Tally()
        self.plan: tuple[Stage, ...] = ()
        self.routes: list[Route] = []
        self.refusal: str | None = None  # Why it takes no more requests.
        self.stopped = trio.Event()
        self._options, self._engine_options, self._devices, self._place = options, engine_options, devices, place
        self._seconds: dict[Route, float] = {}
        self._requests: set[Request] = set()
        self._routed: list[set[Request]] = [set() for _ in PRIORITIES]  # The queues that `queue_depth` bounds.
        self._parked: list[list[Request]] = [[] for _ in PRIORITIES]  # While one is full, or there are no routes.
        self._lost: DeviceLost | None = None
        self._changed = trio.Event()

    def start(self, placement: Placement) -> None:
        """Route requests this way from now on."""
        dump = self._dump if self._engine_options.dump_dir else None
        self.routes = [Route(self.name, chain, self._devices, dump) for chain in placement.chains]
        self.plan = tuple(part.stage for route in self.routes for part in route.chain.parts)
        self._seconds, self._lost = dict(zip(self.routes, placement.latencies, strict=False)), None
        for stage in (stage for route in self.routes for stage in route.stages):
            stage.shares_cores = not self._options.threads
        for rank in range(len(PRIORITIES)):
            self._admit(rank)

    async def run(self) -> None:
        """Serve until closed and drained. Cancellation aborts, but still waits for the workers to let go."""
        try:
            await self._serve()
            while self._lost is not None and (self._requests or not self.refusal):
                self.start(await self._replan(self._lost))
                await self._serve()
        except EdgerunError as error:
            self.abort(f"{self.name} has no backend left: {error}")
        finally:
            self.abort()
            self.stopped.set()

    async def _serve(self) -> None:
        """Run the routes until they have no more use, or their device is lost."""
        routes = self.routes
        async with bare_nursery() as nursery:
            for route in routes:
                nursery.start_soon(_shielded, route.run)
            try:
                await self._until(lambda: self._lost is not None or (self.refusal is not None and not self._requests))
            except BaseException:
                self.abort()
                raise
            finally:
                self.routes, self._seconds = [], {}
                with trio.CancelScope(shield=True):
                    await self._until(lambda: not any(route.outstanding for route in routes))
                for route in routes:
                    route.close()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed = trio.Event()
            await self._changed.wait()

    async def _replan(self, lost: DeviceLost) -> Placement:
        listed = self._options.backends or default_backends()
        if not (others := tuple(name for name in listed if name != lost.backend)):
            raise lost
        log.warning("%s: %s; planning it again on %s", self.name, lost, ", ".join(others))
        forced = () if listed[0] == lost.backend else self._options.force_unsupported
        # By preference, since requests are waiting and any other placement would first measure.
        self._options = msgspec.structs.replace(
            self._options, backends=others, force_unsupported=forced, placement="preference"
        )
        return await self._place(self.source, self._options)

    def close(self) -> None:
        """Take no more requests, and stop once those taken are done."""
        self.refusal = self.refusal or f"{self.name} is closed"
        self._changed.set()

    def abort(self, reason: str | None = None) -> None:
        self.refusal = reason or self.refusal
        self.close()
        for request in sorted(self._requests, key=lambda request: -request.number):  # So none starts its successor.
            request.abandon(BackendError(self.refusal))

    def accept(self, request: Request) -> None:
        """Answer for the request from now on. It runs once it is given to `dispatch`."""
        self._requests.add(request)
        request.on_retire.append(self._retire)

    def dispatch(self, request: Request) -> None:
        if self._has_room(request.rank):
            self._route(request)
        else:
            bisect.insort(self._parked[request.rank], request, key=lambda parked: parked.order)
            request.withdraw = partial(self._unpark, request)

    def window(self) -> int:
        """How many requests a stream must have in flight to keep every worker busy."""
        slots = sum(depth(self._devices(stage.backend)) for stage in self.plan)
        # Results leave in order, so the fast replicas must be able to run ahead of the slowest, even when it is late.
        lead = 1 + max(self._seconds.values(), default=0) / min(self._seconds.values(), default=1)
        return min(max(math.ceil(slots * lead), 2), self._engine_options.queue_depth)

    def _has_room(self, rank: int) -> bool:
        return bool(self.routes) and self._lost is None and len(self._routed[rank]) < self._engine_options.queue_depth

    def _admit(self, rank: int) -> None:
        while self._parked[rank] and self._has_room(rank):
            self._route(self._parked[rank].pop(0))

    def _route(self, request: Request) -> None:
        self._routed[request.rank].add(request)
        route = self.routes[0]
        if len(self.routes) > 1:
            route = min(self.routes, key=self._finish_estimate)
            request.on_retire.append(partial(self._learn, route))
        route.put(request)

    def _finish_estimate(self, route: Route) -> float:
        workers = self._devices(max(route.chain.parts, key=lambda part: len(part.graph.nodes)).stage.backend).workers
        return self._seconds[route] * (route.outstanding // workers + 1)

    def _learn(self, route: Route, request: Request) -> None:
        if request.failure is None and route in self._seconds:
            # One stall must not shut a replica out, since only its requests can correct the estimate.
            seconds = self._seconds[route]
            self._seconds[route] += _SMOOTHING * (min(request.run_seconds, 2 * seconds) - seconds)

    def _unpark(self, request: Request) -> None:
        self._parked[request.rank].remove(request)
        request.retire(request.error)

    def _retire(self, request: Request) -> None:
        self._requests.remove(request)
        self._routed[request.rank].discard(request)
        if request.error is None:
            self.tally.complete(time.perf_counter() - request.created, request.run_seconds)
        elif isinstance(request.error, DeadlineExceeded):
            self.tally.dropped += 1
        else:
            self.tally.failed += 1
        if isinstance(request.failure, DeviceLost) and self._lost is None:
            self._lost = request.failure
        if self.refusal is not None or self._lost is not None:
            self._changed.set()
        self._admit(request.rank)

    def _dump(self, request: Request) -> None:
        assert self._engine_options.dump_dir is not None
        path = Path(self._engine_options.dump_dir, f"{quote(self.name, safe='')}-{request.number:08}.npz")
        arrays: dict[str, Any] = {f"input_{i}": as_array(x) for i, x in enumerate(request.inputs)}
        arrays |= {f"output_{i}": x for i, x in enumerate(request.outputs)}
        try:
            with replacing(path) as file:
                np.savez(file, **arrays)
        except OSError as error:
            problem = f"dump_dir: cannot write {path}: {error.strerror}; requests that cannot be dumped go on"
            _notices.warn(problem, kind=f"{path.parent} {error.errno}")


async def _shielded(run: Callable[[], Awaitable[None]]) -> None:
    """Actors end when their inboxes close, never by cancellation: a stateful request has to reach its last stage."""
    with trio.CancelScope(shield=True):
        await run()
