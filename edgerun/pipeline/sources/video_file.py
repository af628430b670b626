"""A video file."""

import os
import re
from contextlib import closing
from pathlib import Path

import av
from av.container import InputContainer

from edgerun.config.tls import check_tls_keys
from edgerun.config.where import Where
from edgerun.errors import InputError
from edgerun.media.start_times import describe_recording
from edgerun.pipeline.sources.base import Needs, SourceConfig, SourceSession, source
from edgerun.pipeline.sources.ffmpeg import FFmpegSource, open_container

_PLAYLISTS = ("hls", "concat")
# A line of HLS names a file by itself or in quotes, and one of an ffconcat list after `file`.
_PLAYLIST_ENTRY = re.compile(r"""^\s*(?:#.*URI="|file\s+['"]?)?([^#'"\r\n][^'"\r\n]*)""", re.MULTILINE)


@source(None)
class VideoFile(FFmpegSource):
    """A file that FFmpeg reads as video."""

    def __init__(self, config: SourceConfig, where: Where) -> None:
        super().__init__(config, where)
        check_tls_keys(config.tls_verify, config.ca_file, False, where)
        self.reads = [Path(config.uri)]
        if os.path.exists(config.uri) and self.reads[0].is_fifo():  # Checking it would eat its start, or hang.
            raise InputError(f"{self.name} is a pipe; send the stream over tcp:// or rtsp:// instead")
        self._demuxer: str | None = None

    def check(self, needs: Needs) -> None:
        super().check(needs)
        with closing(self.frames(SourceSession())) as frames:
            if next(frames, None) is None:
                raise InputError(f"{self.name} has no frame that can be decoded")
        if self._demuxer in _PLAYLISTS:
            self.reads = [*self.reads, *_files_named_in(self.reads[0])]

    def open(self, session: SourceSession) -> InputContainer:
        # An absolute path, since FFmpeg would read the start of "front: door.mp4" as a protocol.
        container = open_container(str(self.reads[0].absolute()), self.config.options)
        self._demuxer = container.format.name
        seconds = (container.duration or 0) / av.time_base
        frames = max((stream.frames for stream in container.streams.video), default=0) or None
        self.recording = describe_recording(self.config.uri, container.metadata, seconds, frames)
        return container


def _files_named_in(playlist: Path) -> list[Path]:
    entries = _PLAYLIST_ENTRY.findall(os.fsdecode(playlist.read_bytes()))
    return [file for entry in entries if os.path.isfile(file := playlist.parent / entry.strip())]
