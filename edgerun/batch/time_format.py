"""When a recording began, by its name."""

import contextlib
import re
from datetime import datetime

from edgerun.errors import ConfigError
from edgerun.media.start_times import Recording
from edgerun.notices import log

_NEAR_SECONDS = 1800  # Half of the hour that repeats. A start that is told otherwise must be this near to settle it.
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

    def read(self, path: str) -> tuple[float, ...]:
        """Return the first time in the path's last parts, or nothing. Without %z, it is this machine's local time.

        In the hour that repeats when summer time ends, that means two moments, and both are returned.
        """
        ending = "/".join(path.split("/")[-1 - self._text.count("/") :])
        for match in self._pattern.finditer(ending):
            with contextlib.suppress(ValueError, OverflowError):
                if self._text == "%s":
                    return (float(match[1]),)
                named = datetime.strptime(match[1], self._text)
                return tuple(sorted({named.replace(fold=fold).timestamp() for fold in (0, 1)}))
        return ()


def dated_by_name(recording: Recording, named: tuple[float, ...]) -> Recording:
    """Give a recording the start that its name has.

    Of two, it is the one that its metadata or its file's time shows.
    """
    if not named:
        return recording
    start = min(named, key=lambda moment: abs(moment - recording.start))
    if len(named) > 1 and abs(start - recording.start) >= _NEAR_SECONDS:
        start = named[0]
        log.warning(
            "%s: the clocks changed, so its name may mean either of two times; the earlier is taken", recording.path
        )
    return recording._replace(start=start, basis="name")
