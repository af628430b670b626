"""Copying a stream's packets into its buffer."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import av
from av.video.stream import VideoStream

from edgerun.media.clock import PacketTimes
from edgerun.media.decoding import detached, new_header_in
from edgerun.media.packets import Packet, PacketBuffer, Sound, StreamFormat
from edgerun.media.parameter_sets import CODECS, ParameterSets
from edgerun.vision.pictures.picture import View


def codec_of(stream: Any) -> str:
    return stream.codec_context.codec.canonical_name


def can_copy(video: VideoStream) -> bool:
    return codec_of(video) in CODECS


class PacketCopier:
    """Copies one session's packets into a buffer, while that has a subscriber. It starts at a key frame."""

    def __init__(
        self,
        buffer: PacketBuffer,
        video: VideoStream,
        sound: Any,
        interval: float,
        view_from: Callable[[Any], View] = lambda key_packet: View(),
    ) -> None:
        """`sound` is a stream or None. `view_from` takes a key frame's packet, and says how to show the pictures."""
        self._buffer = buffer
        self._video = video
        self._sound = sound
        self._interval = interval
        self._view_from = view_from
        self._sets = ParameterSets(codec_of(video), video.codec_context.extradata)
        self._format: StreamFormat | None = None
        self._described = b""  # The sequence parameter set that the format was made from.

    def add_video(self, packet: Any, times: PacketTimes) -> None:
        if not (self._buffer.is_wanted or packet.is_keyframe):
            self._format = None
            return
        data = self._sets.take(bytes(packet), packet.is_keyframe, new_header_in(packet))
        if not self._buffer.is_wanted:
            return
        if packet.is_keyframe and (self._format is None or self._sets.sequence_set != self._described):
            self._format = self._describe(packet, data)
            self._described = self._sets.sequence_set
        if self._format is not None:
            sets = self._sets.in_force if packet.is_keyframe else b""
            duration = _duration(packet) or self._interval
            self._buffer.add(Packet(self._format, data, *times, duration, False, packet.is_keyframe, sets))

    def add_sound(self, packet: Any, times: PacketTimes | None) -> None:
        if self._format is not None and times is not None:
            self._buffer.add(Packet(self._format, bytes(packet), *times, _duration(packet), is_sound=True))

    def _describe(self, key_packet: Any, data: bytes) -> StreamFormat | None:
        """Return the format from this key frame on, or None if the frame is too damaged to tell."""
        codec = codec_of(self._video)
        size = 0, 0
        with suppress(av.FFmpegError), probed(codec, data) as stream:
            size = stream.codec_context.width, stream.codec_context.height
        if not all(size):
            return None
        if self._format is not None:
            return replace(self._format, size=size)
        return StreamFormat(codec, size, self._view_from(key_packet), self._describe_sound())

    def _describe_sound(self) -> Sound | None:
        if self._sound is None:
            return None
        context = self._sound.codec_context
        template = detached(self._sound)
        return Sound(codec_of(self._sound), context.sample_rate, context.layout.name, context.extradata, template)


@contextmanager
def probed(codec: str, key_frame: bytes) -> Iterator[VideoStream]:
    """Give FFmpeg's description of the stream that starts with this key frame, which carries its parameter sets."""
    with av.open(io.BytesIO(key_frame), "r", format=codec) as container:
        yield container.streams.video[0]


def _duration(packet: Any) -> float:
    return float((packet.duration or 0) * (packet.time_base or 0))
