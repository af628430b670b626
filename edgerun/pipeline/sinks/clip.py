"""A short MP4 around each event, made of the camera's own packets."""

import importlib.util
from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple

from msgspec import Meta

from edgerun.errors import missing_extra
from edgerun.media.clip_recorder import ClipRecorder, Moment
from edgerun.media.packets import PacketBuffer
from edgerun.notices import Outage
from edgerun.options import FilePath
from edgerun.pipeline.frame import Item
from edgerun.pipeline.notifications import Delivering, Notification, Started
from edgerun.pipeline.sinks.base import SINKS, Emit, Sink, SinkConfig, SinkContext
from edgerun.pipeline.sinks.file_pattern import FilePattern
from edgerun.pipeline.sources.base import Source
from edgerun.storage.retention import Keep, Retention, mark_for
from edgerun.storage.space import FOOTAGE, require_room
from edgerun.vision.pictures.picture import Picture

if TYPE_CHECKING:
    from edgerun.media.encoder import PacketEncoder

_Seconds = Annotated[float, Meta(ge=0, le=120)]


class ClipConfig(SinkConfig, frozen=True, kw_only=True, tag="clip"):
    """The keys of a `clip` sink."""

    path: FilePath
    emit: Emit = "events"
    before: _Seconds = 5
    after: _Seconds = 5
    keep: Keep | None = None


class _Progress(NamedTuple):
    """Tells the sink's thread how far the pipeline has come."""

    moment: Moment
    picture: Picture | None  # If it must be encoded.


class _Footage:
    """A camera's latest seconds and its open clips, which outlast a reload."""

    def __init__(self, source: Source, second_stream: Source | None) -> None:
        self.source = source
        self.packets = source.packets or PacketBuffer()
        self.recorder = ClipRecorder(
            self.packets, second_stream.packets if second_stream else None, lambda: source.live
        )
        self._encoder: PacketEncoder | None = None

    @property
    def needs_pictures(self) -> bool:
        """Whether no stream has packets that can be copied. Any frame may come just before an event, so all count."""
        return not (self.source.has_packets or self.recorder.uses_preferred_stream)

    def encode(self, picture: Picture, seconds: float) -> None:
        from edgerun.media.encoder import PacketEncoder  # It needs an extra.

        self._encoder = self._encoder or PacketEncoder(self.packets, picture)
        self._encoder.add(picture, seconds)


@SINKS.add(ClipConfig)
class Clip(Sink[_Progress]):
    """Plans a clip for each record that passes `emit`. `media/clip_recorder.py` has the rest of a clip's life."""

    backlog = 8
    tick_seconds = 0.25
    reads_packets = True
    memory: _Footage

    def __init__(self, config: ClipConfig, context: SinkContext) -> None:
        super().__init__(config)
        where = context.where / "path"
        if importlib.util.find_spec("av") is None:
            raise where.error(missing_extra("the clip sink", "video"))
        self.output = self._pattern = FilePattern(config.path, where, context.live, has_parts=True)
        if not self._pattern.fields or self._pattern.path.suffix.lower() != ".mp4":
            raise where.error("each clip needs a name of its own; write it like clips/door-{time}.mp4")
        self.target = config.path
        self._before = config.before
        self._after = config.after
        folder = self._pattern.path.parent
        mark = mark_for(where.file, context.pipeline, folder)
        self._retention = Retention(config.keep, folder, self._pattern.names.fullmatch, mark)
        self._written_until = 0.0  # On the source's clock.
        self._outage = Outage()

    # On the event loop.

    def listen(self, notification: Notification) -> None:
        match notification:
            case Started(source, second_stream) if self.memory is None:
                self.memory = _Footage(source, second_stream)
            case Delivering(item, is_chosen=True) if self._outage.problem:
                self.lost += 1
            case Delivering(item, is_chosen=True):
                name = partial(self._pattern.path_for, item)
                path = self.memory.recorder.plan(_moment(item), self._before, self._after, name, self._retention.mark)
                item.record.setdefault("clip", str(path))

    def select(self, item: Item, is_chosen: bool) -> _Progress | None:
        if self.memory.needs_pictures:
            return _Progress(_moment(item), item.frame.picture)
        if self.memory.source.live or self.memory.source.config.realtime:  # The ticks are enough to write by.
            self.memory.recorder.reach(_moment(item))
            return None
        return _Progress(_moment(item), None)

    # On the sink's thread.

    def open(self) -> None:
        self._retention.sweep(is_thorough=not self.memory.source.live)

    def write(self, progress: _Progress) -> None:
        if progress.picture is not None:
            self.memory.encode(progress.picture, progress.moment.clock)
        self.memory.recorder.reach(progress.moment)
        if progress.moment.clock - self._written_until > self.tick_seconds:  # A file's time runs faster than the ticks.
            self._written_until = progress.moment.clock
            self.tick()

    def tick(self) -> None:
        """A camera whose disk is full gives up its open clips, and plans none until there is room again."""
        recorder = self.memory.recorder
        self._apply_keep()
        try:
            require_room(self._pattern.path.parent, FOOTAGE)
            recorder.write(self._before)
        except OSError as error:
            if not self.memory.source.is_camera:
                raise
            self.lost += recorder.abandon(self._before)
            problem = f"cannot write {self.target}: {error.strerror or error}"
            self._outage.begin(problem, f"{problem}; the camera goes on, and it is tried again")
        else:
            self._outage.end(f"{self.target} is being written again")
        self.problem = self._outage.problem

    def close(self) -> None:
        try:
            if not self.has_successor:
                self.memory.recorder.close()
        finally:
            self._apply_keep()

    def _apply_keep(self) -> None:
        recorder = self.memory.recorder
        while recorder.finished:
            if self._pattern.covers(path := recorder.finished.pop(0)):  # It may have been planned before a reload.
                self._retention.add(path)
        self._retention.sweep(recorder.unfinished_bytes)


def _moment(item: Item) -> Moment:
    return Moment(item.frame.clock, item.frame.arrival)
