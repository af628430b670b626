"""The worker threads of one device.

The event loop calls `submit` and `cancel`. Each worker loops in `_work`: it takes the job that the `RunQueue` puts
first, runs it, and reports it to the event loop. One lock guards all that they share, and no job runs under it.

To *pre-empt* a job is to set its `control.stop`. Its code returns at the next boundary between operators, and its
worker puts it back in the queue, from where any worker resumes it.
"""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import trio

from edgerun.actors.request import PRIORITIES, late
from edgerun.actors.stage import Job, jobs_to_keep_busy
from edgerun.errors import BackendError, EdgerunError
from edgerun.scheduler.run_queue import RunQueue
from edgerun.trace import Lane, Trace

_LARGEST_REPORT = 8  # Jobs. A stream's results wait for at most this many.
# How long a worker leaves its core to the event loop between an urgent job and a lesser one. Otherwise the urgent
# result may wait for a whole time slice. Delivering it takes about half of this on an x86 server.
_HAND_OVER_SECONDS = 200e-6


class _Outcome(NamedTuple):
    job: Job
    failure: BaseException | None


@dataclass
class _Running:
    """What the pool knows of a job that is on a worker."""

    # Usually the job's own rank. If it was picked on its turn while a more urgent rank waited, it is that rank, which
    # may then not take the turn away.
    preemptible_below_rank: int
    since: float
    cancelled: bool = False


def _report(outcomes: list[_Outcome]) -> None:
    for job, failure in outcomes:
        job.finish(failure)


