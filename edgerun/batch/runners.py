"""What runs the jobs, and the runner that is this machine."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Protocol

from edgerun.actors.concurrency import bare_nursery
from edgerun.actors.limits import recordings_in_flight
from edgerun.batch.spec import BatchSpec
from edgerun.batch.worker import Outcome, RecordingJob, Worker, open_worker

Report = Callable[[Outcome], Awaitable[None]]


class Runner(Protocol):
    """Something that runs jobs, and reports each one's outcome."""

    @property
    def frames(self) -> int:
        """How many have been processed so far."""

    async def run(self, jobs: Iterator[RecordingJob], report: Report) -> None: ...


class ThisMachine:
    """Runs the jobs in this process."""

    def __init__(self, spec: BatchSpec) -> None:
        self._spec = spec
        self._worker: Worker | None = None

    @property
    def frames(self) -> int:
        return self._worker.frames if self._worker else 0

    async def run(self, jobs: Iterator[RecordingJob], report: Report) -> None:
        async def work_through(worker: Worker) -> None:
            for job in jobs:
                await report(await worker.run(job))

        async with open_worker(self._spec) as self._worker, bare_nursery() as nursery:
            for _ in range(recordings_in_flight()):
                nursery.start_soon(work_through, self._worker)
