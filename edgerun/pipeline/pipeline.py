"""One source through its steps to its sinks, with several frames in flight."""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.errors import BackendError, EdgerunError
from edgerun.pipeline.config.schema import PipelineConfig
from edgerun.pipeline.config.where import Where
from edgerun.pipeline.frame import Frame, Item, Record
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.outlet import Outlet
from edgerun.pipeline.records import listed
from edgerun.pipeline.sinks.base import SINKS, Feed
from edgerun.pipeline.sources.reader import Reader
from edgerun.pipeline.steps.base import STEPS, Step, Surroundings

_RECENT = 100  # Frames, over which rate and latency are given.


@dataclass
class Timing:
    calls: int = 0
    seconds: float = 0.0


class _Turnstile:
    """Lets frames through one at a time, by their numbers."""

    def __init__(self) -> None:
        self._next = 0
        self._waiting: dict[int, trio.Event] = {}

    async def wait(self, number: int) -> None:
        if number != self._next:
            await self._waiting.setdefault(number, trio.Event()).wait()

    def advance(self) -> None:
        self._next += 1
        if self._next in self._waiting:
            self._waiting.pop(self._next).set()


class Pipeline:
    """Building it checks its source, steps and sinks, and touches nothing."""

    def __init__(self, name: str, config: PipelineConfig, where: Where, models: Mapping[str, DeployedModel]) -> None:
        self.name = name
        self.steps: list[Step] = []
        for i, step in enumerate(config.steps):
            self.steps.append(STEPS.build(step, Surroundings(where / "steps" / i, models, self.steps)))
        with (where / "source" / "uri").blamed():
            self.reader = Reader(name, config.source)
        for i, sink in enumerate(config.sinks):
            if sink.emit == "events" and not any(step.makes_events for step in self.steps):
                raise (where / "sinks" / i / "emit").error("no step makes events; they need `track` and then `zones`")
        feeds = (Feed(where / "sinks" / i, name, self.reader.source.live) for i in range(len(config.sinks)))
        self.outlets = [Outlet(SINKS.build(sink, feed)) for sink, feed in zip(config.sinks, feeds, strict=True)]

        self.frames = self.objects = 0
        self.timings = [Timing() for _ in self.steps]
        self.recent: deque[tuple[float, float]] = deque(maxlen=_RECENT)  # When each frame was done, and its age then.
        self.latest: Item | None = None
        self.failure: EdgerunError | None = None
        self.started, self.ended = time.monotonic(), 0.0
        self._turnstiles = [_Turnstile() if step.ordered else None for step in self.steps]
        self._exit, self._failed_at = _Turnstile(), -1

    @property
    def state(self) -> Literal["starting", "running", "reconnecting", "finished", "failed"]:
        if self.failure or self.ended:
            return "failed" if self.failure else "finished"
        return "reconnecting" if self.reader.problem else "running" if self.frames else "starting"

    @property
    def fps(self) -> float:
        """Of late; it falls while no frames come."""
        if self.state == "reconnecting":
            return 0.0
        span = (self.ended or time.monotonic()) - self.recent[0][0] if len(self.recent) > 1 else 0
        return (len(self.recent) - 1) / span if span else 0.0

    async def run(self, cores: int, publish: Callable[[Record, bool], Awaitable[None]]) -> None:
        """Until the source ends or is stopped. A fault in a step ends only this pipeline; one in a sink is raised."""
        self.started = time.monotonic()
        self.reader.start()
        try:
            async with bare_nursery() as sinks:
                for outlet in self.outlets:
                    sinks.start_soon(outlet.run)
                try:
                    # More frames in flight fill the machine better, but a camera's grow old in the queues.
                    await self._pump(trio.Semaphore(cores if self.reader.drops else 2 * cores + 1), publish)
                finally:
                    for outlet in self.outlets:
                        outlet.finish()
        finally:
            self.ended = time.monotonic()
            self.reader.stop()
            with trio.CancelScope(shield=True):
                await self.reader.join()

    async def _pump(self, room: trio.Semaphore, publish: Callable[[Record, bool], Awaitable[None]]) -> None:
        async def process(item: Item, number: int) -> None:
            await self._apply_steps(item, number)
            await self._exit.wait(number)
            if not 0 <= self._failed_at <= number:
                await self._deliver(item, publish)
            self._exit.advance()
            room.release()

        number = 0
        async with bare_nursery() as nursery:
            while True:
                await room.acquire()  # Before taking a frame, so that a camera's is the newest when work on it starts.
                try:
                    taken = await self.reader.next()
                except Exception as error:
                    self._fail(number, f"frame {number}", error)
                    break
                if taken is None:
                    break
                frame, dropped = taken
                nursery.start_soon(process, Item(frame, self._record(frame, number, dropped)), number)
                number += 1

    def _record(self, frame: Frame, number: int, dropped: int) -> Record:
        record = {"pipeline": self.name, "frame": number, "time": round(frame.time, 3)}
        record |= {"media_time": round(frame.media_time, 6), "width": frame.width, "height": frame.height}
        optional = {"dropped": dropped, "path": frame.path}
        return record | {key: value for key, value in optional.items() if value} | {"objects": [], "results": {}}

    async def _apply_steps(self, item: Item, number: int) -> None:
        for step, turnstile, timing in zip(self.steps, self._turnstiles, self.timings, strict=True):
            if turnstile is not None:
                await turnstile.wait(number)
            if number % step.every or (step.when and step.when not in item.found) or 0 <= self._failed_at <= number:
                item.unwritten.add(step.marks or step.name)
                step.skip(item)
            else:
                start = time.perf_counter()
                try:
                    if await step.process(item):
                        item.found.add(step.name)
                except Exception as error:
                    self._fail(number, f"step {step.name!r}, frame {number}", error)
                timing.calls, timing.seconds = timing.calls + 1, timing.seconds + time.perf_counter() - start
            if turnstile is not None:
                turnstile.advance()

    async def _deliver(self, item: Item, publish: Callable[[Record, bool], Awaitable[None]]) -> None:
        now = time.monotonic()
        self.recent.append((now, now - item.frame.arrival))
        self.frames, self.latest = self.frames + 1, item
        self.objects += len(listed(item.record, "objects"))
        for outlet in self.outlets:
            outlet.offer(item, self.reader.drops)
        await publish(item.record, self.reader.drops)
        if not self.reader.drops:
            for outlet in self.outlets:
                await outlet.wait_for_room()

    def _fail(self, number: int, place: str, error: Exception) -> None:
        """The frames before this one still reach the sinks."""
        if self._failed_at < 0 or number < self._failed_at:
            problem = str(error) if isinstance(error, EdgerunError) else repr(error)
            self._failed_at, self.failure = number, BackendError(f"pipeline {self.name!r}, {place}: {problem}")
            self.failure.__cause__ = error
            self.reader.stop()
