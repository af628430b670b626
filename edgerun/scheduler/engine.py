"""The engine: one pool of workers for each device, shared by every loaded network."""

import operator
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from itertools import count
from pathlib import Path
from typing import Any

import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery, require_trio
from edgerun.backends import check_backend_name
from edgerun.cache import Cache
from edgerun.cores import available_cores
from edgerun.errors import BackendError, ConfigError
from edgerun.network.plan import Planner
from edgerun.network.source import ModelLike, Source, open_source
from edgerun.options import EngineOptions, ModelOptions, from_keywords
from edgerun.scheduler.child import Child
from edgerun.scheduler.network import Network, check_process
from edgerun.scheduler.placement import Placement, place
from edgerun.scheduler.pool import WorkerPool
from edgerun.scheduler.service import Service
from edgerun.scheduler.statistics import DeviceStatistics, Statistics
from edgerun.trace import Trace

_CPU_BACKENDS = ("CpuAcc", "CpuRef")


def worker_counts(options: EngineOptions) -> Callable[[str], int]:
    """A core each for CpuAcc. NumPy holds the interpreter much of the time, and a GPU runs one thing at once."""
    for name in options.workers:
        check_backend_name(name)
    counts = {"CpuAcc": available_cores(), "CpuRef": min(available_cores(), 2)} | options.workers
    return lambda name: counts.get(name, 1)


@asynccontextmanager
async def open_engine(**options: Any) -> AsyncIterator["Engine"]:
    """Run an engine for the length of the block. Leaving normally finishes the requests made; an error aborts them."""
    require_trio("open_engine", "under asyncio, use start_engine")
    engine = Engine(from_keywords(EngineOptions, options))
    try:
        async with bare_nursery() as engine._nursery:
            try:
                yield engine
            finally:
                engine._closed = True
            for service in engine._services.values():
                service.close()
    finally:
        engine._release()


class Engine:
    """Made by `open_engine`."""

    _nursery: trio.Nursery

    def __init__(self, options: EngineOptions) -> None:
        self._options, self._workers, self._cores = options, worker_counts(options), available_cores()
        if options.dump_dir is not None:
            try:
                Path(options.dump_dir).mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise ConfigError(f"dump_dir: cannot make {options.dump_dir}: {error.strerror}") from None
        self._trace = None if options.trace is None else Trace(options.trace)
        self._pools: dict[str, WorkerPool] = {}
        self._services: dict[str, Service] = {}
        self._closed, self._pid = False, os.getpid()

    async def load(self, model: ModelLike, *, name: str | None = None, **options: Any) -> Network:
        """Read and compile a model while the others go on running. `name` defaults to the file's.

        Cancellation kills a compiler's process, but waits for whatever the load is doing in this one.
        """
        self._check_open()
        settings = from_keywords(ModelOptions, options)
        async with HelperThread("load") as thread:
            source = await thread.call(open_source, model, settings)
        return await self._load(source, settings, name)

    async def _load(self, source: Source, settings: ModelOptions, name: str | None) -> Network:
        placement = await self._place(source, settings)
        self._check_open()
        stem = name or Path(source.name).stem
        name = next(free for n in count(1) if (free := stem if n == 1 else f"{stem}-{n}") not in self._services)
        service = Service(name, source, settings, self._options, self._pool, self._place)
        service.start(placement)
        self._services[name] = service
        self._nursery.start_soon(self._run, service)
        return Network(service)

    def statistics(self) -> Statistics:
        """A snapshot for the networks that are loaded, and for each device that any has used."""
        check_process(self._pid)
        devices = {}
        for name, pool in self._pools.items():
            busy = pool.busy_seconds()
            devices[name] = DeviceStatistics(
                pool.workers, busy, busy / pool.workers / (time.perf_counter() - pool.opened)
            )
        return Statistics({name: service.tally.freeze() for name, service in self._services.items()}, devices)

    def _check_open(self) -> None:
        check_process(self._pid)
        if self._closed:
            raise BackendError("the engine is closed")

    async def _run(self, service: Service) -> None:
        try:
            await service.run()
        finally:
            del self._services[service.name]

    async def _place(self, source: Source, options: ModelOptions) -> Placement:
        child = Child()
        # Starting a process takes a good part of a second, which is wasted if nothing is there to be held up.
        cache = Cache(options.cache, options.cached_network, child.call if self._services else operator.call)

        def work() -> Placement:
            with closing(child):
                return place(Planner(source, options, cache), self._workers)

        async with HelperThread("compile") as thread:
            try:
                return await thread.call(work)
            finally:
                child.interrupt()

    def _pool(self, name: str) -> WorkerPool:
        if name not in self._pools:
            niceness = (self._options.niceness or 0) if name in _CPU_BACKENDS else 0
            self._pools[name] = WorkerPool(name, self._workers(name), self._idle_cores, self._trace, niceness)
        return self._pools[name]

    def _idle_cores(self) -> int:
        """Cores that no job runs on or waits for. Workers call this, and an answer a moment old will do."""
        return max(self._cores - sum(pool.load for name in _CPU_BACKENDS if (pool := self._pools.get(name))), 0)

    def _release(self) -> None:
        if os.getpid() == self._pid:
            for pool in self._pools.values():
                pool.close()
            if self._trace is not None:
                self._trace.close()
