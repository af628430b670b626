"""Copying a stream's packets onto the tapes of its clip sinks."""

from typing import Any

from av.container import InputContainer
from av.video.stream import VideoStream

from edgerun.media.decoding import decode_alone, detached
from edgerun.media.packets import VIDEO, Format, Tape
from edgerun.pipeline.sources.base import Source

COPIED_VIDEO = ("h264", "hevc")
_COPIED_SOUND = ("aac", "ac3", "alac", "eac3", "flac", "mp3", "opus")  # What MP4 can hold.


class Copier:
    """One session's copying. A tape that is added meanwhile starts at the next key frame."""

    def __init__(self, source: Source, container: InputContainer, video: VideoStream) -> None:
        self._source = source
        self._video = video
        self._sounds = [stream for stream in container.streams.audio if stream.codec_context is not None]
        self._streams: list[Any] = [video, *[one for one in self._sounds if _can_copy_sound(one)][:1]]
        self._format: Format | None = None
        self._started: list[Tape] = []
        source.is_copied = _codec(video) in COPIED_VIDEO

    def copy(self, packet: Any) -> None:
        if not (self._source.is_copied and packet.size and packet.stream in self._streams):
            return
        track = self._streams.index(packet.stream)
        if track == VIDEO and packet.is_keyframe:
            self._start_new_tapes(packet)
        for tape in self._started:
            tape.add(track, packet)

    def times_of(self, stamp: float | None) -> dict[Tape, float]:
        return {tape: tape.time_of(stamp) for tape in self._started}

    def _start_new_tapes(self, key_packet: Any) -> None:
        tapes = list(self._source.tapes)
        for tape in tapes:
            if tape not in self._started:
                self._format = self._format or self._describe(key_packet)
                tape.splice(self._format, self._source.live)
        self._started = tapes

    def _describe(self, key_packet: Any) -> Format:
        streams = detached(*self._streams)
        video = streams[VIDEO].codec_context
        if not video.width and (frame := decode_alone(self._video, key_packet)):  # It was opened between key frames.
            video.width, video.height = frame.width, frame.height
            streams[VIDEO].container.start_encoding()  # Which takes these into the stream's description.
        if self._sounds and len(streams) == 1:
            codec = _codec(self._sounds[0])
            self._source.notices.warn(
                f"{self._source.name} has sound in {codec}, which MP4 cannot hold; clips are silent"
            )
        traits = [(_codec(stream), stream.codec_context.extradata) for stream in self._streams]
        return Format(streams, (video.width, video.height, *traits))


def _codec(stream: Any) -> str:
    return stream.codec_context.codec.canonical_name


def _can_copy_sound(stream: Any) -> bool:
    return _codec(stream) in _COPIED_SOUND and bool(stream.codec_context.sample_rate)
