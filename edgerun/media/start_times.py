"""When a recording began: by its metadata, or failing that by when its file was last written."""

import contextlib
import os
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal, NamedTuple

Basis = Literal["name", "metadata", "modification", "opening"]

_TAGS = ("com.apple.quicktime.creationdate", "creation_time")  # An iPhone's own outlasts editing, so it comes first.
_EARLIEST_YEAR = 1990  # A camera without a clock writes 1904, 1970 or 1980.


class Recording(NamedTuple):
    """What is known of a video file, or of a series of images."""

    path: str  # Absolute, with links resolved. For a file on a web server, what is safe to show of its URL.
    start: float  # Unix seconds.
    basis: Basis  # What the start was told from.
    frames: int | None  # In one play, if it states that.
    identity: bytes | None = None  # For a file on a web server, a hash that tells it from any other.
    seconds: float = 0  # The length of one play, or 0 if it does not state that.


def describe_recording(path: str, tags: Mapping[str, str], seconds: float, frames: int | None) -> Recording:
    """`tags` are its metadata, and `seconds` is its length."""
    path = os.path.realpath(path)
    if (start := _stated_start(tags)) is not None:
        return Recording(path, start, "metadata", frames, seconds=seconds)
    return Recording(path, os.stat(path).st_mtime - seconds, "modification", frames, seconds=seconds)


def describe_download(name: str, tags: Mapping[str, str], frames: int | None, identity: bytes) -> Recording:
    """Describe a file on a web server. Unless its metadata has a time, it starts now."""
    if (start := _stated_start(tags)) is not None:
        return Recording(name, start, "metadata", frames, identity)
    return Recording(name, time.time(), "opening", frames, identity)


def _stated_start(tags: Mapping[str, str]) -> float | None:
    lowered = {key.lower(): value for key, value in tags.items()}
    for tag in _TAGS:
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            stated = datetime.fromisoformat(lowered[tag])
            if stated.year >= _EARLIEST_YEAR:
                return stated.replace(tzinfo=stated.tzinfo or UTC).timestamp()
    return None
