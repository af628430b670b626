"""From the packets of an open container to the frames that the pipeline needs, without falling behind a camera."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import av
from av.video.stream import VideoStream

from edgerun.media.decoding import Decoder, hardware_on_offer
from edgerun.media.frame_skipper import FrameSkipper
from edgerun.media.lag import Lag
from edgerun.media.options import decoder_options
from edgerun.notices import log
from edgerun.pipeline.sources.base import Session, Source

# A camera's delay, in seconds, at which decoding takes more cores, and at which it skips ahead to a key frame.
_DELAY_FOR_THREADS = 0.5
_DELAY_FOR_SKIPPING = 1.5
# Seconds between decoded key frames, however low `max_fps` is. A longer pause would look like a fault.
_LONGEST_PAUSE = 2.0


class Playback:
    """One session's decoding. `has_times` says whether the packets' timestamps are those of their frames."""

    def __init__(self, source: Source, stream: VideoStream, session: Session, has_times: bool) -> None:
        config = source.config
        self._source = source
        self._session = session
        options = {name: value for name, value in config.options.items() if name in decoder_options()}
        self.decoder = Decoder(stream, config.hardware, options, partial(_report, source))
        self._thinner: FrameSkipper | None = None
        if config.decode == "auto" and config.max_fps is not None and has_times:
            self._thinner = FrameSkipper(self.decoder, 1 / config.max_fps, min(_LONGEST_PAUSE, config.timeout / 2))
        self._lag = Lag() if source.live and has_times else None
        self._is_skipping = False
        self._previous_stamp = 0.0
        self.packets = 0
        self.damaged_packets = 0
        if config.hardware in (True, "auto") and not hardware_on_offer(source.decoder):
            source.decoder_note = f"this machine and its FFmpeg have no hardware decoder for {source.decoder}"
            log.info("%s is decoded in software: %s", source.name, source.decoder_note)

    def age(self, frame: av.VideoFrame) -> float:
        """Return the seconds since the frame would have been read, had nothing held it up."""
        return 0.0 if self._lag is None or frame.time is None else self._lag.age(frame.time, time.monotonic())

    def frames(self, packet: Any, waited: float) -> Iterator[av.VideoFrame]:
        """Yield the frames that this packet of the video completes. It was read after waiting for some seconds."""
        self.packets += 1
        if self._skips_to_catch_up(packet, waited):
            return
        if self._thinner is not None:
            self._thinner.next_due = self._session.next_due
        try:
            if self._source.config.decode == "keyframes" and packet.size:
                frames = self.decoder.decode_key_frame(packet) if packet.is_keyframe else []
            else:
                frames = (self._thinner or self.decoder).decode(packet)
        except av.FFmpegError:
            if not self.damaged_packets:
                log.warning("%s has damaged packets, which are skipped", self._source.name)
            self.damaged_packets += 1
        else:
            yield from frames

    def _skips_to_catch_up(self, packet: Any, waited: float) -> bool:
        if self._lag is None or packet.dts is None:
            return False
        stamp = float(packet.dts * packet.time_base)
        step = stamp - self._previous_stamp
        self._previous_stamp = stamp
        if step < 0:  # The camera has set its clock back.
            self._lag = Lag()
        delay = self._lag.note(stamp, time.monotonic(), waited)
        if delay > _DELAY_FOR_THREADS:
            self.decoder.use_more_cores()
        if self._is_skipping and packet.is_keyframe and delay < _DELAY_FOR_THREADS:
            self._is_skipping = False
        elif not self._is_skipping and delay > _DELAY_FOR_SKIPPING:
            self._is_skipping = True
            self.decoder.start_afresh()
            if self._thinner is not None:
                self._thinner.start_afresh()
            self._source.notices.warn(f"decoding cannot keep up with {self._source.name}, and skips to key frames")
        if self._is_skipping:
            max_fps = self._source.config.max_fps
            self._session.lost += 1 if max_fps is None else min(max(step, 0) * max_fps, 1)
            self._session.await_picture()
        return self._is_skipping


def _report(source: Source, decoder: str, problem: str) -> None:
    """It is no method, so that the decoder does not refer back to its owner, and is freed as its session ends."""
    source.decoder = decoder
    if problem:
        source.decoder_note = problem
        source.notices.warn(f"{source.name} is decoded in software, or by the next decoder: {problem}")
