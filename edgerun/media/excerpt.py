"""The seconds around one moment of a clip, as a small MP4 that a browser starts at once.

A clip is written in fragments and has no index, so a browser would download all of it before it could seek.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import av

from edgerun.media.media_file import START_TAG, START_WORDS

_SECONDS_BEFORE = 2.0
_SECONDS_AFTER = 15.0


class Excerpt(NamedTuple):
    """A part of a clip. Its times are seconds on the clock of the clip's source."""

    data: bytes
    codec: str
    start: float
    wanted_start: float  # Where to begin playing. It may be after the key frame at `start`.


def cut_excerpt(clip: Path, moment: float | None) -> Excerpt | None:
    """Return None if the clip has no pictures yet. If the moment or the clip's start is unknown, cut its first part."""
    try:
        with av.open(str(clip.absolute())) as source, tempfile.TemporaryDirectory() as folder:
            return _cut(source, moment, Path(folder, "excerpt.mp4"))
    except (av.FFmpegError, IndexError):
        return None


def _cut(source: av.container.InputContainer, moment: float | None, path: Path) -> Excerpt | None:
    video = source.streams.video[0]
    tag = source.metadata.get(START_TAG, "")
    clip_start = float(tag.removeprefix(START_WORDS)) if tag.startswith(START_WORDS) else None
    offset = 0.0 if moment is None or clip_start is None else moment - clip_start
    wanted = max(offset - _SECONDS_BEFORE, 0)
    source.seek(round(wanted * av.time_base))
    start = None
    with av.open(str(path), "w", container_options={"movflags": "faststart"}) as output:
        copies = {one: output.add_stream_from_template(one, opaque=True) for one in (video, *source.streams.audio[:1])}
        copies[video].codec_context.codec_tag = video.codec_context.codec_tag
        for packet in source.demux(*copies):
            if packet.pts is None or packet.dts is None or packet.time_base is None:
                continue
            if start is None and packet.stream is video:
                start = packet.pts * packet.time_base
            if packet.dts * packet.time_base > offset + _SECONDS_AFTER:
                break
            if start is not None and packet.pts * packet.time_base >= start:
                packet.pts -= round(start / packet.time_base)
                packet.dts -= round(start / packet.time_base)
                packet.stream = copies[packet.stream]
                output.mux(packet)
    if start is None:
        return None
    origin = clip_start or 0.0
    return Excerpt(path.read_bytes(), video.codec_context.codec.canonical_name, origin + float(start), origin + wanted)
