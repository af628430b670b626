"""A loaded network inside the engine: its actors, its queue limits, and what happens when a device fails.

A request can wait in four places, in this order:

1. In its session's *line*, if the model has state, until the requests before it are done. Then it is *dispatched*.
2. *Parked* here, while `queue_depth` requests of its priority are under way. Then it is *admitted* to a replica.
3. At each stage's actor, for a *slot*.
4. In the queue of that stage's device, for a worker.
"""

import bisect
import itertools
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.actors.limits import jobs_to_keep_busy
from edgerun.actors.request import PRIORITIES, Request, late
from edgerun.actors.stage import Arrived, StageActor, Withdrawn, connect_actors
from edgerun.errors import BackendError, DeviceLost, EdgerunError
from edgerun.network.model_file import ModelFile
from edgerun.network.plan import Plan
from edgerun.options import EngineOptions
from edgerun.scheduler.devices import Devices
from edgerun.scheduler.dumps import dump
from edgerun.scheduler.statistics import RequestCounts
from edgerun.scheduler.variants import Variants

_SMOOTHING = 0.1  # The weight of the newest request in a replica's running time.
_numbers = itertools.count()

Replan = Callable[[DeviceLost], Awaitable[Sequence[Plan]]]


class Client(Protocol):
    """Where a request came from: see `Session`."""

    def take_back(self, request: Request) -> bool:
        """If the request has not been dispatched yet, see that it never is, and return True. Else return False."""

    def note_retired(self, request: Request, succeeded: bool) -> None: ...


@dataclass(eq=False)
class _Replica:
    """One copy of the network. Only the placement `replicate` makes several."""

    plan: Plan
    actors: list[StageActor]
    seconds: float  # A running estimate for one request.
    requests: int = 0  # That are in it now.


