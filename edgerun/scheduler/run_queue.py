"""The order in which a device serves its jobs. Pure policy: no threads and no clock."""

import bisect

from edgerun.actors.request import PRIORITIES
from edgerun.actors.stage import Job

_TURNS = (12, 3, 1)  # In each round, by rank.


class _Backlog:
    """The jobs of one priority. Where deadlines do not decide, the models get equal time, each oldest first."""

    def __init__(self) -> None:
        self.size = 0
        self._jobs: dict[str, list[Job]] = {}  # By model.
        self._lead: dict[str, float] = {}  # Seconds that a model has had beyond its share. Resting earns no credit.

    def push(self, job: Job) -> None:
        jobs = self._jobs.setdefault(job.stage.model, [])
        bisect.insort(jobs, job, key=lambda job: (not job.started, job.request.order))
        self.size += 1

    def remove(self, job: Job) -> bool:
        if found := job in (jobs := self._jobs.get(job.stage.model, [])):
            jobs.remove(job)
            self.size -= 1
            if not jobs:
                del self._jobs[job.stage.model]
        return found

    def pop(self) -> Job:
        job = min([jobs[0] for jobs in self._jobs.values()], key=self._place)
        self.remove(job)
        passed = self._lead.get(job.stage.model, 0)
        self._lead = {model: lead - passed for model, lead in self._lead.items() if lead > passed}
        self._lead[job.stage.model] = job.stage.seconds
        return job

    def _place(self, job: Job) -> tuple[bool, float, float, int]:
        """A pre-empted job resumes before another starts, which bounds the contexts in use."""
        return not job.started, job.request.deadline, self._lead.get(job.stage.model, 0), job.request.number


class RunQueue:
    """Serves the priorities 12:3:1 while all have work, and the earliest deadline first within each.

    Turns count only while a priority stays busy, so a burst of urgent jobs never waits for a lesser one's turn.
    """

    def __init__(self) -> None:
        self._waiting = [_Backlog() for _ in PRIORITIES]
        self._turns = list(_TURNS)

    def __len__(self) -> int:
        return sum([waiting.size for waiting in self._waiting])

    def push(self, job: Job) -> None:
        self._waiting[job.request.rank].push(job)

    def remove(self, job: Job) -> bool:
        """Say whether it was here."""
        return self._waiting[job.request.rank].remove(job)

    def pop(self) -> tuple[Job, int] | None:
        """The next job, and the best rank that was waiting. Only a rank above that may pre-empt the job."""
        best = None
        for rank, waiting in enumerate(self._waiting):
            if not waiting.size:
                self._turns[rank] = _TURNS[rank]
                continue
            best = rank if best is None else best
            if self._turns[rank]:
                self._turns[rank] -= 1
                return waiting.pop(), best
        if best is None:
            return None
        self._turns = list(_TURNS)
        return self.pop()
