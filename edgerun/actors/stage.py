"""The actor that runs one subgraph, and the jobs that it gives its device."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import trio

from edgerun.actors.inbox import Inbox
from edgerun.actors.request import Request
from edgerun.backends import Context, Control
from edgerun.network.plan import Part
from edgerun.network.workspace import Workspace


class Device(Protocol):
    """Workers for one backend, shared by every network."""

    @property
    def workers(self) -> int: ...

    def submit(self, job: "Job") -> None:
        """Call `job.run` until it returns True, raises or is given up, then `job.finish` on the event loop."""

    def cancel(self, job: "Job") -> None:
        """Give the job up as soon as that is safe. It is finished all the same."""


class StageActor:
    """Keeps several requests on its device at once, and passes each on when its stage is done."""

    def __init__(
        self,
        model: str,
        label: str,
        part: Part,
        device: Device,
        slots: float,
        begin: Callable[[Request], Workspace],
        end: Callable[[Request], None] | None,
        forward: Callable[[Request], None],
    ) -> None:
        """`begin` and, for the last stage, `end` run on the worker; `forward` runs on the event loop."""
        self.label, self.part, self.begin, self.end, self.forward = label, part, begin, end, forward
        self.model, self.inbox = model, Inbox(slots)
        self.seconds = 0.0  # How long its latest job took, which the device notes.
        self.idle_contexts: list[Context] = []
        self.shares_cores = False  # Whether the device decides how many cores a request gets.
        self._device = device

    def put(self, request: Request) -> None:
        """One that need not wait goes straight to the device, which spares it a turn of the event loop."""
        if self.inbox.admit_now(request):
            self._start(request)
        else:
            self.inbox.put(request)

    @trio.lowlevel.enable_ki_protection
    async def run(self) -> None:
        async for request in self.inbox:
            self._start(request)
            del request  # An idle actor holds nobody's arrays.

    def _start(self, request: Request) -> None:
        job = Job(self, request)
        request.withdraw = partial(self._device.cancel, job)
        self._device.submit(job)


class Job:
    """One stage of one request. It has a context only from when it starts, so waiting costs no memory."""

    def __init__(self, stage: StageActor, request: Request) -> None:
        self.stage, self.request = stage, request
        self.control = Control()
        self._context: Context | None = None
        self._buffers: tuple[Any, ...] = ()
        self.seconds = 0.0  # That it has run so far, by the device's clock.

    @property
    def started(self) -> bool:
        return self._context is not None

    def run(self) -> bool:
        """On a worker: go on until done (True) or until `control.stop` is seen."""
        stage, request, start = self.stage, self.request, time.perf_counter()
        if self._context is None:
            workspace = request.workspace = request.workspace or stage.begin(request)
            self._buffers = workspace.buffers(stage.part)
            try:
                self._context = stage.idle_contexts.pop()  # The latest used, whose memory may still be in cache.
            except IndexError:
                self._context = stage.part.executable.new_context()
        context, self._context = self._context, None  # One that raises is dropped, in whatever state it is.
        done = context.run(self._buffers, self.control)
        request.run_seconds += time.perf_counter() - start
        if not done:
            self._context = context
            return False
        stage.idle_contexts.append(context)
        if stage.end is not None:
            stage.end(request)
        return True

    def finish(self, failure: BaseException | None) -> None:
        """On the event loop, once no worker will touch the job again."""
        request = self.request
        if self._context is not None:
            self._context.rewind()
            self.stage.idle_contexts.append(self._context)
        if failure is None and (not request.answered.is_set() or request.must_finish):
            self.stage.forward(request)
        else:
            request.retire(failure or request.error)
