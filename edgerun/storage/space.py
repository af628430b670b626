"""Leaving room on a disk that is nearly full. Footage stops first, then records, and the history last."""

import errno
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

_MEGABYTE = 10**6


class Reserve(NamedTuple):
    """The free space that a kind of output leaves to others: the smaller of two amounts."""

    megabytes: float
    share_of_disk: float


FOOTAGE = Reserve(200, 0.05)  # Weeks of a history, and room for the system's logs and updates.
RECORDS = Reserve(100, 0.025)
HISTORY = Reserve(20, 0.005)


def require_room(file: Path, reserve: Reserve) -> None:
    """Raise the error of a full disk, if the disk that holds this file has no more free than the reserve."""
    nearest = _nearest_existing(file)
    if not (nearest.is_dir() or nearest.is_file()):  # A pipe or a device takes no room.
        return
    total, _, free = shutil.disk_usage(nearest)
    least = min(reserve.megabytes * _MEGABYTE, reserve.share_of_disk * total)
    if free < least:
        raise OSError(errno.ENOSPC, f"the disk is full, but for {least / _MEGABYTE:.3g} MB that are left to others")


def require_writable(folder: Path, is_thorough: bool) -> None:
    """Raise the error that making a file in this folder would. The folder need not exist yet.

    Unless `is_thorough`, nothing is written while the permissions are in order, which spares an SD card.
    """
    nearest = _nearest_existing(folder)
    if is_thorough or not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        with tempfile.TemporaryFile(buffering=0, dir=nearest) as file:
            file.write(b"0")


def _nearest_existing(path: Path) -> Path:
    return next(one for one in (path, *path.absolute().parents) if os.path.exists(one))
