"""The order in which a device serves its jobs. Pure policy: no threads and no clock."""

import bisect

from edgerun.actors.request import PRIORITIES
from edgerun.actors.stage import Job

_TURNS = (12, 3, 1)  # In each round, by rank.


class RunQueue:
    """Serves the priorities 12:3:1 while all have work, and the earliest deadline first within each.

    Turns count only while a priority stays busy, so a burst of urgent jobs never waits for a lesser one's turn.
    """

    def __init__(self) -> None:
        self._waiting: list[list[Job]] = [[] for _ in PRIORITIES]
        self._turns = list(_TURNS)

    def __len__(self) -> int:
        return sum(map(len, self._waiting))

    def push(self, job: Job) -> None:
        """A pre-empted job resumes before another of its priority starts, which bounds the contexts in use."""
        bisect.insort(self._waiting[job.request.rank], job, key=lambda job: (not job.started, job.request.order))

    def remove(self, job: Job) -> bool:
        """Say whether it was here."""
        waiting = self._waiting[job.request.rank]
        if found := job in waiting:
            waiting.remove(job)
        return found

    def pop(self) -> tuple[Job, int] | None:
        """The next job, and the best rank that was waiting. Only a rank above that may pre-empt the job."""
        best = None
        for rank, waiting in enumerate(self._waiting):
            if not waiting:
                self._turns[rank] = _TURNS[rank]
                continue
            best = rank if best is None else best
            if self._turns[rank]:
                self._turns[rank] -= 1
                return waiting.pop(0), best
        if best is None:
            return None
        self._turns = list(_TURNS)
        return self.pop()
