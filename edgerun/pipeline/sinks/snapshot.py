"""Annotated stills."""

import os
import re
import time
from pathlib import Path

from edgerun.files import replacing
from edgerun.options import FilePath
from edgerun.pipeline.frame import Item
from edgerun.pipeline.output_paths import check_writable
from edgerun.pipeline.sinks.base import SINKS, PictureSink, SinkConfig, SinkContext

IMAGE_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
_FIELDS = {"frame": r"\d{6,}", "time": r"\d{8}T\d{6}\.\d{3}Z"}  # With what each turns into.
_LONGEST_FIELD = 20  # Characters, as in 20261225T120000.520Z.
_JPEG_QUALITY = 90
_FIELD = re.compile(r"\{([^{}]*)\}")


class SnapshotConfig(SinkConfig, frozen=True, kw_only=True, tag="snapshot"):
    path: FilePath


@SINKS.add(SnapshotConfig)
class Snapshot(PictureSink):
    """{frame} and {time} in the file's name give each still its own file. Without them, it holds the latest."""

    def __init__(self, config: SnapshotConfig, context: SinkContext) -> None:
        super().__init__(config)
        where = context.where / "path"
        self._pattern = check_writable(config.path, where)
        self.path = self._pattern
        self.target = config.path
        if self._pattern.suffix.lower() not in IMAGE_FORMATS:
            raise where.unknown("kind of image file", self._pattern.suffix, IMAGE_FORMATS)
        if set(_FIELD.findall(str(self._pattern.parent))) & set(_FIELDS):
            raise where.error("{frame} and {time} go in the name of the file, not of its folder")
        fields = _FIELD.findall(self._pattern.name)
        for field in fields:
            if field not in _FIELDS:
                raise where.unknown("field", field, _FIELDS)
        if context.live and fields and "time" not in fields:
            raise where.error("{frame} starts from 0 in each run, which would overwrite a camera's stills; add {time}")
        longest_name = _FIELD.sub("0" * _LONGEST_FIELD, self._pattern.name)
        check_writable(str(self._pattern.with_name(longest_name)), where)
        parts = enumerate(_FIELD.split(self._pattern.name))
        self._names = re.compile("".join(_FIELDS[part] if i % 2 else re.escape(part) for i, part in parts))
        self._milliseconds = 0

    def also_writes(self, file: Path) -> bool:
        return bool(self._names.fullmatch(file.name)) and file.parent == Path(os.path.realpath(self._pattern.parent))

    def write(self, item: Item) -> None:
        # Several frames can arrive within a millisecond, and each needs a name of its own.
        now = round(item.frame.time * 1000)
        self._milliseconds = self._milliseconds + 1 if 0 <= self._milliseconds - now < 1000 else now
        seconds, milliseconds = divmod(self._milliseconds, 1000)
        moment = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(seconds))}.{milliseconds:03}Z"
        values = {"frame": f"{item.number:06}", "time": moment}
        path = self._pattern.with_name(_FIELD.sub(lambda match: values[match[1]], self._pattern.name))
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:  # Nobody sees half a picture.
            item.draw().save(file, IMAGE_FORMATS[path.suffix.lower()], quality=_JPEG_QUALITY)
