"""What one engine holds: its devices, and a service for each network that is loaded."""

import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from itertools import count
from pathlib import Path

import trio

from edgerun.actors.concurrency import HelperThread, bare_nursery
from edgerun.backends import default_backends
from edgerun.child import Child
from edgerun.errors import BackendError, DeviceLost, EdgerunError
from edgerun.network.model_file import ModelFile
from edgerun.network.plan import Plan
from edgerun.network.planner import Planner
from edgerun.options import EngineOptions
from edgerun.scheduler.devices import Devices, check_workers
from edgerun.scheduler.dumps import make_dump_folder
from edgerun.scheduler.placement import place
from edgerun.scheduler.service import Service
from edgerun.scheduler.session import Session, check_process
from edgerun.scheduler.statistics import Statistics
from edgerun.scheduler.variants import Variants
from edgerun.trace import Trace

log = logging.getLogger("edgerun")

_COMPILER_NICENESS = 10  # So that the networks that are running keep their cores.


@asynccontextmanager
async def open_scheduler(options: EngineOptions) -> AsyncIterator["Scheduler"]:
    """Leaving the block normally finishes the requests that were made. An error aborts them."""
    check_workers(options)
    if options.dump_dir is not None:
        make_dump_folder(options.dump_dir)
    trace = None if options.trace is None else Trace(options.trace)
    devices = Devices(options, trace)
    pid = os.getpid()
    try:
        async with bare_nursery() as nursery:
            scheduler = Scheduler(options, devices, nursery)
            try:
                yield scheduler
            finally:
                scheduler.is_closed = True
            for service in scheduler.services.values():
                service.close()
        devices.report_unused_workers()
    finally:
        if os.getpid() == pid:  # A forked child has no workers to end, and the trace is its parent's.
            devices.close()
            if trace is not None:
                trace.close()


class Scheduler:
    """The inside of an engine: its devices, and a service for each network."""

    def __init__(self, options: EngineOptions, devices: Devices, nursery: trio.Nursery) -> None:
        self.options = options
        self.devices = devices
        self.services: dict[str, Service] = {}
        self.is_closed = False
        self._nursery = nursery
        self._pid = os.getpid()

    def check_open(self) -> None:
        check_process(self._pid)
        if self.is_closed:
            raise BackendError("the engine is closed")

    async def load(self, model: ModelFile, name: str | None) -> Session:
        """Compile a model off the event loop, start its service, and return the session that owns it."""
        return Session(await self._start(model, name or Path(model.name).stem), owns_service=True)

    async def _start(self, model: ModelFile, name: str) -> Service:
        plans = await self._plan(model)
        self.check_open()
        service = Service(self._unused_name(name), model, plans, self.devices, self.options)
        service.variants = Variants(service, self._start, self._nursery)
        self.services[service.name] = service
        self._nursery.start_soon(self._run, service)
        return service

    def statistics(self) -> Statistics:
        check_process(self._pid)
        models = {name: service.counts.freeze() for name, service in self.services.items()}
        return Statistics(models, self.devices.statistics())

    def rename(self, name: str, wanted: str) -> None:
        """List a service under the name that one which it has replaced has left free."""
        if name in self.services and wanted not in self.services:
            service = self.services[wanted] = self.services.pop(name)
            service.name = wanted

    def _unused_name(self, stem: str) -> str:
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name not in self.services)

    async def _run(self, service: Service) -> None:
        async def replan(lost: DeviceLost) -> Sequence[Plan]:
            service.model = _without_backend(service.model, lost)
            others = ", ".join(service.model.options.backends or ())
            log.warning("%s: %s; planning it again on %s", service.name, lost, others)
            try:
                return await self._plan(service.model)
            except EdgerunError:
                raise
            except Exception as error:  # It must end this network alone, and not the engine.
                raise BackendError(f"planning failed: {error!r}") from error

        try:
            await service.run(replan)
        finally:
            del self.services[service.name]

    async def _plan(self, model: ModelFile) -> list[Plan]:
        """Cancellation kills a compiler's process, but waits for whatever is being done in this one."""
        child = Child(_COMPILER_NICENESS)
        cache = model.open_cache()
        if self.services:  # Starting a process takes a good part of a second, which is wasted if nothing is held up.
            cache.call = child.call

        def work() -> list[Plan]:
            with closing(child):
                plans, _ = place(Planner(model, cache), self.options)
            return plans

        async with HelperThread("compile") as thread:
            try:
                return await thread.call(work)
            finally:
                child.interrupt()


def _without_backend(model: ModelFile, lost: DeviceLost) -> ModelFile:
    """Return the model with options that leave the lost device out, or raise the loss if no other is listed."""
    listed = model.options.backends or default_backends()
    others = tuple(name for name in listed if name != lost.backend)
    if not others:
        raise lost
    forced = () if listed[0] == lost.backend else model.options.force_unsupported  # It applies to the first backend.
    # By preference, since requests are waiting and any other placement would first measure.
    return model.with_options(backends=others, force_unsupported=forced, placement="preference")
