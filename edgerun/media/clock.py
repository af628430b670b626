"""One clock for a source, from timestamps that may be missing, repeated or reset.

A *session* is one play of a file, or one connection to a camera. The clock counts seconds from the first picture of
the first session, and runs on through the later ones. This is the only place that deals with timestamps that jump.
"""

import math
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

ROUNDING_SECONDS = 0.001  # Matroska and FLV keep their timestamps in whole milliseconds.
# Timestamps that step back by less than both of these are only out of order, and have not started again.
_RESET_SECONDS = 1.0
_RESET_FRAMES = 5
_PACKETS_WITHOUT_DTS = 4  # In Matroska with B-frames, up to this many packets at the start have no decoding time.
_MOST_SOUND_SKEW = 10.0  # Seconds. Sound that is further than this from the video has timestamps of another series.
_LONGEST_BURST = 16  # Frames. No more than this are held to see where their burst ends.


class PacketTimes(NamedTuple):
    """When a packet is shown, and when it is decoded, in seconds on the clock."""

    pts: float
    dts: float


class StreamClock:
    """Moves the timestamps of a source's packets onto one clock, so that its frames and its sound are on that too."""

    def __init__(self) -> None:
        self._end: float | None = None  # The latest time that a packet or a frame has been given.
        self._arrival = 0.0  # When the latest packet came, by the monotonic clock.
        self._latest_frame = 0.0
        self.begin(interval=1.0)

    def begin(self, interval: float, longest_step: float = math.inf, is_live: bool = False) -> None:
        """Start a session whose frames are usually `interval` seconds apart.

        A step of more than `longest_step` seconds is taken for a jump of the timestamps, and not for time that passed.
        """
        self._interval = interval
        self._longest_step = longest_step
        self._is_live = is_live
        self._offset = 0.0  # From the stream's timestamps to the clock.
        self._packets = 0
        self._latest_packet = PacketTimes(0.0, 0.0)
        self._first_frame: float | None = None
        self._repeated: tuple[float | None, int] = (None, 0)  # The latest frame's stamp, and how many had it before.
        self._jumps: list[tuple[float, float]] = []  # For each forward jump in a file: where it is, and its seconds.

    def place_video(self, packet: Any, by_arrival: bool = False) -> PacketTimes:
        """Move a packet of the video onto the clock. With `by_arrival`, its own timestamps mean nothing."""
        stated = PacketTimes(time.monotonic(), time.monotonic()) if by_arrival else _stated_times(packet)
        if stated is None:
            moment = self._latest_packet.dts + self._interval if self._packets else self._resumption()
            times = PacketTimes(moment, moment)
        else:
            self._follow_jump(stated)
            times = self._moved(packet, stated)
        if packet.dts is None and 0 < self._packets <= _PACKETS_WITHOUT_DTS and stated and not by_arrival:
            times = times._replace(dts=self._latest_packet.dts)
        self._packets += 1
        self._latest_packet = times
        self._end = max(times.pts, self._end or 0.0)
        self._arrival = time.monotonic()
        return times

    def place_sound(self, packet: Any) -> PacketTimes | None:
        """Move a packet of sound onto the clock. Return None if its place cannot be known."""
        stated = _stated_times(packet)
        if stated is None or not self._packets:
            return None
        times = self._moved(packet, stated)
        return times if abs(times.dts - self._latest_packet.dts) < _MOST_SOUND_SKEW else None

    @property
    def latest_pts(self) -> float:
        return self._latest_packet.pts

    def place_frame(self, stamp: float | None) -> float:
        """Return the time of the next frame, given the timestamp that it has from its packet. It never runs back."""
        previous_stamp, repeats = self._repeated
        repeats = repeats + 1 if stamp == previous_stamp else 0
        self._repeated = stamp, repeats
        if stamp is not None:  # Some cameras stamp a whole burst at once.
            moment = stamp + repeats * self._interval
        elif self._first_frame is not None:
            moment = self._latest_frame + self._interval
        else:
            moment = self._latest_packet.pts - (self._packets - 1) * self._interval
        self._latest_frame = max(moment, self._latest_frame)
        self._end = max(self._latest_frame, self._end or 0.0)
        if self._first_frame is None:
            self._first_frame = self._latest_frame
        return self._latest_frame

    def place_still(self, seconds: float) -> float:
        """Return the time of a picture that comes in no packet, and is shown for so many seconds."""
        moment = self._end or 0.0
        self._end = moment + seconds
        return moment

    def media_time(self, moment: float) -> float:
        """Return how far into its session a frame is, as a player counts. That includes a file's forward jumps."""
        jumped = sum(seconds for place, seconds in self._jumps if place <= moment + ROUNDING_SECONDS)
        return moment - (self._first_frame or 0.0) + jumped

    def _resumption(self) -> float:
        """Return where the clock goes on after a break. For a camera, the time that really passed counts."""
        if self._end is None:
            return 0.0
        pause = time.monotonic() - self._arrival if self._is_live else 0.0
        return self._end + max(pause, self._interval)

    def _follow_jump(self, stated: PacketTimes) -> None:
        step = stated.dts + self._offset - self._latest_packet.dts - self._interval
        if self._packets and -min(_RESET_SECONDS, _RESET_FRAMES * self._interval) < step < self._longest_step:
            return
        resumption = self._resumption()
        if self._packets and step > 0 and not self._is_live:
            self._jumps.append((resumption, stated.pts + self._offset - resumption))
        self._offset = resumption - stated.pts

    def _moved(self, packet: Any, stated: PacketTimes) -> PacketTimes:
        ticks = round(self._offset / packet.time_base) if packet.time_base else 0
        if packet.pts is not None:
            packet.pts += ticks
        if packet.dts is not None:
            packet.dts += ticks
        return PacketTimes(stated.pts + self._offset, stated.dts + self._offset)


def _stated_times(packet: Any) -> PacketTimes | None:
    """Return the packet's own times. One stands in for the other if need be."""
    known = [ticks for ticks in (packet.pts, packet.dts) if ticks is not None]
    if not known:
        return None
    tick = float(packet.time_base)
    return PacketTimes(known[0] * tick, known[-1] * tick)


def spread_bursts(stamped: Iterator[tuple[T, float | None]], interval: float) -> Iterator[tuple[T, float | None]]:
    """Spread the frames that share a stamp up to the next stamp. This reads ahead, as only a file can."""
    burst: list[T] = []
    start = None
    step = interval
    for frame, stamp in stamped:
        if burst and (stamp != start or stamp is None):
            if start is not None and stamp is not None and stamp > start:
                step = min(interval, (stamp - start) / len(burst))
            yield from _restamped(burst, start, step)
            burst = []
        elif len(burst) == _LONGEST_BURST:  # The stamps are stuck, which `place_frame` copes with.
            yield from ((held, start) for held in burst)
            yield frame, stamp
            yield from stamped
            return
        burst.append(frame)
        start = stamp
    yield from _restamped(burst, start, step)


def _restamped(burst: list[T], start: float | None, step: float) -> Iterator[tuple[T, float | None]]:
    for i, frame in enumerate(burst):
        yield frame, None if start is None else start + i * step


def next_due(due: float, taken: float, interval: float) -> float:
    """Return when a frame is next wanted, after the one that was `due` came at `taken`. At first, `due` is -inf."""
    earliest = taken if due == -math.inf else due
    return max(earliest + interval, taken)
