"""When a recording began: by its metadata, or failing that by when its file was last written."""

import contextlib
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal, NamedTuple

Basis = Literal["name", "metadata", "modification"]

_TAGS = ("com.apple.quicktime.creationdate", "creation_time")  # An iPhone's own outlasts editing, so it comes first.
_EARLIEST_YEAR = 1990  # A camera without a clock writes 1904, 1970 or 1980.


class Recording(NamedTuple):
    """What is known of a video file, or of a series of images."""

    path: str  # Absolute, with links resolved.
    start: float  # Unix seconds.
    basis: Basis  # What the start was told from.
    frames: int | None  # In one play, if it states that.
    seconds: float = 0  # The length of one play, or 0 if it does not state that.


def describe_recording(path: str, tags: Mapping[str, str], seconds: float, frames: int | None) -> Recording:
    """`tags` are its metadata, and `seconds` is its length."""
    path = os.path.realpath(path)
    lowered = {key.lower(): value for key, value in tags.items()}
    for tag in _TAGS:
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            stated = datetime.fromisoformat(lowered[tag])
            if stated.year >= _EARLIEST_YEAR:
                start = stated.replace(tzinfo=stated.tzinfo or UTC).timestamp()
                return Recording(path, start, "metadata", frames, seconds)
    return Recording(path, os.stat(path).st_mtime - seconds, "modification", frames, seconds)
