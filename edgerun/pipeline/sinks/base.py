"""What a sink is."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from edgerun.options import Options
from edgerun.pipeline.changes import Changes
from edgerun.pipeline.config.where import Where
from edgerun.pipeline.frame import Item, Record
from edgerun.pipeline.records import encode, without
from edgerun.pipeline.registry import Registry

T = TypeVar("T")


class SinkConfig(Options, frozen=True, kw_only=True, tag_field="type"):
    emit: Literal["frames", "changes", "events"] = "frames"
    omit: tuple[str, ...] = ()


@dataclass(frozen=True)
class Feed:
    """What a sink is built for."""

    where: Where
    pipeline: str
    live: bool  # What an earlier run of a live source wrote cannot be made again, and must be kept.


class Sink(Generic[T]):
    """The constructor only checks. `open`, `write` and `close` run on the sink's own thread."""

    target: str  # Where its output goes, safe to show.
    path: Path | None = None  # A file that nothing else may write.
    backlog: int  # How many may wait to be written.
    dropped = 0  # Records that it could not keep up with.
    saw_frames = False

    def __init__(self, config: SinkConfig) -> None:
        self._config = config
        self._changes = Changes() if config.emit == "changes" else None

    def overwrites(self, file: Path) -> bool:
        """Whether it could write over this file, whose links have been resolved."""
        return self.path is not None and Path(os.path.realpath(self.path)) == file

    def keep(self, item: Item) -> T:
        """The part of an item that `write` needs."""
        raise NotImplementedError

    def open(self) -> None:
        """Files are opened by the first `write` instead, so a run that gives no frame leaves them as they were."""

    def write(self, kept: T) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Called once, whatever happened before."""

    def wants(self, item: Item) -> bool:
        """Apply `emit`. Sees every item, in order."""
        self.saw_frames = True
        changed = self._changes is not None and self._changes.is_new(item)
        return changed or self._config.emit == "frames" or bool(item.record.get("events"))


class RecordSink(Sink[Record]):
    """Its backlog holds no pictures, so it can be long."""

    backlog = 256

    def keep(self, item: Item) -> Record:
        return item.record

    def as_json(self, record: Record) -> bytes:
        return encode(without(record, self._config.omit) if self._config.omit else record)


class PictureSink(Sink[Item]):
    backlog = 8

    def keep(self, item: Item) -> Item:
        return item


SINKS: Registry[Sink[Any]] = Registry(__package__)


def check_writable(path: str, where: Where) -> Path:
    if "://" in path:  # Not quoted: it may hold a password.
        raise where.error("this takes a file's path, not a URL")
    if path.endswith("/"):
        raise where.error(f"{path} is a folder; add a name for the file")
    found = Path(path)
    nearest = next(part for part in (found, *found.absolute().parents) if os.path.lexists(part))
    if nearest.is_dir() == (nearest == found):
        raise where.error(f"{nearest} is {'a folder' if nearest == found else 'not a folder'}")
    if not os.access(nearest, os.W_OK):
        raise where.error(f"there is no permission to write {nearest}")
    if any(len(os.fsencode(part)) > os.pathconf(nearest, "PC_NAME_MAX") for part in found.parts):
        raise where.error("a name in it is too long for this file system")
    return found


def check_one_file(path: str, where: Where) -> Path:
    """For a sink whose path, unlike a snapshot's, is no pattern."""
    found = check_writable(path, where)
    if field := re.search(r"\{\w+\}", found.name):
        raise where.error(f"{field[0]} would stay as it is: only a snapshot's name has fields")
    return found
