"""One line on a terminal that tells how far a long job has got."""

import contextlib
import os
import threading
import time
from typing import Self

_QUIET_SECONDS = 0.5  # A job that is quicker than this shows nothing.
_STANDARD_ERROR = 2
_CLEAR_LINE = "\r\x1b[K"


class Progress:
    """Shows nothing unless standard error is a terminal, and leaves nothing behind. Any thread may advance it."""

    def __init__(self, label: str, total: int) -> None:
        self._label = label
        self._total = total
        self._done = 0
        self._is_shown = False
        self._is_wanted = os.isatty(_STANDARD_ERROR) and os.environ.get("TERM") != "dumb"
        self._start = time.monotonic()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_wanted = False
            if self._is_shown:
                _write(_CLEAR_LINE)

    def advance(self, count: int) -> None:
        with self._lock:
            self._done += count
            if self._is_wanted and time.monotonic() - self._start >= _QUIET_SECONDS:
                self._is_shown = True
                _write(f"{_CLEAR_LINE}{self._label}: {self._done} of {self._total}")


def _write(text: str) -> None:
    with contextlib.suppress(OSError):  # The terminal may have gone.
        os.write(_STANDARD_ERROR, text.encode())
