"""The worker threads of one device.

The event loop calls `submit` and `cancel`. Each worker loops in `_work`: it takes the job that the `RunQueue` puts
first, runs it, and reports it to the event loop. One lock guards all that they share, and no job runs under it.

To *pre-empt* a job is to set its `control.stop`. Its code returns at the next boundary between operators, and its
worker puts it back in the queue, from where any worker resumes it.

On a big.LITTLE board, a worker on a little core gets a job only while all the big ones are busy, and runs it without
helpers. A big worker that falls idle pre-empts it, and takes over.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import trio

from edgerun.actors.concurrency import EventLoop
from edgerun.actors.request import PRIORITIES, late
from edgerun.actors.stage import Job
from edgerun.cores import pin_thread
from edgerun.errors import BackendError, EdgerunError
from edgerun.notices import log
from edgerun.scheduler.run_queue import RunQueue
from edgerun.trace import Lane, Trace

_LARGEST_REPORT = 8  # Jobs. The results of a stream or a file wait for at most this many...
_LONGEST_HOLD = 0.1  # ...and for about this many seconds.
# How long a worker leaves its core to the event loop between an urgent job and a lesser one. Otherwise the urgent
# result may wait for a whole time slice. Delivering it takes about half of this on an x86 server.
_HAND_OVER_SECONDS = 200e-6


class WorkerAffinity(NamedTuple):
    """Where and how one worker runs."""

    cores: frozenset[int] | None = None  # Or anywhere.
    is_little: bool = False
    niceness: int = 0


class _Outcome(NamedTuple):
    """A job that is over, with its failure if it had one."""

    job: Job
    failure: BaseException | None


@dataclass
class _Running:
    """What the pool knows of a job that is on a worker."""

    # Usually the job's own rank. If it was picked on its turn while a more urgent rank waited, it is that rank, which
    # may then not take the turn away.
    preemptible_below_rank: int
    since: float
    on_little_core: bool
    worker: int  # The thread's identity.
    cancelled: bool = False


def _report(outcomes: list[_Outcome]) -> None:
    for job, failure in outcomes:
        job.finish(failure)


class WorkerPool:
    """A worker that finds another job waiting goes straight on, without waiting for the event loop."""

    def __init__(
        self, name: str, affinities: Sequence[WorkerAffinity], idle_cores: Callable[[], int], trace: Trace | None
    ) -> None:
        self.name = name
        self.workers = len(affinities)
        self.opened = time.perf_counter()
        self._idle_cores = idle_cores
        self._trace = trace
        self._event_loop = EventLoop()
        self._now = trio.lowlevel.current_clock().current_time

        self._lock = threading.Lock()
        self._queue = RunQueue()
        self._running: dict[Job, _Running] = {}
        self._unfinished: set[Job] = set()  # Every job that is in the queue or on a worker.
        # An idle worker blocks on a lock of its own, which is released to wake it. The latest to sleep is woken first,
        # since its core's caches are the warmest.
        self._sleepers: list[threading.Lock] = []
        self._little_sleepers: list[threading.Lock] = []
        self._busy_seconds = 0.0
        self._closed = False

        self._threads = []
        for i, affinity in enumerate(affinities):
            lane = trace.lane(name, i) if trace else None
            thread = threading.Thread(target=self._work, args=[affinity, lane], name=f"edgerun {name} {i}", daemon=True)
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
        """Queue the job, and wake a big worker for it. Failing that, pre-empt a lesser job or wake a little worker."""
        with self._lock:
            self._unfinished.add(job)
            self._queue.push(job)
            if self._sleepers:
                self._sleepers.pop().release()
            elif not self._preempt_for(job.request.rank):
                self._wake_little_worker()

    def cancel(self, job: Job) -> None:
        """Drop the job if it is waiting, and stop it if it is running and changes no state."""
        with self._lock:
            was_waiting = self._queue.remove(job)
            if was_waiting:
                self._unfinished.remove(job)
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
            for sleepers in (self._sleepers, self._little_sleepers):
                while sleepers:
                    sleepers.pop().release()
        for thread in self._threads:
            thread.join()

    def _preempt_for(self, rank: int) -> bool:
        """Stop the least urgent of the jobs that one of this rank may displace, and return whether there was any.

        One on a big core is preferred. It then goes on on a little core, if one is free.
        """
        candidates = [
            job for job, state in self._running.items() if rank < state.preemptible_below_rank and not job.control.stop
        ]
        on_big_cores = [job for job in candidates if not self._running[job].on_little_core]
        if on_big_cores or self._little_sleepers:
            candidates = on_big_cores
        if candidates:
            least_urgent = max(candidates, key=lambda job: (job.request.rank, job.request.order))
            least_urgent.control.stop = 1
        return bool(candidates)

    def _wake_little_worker(self) -> None:
        if self._little_sleepers:
            self._little_sleepers.pop().release()

    def _recall_from_little_core(self) -> None:
        """Stop the most urgent of the jobs on little cores, so that an idle big worker resumes it."""
        candidates = [job for job, state in self._running.items() if state.on_little_core and not job.control.stop]
        if candidates:
            most_urgent = min(candidates, key=lambda job: (job.request.rank, job.request.order))
            most_urgent.control.stop = 1

    def _work(self, affinity: WorkerAffinity, lane: Lane | None) -> None:
        """The life of a worker thread. It outlives any error, since its callers would otherwise wait for ever."""
        pin_thread(affinity.cores)
        with contextlib.suppress(OSError):  # A sandbox may forbid it.
            os.nice(affinity.niceness)  # On Linux, this affects the calling thread alone.
        unreported: list[_Outcome] = []
        while True:
            try:
                self._serve(affinity, lane, unreported)
                return
            except Exception as error:
                log.exception("a worker of %s has failed, and starts again: %r", self.name, error)
                unreported += self._give_up_jobs(BackendError(f"a worker of {self.name} has failed: {error!r}"))

    def _serve(self, affinity: WorkerAffinity, lane: Lane | None, unreported: list[_Outcome]) -> None:
        """Run jobs until the pool is closed."""
        wake_up = threading.Lock()
        wake_up.acquire()
        while job := self._report_and_take(affinity, unreported, wake_up):
            is_over, failure = self._run(job)
            if self._finish_run(job, is_over, failure, lane):
                unreported.append(_Outcome(job, failure))
            del job, failure  # A sleeping worker holds nobody's memory.

    def _give_up_jobs(self, failure: BackendError) -> list[_Outcome]:
        """Fail every job that no other worker is running, and replace the queue, which may be in disorder."""
        with self._lock:
            self._running = {job: run for job, run in self._running.items() if run.worker != threading.get_ident()}
            given_up = self._unfinished - self._running.keys()
            self._unfinished -= given_up
            self._queue = RunQueue()
        return [_Outcome(job, failure) for job in given_up]

    def _report_and_take(
        self, affinity: WorkerAffinity, unreported: list[_Outcome], wake_up: threading.Lock
    ) -> Job | None:
        """Hand finished jobs to the event loop, and wait for the next job. Return None when the pool is closed.

        The next job is picked before the report is made, since it decides whether the report can wait.
        """
        while True:
            with self._lock:
                job = self._pick_next(affinity)
                if job is None and self._closed:
                    return None
                if job is None and affinity.is_little:
                    self._little_sleepers.append(wake_up)
                elif job is None:
                    self._sleepers.append(wake_up)
                    self._recall_from_little_core()
                must_report = bool(unreported) and not (job and self._report_can_wait(unreported, job))
            if must_report:
                self._event_loop.call_soon(_report, unreported.copy())
                if job is not None and unreported[-1].job.request.rank < job.request.rank:
                    time.sleep(_HAND_OVER_SECONDS)
                unreported.clear()
            if job is not None:
                return job
            wake_up.acquire()

    def _pick_next(self, affinity: WorkerAffinity) -> Job | None:
        """Move the next job from the queue to the running ones. The lock is held."""
        if affinity.is_little and self._sleepers and self._queue:
            self._sleepers.pop().release()
            return None
        if (popped := self._queue.pop()) is None:
            return None
        job, best_rank_waiting = popped
        if self._queue and not self._sleepers:  # Such as the job that this worker was pre-empted from.
            self._wake_little_worker()
        self._running[job] = _Running(best_rank_waiting, time.perf_counter(), affinity.is_little, threading.get_ident())
        job.control.stop = 0
        if affinity.is_little:
            job.control.cores = 1
        else:
            job.control.cores = 1 + self._idle_cores() if job.actor.owner.shares_cores else 0
        return job

    def _report_can_wait(self, unreported: list[_Outcome], following: Job) -> bool:
        """Whether results that nobody is urgently waiting for may go to the event loop later, in one batch.

        A model evicts the interpreter from the core's caches, so the first result of a batch costs the loop several
        times as much as each of the others. Holding results back holds new requests back too, so it takes a long queue.
        """
        job, failure = unreported[-1]
        is_patient = job.request.prefers_throughput and failure is None and job.actor.next is None
        has_work = len(self._queue) > self.workers and len(unreported) < _LARGEST_REPORT
        held_seconds = sum(one.job.seconds for one in unreported) + following.actor.latest_seconds
        return is_patient and has_work and following.request.rank == job.request.rank and held_seconds < _LONGEST_HOLD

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
        except BaseException as error:  # A plug-in may even call sys.exit.
            failure = BackendError(f"{job.actor.label} failed on {self.name}: {error!r}")
            failure.__cause__ = error
            return True, failure

    def _finish_run(self, job: Job, is_over: bool, failure: BaseException | None, lane: Lane | None) -> bool:
        """Account for a run. Queue the job again if it was pre-empted, and else return True: it is to be reported.

        A job that was cancelled half way is reported with no failure. Its actor sees that it is no longer wanted.
        """
        now = time.perf_counter()
        if self._trace and lane:
            details = {"request": job.request.number, "priority": PRIORITIES[job.request.rank], "finished": is_over}
            self._trace.span(lane, job.actor.label, self._running[job].since, now, details)
        with self._lock:
            state = self._running.pop(job)
            self._busy_seconds += now - state.since
            job.seconds += now - state.since
            if is_over and failure is None:
                job.actor.latest_seconds = job.seconds
            was_preempted = not (is_over or state.cancelled)
            if was_preempted:
                self._queue.push(job)
            else:
                self._unfinished.remove(job)
        return not was_preempted
