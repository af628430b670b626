"""The actor that runs one stage of a plan, the messages that it reads, and the jobs that it gives its device."""

import bisect
import math
import time
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Protocol

import trio

from edgerun.actors.inbox import Inbox
from edgerun.actors.limits import jobs_to_keep_busy
from edgerun.actors.request import PRIORITIES, Request
from edgerun.backends import Control
from edgerun.network.plan import Plan


class Device(Protocol):
    """The workers of one backend, which every network shares."""

    @property
    def workers(self) -> int: ...

    def submit(self, job: "Job") -> None:
        """Call `job.run` until it returns True, raises or is given up. Then call `job.finish` on the event loop."""

    def cancel(self, job: "Job") -> None:
        """Give the job up as soon as that is safe. `job.finish` is called all the same."""


class Owner(Protocol):
    """The service that the actors work for."""

    name: str  # For messages. A reload may change it at any time.
    number: int  # Tells it from every other service, and never changes.
    shares_cores: bool  # Whether the device decides how many cores each request gets.

    def observe(self, request: Request) -> None:
        """Called on the worker that has just made a request's outputs."""

    def retire(self, request: Request, failure: BaseException | None) -> None:
        """Called on the event loop when the actors are done with a request."""


class Arrived(NamedTuple):
    """From the service or the stage before: run this stage of the request."""

    request: Request


class Finished(NamedTuple):
    """From the device: no worker will touch the job again."""

    job: "Job"
    failure: BaseException | None


class MovedOn(NamedTuple):
    """From the next stage: a request that this stage passed on waits no longer, so its slot here is free."""

    rank: int


class Withdrawn(NamedTuple):
    """From the service, to every stage: nobody waits for the request any more."""

    request: Request


Message = Arrived | Finished | MovedOn | Withdrawn


class StageActor:
    """Keeps several requests on its device at once, and passes each on when its stage is done.

    A request needs a *slot* to start, and holds it until the next stage has started it. That bounds the memory between
    stages, and makes a slow stage hold back the one before it. Each priority has slots of its own, so pre-empted work
    never keeps urgent work out.
    """

    def __init__(self, owner: Owner, plan: Plan, index: int, device: Device) -> None:
        self.owner = owner
        self.plan = plan
        self.stage = plan.stages[index]
        self.inbox: Inbox[Message] = Inbox()
        self.previous: Inbox[Message] | None = None
        self.next: Inbox[Message] | None = None
        self._label_suffix = f" stage {index}" if len(plan.stages) > 1 else ""
        self.latest_seconds = 0.0  # How long its latest job took. The device notes this, to share its time fairly.
        self._device = device
        # With one stage there is no memory to bound, and the device may as well see and order every request.
        slots = jobs_to_keep_busy(device.workers) if len(plan.stages) > 1 else math.inf
        self._free_slots = [slots] * len(PRIORITIES)
        self._waiting: list[list[Request]] = [[] for _ in PRIORITIES]  # For a slot.
        self._jobs: dict[Request, Job] = {}  # On the device.

    @property
    def label(self) -> str:
        return self.owner.name + self._label_suffix

    @trio.lowlevel.enable_ki_protection  # A message that is half handled would leave a request that never retires.
    async def run(self) -> None:
        """Serve until the inbox is closed. Cancellation is ignored, since workers may still be using the buffers."""
        with trio.CancelScope(shield=True):
            async for message in self.inbox:
                if isinstance(message, Arrived):
                    self._queue_up(message.request)
                elif isinstance(message, Finished):
                    self._pass_on(message.job.request, message.failure)
                elif isinstance(message, MovedOn):
                    self._free_slots[message.rank] += 1
                else:
                    self._withdraw(message.request)
                self._start_waiting()
                del message  # An idle actor holds nobody's arrays.

    def _queue_up(self, request: Request) -> None:
        bisect.insort(self._waiting[request.rank], request, key=lambda waiting: waiting.order)

    def _start_waiting(self) -> None:
        for rank, waiting in enumerate(self._waiting):
            while waiting and self._free_slots[rank]:
                request = waiting.pop(0)
                self._free_slots[rank] -= 1
                self._release_previous_slot(request)
                self._jobs[request] = Job(self, request)
                self._device.submit(self._jobs[request])

    def _pass_on(self, request: Request, failure: BaseException | None) -> None:
        del self._jobs[request]
        if failure is None and not request.is_wanted:
            failure = request.error
        if failure is None and self.next is not None:
            self.next.put(Arrived(request))
        else:
            self._free_slots[request.rank] += 1
            self.owner.retire(request, failure)

    def _withdraw(self, request: Request) -> None:
        """Drop the request if it is at this stage. One that is on its way here is dropped when its turn comes."""
        if request.must_finish:
            return
        if request in self._jobs:
            self._device.cancel(self._jobs[request])
        elif request in self._waiting[request.rank]:
            self._waiting[request.rank].remove(request)
            self._release_previous_slot(request)
            self.owner.retire(request, request.error)

    def _release_previous_slot(self, request: Request) -> None:
        if self.previous is not None:
            self.previous.put(MovedOn(request.rank))


def connect_actors(owner: Owner, plan: Plan, device_for: Callable[[str], Device]) -> list[StageActor]:
    """Return an actor for each stage of the plan, each of which knows the inboxes of its neighbours."""
    actors = [StageActor(owner, plan, i, device_for(stage.backend)) for i, stage in enumerate(plan.stages)]
    for earlier, later in pairwise(actors):
        earlier.next = later.inbox
        later.previous = earlier.inbox
    return actors


class Job:
    """One stage of one request, as a device sees it. It takes working memory only when it starts."""

    def __init__(self, actor: StageActor, request: Request) -> None:
        self.actor = actor
        self.request = request
        self.control = Control()
        self.seconds = 0.0  # That it has run so far, by the device's clock.

    @property
    def is_paused(self) -> bool:
        """Whether it has been pre-empted, and waits to resume."""
        return self.request.workspace is not None and self.request.workspace.is_paused

    def run(self) -> bool:
        """On a worker: run until the stage is done (True), or until `control.stop` is seen (False)."""
        actor = self.actor
        request = self.request
        start = time.perf_counter()
        if request.workspace is None:
            request.workspace = actor.plan.begin(request.inputs, request.camera)
        is_done = request.workspace.run_stage(actor.stage, self.control)
        request.run_seconds += time.perf_counter() - start
        if is_done and actor.next is None:
            request.outputs = request.workspace.results()
            actor.owner.observe(request)
        return is_done

    def finish(self, failure: BaseException | None) -> None:
        """On the event loop: tell the actor that no worker will touch the job again."""
        self.actor.inbox.put(Finished(self, failure))
