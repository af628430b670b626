"""A short MP4 around each event, made of the camera's own packets."""

import importlib.util
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from msgspec import Meta

from edgerun.errors import missing_extra
from edgerun.media.packets import MOST_BYTES, Format, Packet, Tape
from edgerun.notices import Notices
from edgerun.options import FilePath
from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.recording.feeds import EncodedPictures, SecondStream
from edgerun.pipeline.sinks.base import SINKS, Emit, Host, Sink, SinkConfig, SinkContext
from edgerun.pipeline.sinks.file_pattern import FilePattern
from edgerun.pipeline.sources.base import Source, open_second_stream
from edgerun.storage.retention import Keep, Retention

if TYPE_CHECKING:
    from edgerun.media.clip_file import ClipFile

LONGEST_SECONDS = 300  # An event that would make a clip longer than this starts another.
_SKEW_SECONDS = 0.5  # By which a camera's two streams may be out of step, as they arrive here.
_OUTAGE_SECONDS = 15  # A clip waits this long past its end for a camera to come back.
_CLOCK_ERROR = 1e-6  # Seconds. Times are sums of rounded intervals.
_Seconds = Annotated[float, Meta(ge=0, le=120)]


class ClipConfig(SinkConfig, frozen=True, kw_only=True, tag="clip"):
    path: FilePath
    emit: Emit = "events"
    before: _Seconds = 5
    after: _Seconds = 5
    keep: Keep | None = None


@dataclass(eq=False)
class _Clip:
    """Its times are the tape's. The event loop plans it, and the sink's thread writes it."""

    path: Path
    start: float
    end: float
    format: Format | None  # The tape's when it was planned.
    next_packet: int = 0
    output: "ClipFile | None" = None


class _Cue(NamedTuple):
    """Tells the sink's thread how far the pipeline has come."""

    time: float  # On the tape.
    frame: Frame | None  # If it must be encoded.


