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
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from edgerun.notices import Notices
from edgerun.options import Options, Positive
from edgerun.storage.steady_clock import SteadyClock

SWEEP_SECONDS = 1.0  # How often files are checked for their age.
_MARK_START = "Written by edgerun"  # It stands alone in files from before marks named their owners.
_OWNER_DIGITS = 12
_MARK = re.compile(rf"{_MARK_START}(?: for [0-9a-f]{{{_OWNER_DIGITS}}})?".encode())
_MARKED_BYTES = 1 << 14  # The mark is within this much of a file's start, or of its end.
_SURVEY_SECONDS = 0.1  # The longest that one sweep spends on reading the marks of earlier runs' files.
_RETRY_SECONDS = 60  # How long after a failed deletion it is tried again. Chosen so that a retry costs next to nothing.
_NO_FILES: Mapping[Path, int] = MappingProxyType({})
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
        self._unread: list[Path] = []  # Files of earlier runs whose marks are yet to be read.
        self._found: dict[str, list[_File]] = {}  # Those that have been read, by their marks.
        self._surveyed: tuple[int, int] | None = None  # The device and inode that the folder had, if it was there.
        self._undeleted: list[_File] = []  # They do not count, or newer files would be deleted in their place.
        self._next_retry = 0.0  # On the steady clock.
        self._notices = Notices()

    def add(self, path: Path, open_files: Mapping[Path, int] = _NO_FILES) -> None:
        """Take note of a file that has been finished, and then `sweep`."""
        self._follow_clock()
        if self.keep != Keep() and (file := self._describe(path)):
            self._add_as_newest(file)
            self.sweep(open_files)

    def sweep(self, open_files: Mapping[Path, int] = _NO_FILES, is_thorough: bool = False) -> None:
        """Delete what is too old, and the oldest while all take too much room. The newest file always has room.

        `open_files` are those that are being written, with their sizes in bytes. They count, but are never deleted.
        Unless `is_thorough`, it may take several sweeps to find the files of earlier runs, and none goes until then.
        """
        self._follow_clock()
        if self.keep == Keep():
            return
        self._list_new_folder()
        if not self._survey(math.inf if is_thorough else _SURVEY_SECONDS):
            return
        self._retry_deletions()
        for path in open_files:  # The survey finds those that were opened before a reload.
            self._forget(self._folder / path.name)
        open_bytes = sum(open_files.values())
        oldest_time = self._clock.now() - self.keep.most_seconds
        while self._files:
            oldest = next(iter(self._files.values()))
            is_newest = len(self._files) == 1 and not open_bytes
            is_too_much = self._bytes + open_bytes > self.keep.most_bytes and not is_newest
            if not (is_too_much or oldest.written < oldest_time):
                return
            self._forget(oldest.path)
            self._delete(oldest)

    def _add_as_newest(self, file: _File) -> None:
        file.written = self._clock.now()
        self._forget(file.path)
        self._files[file.path] = file
        self._bytes += file.size

    def _forget(self, path: Path) -> None:
        if (file := self._files.pop(path, None)) is not None:
            self._bytes -= file.size

    def _retry_deletions(self) -> None:
        """Put the files that could not be deleted back among the others, as the oldest."""
        while self._undeleted and self._clock.now() >= self._next_retry:
            if (file := self._undeleted.pop()).path not in self._files:
                self._files[file.path] = file
                self._files.move_to_end(file.path, last=False)
                self._bytes += file.size

    def _list_new_folder(self) -> None:
        """Start a survey at first, and again if the folder is another than it was, as when a disk has been mounted."""
        if not self._folder.is_dir():
            self._surveyed = None
            return
        status = self._folder.stat()
        if self._surveyed == (status.st_dev, status.st_ino):
            return
        self._unread = [self._folder / name for name in os.listdir(self._folder) if self._is_own_name(name)]
        self._found = {}
        self._surveyed = status.st_dev, status.st_ino
        for path in self._files.keys() - set(self._unread):
            self._forget(path)

    def _survey(self, seconds: float) -> bool:
        """Go on reading the marks of the files that were listed, and return whether all have been read."""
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
        """Delete a file. If it has been touched or written since, and is still the sink's own, it counts as new."""
        try:
            if self._is_unchanged(file):
                file.path.unlink()
            elif (changed := self._describe(file.path)) and read_mark(file.path) in (self.mark, _MARK_START):
                self._add_as_newest(changed)
        except OSError as error:
            self._notices.warn(f"cannot delete {file.path}: {error.strerror}", "deleting")
            self._undeleted.append(file)
            self._next_retry = self._clock.now() + _RETRY_SECONDS
