"""Finding the recordings among files, folders and patterns."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from edgerun.errors import InputError
from edgerun.notices import log

VIDEO_SUFFIXES = {
    *(".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v"),
    *(".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
}
_MOST_NAMED = 5  # Of the kinds of file that are left out.


class RecordingFile(NamedTuple):
    """A file that has been found, and not yet opened."""

    path: str  # Absolute, with links resolved.
    size: int
    modified: int  # Nanoseconds.


def find_recordings(inputs: Sequence[str]) -> list[RecordingFile]:
    """Return each recording once, in order of path. A file that is named outright may have any suffix."""
    paths: set[str] = set()
    left_out: set[str] = set()
    for given in inputs:
        if "://" in given:  # It is not quoted, since it may hold a password.
            raise InputError("batch reads files, and not URLs")
        found = [given] if os.path.isfile(given) else _videos_among(_expand(given), left_out)
        if not found:
            raise InputError(f"{given} holds no video files; name a file outright if its suffix is an unusual one")
        paths.update(map(os.path.realpath, found))
    if left_out:
        kinds = ", ".join(sorted(left_out)[:_MOST_NAMED]) + (", ..." if len(left_out) > _MOST_NAMED else "")
        log.warning("files that are not named as videos are left out: %s", kinds)
    return [_describe(path) for path in sorted(paths)]


def _expand(given: str) -> Iterator[str]:
    matches = [given] if os.path.isdir(given) else glob.glob(os.path.expanduser(given), recursive=True)
    if not matches:
        raise InputError(f"no file or folder matches {given}")
    walked: set[str] = set()
    for match in matches:
        yield from _files_under(match, walked) if os.path.isdir(match) else [match]


def _files_under(top: str, walked: set[str]) -> Iterator[str]:
    """Links to folders are followed. `walked` has the folders that have been entered, so that none is entered twice."""
    for folder, subfolders, names in os.walk(top, onerror=_refuse, followlinks=True):
        if os.path.realpath(folder) in walked:
            subfolders.clear()
            continue
        walked.add(os.path.realpath(folder))
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield from (os.path.join(folder, name) for name in names if not name.startswith("."))


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}")


def _videos_among(paths: Iterator[str], left_out: set[str]) -> list[str]:
    videos = []
    for path in paths:
        if (suffix := Path(path).suffix.lower()) in VIDEO_SUFFIXES:
            videos.append(path)
        elif suffix != ".jsonl":  # The results may lie among the recordings.
            left_out.add(f"*{suffix}" if suffix else Path(path).name)
    return videos


def _describe(path: str) -> RecordingFile:
    try:
        status = os.stat(path)
    except OSError:  # Such as a link to nothing, which is reported when its turn comes.
        return RecordingFile(path, 0, 0)
    return RecordingFile(path, status.st_size, status.st_mtime_ns)
