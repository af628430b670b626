"""The frames as H.264 video, with their records drawn on."""

import contextlib
import itertools
import re
import time
from pathlib import Path

from edgerun.config.output_paths import check_one_file
from edgerun.options import FilePath
from edgerun.pipeline.frame import Frame, Item
from edgerun.pipeline.notifications import Delivering, Notification, Started
from edgerun.pipeline.sinks.base import SINKS, PictureSink, SinkConfig, SinkContext
from edgerun.storage.retention import SWEEP_SECONDS, Keep, Retention, mark_for
from edgerun.storage.space import FOOTAGE, require_room

_SUFFIXES = (".mp4", ".mov", ".mkv", ".ts")
_KEY_SECONDS = 2.0
# A camera's video starts a new file this often: old ones can then be deleted, and the muxer's index stays small.
_SECONDS_A_FILE = 3600
_LEAST_FILES_KEPT = 10  # It also does so at this fraction of `keep`, so that no one deletion takes much.


class VideoConfig(SinkConfig, frozen=True, kw_only=True, tag="video"):
    """The keys of a `video` sink."""

    path: FilePath
    keep: Keep | None = None


@SINKS.add(VideoConfig)
class Video(PictureSink):
    """Writes annotated video. Each file has the size of its first frame."""

    tick_seconds = SWEEP_SECONDS

    def __init__(self, config: VideoConfig, context: SinkContext) -> None:
        super().__init__(config)
        self._path = self.output = check_one_file(config.path, context.where / "path")
        if self._path.suffix.lower() not in _SUFFIXES:
            raise (context.where / "path").unknown("kind of video file", self._path.suffix, _SUFFIXES)
        self.target = str(self._path)
        self._is_live = context.live
        self._keeps_earlier_output = context.live or config.keep is not None
        names = re.compile(rf"{re.escape(self._path.stem)}(-\d{{8}}-\d{{6}}(-\d+)?)?{re.escape(self._path.suffix)}")
        mark = mark_for(context.where.file, context.pipeline, self._path.parent)
        self._retention = Retention(config.keep, self._path.parent, names.fullmatch, mark)
        self._file: _VideoFile | None = None
        self._saw_frames = False
        self._was_chosen = False
        self._has_written = False

    def listen(self, notification: Notification) -> None:
        if isinstance(notification, Started):
            self._keeps_earlier_output |= notification.is_reload
        self._saw_frames |= isinstance(notification, Delivering)

    def open(self) -> None:
        self._retention.sweep(is_thorough=not self._is_live)

    def write(self, item: Item) -> None:
        self.tick()
        if self._file is not None and (self._is_full(self._file, item.frame) or self._file.output.is_replaced):
            self._finish_file()
        try:
            self._was_chosen = True
            require_room(self._path, FOOTAGE)
            if self._file is None:
                self.target = str(self._free_path() if self._keeps_earlier_output or self._has_written else self._path)
                self._file = _VideoFile(Path(self.target), item.frame, self._retention.mark)
                self._has_written = True
            self._file.add(item)
        except OSError:
            with contextlib.suppress(OSError):  # If it is tried again, that is in a new file.
                self._finish_file()
            raise

    def tick(self) -> None:
        self._retention.sweep({self._file.output.path: self._file.output.size} if self._file else {})

    def close(self) -> None:
        self._finish_file()
        if self._saw_frames and not (self._was_chosen or self._keeps_earlier_output) and self._path.is_file():
            self._path.unlink()  # `emit` chose nothing, and an old file must not pass for the answer.

    def _finish_file(self) -> None:
        if (file := self._file) is not None:
            self._file = None
            try:
                file.output.close()
            finally:
                if not file.output.is_replaced:
                    self._retention.add(file.output.path)

    def _is_full(self, file: "_VideoFile", frame: Frame) -> bool:
        keep = self._retention.keep
        seconds = min(_SECONDS_A_FILE, keep.most_seconds / _LEAST_FILES_KEPT)
        is_long = self._is_live and frame.clock - file.start >= seconds
        return is_long or file.output.size >= keep.most_bytes / _LEAST_FILES_KEPT

    def _free_path(self) -> Path:
        """Return the path as it was given if no file is there, and otherwise one with the time in its name."""
        stamped = f"{self._path.stem}-{time.strftime('%Y%m%d-%H%M%S')}"
        stems = itertools.chain([self._path.stem, stamped], (f"{stamped}-{n}" for n in itertools.count(1)))
        return next(path for path in map(self._path.with_stem, stems) if not path.exists())


class _VideoFile:
    """One file that is being encoded."""

    def __init__(self, path: Path, first: Frame, mark: str) -> None:
        # These need an extra, which a deployment without this sink may lack.
        from edgerun.media.encoder import Encoder
        from edgerun.media.media_file import MediaFile

        self.start = first.clock
        self.output = MediaFile(path, mark)
        self._encoder = Encoder(self.output.container, (first.width, first.height), "veryfast", _KEY_SECONDS)

    def add(self, item: Item) -> None:
        self.output.add(self._encoder.encode(item.draw(), item.frame.clock - self.start))
