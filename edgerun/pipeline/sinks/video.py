"""The frames as H.264 video, with their records drawn on."""

import contextlib
import itertools
import os
import time
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgerun.integers import round_up
from edgerun.options import FilePath
from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.output_paths import check_one_file
from edgerun.pipeline.sinks.base import SINKS, PictureSink, SinkConfig, SinkContext

if TYPE_CHECKING:
    from PIL.Image import Image

_TICK = Fraction(1, 1000)  # Seconds.
_NOMINAL_RATE = 25  # Frames a second. Each frame has its own time, whatever this says.
_FRAMES_PER_KEY_FRAME = 50
# Each container is written in fragments of a second, so what is there plays even if the process is killed.
_FRAGMENTED = {"movflags": "empty_moov+default_base_moof", "frag_duration": "1000000"}
_CONTAINERS = {".mp4": _FRAGMENTED, ".mov": _FRAGMENTED, ".mkv": {"cluster_time_limit": "1000"}, ".ts": {}}
_ENCODER = {"preset": "veryfast", "tune": "zerolatency", "crf": "21"}
_BT601 = 6  # FFmpeg's number for this colour matrix.
# A camera's video starts a new file this often: old ones can then be deleted, and the muxer's index stays small.
_SECONDS_A_FILE = 3600


class VideoConfig(SinkConfig, frozen=True, kw_only=True, tag="video"):
    path: FilePath


@SINKS.add(VideoConfig)
class Video(PictureSink):
    """Each file has the size of its first frame. A frame of another shape is fitted into that, with black bars."""

    def __init__(self, config: VideoConfig, context: SinkContext) -> None:
        super().__init__(config)
        self._path = self.path = check_one_file(config.path, context.where / "path")
        if self._path.suffix.lower() not in _CONTAINERS:
            raise (context.where / "path").unknown("kind of video file", self._path.suffix, _CONTAINERS)
        self.target = str(self._path)
        self._is_live = self.keeps_earlier_output = context.live
        self._file: _VideoFile | None = None
        self._has_written = False

    def write(self, item: Item) -> None:
        if self._file is not None and self._is_live and item.frame.clock - self._file.start >= _SECONDS_A_FILE:
            self.close()
        if self._file is None:
            self.target = str(self._free_path() if self.keeps_earlier_output else self._path)
            self._file = _VideoFile(Path(self.target), item.frame)
            self._has_written = True
        self._file.add(item.draw(), item.frame.clock)

    def close(self) -> None:
        file = self._file
        self._file = None
        if file is not None:
            file.close()
        elif self.saw_frames and not self._has_written and not self.keeps_earlier_output and self._path.is_file():
            self._path.unlink()  # `emit` chose nothing, and an old file must not pass for the answer.

    def _free_path(self) -> Path:
        """Return the path as it was given if no file is there, and otherwise one with the time in its name."""
        stamped = f"{self._path.stem}-{time.strftime('%Y%m%d-%H%M%S')}"
        stems = itertools.chain([self._path.stem, stamped], (f"{stamped}-{n}" for n in itertools.count(1)))
        return next(path for path in map(self._path.with_stem, stems) if not path.exists())


class _VideoFile:
    """One file being written. If the disk fills, it is cut back to its last whole fragment."""

    def __init__(self, path: Path, first: Frame) -> None:
        import av

        self.start = first.clock
        self._path = path
        self._size = first.width, first.height
        self._last_tick = -1
        self._whole_bytes = 0
        self._has_failed = False
        path.parent.mkdir(parents=True, exist_ok=True)
        options = {"flush_packets": "1", **_CONTAINERS[path.suffix.lower()]}
        self._container = av.open(str(path.absolute()), "w", container_options=options)
        self._stream = self._container.add_stream("libx264", _NOMINAL_RATE, _ENCODER)
        self._stream.time_base = _TICK
        self._encoder = self._stream.codec_context
        self._encoder.width, self._encoder.height = (round_up(side, 2) for side in self._size)
        self._encoder.pix_fmt = "yuv420p"
        self._encoder.gop_size = _FRAMES_PER_KEY_FRAME
        self._encoder.thread_count = 1
        self._encoder.time_base = _TICK
        self._encoder.colorspace = _BT601  # What the conversion from RGB uses.

    def add(self, image: "Image", clock: float) -> None:
        import av
        from PIL import ImageOps

        if image.size != self._size:
            image = ImageOps.pad(image, self._size)
        picture = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
        picture = picture.reformat(self._encoder.width, self._encoder.height, "yuv420p", threads=1)
        self._last_tick = max(round((clock - self.start) / _TICK), self._last_tick + 1)
        picture.pts = self._last_tick
        picture.time_base = _TICK
        try:
            self._container.mux(self._stream.encode(picture))
        except OSError:
            self._has_failed = True
            raise
        with contextlib.suppress(FileNotFoundError):  # Somebody may have moved it away.
            self._whole_bytes = self._path.stat().st_size

    def close(self) -> None:
        try:
            with self._container:
                self._container.mux(self._stream.encode())
        except OSError:
            self._has_failed = True
            raise
        finally:
            if self._has_failed and self._path.is_file():
                self._keep_what_plays()

    def _keep_what_plays(self) -> None:
        import av

        os.truncate(self._path, self._whole_bytes)
        with contextlib.suppress(av.FFmpegError), av.open(str(self._path.absolute())) as container:
            if any(packet.size for packet in container.demux()):
                return
        self._path.unlink()
