"""A pipeline's steps and sinks. A frame keeps the chain that it started with, so chains can change at any time."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from edgerun.config.where import Where
from edgerun.errors import DeadlineExceeded
from edgerun.pipeline.frame import Item
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.sequencer import Sequencer
from edgerun.pipeline.sinks.base import SINKS, SinkConfig, SinkContext
from edgerun.pipeline.sinks.worker import SinkWorker
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext


@dataclass
class Timing:
    calls: int = 0
    seconds: float = 0.0
    late: int = 0  # Frames that skipped the step because its `timeout` passed.


@dataclass
class StepRunner:
    """A step in its place in a pipeline."""

    step: Step
    turnstile: Sequencer | None  # Keeps the frames in order, for a step with memory.
    timing: Timing = field(default_factory=Timing)

    async def apply(self, item: Item) -> None:
        step = self.step
        if step.is_due(item):
            start = time.perf_counter()
            try:
                if await step.process(item):
                    item.found.add(step.name)
                return
            except DeadlineExceeded:
                self.timing.late += 1
                item.record.setdefault("late", []).append(step.name)
            finally:
                self.timing.calls += 1
                self.timing.seconds += time.perf_counter() - start
        item.unwritten.update([step.name, *step.marks])
        step.skip(item)


class Chain:
    """Building it checks the steps and sinks, and touches nothing."""

    def __init__(self, configs: Sequence[StepConfig], where: Where, models: Mapping[str, DeployedModel]) -> None:
        self.steps: list[Step] = []
        for i, config in enumerate(configs):
            self.steps.append(STEPS.build(config, StepContext(where / "steps" / i, models, self.steps)))
        self.stations = [StepRunner(step, Sequencer() if step.ordered else None) for step in self.steps]
        self.outlets: list[SinkWorker[Any]] = []
        self.runs_user_code = any(step.runs_user_code for step in self.steps)

    def add_sink(self, config: SinkConfig, context: SinkContext) -> None:
        if config.emit == "events" and not any(step.makes_events for step in self.steps):
            raise (context.where / "emit").error("no step makes events; they need `track` and then `zones` or `lines`")
        self.outlets.append(SinkWorker(SINKS.build(config, context)))

    def take_over(self, earlier: "Chain", next_frame: int) -> None:
        """Carry on from the frame of this number, with the memory of the like steps and with the unchanged sinks."""
        stations = list(earlier.stations)
        for station in self.stations:
            station.turnstile = Sequencer(next_frame) if station.step.ordered else None
            if (like := _pop_like(station.step, stations)) is not None:
                station.step.inherit(like.step)
                station.timing = like.timing
                # The frames in flight must pass the earlier step before any reaches the memory that the two share.
                station.turnstile = station.turnstile and (like.turnstile or station.turnstile)
        outlets = list(earlier.outlets)
        for i, outlet in enumerate(self.outlets):
            outlet.sink.keeps_earlier_output = True
            if (same := next((old for old in outlets if old.sink.is_like(outlet.sink)), None)) is not None:
                outlets.remove(same)
                self.outlets[i] = same


def _pop_like(step: Step, stations: list[StepRunner]) -> StepRunner | None:
    """Remove and return the first station whose step has this one's type and name."""
    for i, station in enumerate(stations):
        if type(station.step) is type(step) and station.step.name == step.name:
            return stations.pop(i)
    return None
