"""One clip on its way from a tape into an MP4 file."""

import contextlib
import math
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from edgerun.media.media_file import MediaFile
from edgerun.media.packets import VIDEO, Packet

_TICKS = 90_000  # A second has this many, as in RTP and MPEG-TS.


class ClipFile:
    def __init__(self, path: Path, first: Packet) -> None:
        """The clip starts with this key frame."""
        self._format = first.format
        self.file = MediaFile(path)
        self._start = first.shown
        self._latest_shown = -math.inf
        self._streams = [self.file.container.add_stream_from_template(one, opaque=True) for one in first.format.streams]
        self._latest_ticks: list[int | None] = [None] * len(self._streams)
        video = self._streams[VIDEO]
        video.time_base = Fraction(1, _TICKS)
        if video.codec_context.name == "hevc":
            video.codec_context.codec_tag = "hvc1"  # Safari plays no other.
        last = self._streams[-1]
        self._unwrapper = None  # MPEG-TS wraps each packet of AAC in a header, which MP4 must not have.
        if last.codec_context.name == "aac" and not last.codec_context.extradata:
            self._unwrapper = av.BitStreamFilterContext("aac_adtstoasc", last)

    def add(self, packets: list[Packet], end: float) -> int:
        """Write the packets that belong to a clip which ends at this time, and return how many those were."""
        for count, packet in enumerate(packets):
            # It ends before a frame that is shown after all the others, so that no gap is left among those.
            moves_on = packet.track == VIDEO and packet.shown > self._latest_shown
            if packet.format is not self._format or (moves_on and packet.shown > end and self._latest_shown >= end):
                return count
            if moves_on:
                self._latest_shown = packet.shown
            # What is shown before the start is sound, or refers to frames that are not there.
            if packet.shown >= self._start:
                with contextlib.suppress(av.InvalidDataError):  # A damaged packet is no reason to lose the rest.
                    made = self._for_muxing(packet)
                    self.file.add(self._unwrapper.filter(made) if self._unwrapper and packet.track != VIDEO else [made])
        return len(packets)

    def _for_muxing(self, packet: Packet) -> Any:
        stream = self._streams[packet.track]
        rate = _TICKS if packet.track == VIDEO else stream.codec_context.sample_rate
        ticks = round((packet.decoded - self._start) * rate)
        if (latest := self._latest_ticks[packet.track]) is not None:
            ticks = max(ticks, latest + 1)  # The muxer refuses a time that does not advance.
        self._latest_ticks[packet.track] = ticks

        made = av.Packet(packet.data)
        made.stream = stream
        made.time_base = Fraction(1, rate)
        made.dts = ticks
        made.pts = max(round((packet.shown - self._start) * rate), ticks)
        made.duration = round(packet.duration * rate)
        made.is_keyframe = packet.is_key or packet.track != VIDEO
        return made
