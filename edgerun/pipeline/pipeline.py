"""One source through its steps to its sinks, with several frames in flight."""

import itertools
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.config.syntax import PUSH
from edgerun.config.where import Where
from edgerun.cores import available_cores
from edgerun.errors import BackendError, EdgerunError
from edgerun.options import Options
from edgerun.pipeline.chain import Chain, StepRunner
from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.scene import Deliveries, Delivery, Scene
from edgerun.pipeline.sequencer import Sequencer
from edgerun.pipeline.sinks.base import SINKS, SinkConfig, SinkContext
from edgerun.pipeline.sinks.clip import ClipConfig
from edgerun.pipeline.sinks.worker import SinkWorker
from edgerun.pipeline.sources.base import Source, SourceConfig, open_source
from edgerun.pipeline.sources.push import Push, PushReader
from edgerun.pipeline.sources.reader import Reader
from edgerun.pipeline.steps.base import STEPS, StepConfig
from edgerun.vision.records import listed, plain_copy

if TYPE_CHECKING:
    AnyStep = StepConfig
    AnySink = SinkConfig
else:
    AnyStep = STEPS.union()
    AnySink = SINKS.union()

log = logging.getLogger("edgerun")

State = Literal["starting", "running", "stalled", "reconnecting", "finished", "failed"]
Publish = Callable[[Item, bool], Awaitable[None]]  # Takes an item, and whether it may be dropped.

# Once a pipeline is stopped, its steps have this long for the frames in flight, and its sinks as long again.
STOP_SECONDS = 10.0


class PipelineConfig(Options, frozen=True, kw_only=True):
    source: SourceConfig
    steps: tuple[AnyStep, ...] = ()
    sinks: tuple[AnySink, ...] = ()


class _Wait(NamedTuple):
    since: float  # By trio's clock.
    what: str  # The step or sink that has the frame.


