"""A deployment on a thread of its own, for programs that use plain threads or asyncio."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from functools import partial

from edgerun.actors.limits import Admission
from edgerun.config.document import Document
from edgerun.deployment.running import Deployment, open_deployment
from edgerun.deployment.status import DeploymentStatus
from edgerun.engine.loop_thread import LoopThread
from edgerun.engine.portal import LoopFuture, Portal
from edgerun.vision.pictures.given_picture import Color, PictureLike, to_picture
from edgerun.vision.records import Record

_MOST_SUBMITTED = 64  # Pictures that wait for their records. Each holds its pixels.


def start_deployment(path: Document) -> LoopThread[Deployment, "ThreadedDeployment"]:
    """Check and start a deployment, given as a file's path or as a dict.

    It runs for the length of a `with` block, or of an `async with` block under asyncio.
    """
    return LoopThread(partial(open_deployment, path), ThreadedDeployment, "deployment", on_leaving=Deployment.stop)


class ThreadedDeployment:
    """A running deployment that any thread may use, made by `start_deployment`. It has the methods of `Deployment`."""

    def __init__(self, loop: Portal[Deployment]) -> None:
        self._loop = loop
        self._deployment = loop.subject
        self._admission = Admission(
            _MOST_SUBMITTED, f"{_MOST_SUBMITTED} pictures are waiting for their records already"
        )

    @property
    def monitor_url(self) -> str | None:
        """The monitor's address, or None if there is no monitor."""
        return self._deployment.monitor_url

    def push(
        self, pipeline: str, picture: PictureLike, *, color: Color = "rgb", media_time: float | None = None
    ) -> Record:
        """Give a picture to a pipeline whose source is `push:`, and wait for its record."""
        self._loop.require_other_thread()
        self._admission.enter(waits=True)
        return self._submit(pipeline, picture, color, media_time).result()

    def submit(
        self, pipeline: str, picture: PictureLike, *, color: Color = "rgb", media_time: float | None = None
    ) -> Future[Record]:
        """Do as `push` does, but return a future at once. With 64 pictures waiting, raise `Overloaded`.

        Under asyncio, await `asyncio.wrap_future(deployment.submit(pipeline, picture))`.
        """
        self._admission.enter()
        return self._submit(pipeline, picture, color, media_time)

    def apply(self, path: Document) -> None:
        """Change to this deployment, and wait until that is done. A faulty one raises, and changes nothing."""
        self._loop.call(partial(self._deployment.apply, path))

    def records(self) -> Iterator[Record]:
        """Yield every pipeline's records, each in frame order, until all have ended. Then raise, if one failed."""

        async def subscribe() -> AsyncIterator[Record]:
            return self._deployment.records()

        async def next_record() -> Record | None:
            return await anext(stream, None)

        stream = self._loop.call(subscribe)
        return iter(partial(self._loop.call, next_record), None)

    def wait(self) -> None:
        """Wait until every pipeline has ended, without reading the records. Then raise, if one failed."""
        self._loop.call(self._deployment.wait)

    def status(self) -> DeploymentStatus:
        """Return each pipeline's state and counts, as they are now."""
        return self._loop.read(self._deployment.status)

    def stop(self) -> None:
        """Take no more frames. Those in flight still reach the sinks."""
        if not self._loop.is_closed:
            self._loop.soon(self._deployment.stop)

    def _submit(self, pipeline: str, picture: PictureLike, color: Color, media_time: float | None) -> Future[Record]:
        """The caller has been admitted. Its place is given back when the pipeline is done with the picture."""
        future: Future[Record] = LoopFuture()

        async def outcome(waiting: Callable[[], Awaitable[Record]]) -> Record:
            try:
                return await waiting()
            finally:
                self._admission.leave()

        def start() -> None:
            """The picture takes its turn here and not in its task, since tasks start in no particular order."""
            try:
                self._loop.start_task(future, partial(outcome, self._deployment._enqueue(pipeline, opened, media_time)))
            except Exception as error:
                self._admission.leave()
                with contextlib.suppress(InvalidStateError):  # The caller has cancelled it.
                    future.set_exception(error)

        try:
            opened = to_picture(picture, color, copy=True)
            self._loop.soon(start)
        except BaseException:
            self._admission.leave()
            raise
        return future
