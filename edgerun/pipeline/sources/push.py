"""Pictures that the program hands over itself."""

import math
import time

import msgspec
import trio

from edgerun.config.syntax import PUSH
from edgerun.config.where import Where
from edgerun.errors import BackendError, InputError
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.sources.base import Source, SourceConfig
from edgerun.pipeline.sources.reader import SourceReader
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Record, plain_copy

_KEYS_THAT_APPLY = ("uri", "timeout")


class Push(Source):
    """The source `push:`."""

    live = True  # What it wrote in an earlier run cannot be made again.

    def __init__(self, config: SourceConfig, where: Where) -> None:
        super().__init__(config, where)
        usual = SourceConfig(uri=PUSH)
        for key, value in msgspec.structs.asdict(config).items():
            if key not in _KEYS_THAT_APPLY and value != getattr(usual, key):
                raise (where / key).error("this has no effect on pictures that are pushed")

    @property
    def is_camera(self) -> bool:
        return False  # The program hears of a fault, and decides what to do.


class Reply:
    """The way back to a program that waits for the record of a picture that it pushed."""

    def __init__(self) -> None:
        self._outcome: Record | Exception | None = None
        self._is_settled = trio.Event()

    def settle(self, outcome: Record | Exception) -> None:
        self._outcome = outcome
        self._is_settled.set()

    async def wait(self) -> Record:
        """If this is cancelled, the picture still reaches the sinks."""
        await self._is_settled.wait()
        outcome = self._outcome
        self._outcome = None
        if isinstance(outcome, dict):
            return outcome
        raise BackendError(str(outcome)) from outcome


class PushReader(SourceReader):
    """Queues the pictures that are pushed. Each caller waits for its own record, so nothing is dropped."""

    waits_for_program = True

    def __init__(self, label: str, source: Source) -> None:
        super().__init__(label, source)
        self._label = label
        self._opened = time.monotonic()
        self._clock = 0.0
        self._media_time = 0.0
        self._replies: dict[Frame, Reply] = {}

    @property
    def drops(self) -> bool:
        return False

    async def run(self) -> None:
        pass

    def stop(self) -> None:
        """Take no more pictures. Those that were taken still get their records."""
        self.queue.close()

    def note_record(self, frame: Frame, record: Record) -> None:
        copy = plain_copy(record)
        self._replies.pop(frame).settle(copy)

    def end(self, failure: Exception | None) -> None:
        self.queue.discard()
        while self._replies:
            self._replies.popitem()[1].settle(failure or BackendError(f"pipeline {self._label!r} was stopped"))

    def enqueue(self, picture: Picture, media_time: float | None) -> Reply:
        """Put the picture in line. `media_time` is its time in seconds, if that is not now."""
        if self.queue.is_closed:
            raise BackendError(f"pipeline {self._label!r} has ended, and takes no more pictures")
        if media_time is None:
            media_time = time.monotonic() - self._opened
        if not math.isfinite(media_time):
            raise InputError(f"media_time is a number of seconds, not {media_time}")
        self._clock += max(media_time - self._media_time, 0)
        self._media_time = media_time
        frame = Frame(picture, self._clock, float(media_time))
        self._replies[frame] = Reply()
        self.frames_read += 1
        self.queue.append(frame)
        return self._replies[frame]