class Service:
    """Answers for every request from `accept` until `retire`. All but `observe` runs on the event loop."""

    variants: Variants  # The scheduler sets this.

    def __init__(
        self, name: str, model: ModelFile, plans: Sequence[Plan], devices: Devices, options: EngineOptions
    ) -> None:
        self.name = name
        self.number = next(_numbers)
        self.model = model
        self.shares_cores = not model.options.threads
        self.counts = RequestCounts()
        self.refusal: str | None = None  # Why it takes no more requests.
        self.stopped = trio.Event()
        self._devices = devices
        self._options = options
        self._lost: DeviceLost | None = None
        self._has_lost_an_actor = False
        self._changed = trio.Event()  # Wakes `run`, which waits for a closing or a failure to play out.

        self._clients: dict[Request, Client] = {}  # Of every request that is not yet retired.
        # For each priority: the requests in a replica, which `queue_depth` bounds, and those that wait for room.
        self._admitted: list[dict[Request, _Replica]] = [{} for _ in PRIORITIES]
        self._parked: list[list[Request]] = [[] for _ in PRIORITIES]
        self._use(plans)

    @property
    def plans(self) -> list[Plan]:
        """One for each replica. There are none after the service has stopped, or while it replaces a lost device."""
        return [replica.plan for replica in self._replicas]

    def window(self) -> int:
        """Return how many requests a stream must have in flight to keep every worker busy."""
        jobs = sum(jobs_to_keep_busy(self._devices.pool(stage.backend).workers) for stage in self.stages)
        if len(self._replicas) > 1:
            # Results leave in order, so the fast replicas must be able to run ahead of the slowest, even if it is late.
            seconds = [replica.seconds for replica in self._replicas]
            jobs = math.ceil(jobs * (1 + max(seconds) / min(seconds)))
        return min(max(jobs, 2), self._options.queue_depth)

    # A request's life.

    def accept(self, request: Request, client: Client) -> None:
        """Answer for the request from now on. It runs once it is given to `dispatch`."""
        self._clients[request] = client

    def dispatch(self, request: Request) -> None:
        """Send the request to its first stage, or park it until there is room."""
        if self._has_room(request.rank):
            self._admit(request)
        else:
            bisect.insort(self._parked[request.rank], request, key=lambda parked: parked.order)

    @trio.lowlevel.enable_ki_protection
    def abandon_if_unanswered(self, request: Request, error: BaseException | None = None) -> None:
        """Answer the request now with `error`, or else as late.

        Work that is queued is dropped, and work that is running stops between operators.
        """
        if request.answered.is_set():
            return
        self._answer(request, error or late())
        if (replica := self._admitted[request.rank].get(request)) is not None:
            for actor in replica.actors:
                actor.inbox.put(Withdrawn(request))
            return
        if not self._clients[request].take_back(request):  # It was dispatched but not admitted, so it is parked.
            self._parked[request.rank].remove(request)
        self.retire(request, request.error)

    def observe(self, request: Request) -> None:
        if self._options.dump_dir is not None:
            dump(request, self.name, self._options.dump_dir)

    def retire(self, request: Request, failure: BaseException | None) -> None:
        """Answer the request unless that is done, reuse its memory, and let the next one in."""
        if not request.answered.is_set():
            self._answer(request, failure or (late() if trio.current_time() > request.deadline else None))
        if (replica := self._admitted[request.rank].pop(request, None)) is not None:
            replica.requests -= 1
            if failure is None:
                # One stall must not shut a replica out, since only its own requests can correct the estimate.
                replica.seconds += _SMOOTHING * (min(request.run_seconds, 2 * replica.seconds) - replica.seconds)
            if request.workspace is not None:
                replica.plan.end(request.workspace)
        request.workspace = None
        request.inputs = ()

        if isinstance(failure, DeviceLost) and self._lost is None:
            self._lost = failure
        if self.refusal is not None or self._lost is not None:
            self._changed.set()
        self._admit_parked(request.rank)
        self._clients.pop(request).note_retired(request, succeeded=failure is None)

    def _answer(self, request: Request, error: BaseException | None) -> None:
        request.error = error
        request.answered.set()
        self.counts.count(error, time.perf_counter() - request.created, request.run_seconds)

    def _has_room(self, rank: int) -> bool:
        is_running = bool(self._replicas) and self._lost is None
        return is_running and len(self._admitted[rank]) < self._options.queue_depth

    def _admit_parked(self, rank: int) -> None:
        while self._parked[rank] and self._has_room(rank):
            self._admit(self._parked[rank].pop(0))

    def _admit(self, request: Request) -> None:
        replica = self._replicas[0] if len(self._replicas) == 1 else min(self._replicas, key=self._seconds_to_finish)
        self._admitted[request.rank][request] = replica
        replica.requests += 1
        if replica.actors:
            replica.actors[0].inbox.put(Arrived(request))
        else:  # Every operator was folded at load, so there is nothing for a worker to do.
            self.retire(request, self._run_without_stages(replica.plan, request))

    def _run_without_stages(self, plan: Plan, request: Request) -> BackendError | None:
        try:
            request.outputs = plan.run(request.inputs)
            self.observe(request)
        except Exception as error:
            return BackendError(f"{self.name} failed: {error!r}")
        return None

    def _seconds_to_finish(self, replica: _Replica) -> float:
        """Estimate when the replica would finish one more request."""
        largest_stage = max(replica.plan.stages, key=lambda stage: len(stage.graph.nodes))
        rounds = replica.requests // self._devices.pool(largest_stage.backend).workers + 1
        return rounds * replica.seconds

    # The service's own life.

    async def run(self, replan: Replan | None = None) -> None:
        """Serve until closed and drained. Cancellation aborts, but still waits for the workers to let go.

        If a device is lost, the requests that were on it fail. Others wait while `replan` makes plans without it.
        """
        try:
            await self._run_actors()
            while self._lost is not None and (self._clients or not self.refusal):
                if replan is None:
                    raise self._lost
                self._use(await replan(self._lost))
                await self._run_actors()
        except EdgerunError as error:
            self.abort(f"{self.name} has no backend left: {error}")
        finally:
            self.abort()
            self.stopped.set()

    def close(self) -> None:
        """Take no more requests, and stop once those that were taken are done."""
        self.refusal = self.refusal or f"{self.name} is closed"
        self._changed.set()

    def abort(self, reason: str | None = None) -> None:
        """Close, and fail every request."""
        self.refusal = reason or self.refusal
        self.close()
        # The newest go first, so that no request makes room for another to start.
        for request in sorted(self._clients, key=lambda request: request.number, reverse=True):
            self.abandon_if_unanswered(request, BackendError(self.refusal))

    def _use(self, plans: Sequence[Plan]) -> None:
        self._replicas: list[_Replica] = [
            _Replica(plan, connect_actors(self, plan, self._devices.pool), plan.measured_seconds) for plan in plans
        ]
        self.stages = tuple(stage.description for plan in plans for stage in plan.stages)
        self._lost = None
        for rank in range(len(PRIORITIES)):
            self._admit_parked(rank)

    async def _run_actors(self) -> None:
        """Run them until the service is closed and drained, or until a device is lost."""
        actors = [actor for replica in self._replicas for actor in replica.actors]
        async with bare_nursery() as nursery:
            for actor in actors:
                nursery.start_soon(self._run_actor, actor)
            try:
                await self._until(lambda: self._lost is not None or (self.refusal is not None and not self._clients))
            except BaseException:
                self.abort()
                raise
            finally:
                self._replicas = []
                with trio.CancelScope(shield=True):
                    await self._until(lambda: self._has_lost_an_actor or not any(self._admitted))
                for actor in actors:
                    actor.inbox.close()

    async def _run_actor(self, actor: StageActor) -> None:
        """An actor raises only through a fault in edgerun. Its requests then never retire, so none waits for that."""
        try:
            await actor.run()
        except BaseException as error:
            if isinstance(error, Exception):
                self.refusal = f"{self.name} has failed: {error!r}"
            self._has_lost_an_actor = True
            self._changed.set()
            raise

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed = trio.Event()
            await self._changed.wait()