class WorkerPool:
    """A worker that finds another job waiting goes straight on, without waiting for the event loop."""

    def __init__(
        self, name: str, workers: int, idle_cores: Callable[[], int], trace: Trace | None, niceness: int = 0
    ) -> None:
        self.name = name
        self.workers = workers
        self.opened = time.perf_counter()
        self._idle_cores = idle_cores
        self._trace = trace
        self._niceness = niceness
        self._event_loop = trio.lowlevel.current_trio_token()
        self._now = trio.lowlevel.current_clock().current_time

        self._lock = threading.Lock()
        self._queue = RunQueue()
        self._running: dict[Job, _Running] = {}
        # An idle worker blocks on a lock of its own, which is released to wake it. The latest to sleep is woken first,
        # since its core's caches are the warmest.
        self._sleepers: list[threading.Lock] = []
        self._busy_seconds = 0.0
        self._closed = False

        self._threads = []
        for i in range(workers):
            lane = trace.lane(name, i) if trace else None
            thread = threading.Thread(target=self._work, args=[lane], name=f"edgerun {name} {i}", daemon=True)
            self._threads.append(thread)
            thread.start()

    @property
    def load(self) -> int:
        """How many jobs are running or waiting."""
        return len(self._running) + len(self._queue)

    def busy_seconds(self) -> float:
        with self._lock:
            return self._busy_seconds + sum(time.perf_counter() - state.since for state in self._running.values())

    def submit(self, job: Job) -> None:
        """Queue the job, and wake a worker for it. If none is idle, pre-empt a less urgent job."""
        with self._lock:
            self._queue.push(job)
            if self._sleepers:
                self._sleepers.pop().release()
            else:
                self._preempt_for(job.request.rank)

    def cancel(self, job: Job) -> None:
        """Drop the job if it is waiting, and stop it if it is running and changes no state."""
        with self._lock:
            was_waiting = self._queue.remove(job)
            # Not `must_finish`, since a worker may have taken the job and not yet made its workspace.
            if job in self._running and not job.request.changes_state:
                self._running[job].cancelled = True
                job.control.stop = 1
        if was_waiting:
            job.finish(job.request.error)

    def close(self) -> None:
        """End the workers. Every job must have finished."""
        with self._lock:
            self._closed = True
            while self._sleepers:
                self._sleepers.pop().release()
        for thread in self._threads:
            thread.join()

    def _preempt_for(self, rank: int) -> None:
        """Stop the least urgent of the running jobs that a job of this rank may displace."""
        candidates = [
            job for job, state in self._running.items() if rank < state.preemptible_below_rank and not job.control.stop
        ]
        if candidates:
            least_urgent = max(candidates, key=lambda job: (job.request.rank, job.request.order))
            least_urgent.control.stop = 1

    def _work(self, lane: Lane | None) -> None:
        """The life of a worker thread."""
        if self._niceness:
            os.nice(self._niceness)  # On Linux, this affects the calling thread alone.
        wake_up = threading.Lock()
        wake_up.acquire()
        unreported: list[_Outcome] = []
        while job := self._report_and_take(unreported, wake_up):
            is_over, failure = self._run(job)
            if self._finish_run(job, is_over, failure, lane):
                unreported.append(_Outcome(job, failure))
            del job, failure  # A sleeping worker holds nobody's memory.

    def _report_and_take(self, unreported: list[_Outcome], wake_up: threading.Lock) -> Job | None:
        """Hand finished jobs to the event loop, and wait for the next job. Return None when the pool is closed.

        The next job is picked before the report is made, since it decides whether the report can wait.
        """
        while True:
            with self._lock:
                job = self._pick_next()
                if job is None and self._closed:
                    return None
                if job is None:
                    self._sleepers.append(wake_up)
                must_report = bool(unreported) and not (job and self._report_can_wait(unreported, job))
            if must_report:
                self._event_loop.run_sync_soon(_report, unreported.copy())
                if job is not None and unreported[-1].job.request.rank < job.request.rank:
                    time.sleep(_HAND_OVER_SECONDS)
                unreported.clear()
            if job is not None:
                return job
            wake_up.acquire()

    def _pick_next(self) -> Job | None:
        """Move the next job from the queue to the running ones. The lock is held."""
        if (popped := self._queue.pop()) is None:
            return None
        job, best_rank_waiting = popped
        self._running[job] = _Running(best_rank_waiting, time.perf_counter())
        job.control.stop = 0
        if job.actor.owner.shares_cores:
            job.control.cores = 1 + self._idle_cores()
        return job

    def _report_can_wait(self, unreported: list[_Outcome], following: Job) -> bool:
        """Waking the event loop costs a busy core up to half a millisecond, so stream results may go in batches.

        That takes a long queue, as several streams or the fast one of two replicas have.
        """
        job, failure = unreported[-1]
        is_stream_result = job.request.prefers_throughput and failure is None and job.actor.next is None
        # Holding results back holds new requests back too, so a batch is only a fraction of what is queued.
        batch = min(len(self._queue) // jobs_to_keep_busy(self), _LARGEST_REPORT)
        return is_stream_result and following.actor is job.actor and len(unreported) < batch

    def _run(self, job: Job) -> tuple[bool, BaseException | None]:
        """Run the job without the lock. Return whether it is over (not just stopped), and any failure."""
        request = job.request
        if not request.is_wanted:
            return True, request.error
        if self._now() > request.deadline and not request.must_finish:
            return True, late()
        try:
            return job.run(), None
        except EdgerunError as error:
            return True, error.with_traceback(None)  # Its frames would tie the job, and its memory, in a cycle.
        except Exception as error:
            failure = BackendError(f"{job.actor.label} failed on {self.name}: {error!r}")
            failure.__cause__ = error
            return True, failure

    def _finish_run(self, job: Job, is_over: bool, failure: BaseException | None, lane: Lane | None) -> bool:
        """Account for a run. Queue the job again if it was pre-empted, and else return True: it is to be reported.

        A job that was cancelled half way is reported with no failure. Its actor sees that it is no longer wanted.
        """
        now = time.perf_counter()
        with self._lock:
            state = self._running.pop(job)
            self._busy_seconds += now - state.since
            job.seconds += now - state.since
            if is_over and failure is None:
                job.actor.latest_seconds = job.seconds
            was_preempted = not (is_over or state.cancelled)
            if was_preempted:
                self._queue.push(job)
        if self._trace and lane:
            details = {"request": job.request.number, "priority": PRIORITIES[job.request.rank], "finished": is_over}
            self._trace.span(lane, job.actor.label, state.since, now, details)
        return not was_preempted
