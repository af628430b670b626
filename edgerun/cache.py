"""Compiled code on disk: checksummed, replaced atomically, and never an error when it is missing or damaged."""

import contextlib
import glob
import hashlib
import operator
import os
import time
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

import msgspec

from edgerun.files import replacing
from edgerun.notices import Notices

MAX_FOLDER_BYTES = 1 << 30  # Past this, the entries that were used longest ago go.
_MAGIC = b"edgerun compiled code\n"
_CHECKSUM_BYTES = 32
_SUFFIX = ".edgerun"
# The sources that decide what is compiled. A change to any other leaves cached code and bundles valid.
_COMPILER_SOURCES = (
    *(f"{package}/**/*.py" for package in ("formats", "graph", "ops", "passes", "lowering", "codegen")),
    "backends/cpu_acc/**/*.py",
    "backends/gpu_acc/**/*.py",
    "network/outline.py",
    "vision/pictures/pixels.py",
    *(f"vision/warp/{name}.py" for name in ("arguments", "kernel", "loading", "parts", "upright")),
    "integers.py",
)

Entries = dict[str, memoryview]
_notices = Notices()


def compiler_files() -> list[str]:
    """Return the source files that decide what is compiled."""
    package = os.path.dirname(__file__)
    found = (sorted(glob.glob(pattern, root_dir=package, recursive=True)) for pattern in _COMPILER_SOURCES)
    return [os.path.join(package, name) for names in found for name in names]


@cache
def fingerprint() -> str:
    """Identify the compiler, so that no edit or upgrade ever meets stale code."""
    digest = hashlib.sha256()
    for path in compiler_files():
        with open(path, "rb", buffering=0) as file:
            digest.update(file.read())
    return digest.hexdigest()


def key_of(recipe: bytes) -> str:
    return hashlib.sha256(fingerprint().encode() + recipe).hexdigest()[:40]


class Cache:
    """A folder with a file for each entry, or one file that holds a network's entries.

    An entry is found by its *recipe*: bytes that cover everything that shapes it, except the compiler itself.
    """

    def __init__(self, folder: str | bool = True, file: str | None = None) -> None:
        """`folder` is a path, True for the user's cache folder, or False for none. `file` takes its place."""
        self.file = None if file is None else Path(file)
        self.call: Callable[..., bytes] = operator.call  # How `fetch` calls a builder; perhaps in another process.
        self._folder_option = folder
        self._stored: Entries | None = None  # What the one file held at first...
        self._saved: Entries = {}  # ...what it holds now...
        self._used: Entries = {}  # ...and what it should hold.

    def fetch(
        self, recipe: bytes, build: Callable[..., bytes], *arguments: object, is_model: bool = False
    ) -> memoryview:
        """Return the entry, after storing what `build(*arguments)` returns if there is none.

        `is_model` marks a network's own code, which takes long to build.
        """
        return self.remember(recipe, lambda: self.call(build, *arguments))

    def remember(self, recipe: bytes, build: Callable[[], bytes], refresh: bool = False) -> memoryview:
        """Do as `fetch` does, for a builder that has to run in this process. `refresh` replaces what is stored."""
        entry = None if refresh else self.find(recipe)
        if entry is None:
            entry = memoryview(build())
            self._store(key_of(recipe), entry)
        return entry

    def find(self, recipe: bytes) -> memoryview | None:
        """Return the entry, or None if there is none."""
        if self.file:
            return self._find_in_file(self.file, key_of(recipe))
        if self._folder:
            return _find_in_folder(self._folder, key_of(recipe))
        return None

    @cached_property
    def _folder(self) -> Path | None:
        if self._folder_option is True:
            return default_folder()
        return Path(self._folder_option) if self._folder_option else None

    def _find_in_file(self, path: Path, key: str) -> memoryview | None:
        """A rewrite drops the entries that are unused so far. Those that are asked for later are put back."""
        if self._stored is None:
            self._stored = self._saved = _read(path)
        entry = self._used.get(key, self._stored.get(key))
        if entry is not None and key not in self._saved:
            self._store(key, entry)
        elif entry is not None:
            self._used[key] = entry
        return entry

    def _store(self, key: str, entry: memoryview) -> None:
        if self.file:
            self._used[key] = entry
            self._saved = dict(self._used)
            self._write(self.file, self._saved)
        elif self._folder:
            self._write(self._folder / f"{key}{_SUFFIX}", {key: entry})

    def _write(self, path: Path, entries: Entries) -> None:
        body = msgspec.msgpack.encode(entries)
        try:
            if self.file:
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


def _find_in_folder(folder: Path, key: str) -> memoryview | None:
    path = folder / f"{key}{_SUFFIX}"
    entry = _read(path).get(key)
    with contextlib.suppress(OSError):  # Boards mount their cards with noatime, and `_trim` goes by that time.
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
    return entry


def _read(path: Path) -> Entries:
    try:
        data = memoryview(path.read_bytes() if path.is_file() else b"")
        checksum = data[len(_MAGIC) :][:_CHECKSUM_BYTES]
        body = data[len(_MAGIC) + _CHECKSUM_BYTES :]
        return msgspec.msgpack.decode(body, type=Entries) if hashlib.sha256(body).digest() == checksum else {}
    except (OSError, msgspec.DecodeError):
        return {}


def _check_replaceable(path: Path) -> None:
    """A mistyped `cached_network` must not cost the user a model, or any other file that is not compiled code."""
    if not path.exists():
        return
    if not path.is_file():
        raise FileExistsError(0, "that is a folder or a device")
    with path.open("rb") as file:
        start = file.read(len(_MAGIC)).rstrip(b"\0")  # A power cut may leave a file short, or full of zeros.
        is_blank = not start and not any(block.strip(b"\0") for block in iter(lambda: file.read(1 << 20), b""))
    if not (is_blank or (start and _MAGIC.startswith(start))):
        raise FileExistsError(0, "that file holds something else, such as a model")


def _trim(folder: Path) -> None:
    """Delete the entries that were used longest ago until the folder fits, but never the newest."""
    files = []
    total = 0
    for path in folder.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):  # Another process may be trimming too.
            files.append((path.stat(), path))
    for status, path in sorted(files, key=lambda pair: -pair[0].st_atime):
        total += status.st_size
        if total > MAX_FOLDER_BYTES and total > status.st_size:
            path.unlink(missing_ok=True)
