"""One source through its steps to its sinks, with several frames in flight."""

import itertools
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.cores import available_cores
from edgerun.errors import BackendError, EdgerunError
from edgerun.options import Options
from edgerun.pipeline.config.where import Where
from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.outlet import Outlet
from edgerun.pipeline.sinks.base import SINKS, SinkConfig, SinkContext
from edgerun.pipeline.sources.base import SourceConfig, open_source
from edgerun.pipeline.sources.reader import Reader
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.pipeline.turnstile import Turnstile
from edgerun.tasks.records import listed, plain_copy

if TYPE_CHECKING:
    AnyStep = StepConfig
    AnySink = SinkConfig
else:
    AnyStep = STEPS.union()
    AnySink = SINKS.union()

log = logging.getLogger("edgerun")

State = Literal["starting", "running", "stalled", "reconnecting", "finished", "failed"]
Publish = Callable[[Item, bool], Awaitable[None]]  # Takes an item, and whether it may be dropped.

_RECENT_FRAMES = 100  # Rate and latency are given over this many.
# Once a pipeline is stopped, its steps have this long for the frames in flight, and its sinks as long again.
STOP_SECONDS = 10.0


class PipelineConfig(Options, frozen=True, kw_only=True):
    source: SourceConfig
    steps: tuple[AnyStep, ...] = ()
    sinks: tuple[AnySink, ...] = ()


@dataclass
class Timing:
    calls: int = 0
    seconds: float = 0.0


class Delivery(NamedTuple):
    time: float  # By the monotonic clock.
    latency: float  # Seconds since the frame arrived.


class _Wait(NamedTuple):
    since: float  # By trio's clock.
    what: str  # The step or sink that has the frame.


