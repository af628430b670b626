"""The worker threads of one device."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import trio

from edgerun.actors.request import PRIORITIES, late
from edgerun.actors.stage import Job
from edgerun.errors import BackendError, EdgerunError
from edgerun.scheduler.run_queue import RunQueue
from edgerun.trace import Lane, Trace

_LARGEST_BATCH = 8
_Outcome = tuple[Job, BaseException | None]


def _finish(outcomes: list[_Outcome]) -> None:
    for job, failure in outcomes:
        job.finish(failure)


@dataclass
class _Running:
    shield: int  # Only a rank above this may pre-empt it.
    since: float
    cancelled: bool = False


class WorkerPool:
    """A worker that finds another job waiting goes straight on, without a word to the event loop."""

    def __init__(
        self, name: str, workers: int, idle_cores: Callable[[], int], trace: Trace | None, niceness: int = 0
    ) -> None:
        self.name, self.workers = name, workers
        self._idle_cores, self._trace, self._niceness = idle_cores, trace, niceness
        self._token, self._now = trio.lowlevel.current_trio_token(), trio.lowlevel.current_clock().current_time
        self._lock = threading.Lock()
        self._queue = RunQueue()
        self._running: dict[Job, _Running] = {}
        self._sleepers: list[threading.Lock] = []  # Each is held, and its worker waits to acquire it.
        self._closed = False
        self._busy_seconds, self.opened = 0.0, time.perf_counter()
        lanes = [trace.lane(name, i) if trace else None for i in range(workers)]
        self._threads = [
            threading.Thread(target=self._work, args=[lane], name=f"edgerun {name} {i}", daemon=True)
            for i, lane in enumerate(lanes)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def load(self) -> int:
        """Jobs running or waiting."""
        return len(self._running) + len(self._queue)

    def busy_seconds(self) -> float:
        with self._lock:
            return self._busy_seconds + sum(time.perf_counter() - state.since for state in self._running.values())

    def submit(self, job: Job) -> None:
        with self._lock:
            self._queue.push(job)
            if self._sleepers:
                self._sleepers.pop().release()
            else:
                self._preempt(job.request.rank)

    def cancel(self, job: Job) -> None:
        with self._lock:
            waiting = self._queue.remove(job)
            if job in self._running and not job.request.must_finish:
                self._running[job].cancelled = True
                job.control.stop = 1
        if waiting:
            job.finish(job.request.error)

    def close(self) -> None:
        """Once every job has finished."""
        with self._lock:
            self._closed = True
            while self._sleepers:
                self._sleepers.pop().release()
        for thread in self._threads:
            thread.join()

    def _preempt(self, rank: int) -> None:
        victims = [job for job, state in self._running.items() if state.shield > rank and not job.control.stop]
        if victims:
            max(victims, key=lambda job: (job.request.rank, job.request.order)).control.stop = 1

    def _work(self, lane: Lane | None) -> None:
        if self._niceness:
            os.nice(self._niceness)  # Which on Linux is the calling thread's alone.
        alarm = threading.Lock()
        alarm.acquire()
        finished: list[_Outcome] = []
        while job := self._take(alarm, finished):
            done, failure = self._run(job)
            stop = time.perf_counter()
            with self._lock:
                state = self._running.pop(job)
                self._busy_seconds += stop - state.since
                job.seconds += stop - state.since
                if done and failure is None:
                    job.stage.seconds = job.seconds
                if not (done or state.cancelled):
                    self._queue.push(job)
            if self._trace and lane:
                details = {"request": job.request.number, "priority": PRIORITIES[job.request.rank], "finished": done}
                self._trace.span(lane, job.stage.label, state.since, stop, details)
            if done or state.cancelled:
                finished.append((job, failure))
            del job, failure  # A sleeping worker holds nobody's memory.

    def _take(self, alarm: threading.Lock, finished: list[_Outcome]) -> Job | None:
        """Wait for the next job, and hand the finished ones to the event loop."""
        while True:
            with self._lock:
                job = self._next()
                if job is None and self._closed:
                    return None
                if job is None:
                    self._sleepers.append(alarm)
                reports = finished and not (job and self._may_hold(finished, job))
            if reports:
                self._token.run_sync_soon(_finish, finished.copy())
                if job is not None and finished[-1][0].request.rank < job.request.rank:
                    os.sched_yield()  # Or the event loop may wait a whole time slice behind the lesser job.
                finished.clear()
            if job is not None:
                return job
            alarm.acquire()

    def _next(self) -> Job | None:
        if (popped := self._queue.pop()) is None:
            return None
        job, shield = popped
        self._running[job] = _Running(shield, time.perf_counter())
        job.control.stop = 0
        if job.stage.shares_cores:
            job.control.cores = 1 + self._idle_cores()
        return job

    def _may_hold(self, finished: list[_Outcome], following: Job) -> bool:
        """Waking the event loop takes a busy core up to half a millisecond, so a deep stream reports in batches."""
        job, failure = finished[-1]
        steady = job.request.patient and failure is None and job.stage is following.stage and job.stage.end is not None
        return steady and len(finished) < min(len(self._queue) // (2 * self.workers), _LARGEST_BATCH)

    def _run(self, job: Job) -> tuple[bool, BaseException | None]:
        request = job.request
        if self._now() > request.deadline and not (request.must_finish and request.workspace is not None):
            return True, late()
        try:
            return job.run(), None
        except EdgerunError as error:
            return True, error.with_traceback(None)  # Its frames would tie the job, and its memory, in a cycle.
        except Exception as error:
            failure = BackendError(f"{job.stage.label} failed on {self.name}: {error!r}")
            failure.__cause__ = error
            return True, failure
