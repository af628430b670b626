"""The order in which a device serves its jobs. Pure policy: no threads and no clock."""

import bisect

from edgerun.actors.request import PRIORITIES
from edgerun.actors.stage import Job

HIGH, MEDIUM, LOW = range(len(PRIORITIES))
_TURNS = 3  # For each one that the priorities below get.


class RunQueue:
    """Serves the priorities 12:3:1 while all have work, and the earliest deadline first within each.

    Turns count only while a priority stays busy, so an occasional urgent job never waits for a lesser one's turn.
    """

    def __init__(self) -> None:
        self._waiting: list[list[Job]] = [[] for _ in PRIORITIES]
        self._high_turns = self._medium_turns = 0

    def __len__(self) -> int:
        return sum(map(len, self._waiting))

    def push(self, job: Job) -> None:
        bisect.insort(self._waiting[job.request.rank], job, key=lambda waiting: waiting.request.order)

    def remove(self, job: Job) -> bool:
        """Say whether it was here."""
        waiting = self._waiting[job.request.rank]
        if found := job in waiting:
            waiting.remove(job)
        return found

    def pop(self) -> tuple[Job, int] | None:
        """The next job, and the best rank that was waiting. Only a rank above that may pre-empt the job."""
        best = next((rank for rank, waiting in enumerate(self._waiting) if waiting), None)
        if best is None:
            self._high_turns = self._medium_turns = 0
            return None
        return self._waiting[self._whose_turn(best)].pop(0), best

    def _whose_turn(self, best: int) -> int:
        if best == HIGH and self._high_turns < _TURNS:
            self._high_turns += 1
            return HIGH
        self._high_turns = 0
        if best == LOW or (self._medium_turns >= _TURNS and self._waiting[LOW]):
            self._medium_turns = 0
            return LOW
        self._medium_turns += 1
        return MEDIUM if self._waiting[MEDIUM] else self._whose_turn(best)
