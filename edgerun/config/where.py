"""A place in a deployment file."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from edgerun.errors import ConfigError, EdgerunError, suggest
from edgerun.files import decode_text

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Where:
    """A file, and the keys that lead to a place in it."""

    file: Path
    lines: Mapping[Keys, int]
    keys: Keys = ()

    def __truediv__(self, key: str | int) -> "Where":
        return replace(self, keys=(*self.keys, key))

    def __str__(self) -> str:
        known = (self.keys[:n] for n in reversed(range(len(self.keys) + 1)) if self.keys[:n] in self.lines)
        line = self.lines.get(next(known, ()), 1)  # A key that was left out is blamed on what should hold it.
        return f"{self.file}:{line}{self._key_path}"

    @property
    def _key_path(self) -> str:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys).removeprefix(".")
        return f": {path}" if path else ""

    @property
    def is_written(self) -> bool:
        """Whether the file has this key, as opposed to leaving it at its default."""
        return self.keys in self.lines

    def list_indent(self) -> int | None:
        """Return how many spaces come before the dash of the list item that is here, if the file has one."""
        if not (self.is_written and self.file.is_file()):
            return None
        lines = decode_text(self.file.read_bytes(), str(self.file)).split("\n")[: self.lines[self.keys]]
        dash = re.match(r"( *)-\s", "".join(lines[-1:]))
        return len(dash[1]) if dash else None

    def error(self, problem: str) -> ConfigError:
        return ConfigError(f"{self}: {problem}")

    def unknown(self, what: str, word: str, choices: Iterable[str]) -> ConfigError:
        return self.error(f"unknown {what} {word!r}. {suggest(word, choices)}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put this place in front of an error that does not know of the file."""
        try:
            yield
        except EdgerunError as error:
            if not str(error).startswith(f"{self.file}:"):
                error.args = (f"{self}: {error}",)
            raise


class InMemory(Where):
    """A place in a deployment that a program gave as a dict, which has no lines."""

    def list_indent(self) -> None:
        return None

    def __str__(self) -> str:
        return f"{self.file}{self._key_path}"


class CommandLine(Where):
    """Stands in for the file of a deployment that a command has made of its arguments."""

    def __str__(self) -> str:
        return "--save" if "sinks" in self.keys else "source" if "source" in self.keys else "model"
