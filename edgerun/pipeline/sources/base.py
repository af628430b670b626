"""What a source is, and how the right kind is found for a `uri`."""

import math
import os
import re
import threading
import time
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from edgerun.config.address import Address
from edgerun.config.where import Where
from edgerun.errors import ConfigError, InputError, missing_extra
from edgerun.media.clock import StreamClock
from edgerun.media.packets import PacketBuffer
from edgerun.media.sound_feed import SoundFeed
from edgerun.media.start_times import Recording
from edgerun.notices import Notices
from edgerun.options import Count, FilePath, Options, Positive
from edgerun.pipeline.frame import Frame
from edgerun.registry import import_modules_of

_MISTYPED_URL = re.compile(r":/|:.*@")


class SourceConfig(Options, frozen=True, kw_only=True):
    """The keys of a pipeline's `source`."""

    uri: FilePath
    loop: Count | bool = 1
    realtime: bool = False
    max_fps: Positive | None = None
    rotate: Literal[0, 90, 180, 270] = 0
    timeout: Positive = 10
    reconnect: bool = True
    tls_verify: bool | None = None
    ca_file: FilePath | None = None
    options: dict[str, str] = {}
    decode: Literal["auto", "all", "keyframes"] = "auto"
    hardware: bool | str = "auto"
    record_uri: FilePath | None = None


class Needs(NamedTuple):
    """What a pipeline's steps want of its source."""

    sound: bool = False
    pixels: int = 0  # On a picture's longer side.


class SourceSession:
    """One play of a file, or one connection to a camera. The source's thread shares it with the source's reader."""

    def __init__(self, clock: StreamClock | None = None, must_be_interruptible: bool = False) -> None:
        self.clock = clock or StreamClock()
        self.must_be_interruptible = must_be_interruptible  # Whether a read has to return by itself, at any cost.
        self.abandoned = threading.Event()  # Once this is set, nobody wants its frames.
        self.waiting_since: float | None = None  # When it began to wait for the next picture, by the monotonic clock.
        self.lost = 0  # Frames that were skipped to catch up, and have not been counted yet.
        self.notices = Notices()
        self.next_due = -math.inf  # The time on the clock from which `max_fps` wants a frame again.

    def await_picture(self) -> None:
        """Start the time within which a picture must come. Opening a connection has a timeout of its own."""
        self.waiting_since = time.monotonic()


class Source:
    """Something that yields frames. Only the source itself writes its attributes.

    The constructor and `check` check the source. They read the start of a file, but do not contact a camera.

    | Source                          | live | is_camera | drops | may_drop | tries_again |
    | ------------------------------- | ---- | --------- | ----- | -------- | ----------- |
    | A file                          | no   | no        | no    | no       | no          |
    | A file with `realtime`          | no   | no        | yes   | yes      | no          |
    | The same, with `loop: true` too | no   | yes       | yes   | yes      | yes         |
    | A camera                        | yes  | yes       | yes   | yes      | yes         |
    | `push:`                         | yes  | no        | no    | no       | no          |

    `drops` is the reader's, and says that frames are dropped when the pipeline is busy. The sinks and the queue of
    records are given it as `may_drop`. `tries_again` is what the sinks are told of `is_camera` at the start.
    A file on a web server counts as a camera until it has been opened, so its sinks are tried again.
    """

    live = False  # Whether frames come at their own pace, and cannot be had again.
    polled = False  # Whether it is a camera that gives one picture for each request.
    may_stall = False  # Whether `timeout` applies to it.
    recording: Recording | None = None  # What is known of a file.
    packets: PacketBuffer | None = None  # Its packets and sound, on the clock of its frames, for whoever subscribes.
    sound: SoundFeed | None = None  # Its decoded sound, on the same clock, for whoever subscribes.
    has_packets = False  # Whether those are of a kind that can be copied, which is known once it has been open.
    decoder = ""  # What decodes it just now...
    decoder_note = ""  # ...and why that is not hardware.
    damage: str | None = None  # Why a good part of a file could not be read.

    def __init__(self, config: SourceConfig, where: Where) -> None:
        self.config = config
        self.name = config.uri  # Safe to show.
        self.reads: Sequence[Path] = ()  # Files that no sink may write.
        self.notices = Notices()

    @property
    def is_camera(self) -> bool:
        """Whether it goes on by itself for ever, so that a fault must not end its pipeline."""
        return self.live or (self.config.realtime and self.config.loop is True)

    def check(self, needs: Needs) -> None:
        """Take note of what is wanted, and raise `InputError` if it has nothing to give."""

    def frames(self, session: SourceSession) -> Generator[Frame, None, None]:
        """Yield the frames of one session. The calling thread owns whatever this opens, and closes it."""
        raise NotImplementedError

    def copy_packets(self, session: SourceSession) -> Generator[None, None, None]:
        """Fill `packets` for one session without decoding anything, and yield after each picture's packet."""
        raise InputError(f"{self.name} is not a stream of H.264 or H.265")


SourceT = TypeVar("SourceT", bound=type[Source])
Claim = Callable[[str], bool]
_KINDS: dict[Claim | None, type[Source]] = {}


def source(claims: Claim | None) -> Callable[[SourceT], SourceT]:
    """Register a kind of source for each `uri` that it `claims`. The kind registered with None takes the rest."""

    def register(kind: SourceT) -> SourceT:
        _KINDS[claims] = kind
        return kind

    return register


def open_second_stream(first: Source, where: Where) -> Source | None:
    """Return the source of `record_uri`, if there is one. It is connected to as the first is."""
    if first.config.record_uri is None:
        return None
    config = replace(first.config, uri=first.config.record_uri, max_fps=None, realtime=False, hardware=False)
    second = open_source(config, where, "record_uri")
    if second.live != first.live:
        raise (where / "record_uri").error("it and `uri` must both be cameras, or both be files")
    if not (second.live or second.has_packets):
        raise (where / "record_uri").error(f"{second.name} is not H.264 or H.265, so its packets cannot be copied")
    return second


def open_source(config: SourceConfig, where: Where, key: str = "uri", needs: Needs | None = None) -> Source:
    with (where / key).blamed():
        if Address.parse(config.uri) is None and _MISTYPED_URL.search(config.uri) and not os.path.exists(config.uri):
            # It is not quoted, since it may hold a password.
            raise InputError("this is neither a file nor a URL; write a URL as rtsp://user:password@host/path")
        try:
            import_modules_of(__package__)
        except ModuleNotFoundError:
            raise ConfigError(missing_extra("reading video and images", "video")) from None
        kind = next((kind for claims, kind in _KINDS.items() if claims and claims(config.uri)), _KINDS[None])
        opened = kind(config, where)
        opened.check(needs or Needs())
        return opened