class Pipeline:
    """Building it checks its source, steps and sinks, and touches nothing."""

    def __init__(self, name: str, config: PipelineConfig, where: Where, models: Mapping[str, DeployedModel]) -> None:
        self.name = name
        self.steps: list[Step] = []
        for i, step in enumerate(config.steps):
            self.steps.append(STEPS.build(step, StepContext(where / "steps" / i, models, self.steps)))
        self.reader = Reader(name, open_source(config.source, where / "source"))
        self.outlets = [self._build_outlet(sink, where / "sinks" / i) for i, sink in enumerate(config.sinks)]

        self.frames = 0
        self.objects = 0
        self.timings = [Timing() for _ in self.steps]
        self.recent: deque[Delivery] = deque(maxlen=_RECENT_FRAMES)
        self.latest: Item | None = None
        self.failure: EdgerunError | None = None
        self.started = time.monotonic()
        self.ended = 0.0

        self._stall_seconds = config.source.timeout
        self._runs_user_code = any(step.runs_user_code for step in self.steps)
        self._turnstiles = [Turnstile() if step.ordered else None for step in self.steps]
        self._exit = Turnstile()
        self._first_failed: float = math.inf  # The number of the frame. It and those after it reach no sink.
        self._waits: dict[int, _Wait] = {}  # By the number of the frame.
        self._frames_in_flight = trio.CancelScope()

    def _build_outlet(self, config: SinkConfig, where: Where) -> Outlet[Any]:
        if config.emit == "events" and not any(step.makes_events for step in self.steps):
            raise (where / "emit").error("no step makes events; they need `track` and then `zones`")
        return Outlet(SINKS.build(config, SinkContext(where, self.name, self.reader.source.live)))

    @property
    def state(self) -> State:
        if self.failure:
            return "failed"
        if self.ended:
            return "finished"
        if self._stall():
            return "stalled"
        if self.reader.problem:
            return "reconnecting"
        return "running" if self.frames else "starting"

    @property
    def problem(self) -> str:
        """Why it is failed, stalled or reconnecting; otherwise empty."""
        return str(self.failure or self._stall() or self.reader.problem or "")

    @property
    def fps(self) -> float:
        """The recent frame rate, which falls while no frames come."""
        if self.state in ("reconnecting", "stalled") or len(self.recent) < 2:
            return 0.0
        span = (self.ended or time.monotonic()) - self.recent[0].time
        return (len(self.recent) - 1) / span if span else 0.0

    def stop(self) -> None:
        """Take no more frames. Those in flight still reach the sinks, unless a step or a sink has hung."""
        self.reader.stop()
        deadline = trio.current_time() + (0 if self._stall() else STOP_SECONDS)
        self._frames_in_flight.deadline = min(self._frames_in_flight.deadline, deadline)
        for outlet in self.outlets:
            outlet.give_up_at(deadline + STOP_SECONDS)

    async def run(self, publish: Publish) -> None:
        """Run until the source ends or is stopped. A file that cannot be written raises; other faults are `failure`."""
        self.started = time.monotonic()
        try:
            async with bare_nursery() as nursery:
                nursery.start_soon(self.reader.run)
                for outlet in self.outlets:
                    nursery.start_soon(self._run_outlet, outlet)
                try:
                    await self._process_frames(publish)
                except BaseException:
                    self.stop()  # Which bounds the wait for the sinks.
                    raise
                finally:
                    self.reader.stop()
                    for outlet in self.outlets:
                        outlet.finish()
        finally:
            self.ended = time.monotonic()

    async def _run_outlet(self, outlet: Outlet[Any]) -> None:
        try:
            await outlet.run()
        except OSError as error:
            raise BackendError(f"cannot write {outlet.sink.target}: {error.strerror or error}") from error
        except Exception as error:  # It is this pipeline's record or picture that the sink cannot take.
            self._fail(self.frames, f"writing {outlet.sink.target}", error)
            self._frames_in_flight.cancel()

    async def _process_frames(self, publish: Publish) -> None:
        # More frames in flight fill the machine better, but a camera's grow old in the queues.
        room = trio.Semaphore(available_cores() if self.reader.drops else 2 * available_cores() + 1)
        async with bare_nursery() as watcher:
            watcher.start_soon(self._report_stalls)
            with self._frames_in_flight:
                async with bare_nursery() as nursery:
                    for number in itertools.count():
                        await room.acquire()  # First, so that a camera's frame is its newest when work on it starts.
                        if (item := await self._next_item(number)) is None:
                            break
                        nursery.start_soon(self._process, item, publish, room)
            watcher.cancel_scope.cancel()
        if self._waits and not self.failure:
            log.warning("%s: stopped without waiting any longer for %s", self.name, min(self._waits.values()).what)
        self._waits.clear()

    async def _next_item(self, number: int) -> Item | None:
        try:
            taken = await self.reader.queue.take()
        except Exception as error:
            self._fail(number, f"frame {number}", error)
            return None
        return taken and self._new_item(number, *taken)

    def _new_item(self, number: int, frame: Frame, dropped: int) -> Item:
        record: dict[str, Any] = {
            "pipeline": self.name,
            "frame": number,
            "time": round(frame.time, 3),
            "media_time": round(frame.media_time, 6),
            "width": frame.width,
            "height": frame.height,
        }
        if dropped:
            record["dropped"] = dropped
        if frame.path:
            record["path"] = frame.path
        return Item(frame, record | {"objects": [], "results": {}}, number, dropped)

    async def _process(self, item: Item, publish: Publish, room: trio.Semaphore) -> None:
        for step, turnstile, timing in zip(self.steps, self._turnstiles, self.timings, strict=True):
            if turnstile is not None:
                await turnstile.wait(item.number)
            if item.number < self._first_failed:
                await self._apply(step, item, timing)
            if turnstile is not None:
                turnstile.advance()
        await self._exit.wait(item.number)
        if item.number < self._first_failed:
            try:
                await self._deliver(item, publish)
            except Exception as error:
                self._fail(item.number, f"the record of frame {item.number}", error)
        self._exit.advance()
        room.release()

    async def _apply(self, step: Step, item: Item, timing: Timing) -> None:
        self._waits[item.number] = _Wait(trio.current_time(), f"step {step.name!r}")
        try:
            if step.is_due(item):
                start = time.perf_counter()
                timing.calls += 1
                if await step.process(item):
                    item.found.add(step.name)
                timing.seconds += time.perf_counter() - start
            else:
                item.unwritten.add(step.marks or step.name)
                step.skip(item)
        except Exception as error:
            self._fail(item.number, f"step {step.name!r}, frame {item.number}", error)
        del self._waits[item.number]

    async def _deliver(self, item: Item, publish: Publish) -> None:
        if self._runs_user_code:  # The sinks get plain values, which the user's function cannot change under them.
            item.record = plain_copy(item.record)
        now = time.monotonic()
        self.recent.append(Delivery(now, now - item.frame.arrival))
        self.frames += 1
        self.objects += len(listed(item.record, "objects"))
        self.latest = item
        for outlet in self.outlets:
            outlet.offer(item, self.reader.drops)
        await publish(item, self.reader.drops)
        if not self.reader.drops:
            for outlet in self.outlets:
                self._waits[item.number] = _Wait(trio.current_time(), outlet.sink.target)
                await outlet.wait_for_room()
                del self._waits[item.number]

    def _fail(self, number: int, place: str, error: Exception) -> None:
        """End the pipeline at this frame. The frames before it still reach the sinks."""
        if number < self._first_failed:
            problem = str(error) if isinstance(error, EdgerunError) else repr(error)
            self._first_failed = number
            self.failure = BackendError(f"pipeline {self.name!r}, {place}: {problem}")
            self.failure.__cause__ = error
            self.reader.stop()

    def _stall(self) -> str | None:
        """Say what has held a frame for longer than the source's timeout, if anything has."""
        oldest = min(self._waits.values(), default=None)
        if oldest is None or trio.current_time() - oldest.since < self._stall_seconds:
            return None
        return f"{oldest.what} has held a frame for over {self._stall_seconds:g} s"

    async def _report_stalls(self) -> None:
        reported = None
        while True:
            await trio.sleep(self._stall_seconds / 2)
            stall = self._stall()
            if stall not in (None, reported):
                log.warning("%s: %s", self.name, stall)
            reported = stall
