"""Run a model on the source's sound, and give an event for each sound that it hears."""

import math
from dataclasses import dataclass, field

from edgerun.graph import Array
from edgerun.media.sound_feed import Piece, SoundFeed, SoundSubscription
from edgerun.notices import Notices
from edgerun.options import Priority
from edgerun.pipeline.frame import Item
from edgerun.pipeline.notifications import Notification, Started
from edgerun.pipeline.steps.base import STEPS, Step, StepConfig, StepContext
from edgerun.tasks.sound import Hearing, SoundProcessing, best_of_each
from edgerun.tasks.sound_feeder import SoundFeeder
from edgerun.vision.records import Record

_USUAL_THRESHOLD = 0.5  # For an event, if the model has none.
_SILENCE = "Silence"  # One of YAMNet's classes. It is an event only if `classes` names it.
_QUIET_SECONDS = 2.0  # Of sound without a class, after which hearing it again is a new occurrence.
_LONGEST_GAP = 0.5  # Seconds. Sound that comes later than this does not follow on from the sound before it.
_SECONDS_WITHOUT_SOUND = 10  # After which a source is reported as having none.


class ListenConfig(StepConfig, frozen=True, kw_only=True, tag="listen"):
    """The keys of a `listen` step."""

    model: str
    priority: Priority | None = None


@dataclass
class _Memory:
    """The sound that waits, the model's state, and what has been heard. Times are on the source's clock."""

    feed: SoundFeed = field(default_factory=SoundFeed)
    subscription: SoundSubscription | None = None
    feeder: SoundFeeder | None = None
    hearing: Hearing | None = None
    end: float | None = None  # Of the latest sound.
    last_heard: dict[str, float] = field(default_factory=dict)  # By label.
    notices: Notices = field(default_factory=Notices)


@STEPS.add(ListenConfig)
class Listen(Step):
    """Hears all the sound up to each frame, so a frame that is dropped loses none."""

    ordered = True
    hears = True
    makes_events = True
    memory: _Memory

    def __init__(self, config: ListenConfig, context: StepContext) -> None:
        super().__init__(config, context, config.model)
        context.require_unused(self.name)
        self._model = context.model(config.model)
        if not isinstance(self._model.processing, SoundProcessing):
            raise (context.where / "model").error(f"{config.model!r} takes pictures, so it needs an `infer` step")
        if config.every != 1 or config.when is not None:
            raise context.where.error("`listen` hears all of the sound, so it takes neither `every` nor `when`")
        self._processing = self._model.processing
        self._priority = config.priority or self._model.config.priority
        decoder = self._model.decoder
        self._threshold = _USUAL_THRESHOLD if getattr(decoder.config, "threshold", None) is None else -math.inf
        self._ignored = _SILENCE if decoder.wanted is None else None
        self.memory = _Memory()

    def listen(self, notification: Notification) -> None:
        if not isinstance(notification, Started):
            return
        memory = self.memory
        self._source_name = notification.source.name
        if memory.feeder is None or memory.feeder.processing is not self._processing:
            memory.feeder = SoundFeeder(self._model.network.session(), self._processing)
            memory.hearing = Hearing(self._processing)
        if memory.subscription is None or memory.subscription.rate != self._processing.config.rate:
            self._unsubscribe()
            memory.feed = notification.source.sound or SoundFeed()
            memory.subscription = memory.feed.subscribe(self._processing.config.rate)

    async def process(self, item: Item) -> bool:
        memory, frame = self.memory, item.frame
        assert memory.subscription is not None and memory.hearing is not None
        limits = (math.inf, math.inf) if frame.is_last else (frame.sound_packets, frame.clock)
        heard: list[Record] = []
        for piece in memory.subscription.take(*limits):
            if self._follows_gap(piece):
                heard += await self._hear(item, memory.hearing.windows.finish())
                self._start_afresh()
            start = (memory.end or 0) if piece.start is None else piece.start
            memory.end = start + len(piece.samples) / memory.subscription.rate
            heard += await self._hear(item, memory.hearing.windows.add(piece.samples))
        if frame.is_last:
            heard += await self._hear(item, memory.hearing.windows.finish())
        if memory.end is None and (frame.is_last or frame.media_time > _SECONDS_WITHOUT_SOUND):
            memory.notices.warn(f"{self._source_name} has no sound, so step {self.name!r} hears nothing")
        if memory.subscription.has_dropped:
            memory.notices.warn(f"{self._source_name} has minutes of sound between two frames, and not all is heard")
        if heard:
            item.record["results"][self.name] = {"classes": best_of_each(heard)}
        elif self._is_hearing(frame.clock):
            item.unwritten.add(self.name)  # No window has ended with this frame, and the latest result stands.
        return self._is_hearing(frame.clock)

    async def close(self) -> None:
        self._unsubscribe()

    def _unsubscribe(self) -> None:
        if self.memory.subscription is not None:
            self.memory.feed.unsubscribe(self.memory.subscription)

    def _follows_gap(self, piece: Piece) -> bool:
        end = self.memory.end
        return piece.start is not None and end is not None and piece.start - end > _LONGEST_GAP

    def _start_afresh(self) -> None:
        assert self.memory.feeder is not None
        self.memory.feeder.network.reset()
        self.memory.hearing = Hearing(self.memory.feeder.processing)

    def _is_hearing(self, now: float) -> bool:
        return any(now - last <= self._quiet_seconds for last in self.memory.last_heard.values())

    @property
    def _quiet_seconds(self) -> float:
        return _QUIET_SECONDS + self._processing.hop / self._processing.config.rate

    async def _hear(self, item: Item, windows: list[Array]) -> list[Record]:
        """Return the classes of these windows, and add an event for each that begins in them."""
        memory = self.memory
        assert memory.feeder is not None and memory.hearing is not None
        heard = await memory.feeder.hear(memory.hearing, windows, self._priority, math.inf)
        now = memory.end or 0
        for one in best_of_each(heard):
            if one["score"] >= self._threshold and one["label"] != self._ignored:
                if now - memory.last_heard.get(one["label"], -math.inf) > self._quiet_seconds:
                    item.add_event({"type": "sound", **one})
                memory.last_heard[one["label"]] = now
        return heard
