"""Anything that FFmpeg reads: a video file, a V4L2 device or a network stream."""

import logging
import math
import os
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from edgerun.errors import InputError, suggest
from edgerun.pipeline.address import Address
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.config import SourceConfig

log = logging.getLogger("edgerun")

_SCHEMES = ("http", "https", "rtmp", "rtsp", "rtsps", "tcp", "udp")
_NOT_VIDEO = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would draw these text files.
_STATE_THEIR_LENGTH = ("matroska", "mov")  # Of other containers, FFmpeg may only have guessed it.
_ONLY_DECODING_TIMES = ("asf", "avi")  # With B-frames, the presentation times that FFmpeg makes up are out of order.
_RESET_SECONDS = 1.0  # Timestamps that step back less than this are only out of order.
# Before version 19, PyAV fails on a title that is not UTF-8 unless it is given this keyword, which 19 refuses.
_TOLERATE_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


class _Timeline:
    """Seconds into a stream, which go on counting where its timestamps are missing or are reset."""

    def __init__(self, interval: float, longest_gap: float) -> None:
        self._interval, self._longest_gap, self._latest = interval, longest_gap, -interval
        self._origin: float | None = None

    def place(self, stamp: float | None) -> float:
        expected = self._latest + self._interval
        if stamp is None:
            self._latest = expected
        elif self._origin is not None and -_RESET_SECONDS < stamp - self._origin - expected < self._longest_gap:
            self._latest = max(stamp - self._origin, 0.0)
        else:
            self._origin, self._latest = stamp - expected, expected
        return self._latest


class Video:
    """Checks a file at once. A camera may be off at the start, so it is not opened until it is read."""

    def __init__(self, config: SourceConfig, address: Address | None = None) -> None:
        self._config, self._address = config, address
        self._device = config.uri.startswith(("/dev/video", "/dev/v4l/"))
        self.name = str(self._address or config.uri)
        self.live = self._device or self._address is not None
        self.length: int | None = None
        self.polled = self._told_of_cut = False
        self.files = [] if self.live else [Path(config.uri)]
        if self._address is not None and self._address.scheme not in _SCHEMES:
            raise InputError(f"unknown kind of URL {self._address.scheme!r}. {suggest(self._address.scheme, _SCHEMES)}")
        if self._address is not None and not self._address.hostname:
            raise InputError(f"it names no host; write it as {self._address.scheme}://user:password@host/path")
        if not self.live:
            if os.path.exists(config.uri) and Path(config.uri).is_fifo():  # Checking would eat its start, or hang.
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
                self.polled = container.format.name.endswith(("image2", "_pipe")) and (container.size or 0) > 0
                self.live = self.polled or not (container.duration and (container.size or 0) > 0)  # Else a file.
            interval = 1 / float(stream.average_rate or stream.guessed_rate or 25)
            # A camera that really paused for longer than its timeout would have been opened again.
            timeline = _Timeline(interval, self._config.timeout if self.live else math.inf)
            for picture in self._decode(container):
                stamp: float | None = picture.time
                if container.format.name in _ONLY_DECODING_TIMES:
                    stamp = None if picture.dts is None else float(picture.dts * (stream.time_base or 0))
                yield Frame(picture, round(-picture.rotation / 90) % 4, timeline.place(stamp))

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        config, options = self._config, dict(self._config.options)
        if self._address is not None:
            # UDP loses packets under load, and each loss smears the picture until the next key frame.
            options = ({"rtsp_transport": "tcp"} if self._address.scheme.startswith("rtsp") else {}) | options
        opened, start = False, time.monotonic()
        try:
            with av.open(
                self._address.reveal() if self._address else str(Path(config.uri).absolute()),
                format="v4l2" if self._device else None,
                options=options,
                timeout=config.timeout if self._address or self._device else None,
                **_TOLERATE_ANY_TAGS,
            ) as container:
                opened = True
                if not container.streams.video or container.format.name in _NOT_VIDEO:
                    raise InputError(f"{self.name} has no video in it")
                if container.streams.video[0].codec_context is None:
                    raise InputError(f"{self.name} is in a video format that FFmpeg cannot decode")
                container.streams.video[0].codec_context.thread_count = 1
                yield container
        except (av.FFmpegError, OSError) as error:  # Its own text has the whole URL.
            reason = "it is no video, or is damaged" if isinstance(error, av.InvalidDataError) else error.strerror
            # RTSP reports a timeout while opening as invalid data.
            late = self.live and not opened and time.monotonic() - start >= config.timeout
            if late or isinstance(error, av.ExitError):
                reason = f"no data for {config.timeout:g} s"
            raise InputError(f"cannot read {self.name}: {reason}") from None

    def _decode(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        video, warned, waiting_since = container.streams.video[0], False, time.monotonic()
        reached = 0.0
        # Every stream's packets: FFmpeg's timeout never fires while a camera sends only sound, or only damage.
        for packet in container.demux():
            if packet.pts is not None and packet.time_base:
                reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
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
        self._check_whole(container, reached)

    def _check_whole(self, container: InputContainer, reached: float) -> None:
        """FFmpeg takes the point at which a copy broke off for the end."""
        stated = (container.duration or 0) / av.time_base
        trusted = not self.live and container.format.name.startswith(_STATE_THEIR_LENGTH)
        if trusted and 0 < reached < stated - 1 and not self._told_of_cut:
            self._told_of_cut = True
            log.warning("%s is cut short: it ends at %.1f s of %.1f s", self.name, reached, stated)
