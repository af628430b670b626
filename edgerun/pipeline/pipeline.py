"""One source through its steps to its sinks, with several frames in flight."""

import itertools
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.actors.limits import frames_in_flight
from edgerun.config.where import Where
from edgerun.engine.threaded import ThreadedEngine
from edgerun.errors import BackendError, EdgerunError
from edgerun.media.start_times import Recording
from edgerun.notices import log
from edgerun.options import Options
from edgerun.pipeline.chain import Chain, StepRunner
from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.hide import HideConfig, Hider, prepare_to_hide
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.notifications import Started, StateChanged
from edgerun.pipeline.recovery import Recovery
from edgerun.pipeline.scene import Deliveries, Delivery, Scene
from edgerun.pipeline.sequencer import Sequencer
from edgerun.pipeline.sinks.base import SINKS, SinkConfig, SinkContext
from edgerun.pipeline.sinks.group import SinkGroup
from edgerun.pipeline.sources import open_reader
from edgerun.pipeline.sources.base import Source, SourceConfig
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig
from edgerun.vision.records import listed, plain_copy

if TYPE_CHECKING:
    AnyStep = StepConfig
    AnySink = SinkConfig
else:
    AnyStep = STEPS.union()
    AnySink = SINKS.union()

State = Literal["starting", "running", "degraded", "stalled", "reconnecting", "restarting", "finished", "failed"]
Publish = Callable[[Item, bool], Awaitable[None]]  # Takes an item, and whether it may be dropped.

# Once a pipeline is stopped, its steps have this long for the frames in flight, and its sinks as long again.
STOP_SECONDS = 10.0
_WATCH_SECONDS = 0.5  # How often it looks for a change of its state.


class PipelineConfig(Options, frozen=True, kw_only=True):
    """The keys of one pipeline."""

    source: SourceConfig
    steps: tuple[AnyStep, ...] = ()
    sinks: tuple[AnySink, ...] = ()
    hide: HideConfig | None = None


class _Wait(NamedTuple):
    """Where a frame is being held."""

    since: float  # By trio's clock.
    what: str  # The step or sink that has the frame.


