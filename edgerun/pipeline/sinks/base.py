"""What a sink is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

from edgerun.config.where import Where
from edgerun.options import Options
from edgerun.pipeline.frame import Item
from edgerun.pipeline.sinks.changes import Changes
from edgerun.pipeline.sources.base import Source
from edgerun.pipeline.steps.base import Step
from edgerun.registry import Registry
from edgerun.vision.records import Record, encode, without

T = TypeVar("T")
Emit = Literal["frames", "changes", "events"]


class SinkConfig(Options, frozen=True, kw_only=True, tag_field="type"):
    emit: Emit = "frames"
    omit: tuple[str, ...] = ()


@dataclass(frozen=True)
class SinkContext:
    """What a sink may know while it is built."""

    where: Where
    pipeline: str
    source: Source
    source_where: Where
    steps: Sequence[Step]

    @property
    def live(self) -> bool:
        """What an earlier run of a live source wrote cannot be made again, and must be kept."""
        return self.source.live


class Host(Protocol):
    """The running pipeline that a sink belongs to. After a reload, it is not the one that the sink was built for."""

    @property
    def source(self) -> Source: ...

    @property
    def state(self) -> str: ...


class Sink(Generic[T]):
    """The constructor only checks. `open`, `write`, `tick` and `close` run on the sink's own thread."""

    target: str  # Where its output goes, safe to show.
    path: Path | None = None  # A file that nothing else may write.
    reads: Sequence[Path] = ()  # Files that nothing may write.
    backlog: int  # How many may wait to be written.
    tick_seconds = math.inf  # How often `tick` is called.
    dropped = 0  # Records that it could not keep up with.
    saw_frames = False
    keeps_earlier_output = False  # Whether it adds to what is at its path: for a camera, or after a reload.

    def __init__(self, config: SinkConfig) -> None:
        self._config = config
        self._changes = Changes() if config.emit == "changes" else None

    def is_like(self, other: "Sink[Any]") -> bool:
        """Whether it would do just what the other does, so that a reload may leave it running."""
        return self._config == other._config

    def also_writes(self, file: Path) -> bool:
        """Whether `path` is a pattern that could stand for this file, whose links have been resolved."""
        return False

    def join(self, host: Host) -> None:
        """Called before any frame comes. It starts nothing, since the pipeline may never run."""

    async def accompany(self) -> None:
        """Runs on the event loop beside the sink's thread, and is cancelled once that has closed."""

    def foresee(self, successors: Sequence["Sink[Any]"]) -> None:
        """Called when a reload begins, with the sinks that it asks for. This one may then be closed."""

    def prepare(self, item: Item) -> None:
        """Called for every item, in order, before any sink is offered it. It may add to the record."""

    def keep(self, item: Item) -> T:
        """Return the part of an item that `write` needs."""
        raise NotImplementedError

    def open(self) -> None:
        """Files are opened by the first `write` instead, so a run that gives no frame leaves them as they were."""

    def write(self, kept: T) -> None:
        raise NotImplementedError

    def tick(self) -> None:
        """Do what depends on time, and not on a frame."""

    def close(self) -> None:
        """Called once, whatever happened before."""

    def wants(self, item: Item) -> bool:
        """Apply `emit`. This is called for every item, in order."""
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
