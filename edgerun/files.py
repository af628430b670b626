"""Reading the text files that people write, and writing files that are private and never seen half written."""

import codecs
import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from edgerun.errors import ConfigError

SYNC_SECONDS = 5.0  # How often a file that grows is put on the disk, and so how much of it a power cut can cost.
_DRAFT_BYTES = 8  # Of a draft's random name.


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8, or the UTF-16 that a byte-order mark announces, which is what PowerShell's `>` writes."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{name}:{line}: this is not text in UTF-8; save it as that") from None


def sync(path: Path) -> None:
    """Wait until a file and its name are on the disk. A pipe, or a file that is gone, needs nothing."""
    for one in (path, path.parent) if path.is_file() else ():
        with suppress(OSError):  # Some file systems cannot, and a full disk is found by the next write.
            descriptor = os.open(one, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def is_replaced(path: Path, descriptor: int) -> bool:
    """Whether the path no longer leads to the file that is open."""
    try:
        return not os.path.samestat(path.stat(), os.fstat(descriptor))
    except (FileNotFoundError, NotADirectoryError):
        return True


def make_private_folder(folder: Path) -> None:
    """Make a folder, and any that are missing above it, for this user alone. Those that exist stay as they are."""
    if not folder.is_dir():
        make_private_folder(folder.absolute().parent)
        folder.mkdir(0o750 if _is_shared(folder.absolute().parent) else 0o700, exist_ok=True)


def create_private(path: Path) -> None:
    """See that the file exists, and that other users cannot read it. A pipe or a device stays as it is."""
    make_private_folder(path.parent)
    if not path.exists():
        path.touch(0o640 if _is_shared(path.parent) else 0o600)
    elif path.is_file() and (mode := stat.S_IMODE(path.stat().st_mode)) & stat.S_IRWXO:
        with suppress(PermissionError):  # It is another user's, or the file system has no permissions.
            path.chmod(mode & ~stat.S_IRWXO)


def _is_shared(folder: Path) -> bool:
    """Whether what is made in the folder is meant for the folder's group, which `chmod g+s` says."""
    return bool(folder.stat().st_mode & stat.S_ISGID)


def clear_stale_drafts(folder: Path) -> None:
    """Delete the drafts that killed processes have left. One that is being written is locked."""
    for draft in folder.glob(f".{'[0-9a-f]' * 2 * _DRAFT_BYTES}.part"):
        with suppress(OSError), draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if draft.stat().st_size or time.time() - draft.stat().st_mtime > 1:  # Or else it is about to be locked.
                draft.unlink()


@contextmanager
def replacing(
    path: Path, draft_suffix: str = ".part", is_synced: bool = False, is_private: bool = False
) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` when the block ends. After an error, `path` is as it was."""
    # The name is random because containers that share a folder share process ids too.
    draft = path.parent / f".{os.urandom(_DRAFT_BYTES).hex()}{draft_suffix}"
    try:
        if is_private:
            create_private(draft)
        with draft.open("wb") as file:
            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            if is_synced:
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