class Pipeline:
    """Takes each frame of a source through a chain of steps, and delivers the records to the sinks in order.

    Building it checks its source, steps and sinks, and touches nothing.
    """

    _nursery: trio.Nursery  # It has one while it runs.

    def __init__(self, name: str, config: PipelineConfig, where: Where, models: Mapping[str, DeployedModel]) -> None:
        self.name = name
        self.config = config
        self.chain = Chain(config.steps, where, models)
        self.reader = open_reader(name, config.source, where / "source", self.chain.needs)
        self._hider = None if config.hide is None else Hider(config.hide)
        if config.hide is not None:
            prepare_to_hide(config.hide, self.chain, where / "hide")
            if self.reader.second_stream:
                raise (where / "source" / "record_uri").error(
                    "its video is copied as it comes, so `hide` cannot cover it"
                )
        for i, sink in enumerate(config.sinks):
            context = SinkContext(
                where / "sinks" / i, name, self.source.live, self.chain.steps, config.hide is not None
            )
            self.chain.add_sink(sink, context)
        if self.reader.second_stream and not any(worker.sink.reads_packets for worker in self.chain.sinks):
            raise (where / "source" / "record_uri").error("only a `clip` sink reads this, and the pipeline has none")

        self.sink_group = SinkGroup(self._fail_to_write)
        self.frames_taken = 0
        self.frames = 0  # That have been given a record.
        self.objects = 0
        self.recent = Deliveries()
        self.scene = Scene()
        self.recovery = Recovery(name)
        self.failure: EdgerunError | None = None
        self.started = time.monotonic()
        self.ended = 0.0
        self.has_ended = trio.Event()

        self._delivery_order = Sequencer()
        self._first_failed: float = math.inf  # The number of the frame. It and those after it reach no sink.
        self._waits: dict[int, _Wait] = {}  # By the number of the frame.
        self._frames_in_flight = trio.CancelScope()
        self._waiting_for_room = trio.CancelScope()  # Of the one frame that is being delivered.
        self._frames_before_switch = 0
        self._open_steps: list[Step] = []
        self._is_out_of_frames = False
        self._origin: Recording | None = None

    @property
    def source(self) -> Source:
        return self.reader.source

    @property
    def takes_frames(self) -> bool:
        return not (self._is_out_of_frames or self.failure)

    def health(self) -> tuple[State, str]:
        """Return its state, and what is wrong if anything is."""
        if self.failure:
            return "failed", str(self.failure)
        if self.ended:
            return "finished", ""
        if stall := self._stall():
            return "stalled", stall
        if self.reader.problem:
            return "reconnecting", self.reader.problem
        if self.recovery.problem:
            return "restarting", self.recovery.problem
        if not (self.frames or self.reader.waits_for_program):
            return "starting", ""
        problems = [
            self.reader.second_stream_problem,
            *(runner.problem for runner in self.chain.runners),
            *(worker.problem for worker in self.chain.sinks),
        ]
        return ("degraded" if any(problems) else "running"), "; ".join(filter(None, problems))

    async def run(
        self,
        publish: Publish,
        engine: ThreadedEngine,
        origin: Recording | None = None,
        before_first_frame: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Run until the source ends or is stopped. A fault is left in `failure`.

        With an `origin`, records have its path and are timed from its start.
        `before_first_frame` is awaited once the source has given a frame, and before any step sees that.
        """
        self.started = time.monotonic()
        self._engine = engine
        self._origin = origin
        self._before_first_frame = before_first_frame
        try:
            async with bare_nursery() as self._nursery:
                self._start_chain(is_reload=False)
                self._nursery.start_soon(self.reader.run)
                try:
                    async with self.sink_group.running(self.source.is_camera):
                        await self._run_steps(publish)
                finally:
                    self.reader.end(self.failure)
        finally:
            self.ended = time.monotonic()
            self.has_ended.set()

    def stop(self) -> None:
        """Take no more frames. Those in flight still reach the sinks, unless a step or a sink has hung."""
        self.reader.stop()
        self.recovery.stop()
        deadline = trio.current_time() + (0 if self._stall() else STOP_SECONDS)
        self._frames_in_flight.deadline = min(self._frames_in_flight.deadline, deadline)
        self.sink_group.give_up_at(deadline + STOP_SECONDS)

    def switch_to(self, successor: "Pipeline") -> None:
        """Use the chain of a pipeline with the same source, from the next frame on. Its new sinks do not open yet."""
        self.chain = successor.chain
        self.config = successor.config
        self._frames_before_switch = self.frames_taken
        self._waiting_for_room.cancel()
        if self.sink_group.is_running:  # Or else `run` is yet to begin.
            self._start_chain(is_reload=True)

    async def close_replaced(self) -> None:
        """After a switch: wait until the earlier frames are through, and close the steps and sinks that are gone.

        It waits up to `STOP_SECONDS` for each frame, and not at all if the pipeline is stalled. A frame that comes
        later than that goes to the new sinks. `SinkWorker.drain` says how long the old sinks then have.
        """
        for number in range(self._delivery_order.turn, self._frames_before_switch):
            with trio.move_on_after(0 if self._stall() else STOP_SECONDS) as waiting:
                await self._delivery_order.wait(number + 1)
            if waiting.cancelled_caught:
                break
        await self._close_steps(is_reload=True)
        await self.sink_group.close_all(but=self.chain.sinks, seconds=STOP_SECONDS)

    def _start_chain(self, is_reload: bool) -> None:
        started = Started(self.source, self.reader.second_stream, self._engine, is_reload, self._nursery)
        for step in self.chain.steps:
            step.listen(started)
        self._open_steps += self.chain.steps
        self.sink_group.add(self.chain.sinks, started)

    async def _close_steps(self, is_reload: bool) -> None:
        """Close the steps that a reload has replaced, or else all. One whose memory was taken over is not closed."""
        staying = self.chain.steps if is_reload else []
        leaving = [step for step in self._open_steps if step not in staying]
        self._open_steps = [step for step in self._open_steps if step in staying]
        with trio.move_on_after(STOP_SECONDS, shield=True):
            for step in leaving:
                try:
                    if all(step.memory is not other.memory for other in staying):
                        await step.close()
                except Exception as error:
                    if is_reload or self.source.is_camera:
                        log.error("%s", self._failure(f"closing step {step.name!r}", error))
                    else:
                        self.failure = self.failure or self._failure(f"closing step {step.name!r}", error)

    async def _run_steps(self, publish: Publish) -> None:
        try:
            async with bare_nursery() as watcher:
                watcher.start_soon(self._watch)
                with self._frames_in_flight:
                    await self._process_frames(publish)
                watcher.cancel_scope.cancel()
        except BaseException:
            self.stop()  # Which bounds the wait for the sinks.
            raise
        finally:
            self._is_out_of_frames = True
            self.reader.stop()
            await self._close_steps(is_reload=False)
        if self._waits and not self.failure:
            log.warning("%s: stopped without waiting any longer for %s", self.name, min(self._waits.values()).what)
        self._waits.clear()

    async def _process_frames(self, publish: Publish) -> None:
        room = trio.Semaphore(frames_in_flight(self.reader.drops))
        async with bare_nursery() as nursery:
            for number in itertools.count():
                try:  # First, so that a camera's frame is its newest when work on it starts.
                    room.acquire_nowait()
                except trio.WouldBlock:
                    await room.acquire()
                if self.recovery.is_pausing:
                    await self.recovery.pause()
                try:
                    taken = await self.reader.queue.take()
                except Exception as error:
                    self._end_at(number, self._failure(f"frame {number}", error))
                    return
                if taken is None:
                    return
                if number == 0 and self._before_first_frame is not None:
                    await self._before_first_frame()
                self.frames_taken += 1
                nursery.start_soon(self._process, self._new_item(number, *taken), self.chain, publish, room)

    def _new_item(self, number: int, frame: Frame, dropped: int) -> Item:
        if self._origin is not None:
            frame.path = self._origin.path
            frame.taken = self._origin.start + frame.media_time
        record: dict[str, Any] = {
            "pipeline": self.name,
            "frame": number,
            "time": round(frame.arrival_time if self._origin is None else frame.taken or 0, 3),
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
        is_whole = True
        for runner in chain.runners:
            if runner.order is not None:
                await runner.order.wait(item.number)
            if is_whole and item.number < self._first_failed:
                is_whole = await self._apply(runner, item)
            if runner.order is not None:
                runner.order.advance()
        await self._delivery_order.wait(item.number)
        if not is_whole:
            self.recovery.keep_events_of(item)
        elif item.number < self._first_failed:
            try:
                await self._deliver(item, chain, publish)
            except Exception as error:
                self._fail(item.number, f"the record of frame {item.number}", error)
        self._delivery_order.advance()
        room.release()

    async def _apply(self, runner: StepRunner, item: Item) -> bool:
        """Return False if the step raised."""
        self._waits[item.number] = _Wait(trio.current_time(), f"step {runner.step.name!r}")
        is_whole = True
        try:
            await runner.apply(item)
        except Exception as error:
            self._fail(item.number, f"step {runner.step.name!r}, frame {item.number}", error)
            is_whole = False
        del self._waits[item.number]
        return is_whole

    async def _deliver(self, item: Item, chain: Chain, publish: Publish) -> None:
        if chain.runs_user_code:  # The sinks get plain values, which the user's code cannot change under them.
            item.record = plain_copy(item.record)
        frame = item.frame
        if self._hider is not None:
            self._hider.cover(item, chain.steps, chain.hidden_labels)
        item.is_delivered = True
        self.recovery.note_delivery(item)
        is_too_late = any(worker.is_finished for worker in chain.sinks)  # A reload has stopped waiting for it.
        sinks = self.chain.sinks if is_too_late else chain.sinks
        chosen = [worker.announce(item) for worker in sinks]
        now = time.monotonic()
        self.recent.append(Delivery(now, now - item.frame.arrival))
        self.frames += 1
        self.objects += len(listed(item.record, "objects"))
        self.scene.update(item, [step.name for step in chain.steps if step.makes_objects])
        for worker, is_chosen in zip(sinks, chosen, strict=True):
            worker.offer(item, is_chosen, self.reader.drops)
        self.reader.note_record(frame, item.record)
        await publish(item, self.reader.drops)
        for worker in sinks:
            # The few frames from before a switch may overfill a queue, so that the reload need not wait for room.
            if worker.is_full and not self.reader.drops and chain is self.chain:
                self._waits[item.number] = _Wait(trio.current_time(), worker.sink.target)
                with trio.CancelScope() as self._waiting_for_room:
                    await worker.wait_for_room()
                del self._waits[item.number]

    def _failure(self, place: str, error: Exception) -> BackendError:
        problem = str(error) if isinstance(error, EdgerunError) else repr(error)
        failure = BackendError(f"pipeline {self.name!r}, {place}: {problem}")
        failure.__cause__ = error
        return failure

    def _fail(self, number: int, place: str, error: Exception) -> None:
        """A camera loses this frame, pauses and goes on. Any other source ends here."""
        if self.source.is_camera:
            self.recovery.note_failure(self._failure(place, error), number, self.frames_taken)
        else:
            self._end_at(number, self._failure(place, error))

    def _end_at(self, number: int, failure: EdgerunError) -> None:
        """End the pipeline at this frame. The frames before it still reach the sinks."""
        if number < self._first_failed:
            self._first_failed = number
            self.failure = failure
            self.reader.stop()

    def _fail_to_write(self, failure: BackendError) -> None:
        self._end_at(0, self.failure or failure)
        self.recovery.stop()
        self._frames_in_flight.cancel()

    def _stall(self) -> str | None:
        """Say what has held a frame for longer than the source's timeout, if anything has."""
        oldest = min(self._waits.values(), default=None)
        if oldest is None or trio.current_time() - oldest.since < self.config.source.timeout:
            return None
        return f"{oldest.what} has held a frame for over {self.config.source.timeout:g} s"

    async def _watch(self) -> None:
        """Log each stall, and each time that a step begins to miss its timeout. Tell the sinks of changes of state."""
        reported: set[object] = set()
        while True:
            state, problem = self.health()
            troubles: dict[object, str] = {one.step.name: one.problem for one in self.chain.runners if one.problem}
            if state == "stalled":
                troubles[problem] = problem
            for key in troubles.keys() - reported:
                log.warning("%s: %s", self.name, troubles[key])
            reported = set(troubles)
            self.sink_group.note_state(StateChanged(is_watching=state in ("running", "degraded")))
            await trio.sleep(_WATCH_SECONDS)
