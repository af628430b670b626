"""The latest seconds of a stream, as the packets that it came in."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from edgerun.vision.pictures.picture import View

MOST_BYTES = 64 << 20  # A minute at 8 Mbit/s.


@dataclass(frozen=True)
class Sound:
    """How a stream's sound is coded."""

    codec: str
    rate: int  # Samples a second.
    layout: str
    header: bytes | None
    template: Any = field(compare=False)  # PyAV's description of the stream.


@dataclass(frozen=True)
class StreamFormat:
    """What a file's header must say. Packets of one format can follow each other in a file."""

    codec: str
    size: tuple[int, int]
    view: View
    sound: Sound | None


class Packet(NamedTuple):
    """A coded picture, or a short piece of sound. Its times are seconds on the source's clock."""

    format: StreamFormat
    data: bytes
    pts: float
    dts: float
    duration: float
    is_sound: bool = False
    is_key: bool = False  # Whether a clip can start here.
    parameter_sets: bytes = b""  # Of a key frame.


class Subscription:
    """One reader's claim on a buffer, which keeps the packets from the key frame before `needed_from`."""

    needed_from = -math.inf


class PacketBuffer:
    """Holds a stream's packets for as long as a subscriber needs them. One thread adds packets, and any may read."""

    def __init__(self) -> None:
        self.has_overflowed = False
        self._packets: deque[Packet] = deque()
        self._count = 0  # Of all that were ever added. The packets are numbered from 0.
        self._bytes = 0
        self._subscriptions: list[Subscription] = []
        self._end = -math.inf  # The decoding time of the latest picture.
        self._end_arrival = -math.inf  # When that came, by the monotonic clock.
        self._wanted_until = 0.0
        self._is_closed = False
        self._changed = threading.Condition()

    @property
    def is_wanted(self) -> bool:
        return bool(self._subscriptions)

    @property
    def end(self) -> float:
        return self._end

    @property
    def silent_seconds(self) -> float:
        """How long ago the latest picture came."""
        return time.monotonic() - self._end_arrival

    def subscribe(self) -> Subscription:
        with self._changed:
            self._subscriptions.append(Subscription())
            return self._subscriptions[-1]

    def unsubscribe(self, subscription: Subscription) -> None:
        with self._changed:
            self._subscriptions.remove(subscription)
            while self._packets and not self._subscriptions:
                self._drop_oldest()

    def add(self, packet: Packet) -> None:
        with self._changed:
            self._packets.append(packet)
            self._count += 1
            self._bytes += len(packet.data)
            while self._bytes > MOST_BYTES:
                self.has_overflowed = True
                self._drop_oldest()
            if not packet.is_sound:
                self._end = packet.dts
                self._end_arrival = time.monotonic()
            self._changed.notify_all()

    def since(self, number: int) -> tuple[int, list[Packet]]:
        """Return the packets from this number on, or all if that one is gone, with the number of the first."""
        with self._changed:
            count = min(self._count - number, len(self._packets))
            return self._count - count, [self._packets[i] for i in range(-count, 0)]

    def format_at(self, moment: float) -> StreamFormat | None:
        """Return the format of the picture that is shown at this time, if that is held."""
        with self._changed:
            return next((one.format for one in reversed(self._packets) if one.is_key and one.pts <= moment), None)

    def time_at(self, arrival: float) -> float:
        """Return where a camera's stream was at this time of the monotonic clock. A picture must have come."""
        with self._changed:
            return self._end + arrival - self._end_arrival

    def trim(self) -> None:
        """Drop what precedes the latest key frame that is early enough for every subscriber."""
        with self._changed:
            needed = min((one.needed_from for one in self._subscriptions), default=math.inf)
            keys = [i for i, packet in enumerate(self._packets) if packet.is_key and packet.pts <= needed]
            for _ in range(max(keys, default=0)):
                self._drop_oldest()

    # A file that is not decoded is read only as far as it is needed, since nothing else would hold its reader back.

    def wait_for(self, moment: float) -> None:
        """Ask for the packets up to this time, and wait until they have come or no more will."""
        with self._changed:
            self._wanted_until = max(self._wanted_until, moment)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._end > moment or self._is_closed)

    def wait_until_more_is_wanted(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._end <= self._wanted_until or self._is_closed)

    def close(self) -> None:
        """End all waiting."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _drop_oldest(self) -> None:
        self._bytes -= len(self._packets.popleft().data)
