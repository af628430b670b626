"""Writing packets from a buffer into one MP4 file."""

import contextlib
import math
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from edgerun.media.copying import probed
from edgerun.media.decoding import second_decoder
from edgerun.media.media_file import START_TAG, START_WORDS, MediaFile
from edgerun.media.packets import Packet, Sound

_VIDEO_TICKS = 90_000  # A second has this many, as in RTP and MPEG-TS.
_SOUNDS_OF_MP4 = ("aac", "ac3", "alac", "eac3", "flac", "mp3", "opus")  # Any other is converted to AAC.
_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)  # Samples a second.
_LARGEST_ASPECT_TERM = 1000
_HEADER_BYTES = 4096  # The description of the video is within this much of the file's start.


class ClipFile:
    """An MP4 file that takes packets of one format, starting with a key frame."""

    def __init__(self, path: Path, first: Packet, mark: str, shift: float = 0.0) -> None:
        """`shift` leads from the clock of the source's frames to that of these packets."""
        self.format = first.format
        self.file = MediaFile(path, mark)
        self.file.container.metadata[START_TAG] = f"{START_WORDS}{first.pts - shift:.3f}"
        self._start = first.pts
        self._latest_pts = -math.inf
        self._first_sets = first.parameter_sets
        self._sets_have_changed = False
        self._video = _Track(self._add_video_stream(first), _VIDEO_TICKS)
        self._sound = None if first.format.sound is None else _sound_track(self.file.container, first.format.sound)

    def add(self, packets: Sequence[Packet], end: float) -> int:
        """Write the packets that belong to a clip which ends at this time, and return how many those were."""
        for count, packet in enumerate(packets):
            # It ends before a frame that is shown after all the others, so that no gap is left among those.
            moves_on = not packet.is_sound and packet.pts > self._latest_pts
            if packet.format != self.format or (moves_on and packet.pts > end and self._latest_pts >= end):
                return count
            if moves_on:
                self._latest_pts = packet.pts
            if packet.is_key and packet.parameter_sets != self._first_sets:
                self._sets_have_changed = True
            track = self._sound if packet.is_sound else self._video
            # What is shown before the start is sound, or refers to frames that are not there.
            if track is not None and packet.pts >= self._start:
                with contextlib.suppress(av.InvalidDataError):  # A damaged packet is no reason to lose the rest.
                    self.file.add(track.for_muxing(packet, self._start))
        return len(packets)

    def close(self) -> None:
        try:
            if self._sound is not None:
                self.file.add(self._sound.flush())
        finally:
            self.file.close()
        if self.format.codec == "hevc" and not (self._sets_have_changed or self.file.is_replaced):
            _label_as_hvc1(self.file.path)

    def _add_video_stream(self, first: Packet) -> Any:
        with probed(first.format.codec, first.data) as template:
            stream = self.file.container.add_stream_from_template(template, opaque=True)
        stream.time_base = Fraction(1, _VIDEO_TICKS)
        if first.format.codec == "hevc":  # Under the other label, FFmpeg removes the parameter sets from the packets.
            stream.codec_context.codec_tag = "hev1"
        aspect, is_mirrored, quarter_turns = first.format.view
        if aspect != 1:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect).limit_denominator(_LARGEST_ASPECT_TERM)
        if is_mirrored or quarter_turns:  # FFmpeg turns anticlockwise and then mirrors, and a view does the reverse.
            stream.set_display_rotation(90 * quarter_turns * (1 if is_mirrored else -1), hflip=is_mirrored)
        return stream


class _Track:
    """One stream of the file, into which packets are copied."""

    def __init__(self, stream: Any, ticks_a_second: int) -> None:
        self.stream = stream
        self._rate = ticks_a_second
        self._latest_ticks = -math.inf

    def for_muxing(self, packet: Packet, start: float) -> list[Any]:
        made = self._timed(packet, start)
        made.stream = self.stream
        return [made]

    def flush(self) -> list[Any]:
        """Return the packets that have been held back."""
        return []

    def _timed(self, packet: Packet, start: float) -> Any:
        # The muxer refuses a time that does not advance.
        ticks = self._latest_ticks = int(max(round((packet.dts - start) * self._rate), self._latest_ticks + 1))
        made = av.Packet(packet.data)
        made.time_base = Fraction(1, self._rate)
        made.dts = ticks
        made.pts = max(round((packet.pts - start) * self._rate), ticks)
        made.duration = round(packet.duration * self._rate)
        made.is_keyframe = packet.is_key or packet.is_sound
        return made


class _UnwrappedTrack(_Track):
    """AAC from MPEG-TS, where each packet has a header that MP4 must not have."""

    def __init__(self, stream: Any, ticks_a_second: int) -> None:
        super().__init__(stream, ticks_a_second)
        self._unwrapper = av.BitStreamFilterContext("aac_adtstoasc", stream)

    def for_muxing(self, packet: Packet, start: float) -> list[Any]:
        return self._unwrapper.filter(*super().for_muxing(packet, start))


class _ConvertedTrack(_Track):
    """Sound that MP4 cannot hold, such as G.711, which is decoded and then encoded as AAC."""

    def __init__(self, container: Any, sound: Sound) -> None:
        rate = min(_AAC_RATES, key=lambda offered: abs(offered - sound.rate))
        layout = "mono" if sound.template.codec_context.channels == 1 else "stereo"
        super().__init__(container.add_stream("aac", rate, layout=layout), sound.rate)
        self._decoder = second_decoder(sound.template)
        self._end = 0  # Of the sound so far, in samples.

    def for_muxing(self, packet: Packet, start: float) -> list[Any]:
        made = []
        for frame in self._decoder.decode(self._timed(packet, start)):
            frame.pts = max(frame.pts or 0, self._end)  # Frames that overlap would make the encoder's times run back.
            self._end = frame.pts + frame.samples
            made += self.stream.encode(frame)
        return made

    def flush(self) -> list[Any]:
        return self.stream.encode(None) if self.stream.codec_context.is_open else []


def _sound_track(container: Any, sound: Sound) -> _Track:
    if sound.codec not in _SOUNDS_OF_MP4:
        return _ConvertedTrack(container, sound)
    stream = container.add_stream_from_template(sound.template, opaque=True)
    return (_UnwrappedTrack if sound.codec == "aac" and not sound.header else _Track)(stream, sound.rate)


def _label_as_hvc1(path: Path) -> None:
    """Say that the parameter sets in the header hold for the whole file. Safari plays H.265 only under this label."""
    with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
        header = file.read(_HEADER_BYTES)
        if (label := header.find(b"hev1", header.find(b"stsd"))) >= 0:
            file.seek(label)
            file.write(b"hvc1")
