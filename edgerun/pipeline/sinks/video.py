"""The frames as H.264 video, with their records drawn on."""

import time
from fractions import Fraction
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from edgerun.options import FilePath
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.base import SINKS, Feed, PictureSink, SinkConfig, check_one_file

if TYPE_CHECKING:
    from av.container import OutputContainer
    from av.video.stream import VideoStream

_TICK = Fraction(1, 1000)
# Each container is written in fragments of a second, so what is there plays even if the process is killed.
_FRAGMENTED = {"movflags": "empty_moov+default_base_moof", "frag_duration": "1000000"}
_CONTAINERS = {".mp4": _FRAGMENTED, ".mov": _FRAGMENTED, ".mkv": {"cluster_time_limit": "1000"}, ".ts": {}}
_ENCODER = {"preset": "veryfast", "tune": "zerolatency", "crf": "21"}
_BT601 = 6
# A camera's video starts a new file this often: old ones can then be deleted, and the muxer's index stays small.
_SECONDS_A_FILE = 3600


class VideoConfig(SinkConfig, frozen=True, kw_only=True, tag="video"):
    path: FilePath


@SINKS.add(VideoConfig)
class Video(PictureSink):
    """Each file has the size of its first frame. A frame of another shape is fitted into that, with black bars."""

    def __init__(self, config: VideoConfig, feed: Feed) -> None:
        super().__init__(config)
        self._path = self.path = check_one_file(config.path, feed.where / "path")
        if self._path.suffix.lower() not in _CONTAINERS:
            raise (feed.where / "path").unknown("kind of video file", self._path.suffix, _CONTAINERS)
        self.target, self._live = str(self._path), feed.live
        self._container: OutputContainer | None = None
        self._origin, self._last_tick = 0.0, -1
        self._size = 0, 0  # Until the first frame.

    def write(self, item: Item) -> None:
        import av
        from PIL import ImageOps

        from edgerun.pipeline.annotate import annotate

        if self._live and item.frame.clock - self._origin >= _SECONDS_A_FILE:
            self.close()
        if self._container is None:
            self._container, self._stream = self._open(item)
            self._size = item.frame.width, item.frame.height
        image = annotate(item)
        if image.size != self._size:
            image = ImageOps.pad(image, self._size)
        picture = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
        picture = picture.reformat(self._stream.width, self._stream.height, "yuv420p", threads=1)
        self._last_tick = max(round((item.frame.clock - self._origin) / _TICK), self._last_tick + 1)
        picture.pts, picture.time_base = self._last_tick, _TICK
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        container, self._container = self._container, None
        if container is not None:
            with container:
                container.mux(self._stream.encode())
        elif not any(self._size) and self.saw_frames and not self._live and self._path.is_file():
            self._path.unlink()  # `emit` chose nothing; an old file must not pass for the answer.

    def _open(self, item: Item) -> tuple["OutputContainer", "VideoStream"]:
        import av

        path = self._path
        path.parent.mkdir(parents=True, exist_ok=True)
        names = (f"{self._path.stem}-{time.strftime('%Y%m%d-%H%M%S')}{f'-{n}' if n else ''}" for n in count())
        while self._live and path.exists():
            path = self._path.with_stem(next(names))
        self.target, self._origin, self._last_tick = str(path), item.frame.clock, -1
        options = {"flush_packets": "1", **_CONTAINERS[path.suffix.lower()]}
        container = av.open(str(path.absolute()), "w", container_options=options)
        stream = container.add_stream("libx264", 25, _ENCODER)
        stream.width, stream.height = (n + n % 2 for n in (item.frame.width, item.frame.height))
        stream.pix_fmt, stream.gop_size, stream.thread_count = "yuv420p", 50, 1
        stream.time_base = stream.codec_context.time_base = _TICK
        stream.codec_context.colorspace = _BT601  # What the conversion from RGB uses.
        return container, stream
