"""What runs the jobs, and the runner that is this machine."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Protocol

from edgerun.actors.concurrency import bare_nursery
from edgerun.batch.spec import BatchSpec
from edgerun.batch.worker import Outcome, RecordingJob, Worker, open_worker
from edgerun.cores import available_cores

Report = Callable[[Outcome], Awaitable[None]]


class Runner(Protocol):
    @property
    def frames(self) -> int:
        """How many have been processed so far."""

    async def run(self, jobs: Iterator[RecordingJob], report: Report) -> None: ...


def recordings_at_once(cores: int) -> int:
    """Each decodes on one core. One more keeps them all busy while a file is being opened or finished."""
    return cores + 1


class ThisMachine:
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
            for _ in range(recordings_at_once(available_cores())):
                nursery.start_soon(work_through, self._worker)