class Pipeline:
    """Building it checks its source, steps and sinks, and touches nothing."""

    def __init__(self, name: str, config: PipelineConfig, where: Where, models: Mapping[str, DeployedModel]) -> None:
        self.name = name
        self.config = config
        self.chain = Chain(config.steps, where, models)
        self.reader = _open_reader(name, config.source, where / "source")
        for i, sink in enumerate(config.sinks):
            self.chain.add_sink(
                sink, SinkContext(where / "sinks" / i, name, self.source, where / "source", self.chain.steps)
            )
        if config.source.record_uri is not None and not any(isinstance(sink, ClipConfig) for sink in config.sinks):
            raise (where / "source" / "record_uri").error("only a `clip` sink reads this, and the pipeline has none")

        self.frames = 0
        self.objects = 0
        self.recent = Deliveries()
        self.scene = Scene()
        self.failure: EdgerunError | None = None
        self.started = time.monotonic()
        self.ended = 0.0
        self.has_ended = trio.Event()

        self._stall_seconds = config.source.timeout
        self._exit = Sequencer()
        self._frames_taken = 0
        self._first_failed: float = math.inf  # The number of the frame. It and those after it reach no sink.
        self._waits: dict[int, _Wait] = {}  # By the number of the frame.
        self._frames_in_flight = trio.CancelScope()
        self._open_outlets: list[SinkWorker[Any]] = []
        self._outlet_tasks: trio.Nursery | None = None  # Where sinks can be started, while it runs.
        self._is_out_of_frames = False
        for outlet in self.outlets:
            outlet.sink.join(self)

    @property
    def source(self) -> Source:
        return self.reader.source

    @property
    def outlets(self) -> list[SinkWorker[Any]]:
        return self.chain.outlets

    @property
    def takes_frames(self) -> bool:
        return not (self._is_out_of_frames or self.failure)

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
        return "running" if self.frames or isinstance(self.reader, PushReader) else "starting"

    @property
    def problem(self) -> str:
        """Why it is failed, stalled or reconnecting; otherwise empty."""
        return str(self.failure or self._stall() or self.reader.problem or "")

    @property
    def fps(self) -> float:
        """The recent frame rate, which is 0 unless it is running."""
        return self.recent.rate() if self.state == "running" else 0.0

    def stop(self) -> None:
        """Take no more frames. Those in flight still reach the sinks, unless a step or a sink has hung."""
        self.reader.stop()
        deadline = trio.current_time() + (0 if self._stall() else STOP_SECONDS)
        self._frames_in_flight.deadline = min(self._frames_in_flight.deadline, deadline)
        for outlet in (*self._open_outlets, *self.outlets):
            outlet.give_up_at(deadline + STOP_SECONDS)

    async def switch_to(self, successor: "Pipeline") -> None:
        """Use the steps and sinks of a pipeline with the same source, from the next frame on.

        This returns once the earlier frames are through and the sinks that are gone have closed. The records for the
        new sinks wait until `open_outlets`, since one of those may write a file that another has just left.
        """
        if not self.takes_frames:
            return
        successor.chain.take_over(self.chain, self._frames_taken)
        self.chain = successor.chain
        self.config = successor.config
        for outlet in self.outlets:
            if outlet not in self._open_outlets:
                outlet.sink.join(self)
        await self._wait_for_frames_before(self._frames_taken)
        leaving = [outlet for outlet in self._open_outlets if outlet not in self.outlets]
        for outlet in leaving:
            outlet.finish()
            outlet.give_up_at(trio.current_time() + STOP_SECONDS)
        for outlet in leaving:
            await outlet.closed.wait()
            self._open_outlets.remove(outlet)

    def open_outlets(self) -> None:
        """Start the sinks that have not been started."""
        for outlet in self.outlets:
            if outlet not in self._open_outlets and self._outlet_tasks is not None:
                self._open_outlets.append(outlet)
                self._outlet_tasks.start_soon(self._run_outlet, outlet)

    async def _wait_for_frames_before(self, number: int) -> None:
        """Wait until they have reached the sinks, or for as long as a stop would."""
        with trio.move_on_after(0 if self._stall() else STOP_SECONDS):
            await self._exit.wait(number)

    async def run(self, publish: Publish) -> None:
        """Run until the source ends or is stopped. A file that cannot be written raises; other faults are `failure`."""
        self.started = time.monotonic()
        try:
            async with bare_nursery() as nursery:
                nursery.start_soon(self.reader.run)
                self._outlet_tasks = nursery
                self.open_outlets()
                try:
                    await self._process_frames(publish)
                except BaseException:
                    self.stop()  # Which bounds the wait for the sinks.
                    raise
                finally:
                    self.reader.stop()
                    await self._finish_outlets()
        finally:
            self.ended = time.monotonic()
            self.reader.end(self.failure)
            self.has_ended.set()

    async def _finish_outlets(self) -> None:
        """A file may end in the middle of a switch. The new sinks then still write, after the old have closed."""
        self._is_out_of_frames = True
        for outlet in (*self._open_outlets, *self.outlets):
            outlet.finish()
        try:
            if any(outlet not in self._open_outlets for outlet in self.outlets):
                for outlet in list(self._open_outlets):
                    await outlet.closed.wait()
                self.open_outlets()
        finally:
            self._outlet_tasks = None

    async def _run_outlet(self, outlet: SinkWorker[Any]) -> None:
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
                        self._frames_taken += 1
                        nursery.start_soon(self._process, item, self.chain, publish, room)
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
        if (origin := self.source.origin) is not None:
            frame.path = origin.path
            frame.time = origin.start + frame.media_time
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

    async def _process(self, item: Item, chain: Chain, publish: Publish, room: trio.Semaphore) -> None:
        for station in chain.stations:
            if station.turnstile is not None:
                await station.turnstile.wait(item.number)
            if item.number < self._first_failed:
                await self._apply(station, item)
            if station.turnstile is not None:
                station.turnstile.advance()
        await self._exit.wait(item.number)
        if item.number < self._first_failed:
            try:
                await self._deliver(item, chain, publish)
            except Exception as error:
                self._fail(item.number, f"the record of frame {item.number}", error)
        self._exit.advance()
        room.release()

    async def _apply(self, station: StepRunner, item: Item) -> None:
        step = station.step
        self._waits[item.number] = _Wait(trio.current_time(), f"step {step.name!r}")
        try:
            await station.apply(item)
        except Exception as error:
            self._fail(item.number, f"step {step.name!r}, frame {item.number}", error)
        del self._waits[item.number]

    async def _deliver(self, item: Item, chain: Chain, publish: Publish) -> None:
        if chain.runs_user_code:  # The sinks get plain values, which the user's function cannot change under them.
            item.record = plain_copy(item.record)
        for outlet in chain.outlets:
            outlet.sink.prepare(item)
        now = time.monotonic()
        self.recent.append(Delivery(now, now - item.frame.arrival))
        self.frames += 1
        self.objects += len(listed(item.record, "objects"))
        self.scene.update(item)
        for outlet in chain.outlets:
            outlet.offer(item, self.reader.drops)
        if item.frame.reply is not None:
            item.frame.reply.give(item.record)
        await publish(item, self.reader.drops)
        if not self.reader.drops:
            for outlet in chain.outlets:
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


def _open_reader(name: str, config: SourceConfig, where: Where) -> Reader:
    if config.uri == PUSH:  # The other kinds need an extra, even to be looked for.
        return PushReader(name, Push(config, where))
    return Reader(name, open_source(config, where))
