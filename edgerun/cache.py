"""Compiled code on disk: checksummed, replaced atomically, and never an error when it is missing or damaged."""

import contextlib
import hashlib
import operator
import os
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec

from edgerun.files import replacing
from edgerun.notices import Notices

MAX_FOLDER_BYTES = 1 << 30  # Past this, the entries that were used longest ago go.
_MAGIC = b"edgerun compiled code\n"
_SUFFIX = ".edgerun"
Entries = dict[str, memoryview]
_notices = Notices()


@cache
def _fingerprint() -> bytes:
    """Identifies the code generators, so that no edit or upgrade ever meets stale code."""
    import llvmlite

    digest = hashlib.sha256(llvmlite.__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _key(recipe: bytes) -> str:
    return hashlib.sha256(_fingerprint() + recipe).hexdigest()[:40]


class Cache:
    """A folder with a file for each entry, or one file that holds a network's entries."""

    def __init__(
        self, folder: str | bool = True, file: str | None = None, call: Callable[..., bytes] = operator.call
    ) -> None:
        """`call` runs the builders, perhaps in another process."""
        self._call = call
        self.file = None if file is None else Path(file)
        self._folder = default_folder() if folder is True else Path(folder) if folder else None
        self._stored: Entries | None = None  # What the one file held at first...
        self._saved: Entries = {}  # ...what it holds now...
        self._used: Entries = {}  # ...and what it should hold.

    def fetch(self, recipe: bytes, build: Callable[..., bytes], *arguments: object) -> memoryview:
        """What `build(*arguments)` returns. `recipe` covers all that shapes the result but edgerun itself."""
        return self.remember(recipe, lambda: self._call(build, *arguments))

    def remember(self, recipe: bytes, build: Callable[[], bytes], refresh: bool = False) -> memoryview:
        """As `fetch`, for a builder that has to run in this process. `refresh` replaces what is stored."""
        if self.file:
            return self._from_file(self.file, _key(recipe), build, refresh)
        if self._folder:
            return self._from_folder(self._folder, _key(recipe), build, refresh)
        return memoryview(build())

    def _from_folder(self, folder: Path, key: str, build: Callable[[], bytes], refresh: bool) -> memoryview:
        path = folder / f"{key}{_SUFFIX}"
        if refresh or (entry := _read(path).get(key)) is None:
            entry = memoryview(build())
            self._write(path, {key: entry})
        else:
            with contextlib.suppress(OSError):  # Boards mount their cards with noatime, and `_trim` goes by this.
                os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
        return entry

    def _from_file(self, path: Path, key: str, build: Callable[[], bytes], refresh: bool) -> memoryview:
        """A rewrite drops the entries that are unused so far. Those that are asked for later are put back."""
        if self._stored is None:
            self._stored = self._saved = _read(path)
        if refresh or key not in self._used:
            self._used[key] = memoryview(build()) if refresh or key not in self._stored else self._stored[key]
        if refresh or key not in self._saved:
            self._saved = dict(self._used)
            self._write(path, self._saved)
        return self._used[key]

    def _write(self, path: Path, entries: Entries) -> None:
        body = msgspec.msgpack.encode(entries)
        try:
            _check_replaceable(path)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path, _SUFFIX) as file:  # The suffix lets `_trim` find a draft that a power cut leaves.
                file.writelines([_MAGIC, hashlib.sha256(body).digest(), body])
            if not self.file:
                _trim(path.parent)
        except (OSError, ValueError) as error:
            problem = f"compiled code cannot be saved to {path}: {getattr(error, 'strerror', error)}"
            _notices.warn(problem, kind=str(self.file or self._folder))


def default_folder() -> Path | None:
    if named := os.environ.get("EDGERUN_CACHE"):
        return Path(named)
    import platformdirs

    with contextlib.suppress(RuntimeError):
        if (folder := platformdirs.user_cache_path("edgerun")).is_absolute():  # Else it starts with an unexpanded ~.
            return folder
    _notices.warn("compiled code cannot be saved: this user has no home folder, and EDGERUN_CACHE is not set")
    return None


def _read(path: Path) -> Entries:
    try:
        data = memoryview(path.read_bytes() if path.is_file() else b"")
        checksum, body = data[len(_MAGIC) :][:32], data[len(_MAGIC) + 32 :]
        return msgspec.msgpack.decode(body, type=Entries) if hashlib.sha256(body).digest() == checksum else {}
    except (OSError, msgspec.DecodeError):
        return {}


def _check_replaceable(path: Path) -> None:
    """A mistyped `cached_network` must not cost the user a device node, or the model beside it."""
    if not path.exists():
        return
    if not path.is_file():
        raise FileExistsError(0, "that is a folder or a device")
    with path.open("rb") as file:
        if file.read(8)[4:] == b"TFL3":
            raise FileExistsError(0, "that file is a model")


def _trim(folder: Path) -> None:
    files, total = [], 0
    for path in folder.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):  # Another process may be trimming too.
            files.append((path.stat(), path))
    for status, path in sorted(files, key=lambda pair: -pair[0].st_atime):
        total += status.st_size
        if total > MAX_FOLDER_BYTES and total > status.st_size:
            path.unlink(missing_ok=True)
