"""Annotated stills."""

import re
from datetime import UTC, datetime

from edgerun.options import FilePath
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.base import SINKS, Feed, Sink, SinkConfig, check_writable

_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
_FIELDS = ("frame", "time")
_FIELD = re.compile(r"\{(\w*)[^{}]*\}")


class SnapshotConfig(SinkConfig, frozen=True, kw_only=True, tag="snapshot"):
    path: FilePath


@SINKS.add(SnapshotConfig)
class Snapshot(Sink):
    """{frame} and {time} in the file's name give each still its own file. Without them, it holds the latest."""

    backlog = 8
    needs_picture = True

    def __init__(self, config: SnapshotConfig, feed: Feed) -> None:
        super().__init__(config)
        where = feed.where / "path"
        self._pattern = check_writable(config.path, where)
        self.path, self.target = self._pattern, config.path
        if self._pattern.suffix.lower() not in _FORMATS:
            raise where.unknown("kind of image file", self._pattern.suffix, _FORMATS)
        fields = [match[0][1:-1] for match in _FIELD.finditer(self._pattern.name)]
        for field in fields:
            if field not in _FIELDS:
                raise where.unknown("field", field, _FIELDS)
        if feed.live and fields and "time" not in fields:
            raise where.error("{frame} starts from 0 in each run, which would overwrite a camera's stills; add {time}")

    def write(self, item: Item) -> None:
        from edgerun.pipeline.annotate import annotate

        moment = datetime.fromtimestamp(item.frame.time, UTC).strftime("%Y%m%dT%H%M%S.%f")[:-3] + "Z"
        values = {"frame": f"{item.record['frame']:06}", "time": moment}
        path = self._pattern.with_name(_FIELD.sub(lambda match: values[match[1]], self._pattern.name))
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.part")  # Nobody sees half a picture.
        try:
            annotate(item).save(draft, _FORMATS[path.suffix.lower()], quality=90)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
