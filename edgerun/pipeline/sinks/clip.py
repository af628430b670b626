"""A short MP4 around each event, made of the camera's own packets."""

import importlib.util
import math
from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple

from msgspec import Meta

from edgerun.errors import missing_extra
from edgerun.media.clip_recorder import ClipRecorder, Moment
from edgerun.media.packets import PacketBuffer
from edgerun.notices import Notices, log
from edgerun.options import FilePath
from edgerun.pipeline.frame import Item
from edgerun.pipeline.notifications import Delivering, Notification, Started
from edgerun.pipeline.sinks.base import SINKS, Emit, Sink, SinkConfig, SinkContext
from edgerun.pipeline.sinks.file_pattern import FilePattern
from edgerun.pipeline.sources.base import Source
from edgerun.storage.retention import Keep, Retention, mark_for
from edgerun.storage.space import FOOTAGE, require_room, require_writable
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

    def __init__(self, source: Source, second_stream: Source | None, hides: bool) -> None:
        self.source = source
        self._hides = hides
        self.packets = PacketBuffer() if hides or source.packets is None else source.packets
        self.recorder = ClipRecorder(
            self.packets, second_stream.packets if second_stream else None, lambda: source.live
        )
        self._encoder: PacketEncoder | None = None

    @property
    def needs_pictures(self) -> bool:
        """Whether no stream has packets that may be copied. Any frame may come just before an event, so all count."""
        return self._hides or not (self.source.has_packets or self.recorder.uses_second_stream)

    def encode(self, picture: Picture, seconds: float) -> None:
        from edgerun.media.encoder import PacketEncoder  # It needs an extra.

        self._encoder = self._encoder or PacketEncoder(self.packets, picture)
        self._encoder.add(picture, seconds)


@SINKS.add(ClipConfig)
class Clip(Sink[_Progress]):
    """Plans a clip for each record that passes `emit`.

    `media/copying.py` puts the source's packets in a buffer, `media/clip_recorder.py` writes the clips from that, and
    `storage/retention.py` deletes the old ones.
    """

    backlog = 8
    tick_seconds = 0.25
    reads_packets = True
    lost_unit = "clips"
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
        self._hides = context.hides
        folder = self._pattern.path.parent
        mark = mark_for(where.file, context.pipeline, folder)
        self._retention = Retention(config.keep, folder, self._pattern.names.fullmatch, mark)
        self._written_until = 0.0  # On the source's clock.
        self._notices = Notices()  # Of the reasons why it cannot write, since it last could.
        # Only the sink's thread writes `lost`, which is the sum of these two.
        self._unplanned = 0  # Clips that were not planned because of `problem`. The event loop counts these.
        self._given_up = 0  # The sink's thread counts these.
        self._unplanned_until = -math.inf  # Where the latest unplanned clip would end, on the source's clock.

    # On the event loop.

    def listen(self, notification: Notification) -> None:
        match notification:
            case Started(source, second_stream) if self.memory is None:
                self.memory = _Footage(source, second_stream, self._hides)
            case Delivering(item, is_chosen=True) if self.problem:
                self._count_unplanned(item)
            case Delivering(item, is_chosen=True):
                self._plan_clip(item)

    def select(self, item: Item, is_chosen: bool) -> _Progress | None:
        """Return what the sink's thread needs to know of this frame. There are three cases.

        - Encoding: no packets can be copied, so the thread is given every picture.
        - A camera, or a file that plays in real time: the ticks write the clips, so nothing is queued.
        - Any other file: its time runs faster than the ticks, so the thread is given each frame's time.
        """
        if self.memory.needs_pictures:
            return _Progress(_moment(item), item.frame.picture)
        if self.memory.source.live or self.memory.source.config.realtime:
            self.memory.recorder.reach(_moment(item))
            return None
        return _Progress(_moment(item), None)

    def _plan_clip(self, item: Item) -> None:
        name = partial(self._pattern.path_for, item)
        path = self.memory.recorder.plan(_moment(item), self._before, self._after, name, self._retention.mark)
        item.record.setdefault("clip", str(path))

    def _count_unplanned(self, item: Item) -> None:
        """Count a clip that cannot be written. Events that would have shared one count once."""
        if item.frame.clock - self._before > self._unplanned_until:
            self._unplanned += 1
        self._unplanned_until = item.frame.clock + self._after

    # On the sink's thread.

    def open(self) -> None:
        self._retention.sweep(self.memory.recorder.open_files, is_thorough=not self.memory.source.live)

    def write(self, progress: _Progress) -> None:
        """Follow the pipeline to a frame, in the first or the last of the cases of `select`."""
        if progress.picture is not None:
            self.memory.encode(progress.picture, progress.moment.clock)
        self.memory.recorder.reach(progress.moment)
        if progress.moment.clock - self._written_until > self.tick_seconds:  # A file's time runs faster than the ticks.
            self._written_until = progress.moment.clock
            self.tick()

    def tick(self) -> None:
        """Apply `keep`, and write what has come for the clips.

        A camera whose folder cannot be written gives up its clips, and plans none until it can be written again.
        """
        recorder = self.memory.recorder
        self._apply_keep()
        try:
            require_room(self._pattern.path.parent, FOOTAGE)
            require_writable(self._pattern.path.parent, is_thorough=bool(self.problem))
        except OSError as error:
            if not self.memory.source.is_camera:
                raise
            self._note_outage(error)
            self._given_up += recorder.abandon(self._before)
        else:
            self.problem = ""
            recorder.write(self._before)
        self._count_losses()
        has_written = recorder.finished or recorder.open_files
        if self._notices and has_written and not self.problem:
            self._notices.forget()
            log.warning("%s is being written again", self.target)

    def close(self) -> None:
        try:
            if not self.has_successor:
                self.memory.recorder.close()
            self._count_losses()
        finally:
            self._apply_keep()

    def _count_losses(self) -> None:
        """Count and report the clips that have failed. Unless the source is a camera, raise the first one's error."""
        recorder = self.memory.recorder
        failed, recorder.failed = recorder.failed, []
        self._given_up += len(failed)
        self.lost = self._unplanned + self._given_up
        for path, error in failed:
            if error is None:
                log.warning("%s was not written, since no video came for it", path)
            elif not self.memory.source.is_camera:
                raise error
            elif isinstance(error, OSError):
                self._note_outage(error)
            else:
                log.warning("%s was given up after %r; the other clips go on", path, error)

    def _note_outage(self, error: OSError) -> None:
        self.problem = f"cannot write {self.target}: {error.strerror or error}"
        self._notices.warn(f"{self.problem}; the camera goes on, and it is tried again")

    def _apply_keep(self) -> None:
        recorder = self.memory.recorder
        while recorder.finished:
            if self._pattern.covers(path := recorder.finished.pop(0)):  # It may have been planned before a reload.
                self._retention.add(path, recorder.open_files)
        self._retention.sweep(recorder.open_files)


def _moment(item: Item) -> Moment:
    return Moment(item.frame.clock, item.frame.arrival)
