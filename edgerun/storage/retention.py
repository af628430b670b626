"""`keep`: deleting a sink's oldest files.

A file is the sink's own if its name fits the sink's pattern and it holds the sink's *mark*. So nothing need be
remembered over a restart.
"""

import contextlib
import hashlib
import math
import os
import re
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from edgerun.notices import Notices
from edgerun.options import Options, Positive
from edgerun.storage.steady_clock import SteadyClock

SWEEP_SECONDS = 1.0  # How often files are checked for their age.
_MARK_START = "Written by edgerun"  # It stands alone in files from before marks named their owners.
_OWNER_DIGITS = 12
_MARK = re.compile(rf"{_MARK_START}(?: for [0-9a-f]{{{_OWNER_DIGITS}}})?".encode())
_MARKED_BYTES = 1 << 14  # The mark is within this much of a file's start, or of its end.
_SURVEY_SECONDS = 0.1  # The longest that one sweep spends on reading the marks of earlier runs' files.
_SECONDS_A_DAY = 86_400
_GIGABYTE = 10**9


class Keep(Options, frozen=True, kw_only=True):
    """The keys of `keep`."""

    days: Positive | None = None
    gigabytes: Positive | None = None

    @property
    def most_seconds(self) -> float:
        return math.inf if self.days is None else self.days * _SECONDS_A_DAY

    @property
    def most_bytes(self) -> float:
        return math.inf if self.gigabytes is None else self.gigabytes * _GIGABYTE


def mark_for(deployment: Path, pipeline: str, folder: Path) -> str:
    """Return the mark of a pipeline's files in a folder. It stays the same when the two paths are moved together."""
    owner = f"{os.path.relpath(os.path.realpath(deployment), os.path.realpath(folder))}\0{pipeline}"
    return f"{_MARK_START} for {hashlib.sha256(os.fsencode(owner)).hexdigest()[:_OWNER_DIGITS]}"


def read_mark(path: Path) -> str | None:
    """Return the mark in a file, or None if edgerun did not write it."""
    with path.open("rb") as file:
        if (found := _MARK.search(file.read(_MARKED_BYTES))) is None:
            file.seek(max(path.stat().st_size - _MARKED_BYTES, 0))
            found = _MARK.search(file.read())
    return None if found is None else found[0].decode()


@dataclass
class _File:
    """A finished file."""

    path: Path
    size: int
    modified: int  # Nanoseconds, as the file system has it.
    written: float  # The same moment on the steady clock, which is never in the future.


class Retention:
    """Deletes a sink's oldest files once they pass the limits of `keep`. One thread at a time may use it."""

    def __init__(self, keep: Keep | None, folder: Path, is_own_name: Callable[[str], object], mark: str) -> None:
        self.keep = keep or Keep()
        self.mark = mark
        self._folder = folder
        self._is_own_name = is_own_name
        self._clock = SteadyClock()
        self._step = 0.0  # Of the system's clock, as far as this run's files have been given it.
        self._started = self._clock.now()
        self._files: OrderedDict[Path, _File] = OrderedDict()  # Oldest first.
        self._bytes = 0
        self._unread: list[Path] | None = None  # Files of earlier runs whose marks are yet to be read.
        self._found: dict[str, list[_File]] = {}  # Those that have been read, by their marks.
        self._notices = Notices()

    def add(self, path: Path) -> None:
        """Take note of a file that has been finished."""
        self._follow_clock()
        if self.keep != Keep() and (file := self._describe(path)):
            file.written = self._clock.now()
            replaced = self._files.pop(path, None)
            self._files[path] = file
            self._bytes += file.size - (replaced.size if replaced else 0)
            self.sweep()

    def sweep(self, unfinished_bytes: int = 0, is_thorough: bool = False) -> None:
        """Delete what is too old, and the oldest while all take too much room. The newest file always has room.

        Unless `is_thorough`, it may take several sweeps to find the files of earlier runs, and none goes until then.
        """
        self._follow_clock()
        if self.keep == Keep() or not self._survey(math.inf if is_thorough else _SURVEY_SECONDS):
            return
        oldest_time = self._clock.now() - self.keep.most_seconds
        while self._files:
            oldest = next(iter(self._files.values()))
            is_newest = len(self._files) == 1 and not unfinished_bytes
            is_too_much = self._bytes + unfinished_bytes > self.keep.most_bytes and not is_newest
            if not (is_too_much or oldest.written < oldest_time):
                return
            del self._files[oldest.path]
            self._bytes -= oldest.size
            self._delete(oldest)

    def _survey(self, seconds: float) -> bool:
        """Go on reading the marks of the files that were there at the start, and return whether all have been read."""
        if self._unread is None:
            names = os.listdir(self._folder) if self._folder.is_dir() else []
            self._unread = [self._folder / name for name in names if self._is_own_name(name)]
        deadline = time.monotonic() + seconds
        while self._unread and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if (file := self._describe(self._unread.pop())) and (mark := read_mark(file.path)):
                    self._found.setdefault(mark, []).append(file)
        if self._found and not self._unread:
            self._adopt_found()
        return not self._unread

    def _adopt_found(self) -> None:
        """Files whose mark names no owner count as this sink's, unless the folder is shared with another."""
        found, self._found = self._found, {}
        own = found.pop(self.mark, [])
        if found.keys() == {_MARK_START}:
            own += found.pop(_MARK_START)
        if others := sum(map(len, found.values())):
            self._notices.warn(f"{self._folder}: `keep` leaves alone {others} files that another pipeline wrote")
        by_path = {file.path: file for file in own} | self._files
        self._files = OrderedDict(sorted(by_path.items(), key=lambda pair: (pair[1].written, pair[0])))
        self._bytes = sum(file.size for file in self._files.values())

    def _follow_clock(self) -> None:
        """When the system's clock is set, correct the dates of this run's files, so a later run knows their age."""
        if (step := self._clock.step()) == self._step:
            return
        self._step = step
        for file in self._files.values():
            if file.written > self._started and self._is_unchanged(file):
                with contextlib.suppress(OSError):
                    os.utime(file.path, (file.written + step,) * 2)
                    file.modified = file.path.stat().st_mtime_ns

    def _describe(self, path: Path) -> _File | None:
        with contextlib.suppress(FileNotFoundError):
            if path.is_file() and not path.is_symlink():
                status = path.stat()
                return _File(path, status.st_size, status.st_mtime_ns, min(status.st_mtime, self._started))
        return None

    def _is_unchanged(self, file: _File) -> bool:
        now = self._describe(file.path)
        return now is not None and (now.size, now.modified) == (file.size, file.modified)

    def _delete(self, file: _File) -> None:
        try:
            if self._is_unchanged(file):  # Or else it has been written again since.
                file.path.unlink()
        except OSError as error:
            self._notices.warn(f"cannot delete {file.path}: {error.strerror}", "deleting")
