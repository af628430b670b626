"""A sink of the user's own."""

from typing import Any

from edgerun.options import FilePath
from edgerun.own_code import Instance
from edgerun.pipeline.frame import Item
from edgerun.pipeline.notifications import Notification, Started
from edgerun.pipeline.own_thread import check_own_code
from edgerun.pipeline.sinks.base import SINKS, Sink, SinkConfig, SinkContext
from edgerun.vision.records import plain_copy


class PythonSinkConfig(SinkConfig, frozen=True, kw_only=True, tag="python"):
    """The keys of a `python` sink."""

    call: FilePath
    args: dict[str, Any] = {}


@SINKS.add(PythonSinkConfig)
class PythonSink(Sink[tuple[Item | None, set[int] | None]]):
    """Calls the user's code with each frame that passes `emit`, and a copy of its record."""

    backlog = 32  # Each holds a picture. A burst of events must fit.

    def __init__(self, config: PythonSinkConfig, context: SinkContext) -> None:
        super().__init__(config)
        self._code = check_own_code(config.call, config.args, ["frame", "record"], context.where)
        self.target = self._code.name
        self.reads = self._code.reads
        self._instance: Instance | None = None
        self._live_tracks: set[int] | None = None

    def listen(self, notification: Notification) -> None:
        if isinstance(notification, Started):
            self._engine = notification.engine

    def select(self, item: Item, is_chosen: bool) -> tuple[Item | None, set[int] | None] | None:
        has_news = self._code.hears_of_tracks and item.live_tracks != self._live_tracks
        self._live_tracks = item.live_tracks
        return (item if is_chosen else None, item.live_tracks) if is_chosen or has_news else None

    def open(self) -> None:
        self._instance = self._code.make(self._engine)

    def write(self, selected: tuple[Item | None, set[int] | None]) -> None:
        assert self._instance is not None
        item, live_tracks = selected
        self._instance.note_tracks(live_tracks)
        if item is not None:
            self._instance(item.frame, plain_copy(item.record))

    def close(self) -> None:
        if self._instance is not None:
            self._instance.close()
