"""Pictures that the program hands over itself."""

import math
import time

import msgspec

from edgerun.config.syntax import PUSH
from edgerun.config.where import Where
from edgerun.errors import BackendError, InputError
from edgerun.pipeline.frame import Frame, Reply
from edgerun.pipeline.sources.base import Source, SourceConfig
from edgerun.pipeline.sources.reader import Reader
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.records import Record

_KEYS_THAT_APPLY = ("uri", "timeout")


class Push(Source):
    live = True  # What it wrote in an earlier run cannot be made again.

    def __init__(self, config: SourceConfig, where: Where) -> None:
        super().__init__(config, where)
        usual = SourceConfig(uri=PUSH)
        for key, value in msgspec.structs.asdict(config).items():
            if key not in _KEYS_THAT_APPLY and value != getattr(usual, key):
                raise (where / key).error("this has no effect on pictures that are pushed")


class PushReader(Reader):
    """It has no thread. Each caller waits for its own record, so nothing is dropped and callers bound the queue."""

    def __init__(self, label: str, source: Source) -> None:
        super().__init__(label, source)
        self._start = time.monotonic()
        self._clock = 0.0
        self._media_time = 0.0
        self._waiting: set[Reply] = set()

    @property
    def drops(self) -> bool:
        return False

    async def run(self) -> None:
        pass

    def stop(self) -> None:
        """Take no more pictures. Those that were taken still get their records."""
        self.queue.close()

    def end(self, failure: Exception | None) -> None:
        self.queue.discard()
        for reply in self._waiting:
            reply.refuse(failure or BackendError(f"pipeline {self._label!r} was stopped"))

    def enqueue(self, picture: Picture, media_time: float | None) -> Reply:
        """Put the picture in line. `media_time` is its time in seconds, if that is not now."""
        if self.queue.is_closed:
            raise BackendError(f"pipeline {self._label!r} has ended, and takes no more pictures")
        if media_time is None:
            media_time = time.monotonic() - self._start
        if not math.isfinite(media_time):
            raise InputError(f"media_time is a number of seconds, not {media_time}")
        self._clock += max(media_time - self._media_time, 0)
        self._media_time = media_time
        reply = Reply()
        self._waiting.add(reply)
        self.frames_read += 1
        self.queue.append(Frame(picture, float(media_time), self._clock, reply=reply))
        return reply

    async def record(self, reply: Reply) -> Record:
        """Wait for a picture's record. If the wait is cancelled, the picture still reaches the sinks."""
        try:
            return await reply.wait()
        finally:
            self._waiting.discard(reply)
