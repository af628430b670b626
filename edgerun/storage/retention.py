"""`keep`: deleting a sink's oldest files.

A file is the sink's own if its name fits the sink's pattern and it holds `MARK`. So nothing need be
remembered over a restart.
"""

import contextlib
import math
import os
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from edgerun.notices import Notices
from edgerun.options import Options, Positive

MARK = "Written by edgerun"
SWEEP_SECONDS = 1.0  # How often files are checked for their age.
_MARKED_BYTES = 1 << 14  # The mark is within this much of a file's start, or of its end.
_SECONDS_A_DAY = 86_400
_GIGABYTE = 10**9


class Keep(Options, frozen=True, kw_only=True):
    days: Positive | None = None
    gigabytes: Positive | None = None

    @property
    def most_seconds(self) -> float:
        return math.inf if self.days is None else self.days * _SECONDS_A_DAY

    @property
    def most_bytes(self) -> float:
        return math.inf if self.gigabytes is None else self.gigabytes * _GIGABYTE


class _File(NamedTuple):
    modified: float  # Unix seconds.
    size: int
    name: str


class Retention:
    """Knows a sink's finished files, oldest first. Without limits it does nothing."""

    def __init__(self, keep: Keep | None, folder: Path, is_own_name: Callable[[str], object]) -> None:
        self.keep = keep or Keep()
        self._folder = folder
        self._is_own_name = is_own_name
        self._is_limited = self.keep != Keep()
        self._files: deque[_File] = deque()
        self._bytes = 0
        self._notices = Notices()

    def open(self) -> None:
        """Find what earlier runs have left, and apply the limits to it."""
        if self._is_limited and self._folder.is_dir():
            found = (self._describe(name) for name in os.listdir(self._folder) if self._is_own_name(name))
            self._files = deque(sorted(filter(None, found)))
            self._bytes = sum(file.size for file in self._files)
            self.sweep()

    def add(self, path: Path) -> None:
        """Take note of a file that has been finished."""
        if self._is_limited and (file := self._describe(path.name)):
            self._files.append(file)
            self._bytes += file.size
            self.sweep()

    def sweep(self, unfinished_bytes: int = 0) -> None:
        """Delete what is too old, and the oldest while all take too much room. The newest file always has room."""
        oldest_time = time.time() - self.keep.most_seconds
        while self._files:
            is_newest = len(self._files) == 1 and not unfinished_bytes
            is_too_much = self._bytes + unfinished_bytes > self.keep.most_bytes and not is_newest
            if not (is_too_much or self._files[0].modified < oldest_time):
                return
            oldest = self._files.popleft()
            self._bytes -= oldest.size
            self._delete(oldest)

    def _describe(self, name: str) -> _File | None:
        with contextlib.suppress(FileNotFoundError):
            path = self._folder / name
            if path.is_file() and not path.is_symlink():
                status = path.stat()
                return _File(status.st_mtime, status.st_size, name)
        return None

    def _delete(self, file: _File) -> None:
        path = self._folder / file.name
        try:
            if self._describe(file.name) == file and is_marked(path):  # Or else it has been written again since.
                path.unlink()
        except OSError as error:
            self._notices.warn(f"cannot delete {path}: {error.strerror}", "deleting")


def is_marked(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_MARKED_BYTES)
        file.seek(max(path.stat().st_size - _MARKED_BYTES, 0))
        return MARK.encode() in start + file.read()
