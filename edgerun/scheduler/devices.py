"""An engine's devices: a pool of workers for each backend that is in use."""

import time

from edgerun.backends import BACKEND_NAMES, check_backend_name
from edgerun.cores import Topology, available_cores, big_cores, topology
from edgerun.notices import log
from edgerun.options import EngineOptions
from edgerun.scheduler.pool import WorkerAffinity, WorkerPool
from edgerun.scheduler.statistics import DeviceStatistics
from edgerun.trace import Trace

_CPU_BACKENDS = ("CpuAcc", "CpuRef")
_MOST_NUMPY_WORKERS = 2  # NumPy holds the GIL much of the time, so more would only wait for each other.
_LITTLE_WORKER_NICENESS = 5  # Beyond that of the others. The threads that decode video then get the little cores first.


def worker_count(options: EngineOptions, backend: str) -> int:
    """Return the number of workers that the options ask for, or else the default. A GPU runs one thing at a time."""
    defaults = {"CpuAcc": available_cores(), "CpuRef": min(available_cores(), _MOST_NUMPY_WORKERS)}
    return (defaults | options.workers).get(backend, 1)


def check_workers(options: EngineOptions) -> None:
    """Refuse a built-in backend's name that is cut short. Any other may be a plug-in's, which a model brings later."""
    for backend in options.workers:
        if any(name.casefold().startswith(backend.casefold()) for name in BACKEND_NAMES):
            check_backend_name(backend)


def _cpu_affinity(cores: Topology, worker: int, niceness: int) -> WorkerAffinity:
    is_little = cores.is_little(worker)
    return WorkerAffinity(cores.cores_for(worker), is_little, niceness + (_LITTLE_WORKER_NICENESS if is_little else 0))


class Devices:
    """The pool of workers of each backend that is in use."""

    def __init__(self, options: EngineOptions, trace: Trace | None = None) -> None:
        self._options = options
        self._trace = trace
        self._big_cores = big_cores()
        self._pools: dict[str, WorkerPool] = {}

    def pool(self, backend: str) -> WorkerPool:
        """Return the backend's pool, which is started on first use."""
        if backend not in self._pools:
            workers = worker_count(self._options, backend)
            if backend in _CPU_BACKENDS:
                affinities = [_cpu_affinity(topology(), i, self._options.niceness or 0) for i in range(workers)]
            else:
                affinities = [WorkerAffinity()] * workers
            self._pools[backend] = WorkerPool(backend, affinities, self._idle_cores, self._trace)
        return self._pools[backend]

    def statistics(self) -> dict[str, DeviceStatistics]:
        found = {}
        for backend, pool in self._pools.items():
            busy_seconds = pool.busy_seconds()
            available_seconds = pool.workers * (time.perf_counter() - pool.opened)
            found[backend] = DeviceStatistics(pool.workers, busy_seconds, busy_seconds / available_seconds)
        return found

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def report_unused_workers(self) -> None:
        for backend in self._options.workers.keys() - self._pools.keys() - set(BACKEND_NAMES):
            log.warning("workers: no model has used a backend named %r", backend)

    def _idle_cores(self) -> int:
        """Return how many big cores no job runs on or waits for. Workers call this, and a stale answer will do."""
        jobs = sum(pool.load for backend in _CPU_BACKENDS if (pool := self._pools.get(backend)))
        return max(self._big_cores - jobs, 0)
