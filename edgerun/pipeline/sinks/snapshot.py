"""Annotated stills."""

from pathlib import Path

from edgerun.files import clear_stale_drafts, replacing
from edgerun.options import FilePath
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.base import SINKS, PictureSink, SinkConfig, SinkContext
from edgerun.pipeline.sinks.file_pattern import FilePattern
from edgerun.storage.retention import MARK, SWEEP_SECONDS, Keep, Retention

IMAGE_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
_JPEG_QUALITY = 90
_SOFTWARE_TAG = 0x0131  # Of Exif, which all three formats can hold.


class SnapshotConfig(SinkConfig, frozen=True, kw_only=True, tag="snapshot"):
    path: FilePath
    keep: Keep | None = None


@SINKS.add(SnapshotConfig)
class Snapshot(PictureSink):
    """{frame} and {time} in the file's name give each still its own file. Without them, it holds the latest."""

    tick_seconds = SWEEP_SECONDS

    def __init__(self, config: SnapshotConfig, context: SinkContext) -> None:
        super().__init__(config)
        where = context.where / "path"
        self._pattern = FilePattern(config.path, where, context.live)
        self.path = self._pattern.path
        self.target = config.path
        if self.path.suffix.lower() not in IMAGE_FORMATS:
            raise where.unknown("kind of image file", self.path.suffix, IMAGE_FORMATS)
        if config.keep is not None and not self._pattern.fields:
            raise (context.where / "keep").error("there is only ever one file; put {time} in its name to keep more")
        self._keeper = Retention(config.keep, self.path.parent, self._pattern.names.fullmatch)
        # A file's stills can be made again, and the latest of a camera is soon replaced.
        self._is_synced = context.live and bool(self._pattern.fields)

    def also_writes(self, file: Path) -> bool:
        return self._pattern.covers(file)

    def open(self) -> None:
        clear_stale_drafts(self._pattern.path.parent)
        self._keeper.open()

    def write(self, item: Item) -> None:
        path = self._pattern.path_for(item)
        path.parent.mkdir(parents=True, exist_ok=True)
        image = item.draw()
        exif = image.getexif()
        exif[_SOFTWARE_TAG] = MARK
        with replacing(path, is_synced=self._is_synced) as file:  # Nobody sees half a picture.
            image.save(file, IMAGE_FORMATS[path.suffix.lower()], quality=_JPEG_QUALITY, exif=exif)
        self._keeper.add(path)

    def tick(self) -> None:
        self._keeper.sweep()
