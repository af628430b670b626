"""The life of a clip: planned at an event, written as its packets come, and finished once no event can extend it.

The event loop calls `plan` and reads `uses_second_stream`. It also calls `reach`, if the source plays in real time and
its packets are copied. The sink's thread calls `reach` otherwise, and all the rest.

The lock `_planning` guards the list of clips and each clip's `end`, so that no event extends a clip that is being
finished or given up.
"""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edgerun.media.packets import MOST_BYTES, Packet, PacketBuffer, StreamFormat
from edgerun.notices import Notices, log

if TYPE_CHECKING:
    from edgerun.media.clip_file import ClipFile

LONGEST_SECONDS = 300  # An event that would make a clip longer than this starts another.
_SKEW_SECONDS = 0.5  # By which a camera's two streams may be out of step, as they arrive here.
_OUTAGE_SECONDS = 15  # A clip waits this long past its end for a camera to come back.
_SILENT_SECONDS = 2  # After this long without a picture, the second stream is not used for new clips.
_SECONDS_TO_RETURN = 3  # Its open clips wait for it this much longer, counted while the other stream gives frames.
_CLOCK_ERROR = 1e-6  # Seconds. Times are sums of rounded intervals.


class Moment(NamedTuple):
    """When a frame was, in seconds."""

    clock: float  # On its source's clock.
    arrival: float  # By the monotonic clock.


class FailedClip(NamedTuple):
    """A clip that has been given up."""

    path: Path
    error: Exception | None  # None if no video came for it.


@dataclass(eq=False)
class _Clip:
    """One clip that is planned or being written. Its times are on the clock of the frames."""

    first_path: Path
    mark: str
    start: float
    end: float
    packets: PacketBuffer
    shift: float  # From the clock of the frames to that of `packets`.
    format: StreamFormat | None  # Of the picture at its event, or None if any will do.
    part: int = 1  # A clip goes on in a further file when its picture changes size, or its stream or file is lost.
    next_packet: int = 0
    output: "ClipFile | None" = None

    @property
    def path(self) -> Path:
        return self.first_path if self.part == 1 else self.first_path.with_stem(f"{self.first_path.stem}-{self.part}")


