"""When a recording began: by its name, by its metadata, or failing those by when its file was last written."""

import contextlib
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from edgerun.batch.recordings import Recording
from edgerun.errors import ConfigError

Basis = Literal["name", "metadata", "modification"]

_TAGS = ("com.apple.quicktime.creationdate", "creation_time")  # An iPhone's own outlasts editing, so it comes first.
_EARLIEST_YEAR = 1990  # A camera without a clock writes 1904, 1970 or 1980.
# What each of strptime's directives matches.
_DIRECTIVES = {
    **dict.fromkeys("ymdHIMS", r"\d{2}"),
    **dict.fromkeys("abBp", r"[^\W\d_]+"),
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "z": r"(?:Z|[+-]\d{2}:?\d{2})",
    "s": r"\d{9,10}",
    "%": "%",
}


class StartTime(NamedTuple):
    seconds: float  # Unix time.
    basis: Basis


class TimeFormat:
    """A format of strptime's, which may match any part of a file's name. With slashes, it takes in its folders too."""

    def __init__(self, text: str) -> None:
        self._text = text
        parts = re.split(r"%(.?)", text)
        directives = parts[1::2]
        if unknown := [directive for directive in directives if directive not in _DIRECTIVES]:
            raise ConfigError(f"--time-format: %{unknown[0]} is not one of %{', %'.join(_DIRECTIVES)}")
        if len(set(directives)) < len(directives):
            raise ConfigError("--time-format: each directive may be given only once")
        if text != "%s" and not (
            {"Y", "y"} & set(directives) and {"d", "j"} & set(directives) and "s" not in directives
        ):
            raise ConfigError("--time-format needs a whole date, as in %Y%m%d-%H%M%S, or else %s alone")
        pattern = "".join(_DIRECTIVES[part] if i % 2 else re.escape(part) for i, part in enumerate(parts))
        self._pattern = re.compile(rf"(?<!\d)(?=({pattern}))")

    def read(self, path: str) -> float | None:
        """Return the first time in the path's last parts. Without %z, it is this machine's local time."""
        ending = "/".join(path.split("/")[-1 - self._text.count("/") :])
        for match in self._pattern.finditer(ending):
            with contextlib.suppress(ValueError, OverflowError):
                return float(match[1]) if self._text == "%s" else datetime.strptime(match[1], self._text).timestamp()
        return None


def start_time(recording: Recording, named: float | None, tags: Mapping[str, str], seconds: float) -> StartTime:
    """`named` is the time in its name, if any, and `seconds` its length."""
    if named is not None:
        return StartTime(named, "name")
    lowered = {key.lower(): value for key, value in tags.items()}
    for tag in _TAGS:
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            stated = datetime.fromisoformat(lowered[tag])
            if stated.year >= _EARLIEST_YEAR:
                return StartTime(stated.replace(tzinfo=stated.tzinfo or UTC).timestamp(), "metadata")
    return StartTime(recording.modified / 1e9 - seconds, "modification")
