"""The tuning file: an optional line `lws`, then `ID;X;Y;Z` for each kernel, as in Arm's Compute Library."""

import os
import re
from pathlib import Path

from edgerun.errors import ConfigError

MAX_FILE_BYTES = 1 << 24
Triple = tuple[int, int, int]
_ENTRY = re.compile(r"([^;]+?)\s*;\s*([0-9]{1,6})\s*;\s*([0-9]{1,6})\s*;\s*([0-9]{1,6})\s*;?")


def read_lines(path: str) -> list[str]:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: the file is past the limit of {MAX_FILE_BYTES >> 20} MiB")
        return data.decode("utf-8-sig").splitlines()
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the file: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: this is not text in UTF-8") from None


class TuningFile:
    """IDs that belong to other devices, models or libraries are kept and ignored."""

    def __init__(self, path: str | None, must_exist: bool = False) -> None:
        self._path = path
        self.entries = self._read(must_exist)

    def _read(self, must_exist: bool) -> dict[str, Triple]:
        entries: dict[str, Triple] = {}
        if self._path is None or not (must_exist or os.path.exists(self._path)):
            return entries
        for number, line in enumerate(map(str.strip, read_lines(self._path)), 1):
            if match := _ENTRY.fullmatch(line):
                entries[match[1]] = int(match[2]), int(match[3]), int(match[4])
            elif line and (entries or line != "lws"):
                raise ConfigError(
                    f"{self._path}:{number}: expected ID;X;Y;Z with three whole numbers, not {line[:60]!r}"
                )
        return entries

    def add(self, found: dict[str, Triple]) -> None:
        """Save these beside whatever the file holds by now."""
        assert self._path is not None
        self.entries = self._read(must_exist=False) | found
        path = Path(self._path).resolve()
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(
                "lws\n" + "".join(f"{key};{x};{y};{z}\n" for key, (x, y, z) in self.entries.items()), "utf-8"
            )
            draft.replace(path)
        except OSError as error:
            raise ConfigError(f"{self._path}: cannot write the file: {error.strerror}") from None
