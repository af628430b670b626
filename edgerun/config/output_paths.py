"""Checking, before anything runs, that each output can be written and destroys nothing."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from edgerun.config.where import Where

# Their permissions let root write, but no file can be made in them.
_KERNEL_FOLDERS = ("/proc", "/sys")


def check_writable(path: str, where: Where) -> Path:
    if "://" in path:  # It is not quoted, since it may hold a password.
        raise where.error("this takes a file's path, not a URL")
    if path.endswith("/"):
        raise where.error(f"{path} is a folder; add a name for the file")
    file = Path(path)
    nearest = next(part for part in (file, *file.absolute().parents) if os.path.lexists(part))
    if nearest == file and nearest.is_dir():
        raise where.error(f"{nearest} is a folder")
    if nearest != file and not nearest.is_dir():
        raise where.error(f"{nearest} is not a folder")
    is_in_kernel = nearest != file and any(map(_resolved(nearest).is_relative_to, _KERNEL_FOLDERS))
    if is_in_kernel or not os.access(nearest, os.W_OK):
        raise where.error(f"there is no permission to write {nearest}")
    longest_name = os.pathconf(nearest, "PC_NAME_MAX")
    if any(len(os.fsencode(part)) > longest_name for part in file.parts):
        raise where.error("a name in it is too long for this file system")
    if len(os.fsencode(file.absolute())) >= os.pathconf(nearest, "PC_PATH_MAX"):
        raise where.error("it is too long for this file system")
    return file


def check_one_file(path: str, where: Where) -> Path:
    """Check the path of a sink that, unlike a snapshot, takes no pattern."""
    file = check_writable(path, where)
    if field := re.search(r"\{\w+\}", file.name):
        raise where.error(f"{field[0]} would stay as it is: only the names of snapshots and clips have fields")
    return file


class FileClaims:
    """The files that a deployment uses, so that no output is written over an input or over another output."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        self._uses = {_resolved(file): "an input of this deployment" for file in inputs}
        self._outputs: list[Path] = []

    def claim(self, output: Path, use: str, where: Where, also_writes: Callable[[Path], bool] | None = None) -> None:
        """Refuse the output if its file has another use. `also_writes` tells the files that a pattern stands for."""
        if output.is_char_device():
            return
        output = _resolved(output)
        has_other_names = output.is_file() and output.stat().st_nlink > 1
        for file, other_use in self._uses.items():
            is_same = file == output or (has_other_names and file.exists() and file.samefile(output))
            if is_same or (also_writes is not None and also_writes(file)):
                raise where.error(f"{file} is {other_use}")
        for other in self._outputs:
            if other in output.parents or output in other.parents:
                raise where.error(
                    f"{min(other, output)} cannot be both a file and a folder; {other} is {self._uses[other]}"
                )
        self._uses[output] = use
        self._outputs.append(output)


def _resolved(file: Path) -> Path:
    return Path(os.path.realpath(file))