@SINKS.add(ClipConfig)
class Clip(Sink[_Cue]):
    backlog = 8
    tick_seconds = 0.25
    _source: Source  # The pipeline's, once it has joined that.

    def __init__(self, config: ClipConfig, context: SinkContext) -> None:
        super().__init__(config)
        where = context.where / "path"
        if importlib.util.find_spec("av") is None:
            raise where.error(missing_extra("the clip sink", "video"))
        self._pattern = FilePattern(config.path, where, context.live)
        if not self._pattern.fields or self._pattern.path.suffix.lower() != ".mp4":
            raise where.error("each clip needs a name of its own; write it like clips/door-{time}.mp4")
        self.path = self._pattern.path
        self.target = config.path
        self._after = config.after
        self._before = config.before
        self._keeper = Retention(config.keep, self.path.parent, self._pattern.names.fullmatch)
        self._tape = Tape()
        self._encoded = EncodedPictures(self._tape)
        self._second: SecondStream | None = None
        if (second := open_second_stream(context.source, context.source_where)) is not None:
            self._second = SecondStream(context.pipeline, second, self._tape)
            self.reads = second.reads
            self._before += _SKEW_SECONDS * second.live
        self._clips: list[_Clip] = []
        self._planning = threading.Lock()
        self._reached = 0.0  # The time of the latest cue...
        self._ticked = 0.0  # ...and of the latest before a tick.
        self._cued = time.monotonic()
        self._notices = Notices()

    def also_writes(self, file: Path) -> bool:
        return self._pattern.covers(file)

    # On the event loop.

    def join(self, host: Host) -> None:
        self._source = host.source
        if self._second is None:
            host.source.tapes.append(self._tape)

    async def accompany(self) -> None:
        if self._second is not None:
            await self._second.run()

    def prepare(self, item: Item) -> None:
        """Plan a clip for an event, or extend the one that it overlaps, and name that in the record."""
        if not super().wants(item) or (now := self._time_of(item.frame)) is None:
            return
        with self._planning:
            clip = self._clips[-1] if self._clips else None
            if clip is None or not self._can_extend(clip, now):
                clip = _Clip(self._pattern.path_for(item), now - self._before, now, self._tape.format)
                self._clips.append(clip)
            clip.end = max(clip.end, now + self._after)
        item.record.setdefault("clip", str(clip.path))

    def wants(self, item: Item) -> bool:
        return self._time_of(item.frame) is not None

    def keep(self, item: Item) -> _Cue:
        return _Cue(self._time_of(item.frame) or 0.0, item.frame if self._encodes else None)

    @property
    def _encodes(self) -> bool:
        return self._second is None and not self._source.is_copied

    def _time_of(self, frame: Frame) -> float | None:
        """Return where the frame is on the tape, or None if the tape had not begun by then."""
        if self._second is None:
            return frame.clock if self._encodes else frame.tape_times.get(self._tape)
        return self._tape.time_at(frame.arrival) if self._second.source.live else frame.clock

    def _can_extend(self, clip: _Clip, now: float) -> bool:
        overlaps = now - self._before <= clip.end and clip.format in (None, self._tape.format)
        return overlaps and now + self._after - clip.start <= LONGEST_SECONDS

    # On the sink's thread.

    def open(self) -> None:
        self._keeper.open()

    def write(self, cue: _Cue) -> None:
        self._reached = cue.time
        self._cued = time.monotonic()
        if cue.frame is not None:
            self._encoded.add(cue.frame)
        if cue.time - self._ticked > self.tick_seconds:  # A file's time runs faster than the clock's.
            self.tick()

    def tick(self) -> None:
        """Write what has come for the clips, finish those that no event can extend, and drop what none can need."""
        self._ticked = self._reached
        if self._second is not None and not self._second.source.live:
            self._tape.wait_for(self._reached)
        for clip in list(self._clips):
            if clip.start <= self._position():  # The event loop plans ahead, and its key frame may be yet to come.
                self._advance(clip)
            with self._planning:
                is_finished = self._is_finished(clip)
                if is_finished:
                    self._clips.remove(clip)
            if is_finished:
                self._finish(clip)
        self._keeper.sweep(sum(clip.output.file.size for clip in self._clips if clip.output))
        self._tape.forget_before(min([self._position() - self._before, *map(self._first_needed, self._clips)]))
        if self._tape.has_overflowed:
            self._notices.warn(f"{self.target}: its packets pass {MOST_BYTES >> 20} MiB, so clips may start late")

    def close(self) -> None:
        if self._tape in self._source.tapes:
            self._source.tapes.remove(self._tape)
        try:
            for clip in self._clips:
                if self._second is not None and not self._second.source.live:
                    self._tape.wait_for(clip.end + _SKEW_SECONDS)
                self._advance(clip)
        finally:
            self._tape.close()
            for clip in self._clips:
                self._finish(clip)

    def _position(self) -> float:
        """Return the earliest time on the tape at which an event could still come.

        While a camera gives no frames, that follows the clock. Its second stream may well be going on.
        """
        since_cue = time.monotonic() - self._cued if self._source.live else 0
        return self._reached + max(since_cue - _OUTAGE_SECONDS, 0)

    def _first_needed(self, clip: _Clip) -> float:
        """A clip that is extended goes on from its end."""
        return clip.start if clip.output is None else clip.end

    def _is_finished(self, clip: _Clip) -> bool:
        """It is once no event can overlap it, and its packets have come or have been waited for long enough."""
        seconds_past = self._position() - self._before - clip.end
        return seconds_past > (0 if self._tape.has_passed(clip.end) else _OUTAGE_SECONDS)

    def _advance(self, clip: _Clip) -> None:
        from edgerun.media.clip_file import ClipFile

        packets = self._tape.since(clip.next_packet)
        if clip.output is None:
            packets = _from_key_frame(packets, clip)
            if not packets:
                return
            clip.output = ClipFile(clip.path, packets[0])
        if written := clip.output.add(packets, clip.end):
            clip.next_packet = packets[written - 1].number + 1

    def _finish(self, clip: _Clip) -> None:
        if clip.output is None:
            self._notices.warn(f"{clip.path} was not written, since no video came for it", "empty")
            return
        clip.output.file.close()
        self._keeper.add(clip.path)


def _from_key_frame(packets: list[Packet], clip: _Clip) -> list[Packet]:
    """Start at the latest key frame that is early enough, or else at the first that there is."""
    keys = [i for i, packet in enumerate(packets) if packet.is_key and clip.format in (None, packet.format)]
    keys = [i for i in keys if packets[i].shown <= clip.end]
    early = [i for i in keys if packets[i].shown <= clip.start + _CLOCK_ERROR]
    return packets[early[-1] if early else keys[0] :] if keys else []
