"""Compiled code on disk: checksummed, replaced atomically, and never an error when it is missing or damaged."""

import hashlib
import logging
import operator
import os
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec

log = logging.getLogger("edgerun")

MAX_FOLDER_BYTES = 1 << 30  # Past this, the entries that were used longest ago go.
_MAGIC = b"edgerun compiled code\n"
_SUFFIX = ".edgerun"
Entries = dict[str, memoryview]


@cache
def _fingerprint() -> bytes:
    """Identifies the code generators, so that no edit or upgrade ever meets stale code."""
    import llvmlite

    digest = hashlib.sha256(llvmlite.__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


class Cache:
    """A folder with a file for each entry, or one file that holds a network's entries."""

    def __init__(
        self, folder: str | bool = True, file: str | None = None, call: Callable[..., bytes] = operator.call
    ) -> None:
        """`call` runs the builders, perhaps in another process."""
        self._call = call
        self._file = None if file is None else Path(file)
        self._folder = _default_folder() if folder is True else Path(folder) if folder else None
        self._used: Entries = {}
        self._warned = False

    def fetch(self, recipe: bytes, build: Callable[..., bytes], *arguments: object) -> memoryview:
        """What `build(*arguments)` returns. `recipe` covers all that shapes the result but edgerun itself."""
        return self.remember(recipe, lambda: self._call(build, *arguments))

    def remember(self, recipe: bytes, build: Callable[[], bytes]) -> memoryview:
        """As `fetch`, for a builder that has to run in this process."""
        key = hashlib.sha256(_fingerprint() + recipe).hexdigest()[:40]
        path = self._file or (self._folder and self._folder / f"{key}{_SUFFIX}")
        if path is None:
            return memoryview(build())
        stored = _read(path)
        found = stored.get(key)
        entry = memoryview(build()) if found is None else found
        if self._file:
            self._used[key] = entry
        if found is None:
            self._write(path, self._used if self._file else {key: entry})
        return entry

    def _write(self, path: Path, entries: Entries) -> None:
        body = msgspec.msgpack.encode(entries)
        draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
        try:
            _check_replaceable(path if self._file else None)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                with draft.open("wb") as out:
                    out.writelines([_MAGIC, hashlib.sha256(body).digest(), body])
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            if not self._file:
                _trim(path.parent)
        except OSError as error:
            if not self._warned:
                log.warning("compiled code cannot be saved to %s: %s", path, error.strerror)
            self._warned = True


def _default_folder() -> Path:
    if named := os.environ.get("EDGERUN_CACHE"):
        return Path(named)
    import platformdirs

    return platformdirs.user_cache_path("edgerun")


def _read(path: Path) -> Entries:
    try:
        data = memoryview(path.read_bytes())
    except OSError:
        return {}
    checksum, body = data[len(_MAGIC) :][:32], data[len(_MAGIC) + 32 :]
    if hashlib.sha256(body).digest() != checksum:
        return {}
    return msgspec.msgpack.decode(body, type=Entries)


def _check_replaceable(path: Path | None) -> None:
    """A mistyped `cached_network` must not cost the user the model beside it."""
    if path is not None and path.exists():
        with path.open("rb") as file:
            start = file.read(len(_MAGIC))
        if start[4:8] == b"TFL3":
            raise FileExistsError(0, "that file is a model")


def _trim(folder: Path) -> None:
    files = sorted(((path.stat(), path) for path in folder.glob(f"*{_SUFFIX}")), key=lambda pair: -pair[0].st_atime)
    total = 0
    for status, path in files:
        total += status.st_size
        if total > MAX_FOLDER_BYTES and total > status.st_size:
            path.unlink(missing_ok=True)
