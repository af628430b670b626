"""The order in which a device serves its jobs. This is pure policy: no threads and no clock."""

import bisect

from edgerun.actors.request import PRIORITIES
from edgerun.actors.stage import Job

_TURNS = (12, 3, 1)  # How many jobs of each priority are served in a round, so that none starves.


class _PriorityLevel:
    """The jobs of one priority. Where deadlines do not decide, the models get equal time, each oldest first."""

    def __init__(self) -> None:
        self.size = 0
        self._jobs: dict[int, list[Job]] = {}  # By the model's number, in order.
        # How many seconds of the device each model has had beyond its share. None is negative: resting earns nothing.
        self._lead: dict[int, float] = {}

    def push(self, job: Job) -> None:
        jobs = self._jobs.setdefault(job.actor.owner.number, [])
        bisect.insort(jobs, job, key=lambda job: (not job.is_paused, job.request.order))
        self.size += 1

    def remove(self, job: Job) -> bool:
        model = job.actor.owner.number
        jobs = self._jobs.get(model, [])
        if job not in jobs:
            return False
        jobs.remove(job)
        self.size -= 1
        if not jobs:
            del self._jobs[model]
        return True

    def pop(self) -> Job:
        job = min([jobs[0] for jobs in self._jobs.values()], key=self._urgency)
        self.remove(job)
        # Measure the leads from the model that is served now, and then charge it for the job. If A's jobs take 8 s and
        # B's take 1 s, serving A puts it 8 ahead, and each of B's next eight jobs takes 1 off that lead.
        served = job.actor.owner.number
        baseline = self._lead.get(served, 0)
        self._lead = {model: lead - baseline for model, lead in self._lead.items() if lead > baseline}
        if not job.is_paused:  # Or else it was charged when it started.
            self._lead[served] = job.actor.latest_seconds
        return job

    def _urgency(self, job: Job) -> tuple[bool, float, float, int]:
        """The least goes first. A pre-empted job resumes before another starts, which bounds the contexts in use."""
        return not job.is_paused, job.request.deadline, self._lead.get(job.actor.owner.number, 0), job.request.number


class RunQueue:
    """Serves the priorities 12:3:1 while all have work, and the earliest deadline first within each.

    Turns count only while a priority stays busy, so a burst of urgent jobs never waits for a lesser one's turn.
    """

    def __init__(self) -> None:
        self._levels = [_PriorityLevel() for _ in PRIORITIES]
        self._turns_left = list(_TURNS)

    def __len__(self) -> int:
        return sum([level.size for level in self._levels])

    def push(self, job: Job) -> None:
        self._levels[job.request.rank].push(job)

    def remove(self, job: Job) -> bool:
        """Take the job out, and return whether it was here."""
        return self._levels[job.request.rank].remove(job)

    def pop(self) -> tuple[Job, int] | None:
        """Return the next job and the most urgent rank that had one waiting, or None if there is no job."""
        best_rank = None
        for rank, level in enumerate(self._levels):
            if not level.size:
                self._turns_left[rank] = _TURNS[rank]
                continue
            if best_rank is None:
                best_rank = rank
            if self._turns_left[rank]:
                self._turns_left[rank] -= 1
                return level.pop(), best_rank
        if best_rank is None:
            return None
        self._turns_left = list(_TURNS)  # Every busy priority has had its turns, so a new round starts.
        return self.pop()
