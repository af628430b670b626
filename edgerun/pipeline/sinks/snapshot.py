"""Annotated stills."""

from edgerun.files import clear_stale_drafts, replacing
from edgerun.options import FilePath
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.base import SINKS, PictureSink, SinkConfig, SinkContext
from edgerun.pipeline.sinks.file_pattern import FilePattern
from edgerun.storage.retention import SWEEP_SECONDS, Keep, Retention, mark_for
from edgerun.storage.space import FOOTAGE, require_room

IMAGE_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
_JPEG_QUALITY = 90
_SOFTWARE_TAG = 0x0131  # Of Exif, which all three formats can hold.


class SnapshotConfig(SinkConfig, frozen=True, kw_only=True, tag="snapshot"):
    """The keys of a `snapshot` sink."""

    path: FilePath
    keep: Keep | None = None


@SINKS.add(SnapshotConfig)
class Snapshot(PictureSink):
    """Writes stills.

    {frame} and {time} in the file's name give each its own file; without them, it holds the latest.
    """

    tick_seconds = SWEEP_SECONDS

    def __init__(self, config: SnapshotConfig, context: SinkContext) -> None:
        super().__init__(config)
        where = context.where / "path"
        self.output = self._pattern = FilePattern(config.path, where, context.live)
        path = self._pattern.path
        self.target = config.path
        if path.suffix.lower() not in IMAGE_FORMATS:
            raise where.unknown("kind of image file", path.suffix, IMAGE_FORMATS)
        if config.keep is not None and not self._pattern.fields:
            raise (context.where / "keep").error("there is only ever one file; put {time} in its name to keep more")
        mark = mark_for(where.file, context.pipeline, path.parent)
        self._retention = Retention(config.keep, path.parent, self._pattern.names.fullmatch, mark)
        self._is_live = context.live
        # A file's stills can be made again, and the latest of a camera is soon replaced.
        self._is_synced = context.live and bool(self._pattern.fields)

    def open(self) -> None:
        clear_stale_drafts(self._pattern.path.parent)
        self._retention.sweep(is_thorough=not self._is_live)

    def write(self, item: Item) -> None:
        path = self._pattern.path_for(item)
        self._retention.sweep()
        require_room(path, FOOTAGE)
        image = (item.illustration if self.config.emit == "events" else item).draw()
        exif = image.getexif()
        exif[_SOFTWARE_TAG] = self._retention.mark
        with replacing(path, is_synced=self._is_synced, is_private=True) as file:  # Nobody sees half a picture.
            image.save(file, IMAGE_FORMATS[path.suffix.lower()], quality=_JPEG_QUALITY, exif=exif)
        self._retention.add(path)

    def tick(self) -> None:
        self._retention.sweep()
