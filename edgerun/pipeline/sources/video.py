"""Anything that FFmpeg reads: a video file, a V4L2 device or a network stream."""

import logging
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from edgerun.errors import InputError, suggest
from edgerun.pipeline.address import Address
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.config import SourceConfig

log = logging.getLogger("edgerun")

_SCHEMES = ("http", "https", "rtmp", "rtsp", "rtsps", "tcp", "udp")
_NOT_VIDEO = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would draw these text files.


class Video:
    """Checks a file at once. A camera may be off at the start, so it is not opened until it is read."""

    def __init__(self, config: SourceConfig) -> None:
        self._config, self._address = config, Address.parse(config.uri)
        self._device = config.uri.startswith(("/dev/video", "/dev/v4l/"))
        self.name = str(self._address or config.uri)
        self.live = self._device or self._address is not None
        self.length: int | None = None
        self.files = [] if self.live else [Path(config.uri)]
        if self._address is not None and self._address.scheme not in _SCHEMES:
            raise InputError(f"unknown kind of URL {self._address.scheme!r}. {suggest(self._address.scheme, _SCHEMES)}")
        if not self.live:
            if Path(config.uri).is_fifo():  # The check would eat its start, or wait for ever.
                raise InputError(f"{self.name} is a pipe; send the stream over tcp:// or rtsp:// instead")
            with self._open() as container:
                self.length = container.streams.video[0].frames or None
                if next(self._decode(container), None) is None:
                    raise InputError(f"{self.name} has no frame that can be decoded")

    def frames(self) -> Generator[Frame, None, None]:
        """One pass over the file, or one connection. The calling thread owns the container, and closes it."""
        with self._open() as container:
            stream = container.streams.video[0]
            if self._address is not None and self._address.scheme.startswith("http"):
                self.live = not (container.duration and container.size > 0)  # Else it is a file on a web server.
            interval, first, latest = 1 / float(stream.average_rate or stream.guessed_rate or 25), None, None
            for picture in self._decode(container):
                latest = picture.time if picture.pts is not None else 0.0 if latest is None else latest + interval
                first = latest if first is None else first
                yield Frame(picture, round(-picture.rotation / 90) % 4, latest - first)

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        config, options = self._config, dict(self._config.options)
        if self._address is not None:
            # UDP loses packets under load, and each loss smears the picture until the next key frame.
            options = ({"rtsp_transport": "tcp"} if self._address.scheme.startswith("rtsp") else {}) | options
        try:
            with av.open(
                self._address.reveal() if self._address else str(Path(config.uri).absolute()),
                format="v4l2" if self._device else None,
                options=options,
                timeout=config.timeout if self.live else None,
                metadata_errors="replace",
            ) as container:
                if not container.streams.video or container.format.name in _NOT_VIDEO:
                    raise InputError(f"{self.name} has no video in it")
                if container.streams.video[0].codec_context is None:
                    raise InputError(f"{self.name} is in a video format that FFmpeg cannot decode")
                container.streams.video[0].thread_count = 1  # A source takes one core; frames in flight use the rest.
                yield container
        except (av.FFmpegError, OSError) as error:  # Its own text has the whole URL.
            reasons: dict[type, str] = {
                av.ExitError: f"no data for {config.timeout:g} s",
                av.InvalidDataError: "it is no video, or is damaged",
            }
            raise InputError(f"cannot read {self.name}: {reasons.get(type(error), error.strerror)}") from None

    def _decode(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        video, warned, waiting_since = container.streams.video[0], False, time.monotonic()
        # Every stream's packets: FFmpeg's timeout never fires while a camera sends only sound, or only damage.
        for packet in container.demux():
            try:
                for picture in video.decode(packet) if packet.stream is video else ():
                    yield picture
                    waiting_since = time.monotonic()
            except av.FFmpegError:
                if not warned:
                    log.warning("%s has damaged packets, which are skipped", self.name)
                warned = True
            if self.live and time.monotonic() - waiting_since > self._config.timeout:
                raise InputError(f"cannot read {self.name}: no picture for {self._config.timeout:g} s")
