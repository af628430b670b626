"""Decoding as few of a stream's frames as will deliver `max_fps`."""

import math
from typing import Any

import av

from edgerun.media.clock import ROUNDING_SECONDS
from edgerun.media.decoding import VideoDecoder

_SLACK = 1.1  # Key frames may be this many periods apart, and still be frequent enough.
_MOST_HELD = 1000  # Packets.


class FrameSkipper:
    """Passes a decoder only the packets that `max_fps` needs. A *period* is one over that, and times are in seconds.

    While key frames come at least once a period, they alone are decoded. The packets after each are held until the
    next, so that they can still be decoded if that one is late. Otherwise, a frame that is not due is skipped if no
    other refers to it.
    """

    def __init__(self, decoder: VideoDecoder, period: float, longest_pause: float) -> None:
        """A key frame is decoded, due or not, once none has been for `longest_pause`."""
        self.next_due: float | None = None  # When the pipeline next wants a frame, as far as is known.
        self._decoder = decoder
        self._period = period
        self._longest_pause = longest_pause
        self._interval = 0.0  # Between two packets.
        self._previous_dts: float | None = None
        self._latest_key = -math.inf
        self._latest_given = -math.inf
        self._held: list[Any] | None = None  # From the latest key frame on, while only key frames are decoded.
        self._repeats_until = -math.inf  # The frames up to this time have been given already.
        self._keys_stand_alone = True  # In some streams, a picture is built up over the packets after its key frame.

    def decode(self, packet: Any) -> list[av.VideoFrame]:
        if packet.pts is None or not self._decoder.is_software:
            return self._decode_held() + self._decoder.decode(packet) if packet.size else self._decoder.decode(packet)
        stamp = float(packet.pts * packet.time_base)
        self._note_interval(packet)
        if packet.is_keyframe:
            return self._key_frame(packet, stamp)
        if self._held is None:
            return self._unseen(self._decoder.decode(packet, self._is_due(stamp)))
        self._held.append(packet)
        is_key_late = stamp - self._latest_key > _SLACK * self._period + self._interval
        return self._decode_held() if is_key_late or len(self._held) > _MOST_HELD else []

    def start_afresh(self) -> None:
        self._held = None
        self._latest_key = -math.inf

    def _key_frame(self, packet: Any, stamp: float) -> list[av.VideoFrame]:
        is_frequent = self._keys_stand_alone and 0 < stamp - self._latest_key <= _SLACK * self._period
        self._latest_key = stamp
        self._repeats_until = -math.inf
        if not is_frequent:
            self._held = None
            return self._decoder.decode(packet)
        self._held = [packet]
        is_due = self.next_due is None or stamp >= self.next_due - ROUNDING_SECONDS
        if not is_due and 0 < stamp - self._latest_given < self._longest_pause:
            return []
        frames = self._decoder.decode_key_frame(packet)
        if not any(frame.pts == packet.pts for frame in frames):
            self._keys_stand_alone = False
            return frames + self._decode_held()
        self._latest_given = self._repeats_until = stamp
        return frames

    def _decode_held(self) -> list[av.VideoFrame]:
        held = self._held or []
        self._held = None
        if held:
            self._decoder.start_afresh()
        wanted = (self._is_due(float(packet.pts * packet.time_base)) for packet in held)
        return self._unseen([frame for pair in zip(held, wanted, strict=True) for frame in self._decoder.decode(*pair)])

    def _unseen(self, frames: list[av.VideoFrame]) -> list[av.VideoFrame]:
        return [frame for frame in frames if frame.time is None or frame.time > self._repeats_until + ROUNDING_SECONDS]

    def _note_interval(self, packet: Any) -> None:
        dts = None if packet.dts is None else float(packet.dts * packet.time_base)
        if dts is not None and self._previous_dts is not None and dts > self._previous_dts:
            self._interval = dts - self._previous_dts
        self._previous_dts = dts

    def _is_due(self, stamp: float) -> bool:
        """Whether this is the first frame at or after one of the times at which frames are wanted."""
        if self.next_due is None or not self._interval:
            return True
        return (stamp - self.next_due + ROUNDING_SECONDS) % self._period < self._interval + ROUNDING_SECONDS
