"""What a sink is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from edgerun.config.where import Where
from edgerun.options import Options
from edgerun.pipeline.frame import Item
from edgerun.pipeline.notifications import Notification
from edgerun.pipeline.sinks.file_pattern import FilePattern
from edgerun.pipeline.sinks.only import Only
from edgerun.pipeline.steps.base import Step
from edgerun.registry import Registry
from edgerun.vision.records import Record, encode, without

T = TypeVar("T")
Emit = Literal["frames", "changes", "events"]


class SinkConfig(Options, frozen=True, kw_only=True, tag_field="type"):
    """The keys that every sink has."""

    emit: Emit = "frames"
    only: Only | None = None


class RecordSinkConfig(SinkConfig, frozen=True, kw_only=True):
    """The keys of a sink that writes JSON."""

    omit: tuple[str, ...] = ()


@dataclass(frozen=True)
class SinkContext:
    """What a sink may know while it is built."""

    where: Where
    pipeline: str
    live: bool  # What an earlier run of a live source wrote cannot be made again, and must be kept.
    steps: Sequence[Step]
    hides: bool = False  # Whether the pipeline has `hide`, so that the source's own packets must not be kept.


class Sink(Generic[T]):
    """Somewhere that a pipeline's records or pictures go. The constructor only checks.

    `listen` and `select` run on the event loop, and `open`, `write`, `tick` and `close` on the sink's own thread.
    If `open`, `write` or `tick` raises for a camera, it is called again after a pause.
    """

    target: str  # Where its output goes, safe to show.
    output: Path | FilePattern | None = None  # What nothing else may write.
    reads: Sequence[Path] = ()  # Files that nothing may write.
    backlog: int  # How many may wait to be written.
    tick_seconds = math.inf  # How often `tick` is called.
    reads_packets = False  # Whether it subscribes to the source's packets.
    memory: Any = None  # What goes on to the sink that replaces this one at a reload.
    has_successor = False  # Whether a reload has given `memory` to another sink.
    problem = ""  # What is wrong just now, of the faults that it copes with by itself.
    lost = 0  # What those have cost. One thread at a time may write it.
    lost_unit = "records"  # What `lost` counts.

    def __init__(self, config: SinkConfig) -> None:
        self.config = config
        self.identity: object = config  # A reload leaves the sink running if this stays equal.

    def listen(self, notification: Notification) -> None:
        """Hear of something that happens in the pipeline."""

    def select(self, item: Item, is_chosen: bool) -> T | None:
        """Return the part of an item that `write` needs, or None. `is_chosen` says whether it passes `emit`."""
        raise NotImplementedError

    def open(self) -> None:
        """Get ready. Files are opened by the first `write`, so that a run without frames leaves them as they were."""

    def write(self, selected: T) -> None:
        raise NotImplementedError

    def tick(self) -> None:
        """Do what depends on time, and not on a frame."""

    def close(self) -> None:
        """Called once, whatever happened before."""


class RecordSink(Sink[Record]):
    """A sink that writes JSON. Its backlog holds no pictures, so it can be long."""

    backlog = 256

    def __init__(self, config: RecordSinkConfig) -> None:
        super().__init__(config)
        self._omit = config.omit

    def select(self, item: Item, is_chosen: bool) -> Record | None:
        return item.record if is_chosen else None

    def as_json(self, record: Record) -> bytes:
        return encode(without(record, self._omit) if self._omit else record)


class PictureSink(Sink[Item]):
    """A sink that needs each frame's picture."""

    backlog = 8

    def select(self, item: Item, is_chosen: bool) -> Item | None:
        return item if is_chosen else None


SINKS: Registry[Sink[Any]] = Registry(__package__)
