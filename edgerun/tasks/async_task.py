"""A task in a trio engine."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager
from functools import partial

import trio

from edgerun.actors.limits import pictures_in_flight
from edgerun.actors.request import check_timeout, rank_of
from edgerun.options import Priority
from edgerun.scheduler.network import Network
from edgerun.scheduler.stream import may_reuse_items, open_stream
from edgerun.tasks.feeder import Feeder
from edgerun.tasks.pending import Backlog, PendingResult
from edgerun.tasks.result import Result
from edgerun.tasks.sound_feeder import SoundFeeder
from edgerun.vision.pictures.given_picture import Color, PictureLike


class AsyncTask:
    """A model that takes pictures in an engine, made by `Engine.load_task`."""

    network: Network
    """The loaded network, with its name, inputs, outputs and plan."""

    def __init__(self, feeder: Feeder | SoundFeeder) -> None:
        self.network = feeder.network
        self._backlog = Backlog(feeder)

    @trio.lowlevel.enable_ki_protection  # A picture that took its turn and never ran would hold up the rest.
    async def __call__(
        self, picture: PictureLike, *, color: Color = "rgb", priority: Priority = "medium", timeout: float | None = None
    ) -> Result:
        """Run on one picture, which is what `Task` takes. `priority` and `timeout` are those of `Network.infer`.

        A file or a Pillow image is read first. That is not interrupted, and only then does it take its place in line.
        """
        rank_of(priority)
        pending = await self._enqueue(picture, color, priority, check_timeout(timeout), copy=False)
        await pending.run()
        return pending.result()

    def stream(
        self,
        pictures: Iterable[PictureLike] | AsyncIterable[PictureLike],
        *,
        color: Color = "rgb",
        priority: Priority = "medium",
        timeout: float | None = None,
    ) -> AbstractAsyncContextManager[AsyncIterator[Result]]:
        """Give the results for `pictures` in order, with several in flight. Leaving the block cancels the rest."""
        copy = may_reuse_items(pictures)
        rank_of(priority)
        seconds = check_timeout(timeout)

        async def start(picture: PictureLike, nursery: trio.Nursery) -> PendingResult:
            pending = await self._enqueue(picture, color, priority, seconds, copy)
            nursery.start_soon(pending.run)
            return pending

        return open_stream(pictures, start, pictures_in_flight())

    def session(self) -> "AsyncTask":
        """Return a handle for another camera. It shares this task's code and weights, and has a state of its own."""
        return AsyncTask(self._backlog.feeder.session())

    async def aclose(self) -> None:
        """Finish the pictures that were given, or abort them if cancelled. Then unload the model.

        On a session, this closes that session alone.
        """
        await self._backlog.aclose()

    async def _enqueue(
        self, picture: PictureLike, color: Color, priority: Priority, timeout: float, copy: bool
    ) -> PendingResult:
        deadline = trio.current_time() + timeout
        feeder = self._backlog.feeder
        opening = partial(feeder.open, picture, color, copy)
        opened = await trio.to_thread.run_sync(opening) if feeder.takes_long_to_open(picture) else opening()
        pending = PendingResult(self._backlog, opened, priority, deadline)
        pending.enqueue()
        return pending