class ClipRecorder:
    """Writes the clips of one camera.

    They come from its second stream, which is `record_uri`, while that works. Otherwise they come from its first.
    """

    def __init__(
        self, first_stream: PacketBuffer, second_stream: PacketBuffer | None, is_live: Callable[[], bool]
    ) -> None:
        self.finished: list[Path] = []  # Files that have been closed, for the caller to take away.
        self.failed: list[FailedClip] = []  # Likewise.
        self._first_stream = first_stream
        self._second_stream = second_stream
        self._is_live = is_live
        streams = [packets for packets in (first_stream, second_stream) if packets is not None]
        self._subscriptions = {packets: packets.subscribe() for packets in streams}
        self._clips: list[_Clip] = []
        self._planning = threading.Lock()
        self._reached = Moment(0.0, time.monotonic())
        self._second_last_flowed = 0.0  # On the clock of the frames.
        self._notices = Notices()

    @property
    def open_files(self) -> dict[Path, int]:
        """The files that are being written, with their sizes in bytes."""
        return {clip.path: clip.output.file.size for clip in list(self._clips) if clip.output}

    @property
    def uses_second_stream(self) -> bool:
        if self._second_stream is None:
            return False
        return not self._is_live() or self._second_stream.silent_seconds < _SILENT_SECONDS

    def plan(self, event: Moment, before: float, after: float, name: Callable[[], Path], mark: str) -> Path:
        """Plan a clip around an event, or extend the one that it overlaps. Return the file that will show the event."""
        packets = self._second_stream if self._second_stream and self.uses_second_stream else self._first_stream
        shift = self._shift_to(packets, event)
        start = event.clock - before - (_SKEW_SECONDS if shift else 0)
        end = event.clock + after
        format_now = packets.format_at(event.clock + shift + _CLOCK_ERROR)
        with self._planning:
            clip = self._clips[-1] if self._clips else None
            can_extend = (
                clip is not None
                and start <= clip.end
                and end - clip.start <= LONGEST_SECONDS
                and clip.packets is packets
                and (None in (clip.format, format_now) or clip.format == format_now)
            )
            if clip is None or not can_extend:
                clip = _Clip(name(), mark, start, end, packets, shift, format_now)
                self._clips.append(clip)
            clip.end = max(clip.end, end)
            return clip.path

    def reach(self, moment: Moment) -> None:
        """Note that every event up to this frame has been planned."""
        if self.uses_second_stream:
            self._second_last_flowed = moment.clock
        else:
            # While no frames come, the whole camera is away. That time does not count against the second stream.
            seconds_without_frames = moment.clock - self._reached.clock
            seconds_camera_was_away = max(seconds_without_frames - _SILENT_SECONDS, 0)
            self._second_last_flowed += seconds_camera_was_away
        self._reached = moment

    def write(self, before: float) -> None:
        """Write what has come for the clips, and finish those that no event with this `before` can extend.

        A clip that raises is given up and put in `failed`, and the others go on.
        """
        position = self._position()
        if self._second_stream is not None and not self._is_live():
            self._second_stream.wait_for(position)
        for clip in list(self._clips):
            with self._giving_up_on_error(clip):
                self._write_clip(clip, position, before)
        self._release_packets(position - before)

    def abandon(self, before: float) -> int:
        """Give up every planned or open clip, since none can be written. Return how many there were."""
        with self._planning:
            clips = self._clips
            self._clips = []
        for clip in clips:
            self._keep_what_was_written(clip)
        self._release_packets(self._position() - before)
        return len(clips)

    def close(self) -> None:
        """Finish every clip with the packets that there are. One that raises is put in `failed`."""
        for clip in list(self._clips):
            with self._giving_up_on_error(clip):
                if clip.packets is self._second_stream and not self._is_live():
                    clip.packets.wait_for(clip.end + _SKEW_SECONDS)
                self._advance(clip)
                self._finish(clip)
        self._clips = []
        for packets, subscription in self._subscriptions.items():
            packets.unsubscribe(subscription)

    def _write_clip(self, clip: _Clip, position: float, before: float) -> None:
        if clip.start <= position:  # The event loop plans ahead, and the key frame may be yet to come.
            self._leave_lost_stream(clip)
            self._advance(clip)
        patience = 0 if clip.packets.end > clip.end + clip.shift else _OUTAGE_SECONDS
        with self._planning:
            is_finished = position - before - clip.end > patience
            if is_finished:
                self._clips.remove(clip)
        if is_finished:
            self._finish(clip)

    @contextlib.contextmanager
    def _giving_up_on_error(self, clip: _Clip) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            with self._planning:
                self._clips = [other for other in self._clips if other is not clip]
            self._keep_what_was_written(clip)
            self.failed.append(FailedClip(clip.path, error))

    def _keep_what_was_written(self, clip: _Clip) -> None:
        with contextlib.suppress(Exception):  # It only follows from what made the clip fail.
            self._close_file(clip)
        with contextlib.suppress(OSError):
            if clip.path.stat().st_size == 0:  # An empty file has no mark, so `keep` would never delete it.
                clip.path.unlink()

    def _shift_to(self, packets: PacketBuffer, moment: Moment) -> float:
        """A camera's second stream has a clock of its own, which is matched to the frames' by when packets arrive."""
        if packets is self._first_stream or not self._is_live():
            return 0.0
        return packets.time_at(moment.arrival) - moment.clock

    def _position(self) -> float:
        """Return the earliest time at which an event could still come. In an outage, that follows the real time."""
        since_frame = time.monotonic() - self._reached.arrival if self._is_live() else 0
        return self._reached.clock + max(since_frame - _OUTAGE_SECONDS, 0)

    def _leave_lost_stream(self, clip: _Clip) -> None:
        """Go on from the first stream, if the second has stopped before the clip's end."""
        is_lost = self._reached.clock - self._second_last_flowed > _SECONDS_TO_RETURN
        if clip.packets is self._second_stream and is_lost and clip.packets.end < clip.end + clip.shift:
            self._advance(clip)
            self._start_next_part(clip, clip.packets.end - clip.shift, None)
            clip.packets, clip.shift, clip.next_packet = self._first_stream, 0.0, 0

    def _advance(self, clip: _Clip) -> None:
        from edgerun.media.clip_file import ClipFile  # It needs an extra, which the pipeline has checked for.

        if clip.output is not None and clip.output.file.is_replaced:
            lost_path = clip.path
            self._start_next_part(clip, clip.start, clip.output.format)
            clip.next_packet = 0  # As much is written again as the buffer still holds.
            log.warning("%s has been deleted or moved, so the clip goes on in %s", lost_path, clip.path.name)
        end = clip.end + clip.shift
        while True:
            number, packets = clip.packets.since(clip.next_packet)
            if clip.output is None:
                if (first := _first_key_frame(packets, clip)) is None:
                    return
                number, packets = number + first, packets[first:]
                clip.output = ClipFile(clip.path, packets[0], clip.mark, clip.shift)
            written = clip.output.add(packets, end)
            clip.next_packet = number + written
            if written == len(packets):
                return
            unwritten = packets[written]
            has_new_format = unwritten.format != clip.output.format
            is_within_clip = unwritten.pts <= end
            if not (has_new_format and is_within_clip):
                return
            self._start_next_part(clip, unwritten.pts - clip.shift, unwritten.format)

    def _start_next_part(self, clip: _Clip, start: float, format: StreamFormat | None) -> None:
        if clip.output is not None:
            self._close_file(clip)
            clip.part += 1
            clip.start = start
        clip.format = format

    def _finish(self, clip: _Clip) -> None:
        if clip.output is None and clip.part == 1:
            self.failed.append(FailedClip(clip.path, None))
        self._close_file(clip)

    def _close_file(self, clip: _Clip) -> None:
        if (output := clip.output) is not None:
            clip.output = None
            if not output.file.is_replaced:
                self.finished.append(clip.path)
            output.close()

    def _release_packets(self, earliest_start: float) -> None:
        """Let the buffers drop what neither a planned clip nor a future one can need."""
        for packets, subscription in self._subscriptions.items():
            if packets.end == -math.inf:
                continue
            needed = earliest_start + self._shift_to(packets, self._reached)
            if self._second_stream is not None:
                needed -= _SKEW_SECONDS if packets is self._second_stream else _SILENT_SECONDS + _SECONDS_TO_RETURN + 1
            # A clip that is being written goes on from its end, if it is extended.
            own = [(one.end if one.output else one.start) + one.shift for one in self._clips if one.packets is packets]
            subscription.needed_from = min([needed, *own])
            packets.trim()
            if packets.has_overflowed:
                self._notices.warn(f"a camera's packets pass {MOST_BYTES >> 20} MiB, so its clips may start late")


def _first_key_frame(packets: Sequence[Packet], clip: _Clip) -> int | None:
    """Return the position of the latest key frame that is early enough, or else of the first that there is."""
    keys = [i for i, packet in enumerate(packets) if packet.is_key and clip.format in (None, packet.format)]
    keys = [i for i in keys if packets[i].pts <= clip.end + clip.shift]
    early = [i for i in keys if packets[i].pts <= clip.start + clip.shift + _CLOCK_ERROR]
    return early[-1] if early else next(iter(keys), None)
