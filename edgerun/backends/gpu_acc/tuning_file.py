"""The tuning file: an optional line `lws`, then `ID;X;Y;Z` for each kernel, as in Arm's Compute Library."""

import os
import re
from pathlib import Path

from edgerun.errors import ConfigError

# A work-group size or a register tile.
Triple = tuple[int, int, int]

MAX_FILE_BYTES = 1 << 24
_HEADER = "lws"
_ENTRY = re.compile(r"([^;]+?)\s*;\s*([0-9]{1,6})\s*;\s*([0-9]{1,6})\s*;\s*([0-9]{1,6})\s*;?")


def read_lines(path: str) -> list[str]:
    """Read a tuning or MLGO file as lines of UTF-8. Any failure is a `ConfigError` that names the file."""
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
    """The entries of a tuning file, by ID. Those of other devices, models or libraries are kept and ignored."""

    def __init__(self, path: str | None, must_exist: bool = False) -> None:
        self._path = path
        self.entries = self._read(must_exist)

    def _read(self, must_exist: bool) -> dict[str, Triple]:
        entries: dict[str, Triple] = {}
        if self._path is None or not (must_exist or os.path.exists(self._path)):
            return entries
        for number, raw_line in enumerate(read_lines(self._path), 1):
            line = raw_line.strip()
            is_header = line == _HEADER and not entries
            if not line or is_header:
                continue
            match = _ENTRY.fullmatch(line)
            if match is None:
                raise ConfigError(
                    f"{self._path}:{number}: expected ID;X;Y;Z with three whole numbers, not {line[:60]!r}"
                )
            key, x, y, z = match.groups()
            entries[key] = (int(x), int(y), int(z))
        return entries

    def add(self, new_entries: dict[str, Triple]) -> None:
        """Save these entries beside whatever the file holds by now. The file is replaced whole, or not at all."""
        assert self._path is not None
        self.entries = self._read(must_exist=False) | new_entries
        lines = [_HEADER] + [f"{key};{x};{y};{z}" for key, (x, y, z) in self.entries.items()]
        path = Path(self._path).resolve()
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text("\n".join(lines) + "\n", "utf-8")
            draft.replace(path)
        except OSError as error:
            raise ConfigError(f"{self._path}: cannot write the file: {error.strerror}") from None
