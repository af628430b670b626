"""Annotated stills."""

import os
import re
import time
from pathlib import Path

from edgerun.options import FilePath
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.base import SINKS, Feed, PictureSink, SinkConfig, check_writable

_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
_FIELDS = {"frame": r"\d{6,}", "time": r"\d{8}T\d{6}\.\d{3}Z"}  # With what each turns into.
_FIELD = re.compile(r"\{([^{}]*)\}")


class SnapshotConfig(SinkConfig, frozen=True, kw_only=True, tag="snapshot"):
    path: FilePath


@SINKS.add(SnapshotConfig)
class Snapshot(PictureSink):
    """{frame} and {time} in the file's name give each still its own file. Without them, it holds the latest."""

    def __init__(self, config: SnapshotConfig, feed: Feed) -> None:
        super().__init__(config)
        where = feed.where / "path"
        self._pattern = check_writable(config.path, where)
        self.path, self.target = self._pattern, config.path
        if self._pattern.suffix.lower() not in _FORMATS:
            raise where.unknown("kind of image file", self._pattern.suffix, _FORMATS)
        if set(_FIELD.findall(str(self._pattern.parent))) & set(_FIELDS):
            raise where.error("{frame} and {time} go in the name of the file, not of its folder")
        fields = _FIELD.findall(self._pattern.name)
        for field in fields:
            if field not in _FIELDS:
                raise where.unknown("field", field, _FIELDS)
        if feed.live and fields and "time" not in fields:
            raise where.error("{frame} starts from 0 in each run, which would overwrite a camera's stills; add {time}")
        parts = enumerate(_FIELD.split(self._pattern.name))
        self._names = re.compile("".join(_FIELDS[part] if i % 2 else re.escape(part) for i, part in parts))
        self._milliseconds = 0

    def overwrites(self, file: Path) -> bool:
        if self._names.fullmatch(file.name) and file.parent == Path(os.path.realpath(self._pattern.parent)):
            return True
        return super().overwrites(file)

    def write(self, item: Item) -> None:
        from edgerun.pipeline.annotate import annotate

        # Several frames can arrive within a millisecond, and each needs a name of its own.
        now = round(item.frame.time * 1000)
        self._milliseconds = self._milliseconds + 1 if 0 <= self._milliseconds - now < 1000 else now
        seconds, milliseconds = divmod(self._milliseconds, 1000)
        moment = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(seconds))}.{milliseconds:03}Z"
        values = {"frame": f"{item.record['frame']:06}", "time": moment}
        path = self._pattern.with_name(_FIELD.sub(lambda match: values[match[1]], self._pattern.name))
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.part")  # Nobody sees half a picture.
        try:
            annotate(item).save(draft, _FORMATS[path.suffix.lower()], quality=90)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
