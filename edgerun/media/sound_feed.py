"""A stream's decoded sound, for whoever subscribes to it."""

import contextlib
from collections import deque
from typing import Any, NamedTuple

from edgerun.graph import Array

_MOST_SECONDS = 120  # That wait for a subscriber. Past this, further sound is dropped.


class Piece(NamedTuple):
    """The samples of one packet."""

    number: int  # Of the packet, counted from 0.
    start: float | None  # Seconds on the source's clock, if that is known.
    samples: Array


class SoundSubscription:
    """The sound that one reader has not taken yet. One thread adds to it, and another takes from it."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.has_dropped = False  # Whether any sound was lost because too much was waiting.
        self._resampler: Any = None
        self._pieces: deque[Piece] = deque()
        self._added = 0  # Samples. Only the thread that adds writes this...
        self._taken = 0  # ...and only the one that takes writes this.

    def add(self, number: int, start: float | None, frame: Any) -> None:
        from edgerun.sound.resampling import Resampler  # It needs an extra.

        self._resampler = self._resampler or Resampler(self.rate)
        if self._added - self._taken < _MOST_SECONDS * self.rate:
            samples = self._resampler.convert(frame)
            self._added += len(samples)
            self._pieces.append(Piece(number, start, samples))
        else:
            self.has_dropped = True

    def take(self, packets: float, until: float) -> list[Piece]:
        """Return what is in the stream's first so many packets, and starts by this time."""
        taken = []
        while self._pieces and self._pieces[0].number < packets and (self._pieces[0].start or 0) <= until:
            taken.append(self._pieces.popleft())
            self._taken += len(taken[-1].samples)
        return taken


class SoundFeed:
    """Decodes a source's sound while that has a subscriber."""

    def __init__(self) -> None:
        self.packets = 0  # That have been decoded.
        self._subscriptions: tuple[SoundSubscription, ...] = ()

    @property
    def is_wanted(self) -> bool:
        return bool(self._subscriptions)

    def subscribe(self, rate: int) -> SoundSubscription:
        self._subscriptions += (SoundSubscription(rate),)
        return self._subscriptions[-1]

    def unsubscribe(self, subscription: SoundSubscription) -> None:
        self._subscriptions = tuple(one for one in self._subscriptions if one is not subscription)

    def add(self, packet: Any, start: float | None) -> None:
        """On the source's thread: decode a packet, which starts at this time. A damaged one is passed over."""
        import av

        with contextlib.suppress(av.FFmpegError):
            for frame in packet.decode():
                for subscription in self._subscriptions:
                    subscription.add(self.packets, start, frame)
        self.packets += 1
