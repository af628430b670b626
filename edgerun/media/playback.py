"""From the packets of an open container to the frames that are needed, without falling behind a camera."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import av
from av.video.stream import VideoStream

from edgerun.media.decoding import VideoDecoder
from edgerun.media.frame_skipper import FrameSkipper
from edgerun.media.lag import Lag
from edgerun.media.options import option_names

# A camera's delay, in seconds, at which decoding takes more cores, and at which it skips ahead to a key frame.
_DELAY_FOR_THREADS = 0.5
_DELAY_FOR_SKIPPING = 1.5


@dataclass(frozen=True)
class PlaybackSettings:
    """Which frames of a stream to decode, and with what."""

    decode: Literal["auto", "all", "keyframes"]
    max_fps: float | None
    longest_pause: float  # Seconds between decoded key frames, however low `max_fps` is.
    hardware: bool | str
    options: Mapping[str, str]
    is_live: bool
    has_times: bool  # Whether the packets' timestamps are those of their frames.


class Playback:
    """Decodes one session of a stream whose packets are on the source's clock. Its attributes say how that is going."""

    def __init__(self, stream: VideoStream, settings: PlaybackSettings) -> None:
        self.packets = 0
        self.damaged_packets = 0
        self.is_catching_up = False
        options = {name: value for name, value in settings.options.items() if name in option_names("decoders")}
        self.decoder = VideoDecoder(stream, settings.hardware, options)
        self._settings = settings
        self._skipper: FrameSkipper | None = None
        if settings.decode == "auto" and settings.max_fps is not None and settings.has_times:
            self._skipper = FrameSkipper(self.decoder, 1 / settings.max_fps, settings.longest_pause)
        self._lag = Lag() if settings.is_live and settings.has_times else None
        self._previous_dts = 0.0
        self._lost_frames = 0.0

    def age(self, frame: av.VideoFrame) -> float:
        """Return the seconds since the frame would have been read, had nothing held it up."""
        return 0.0 if self._lag is None or frame.time is None else self._lag.age(frame.time, time.monotonic())

    def take_lost_frames(self) -> int:
        """Return how many wanted frames have been skipped to catch up, since the last call."""
        whole, self._lost_frames = divmod(self._lost_frames, 1)
        return int(whole)

    def frames(self, packet: Any, waited: float, next_due: float | None) -> list[av.VideoFrame]:
        """Return the frames that this packet completes. It was read after waiting for some seconds.

        `next_due` is when a frame is next wanted, if that is known.
        """
        self.packets += 1
        if self._skips_to_catch_up(packet, waited):
            return []
        try:
            if self._settings.decode == "keyframes" and packet.size:
                return self.decoder.decode_key_frame(packet) if packet.is_keyframe else []
            if self._skipper is None:
                return self.decoder.decode(packet)
            self._skipper.next_due = next_due
            return self._skipper.decode(packet)
        except av.FFmpegError:
            self.damaged_packets += 1
            return []

    def _skips_to_catch_up(self, packet: Any, waited: float) -> bool:
        if self._lag is None or packet.dts is None:
            return False
        dts = float(packet.dts * packet.time_base)
        step = dts - self._previous_dts
        self._previous_dts = dts
        delay = self._lag.note(dts, time.monotonic(), waited)
        if delay > _DELAY_FOR_THREADS:
            self.decoder.use_more_cores()
        if self.is_catching_up and packet.is_keyframe and delay < _DELAY_FOR_THREADS:
            self.is_catching_up = False
        elif not self.is_catching_up and delay > _DELAY_FOR_SKIPPING:
            self.is_catching_up = True
            self.decoder.start_afresh()
            if self._skipper is not None:
                self._skipper.start_afresh()
        if self.is_catching_up:
            max_fps = self._settings.max_fps
            self._lost_frames += 1 if max_fps is None else min(max(step, 0) * max_fps, 1)
        return self.is_catching_up
