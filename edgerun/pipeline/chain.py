"""A pipeline's steps and sinks. A frame keeps the chain that it started with, so chains can change at any time."""

import math
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from edgerun.config.where import Where
from edgerun.errors import DeadlineExceeded
from edgerun.pipeline.frame import Item
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.sequencer import Sequencer
from edgerun.pipeline.sinks.base import SINKS, SinkConfig, SinkContext
from edgerun.pipeline.sinks.only import check_only
from edgerun.pipeline.sinks.worker import SinkWorker
from edgerun.pipeline.sources.base import Needs
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext

_RECENT_CALLS = 10  # A step counts as failing while it was late on over half of this many, or on all that it has had.
_LEAST_LATE_CALLS = 3


@dataclass
class Timing:
    """What one step has done so far."""

    calls: int = 0
    seconds: float = 0.0
    late: int = 0  # Frames that skipped the step because its `timeout` passed.
    were_late: deque[bool] = field(default_factory=lambda: deque(maxlen=_RECENT_CALLS))


class StepRunner:
    """Runs one step on the frames that are due, in order if the step has memory, and times it."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.order = Sequencer() if step.ordered else None
        self.timing = Timing()
        self.waits_for_change = False  # Whether its `when` names a step that finds change.
        self.tracker: StepRunner | None = None  # A later step that may call this one back while nothing moves.
        self.seconds_between_looks: float | None = None  # How often it runs even so, if `hide` relies on it.
        self._latest_period = -math.inf  # Which such period, counted from 0, the latest frame was in.

    @property
    def problem(self) -> str:
        recent = self.timing.were_late
        if sum(recent) < max(_LEAST_LATE_CALLS, len(recent) // 2 + 1):
            return ""
        return f"step {self.step.name!r} missed its timeout on {sum(recent)} of its latest {len(recent)} frames"

    async def apply(self, item: Item) -> None:
        step = self.step
        is_turn = item.number % step.every == 0
        is_gated = step.when is not None and step.when not in item.found
        is_look_due = is_turn and self._starts_period(item)
        is_due = is_turn and (not is_gated or is_look_due or await self._is_called_back(item))
        if not (is_due and await self._process(item)):
            self._skip(item, is_gated)
        if item.frame.is_last:
            await step.end_file(item)

    def _starts_period(self, item: Item) -> bool:
        if self.seconds_between_looks is None:
            return False
        period = item.frame.clock // self.seconds_between_looks
        is_new = period > self._latest_period
        self._latest_period = max(period, self._latest_period)
        return is_new

    def _skip(self, item: Item, is_gated: bool) -> None:
        step = self.step
        item.unwritten.update([step.name, *step.marks])
        item.unsearched |= step.models
        if is_gated and self.waits_for_change and step.when not in item.unwritten:
            item.still.add(step.name)
        if is_gated and self.tracker is None:
            item.unwatched |= step.models
        step.skip(item)

    async def _is_called_back(self, item: Item) -> bool:
        """Whether the tracker wants another look. It has the earlier frames first, so the answer is always the same."""
        if self.tracker is None or self.tracker.order is None:
            return False
        await self.tracker.order.wait(item.number)
        return self.tracker.step.wants_another_look(self.step.models, item.frame.clock)

    async def _process(self, item: Item) -> bool:
        """Return whether the step finished in time."""
        start = time.perf_counter()
        is_late = False
        if self.step.runs_user_code:
            item.earlier_objects += item.record["objects"]
        try:
            if await self.step.process(item):
                item.found.add(self.step.name)
        except DeadlineExceeded:
            is_late = True
            item.late.add(self.step.name)
            item.record.setdefault("late", []).append(self.step.name)
        timing = self.timing
        timing.calls += 1
        timing.seconds += time.perf_counter() - start
        timing.late += is_late
        timing.were_late.append(is_late)
        return not is_late


class Chain:
    """The steps and sinks that one version of a pipeline has. Building it checks them, and touches nothing."""

    def __init__(self, configs: Sequence[StepConfig], where: Where, models: Mapping[str, DeployedModel]) -> None:
        self.indent = (where / "steps" / max(len(configs) - 1, 0)).list_indent()  # For YAML that is pasted after them.
        self.hidden_labels: set[str] = set()  # Those of `hide`, as these steps give them.
        self.steps: list[Step] = []
        for i, config in enumerate(configs):
            self.steps.append(STEPS.build(config, StepContext(where / "steps" / i, models, self.steps)))
        self.runners = [StepRunner(step) for step in self.steps]
        self.sinks: list[SinkWorker] = []
        self.runs_user_code = any(step.runs_user_code for step in self.steps)
        pixels = max((step.pixels for step in self.steps), default=0)
        self.needs = Needs(any(step.hears for step in self.steps), pixels)
        about_change = {step.name for step in self.steps if step.finds_change}
        for i, runner in enumerate(self.runners):
            runner.waits_for_change = runner.step.when in about_change
            if runner.step.makes_objects and runner.waits_for_change:
                runner.tracker = next((later for later in self.runners[i + 1 :] if later.step.makes_tracks), None)

    def add_sink(self, config: SinkConfig, context: SinkContext) -> None:
        if config.only is not None:
            if config.emit != "events" and (context.where / "emit").is_written:
                raise (context.where / "emit").error(
                    "`only` chooses among events, so it goes with `emit: events` alone"
                )
            check_only(config.only, self.steps, context.where / "only")
            config = replace(config, emit="events")
        if config.emit == "events" and not any(step.makes_events for step in self.steps):
            raise (context.where / "emit").error(
                "no step makes events; they need `track` and then `zones`, `lines` or `alert`; or `listen`"
            )
        self.sinks.append(SinkWorker(SINKS.build(config, context), context.pipeline))
