"""The latest seconds of a stream, as the packets that it came in."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

MOST_BYTES = 64 << 20  # A minute at 8 Mbit/s.
VIDEO = 0  # The track of the video. Sound is on the next.
_LONGEST_STEP = 10.0  # Seconds. A larger jump in the timestamps, or any step back, is a reset of the camera's clock.
_USUAL_STEP = 0.04


@dataclass(frozen=True, eq=False)
class Format:
    """What a file's header must say. Packets of one format can follow each other in a file."""

    streams: Sequence[Any]  # PyAV's, in a container of their own.
    traits: tuple[object, ...]  # What tells it from another.


class Packet(NamedTuple):
    number: int
    format: Format
    track: int
    data: bytes
    shown: float  # Seconds on the tape.
    decoded: float
    duration: float
    is_key: bool  # Whether a clip can start here.


class Tape:
    """One thread adds packets and another reads them. Its time runs on when a file loops or a camera connects again."""

    def __init__(self) -> None:
        self.format: Format | None = None
        self.has_overflowed = False
        self._packets: deque[Packet] = deque()
        self._bytes = 0
        self._count = 0
        self._offset: float | None = None  # From the stream's timestamps to the tape's time.
        self._end = 0.0  # Where the video has come to...
        self._end_arrival: float | None = None  # ...and when, by the monotonic clock.
        self._step = _USUAL_STEP
        self._is_live = False
        self._has_true_times = False
        self._is_closed = False
        self._needed_until = 0.0
        self._changed = threading.Condition()

    def splice(self, format: Format, is_live: bool, has_true_times: bool = False) -> None:
        """Begin a new connection, or a new play of a file. The next packet must be a key frame.

        With `has_true_times`, the packets' timestamps are the tape's time as they stand.
        """
        with self._changed:
            if self.format is None or self.format.traits != format.traits:
                self.format = format
            self._offset = None
            self._is_live = is_live
            self._has_true_times = has_true_times

    def add(self, track: int, packet: Any) -> None:
        """Copy one of PyAV's packets."""
        shown, decoded = _times(packet)
        with self._changed:
            if track == VIDEO:
                shown, decoded = self._place_video(shown, decoded)
            elif self._offset is None or decoded is None or abs(decoded + self._offset - self._end) > _LONGEST_STEP:
                return
            else:
                shown = decoded = decoded + self._offset
            assert self.format is not None
            duration = float((packet.duration or 0) * (packet.time_base or 0)) or self._step * (track == VIDEO)
            is_key = track == VIDEO and packet.is_keyframe
            self._packets.append(
                Packet(self._count, self.format, track, bytes(packet), shown, decoded, duration, is_key)
            )
            self._count += 1
            self._bytes += packet.size
            while self._bytes > MOST_BYTES:
                self.has_overflowed = True
                self._drop_oldest()
            self._changed.notify_all()

    def time_of(self, stamp: float | None) -> float:
        """Return where on the tape the stream's frame with this timestamp is."""
        with self._changed:
            place = self._end if stamp is None or self._offset is None else stamp + self._offset
            return place if abs(place - self._end) < _LONGEST_STEP else self._end

    def has_passed(self, moment: float) -> bool:
        return self._end > moment

    def time_at(self, moment: float) -> float | None:
        """Return where a live tape was at this time of the monotonic clock, or None if it has not begun."""
        with self._changed:
            return None if self._end_arrival is None else self._end + moment - self._end_arrival

    def since(self, number: int) -> list[Packet]:
        """Return the packets from this number on, or all if it is gone."""
        with self._changed:
            count = min(self._count - number, len(self._packets))
            return [self._packets[i] for i in range(-count, 0)]

    def forget_before(self, moment: float) -> None:
        """Drop what precedes the latest key frame that is shown by this time."""
        with self._changed:
            keys = [packet.number for packet in self._packets if packet.is_key and packet.shown <= moment]
            while keys and self._packets[0].number < keys[-1]:
                self._drop_oldest()

    # A second file is read only as far as the clips need it, since nothing else would hold its reader back.

    def wait_for(self, moment: float) -> None:
        with self._changed:
            self._needed_until = moment
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._end > moment or self._is_closed)

    def wait_until_needed(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._end <= self._needed_until or self._is_closed)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _place_video(self, shown: float | None, decoded: float | None) -> tuple[float, float]:
        now = time.monotonic()
        if shown is None or decoded is None:
            shown = decoded = self._end + self._step - (self._offset or 0)
        if self._has_true_times:
            self._offset = 0.0
        elif self._end_arrival is None:
            self._offset = -shown
        elif self._offset is None or not 0 <= decoded + self._offset - self._end < _LONGEST_STEP:
            pause = now - self._end_arrival if self._is_live else 0
            self._offset = self._end + max(pause, self._step) - decoded
        elif (step := decoded + self._offset - self._end) > 0:
            self._step = min(step, 1)
        self._end = decoded + self._offset
        self._end_arrival = now
        return shown + self._offset, self._end

    def _drop_oldest(self) -> None:
        self._bytes -= len(self._packets.popleft().data)


def _times(packet: Any) -> tuple[float | None, float | None]:
    """Return when the packet is shown and when it is decoded, in seconds. One stands in for the other if need be."""
    known = [float(ticks * packet.time_base) for ticks in (packet.pts, packet.dts) if ticks is not None]
    return (known[0], known[-1]) if known else (None, None)
