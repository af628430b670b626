"""The engine for trio programs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from edgerun.actors.concurrency import require_trio
from edgerun.engine.loading import load_feeder, load_session
from edgerun.network.content import ModelLike
from edgerun.network.model_file import ModelFile
from edgerun.options import EngineOptions, from_keywords
from edgerun.scheduler.network import Network
from edgerun.scheduler.scheduler import Scheduler, open_scheduler
from edgerun.scheduler.statistics import Statistics

if TYPE_CHECKING:
    from edgerun.tasks.async_task import AsyncTask


@asynccontextmanager
async def open_engine(**options: Any) -> AsyncIterator["Engine"]:
    """Run an engine for the length of the block. Leaving normally finishes the requests made; an error aborts them."""
    require_trio("open_engine", "under asyncio, use start_engine")
    async with open_scheduler(from_keywords(EngineOptions, options)) as scheduler:
        yield Engine(scheduler)


class Engine:
    """Runs several models at once, on one pool of workers for each device. It is made by `open_engine`."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    async def load(self, model: ModelLike | ModelFile, *, name: str | None = None, **options: Any) -> Network:
        """Read and compile a model while the others go on running. `name` defaults to the file's.

        Cancellation kills a compiler's process, but waits for whatever the load is doing in this one.
        """
        return Network(await load_session(self._scheduler, model, name, options))

    async def load_task(self, model: ModelLike, *, name: str | None = None, **options: Any) -> "AsyncTask":
        """Load a model with its pre- and post-processing. The options are those of `edgerun.load_task`."""
        from edgerun.tasks.async_task import AsyncTask  # A program that passes only tensors does without tasks.

        return AsyncTask(await load_feeder(self._scheduler, model, name, options))

    def statistics(self) -> Statistics:
        """Return a snapshot for the networks that are loaded, and for each device that any has used."""
        return self._scheduler.statistics()
