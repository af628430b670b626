"""The helper's side of the messages that `glue.h` describes."""

import os
import struct
from collections.abc import Collection
from enum import IntEnum

import numpy as np

from edgerun.graph import Array

PROTOCOL_VERSION = 1
NUMBER = struct.Struct("q")


class Kind(IntEnum):
    """The kinds of message between the delegate and its helper."""

    GREET = 0
    CLAIM = 1
    PREPARE = 2
    RUN = 3
    RELEASE = 4


class MessageReader:
    """Reads the fields of one message, in order."""

    def __init__(self, message: bytes) -> None:
        self._rest = memoryview(message)

    def number(self) -> int:
        return NUMBER.unpack(self._take(NUMBER.size))[0]

    def blob(self) -> memoryview:
        return self._take(self.number())

    def text(self) -> str:
        return os.fsdecode(bytes(self.blob()))

    def array(self, dtype: type = np.int32) -> Array:
        return np.frombuffer(self.blob(), dtype)

    def ints(self) -> list[int]:
        return self.array().tolist()

    def _take(self, size: int) -> memoryview:
        taken = self._rest[:size]
        self._rest = self._rest[size:]
        return taken


class MessageWriter:
    """Builds one message, field by field."""

    def __init__(self) -> None:
        self.content = bytearray()

    def numbers(self, *numbers: int) -> None:
        self.content += np.array(numbers, np.int64).tobytes()

    def rows(self, rows: Collection[int] | Collection[tuple[int, int]]) -> None:
        """Write how many there are, and then their numbers."""
        self.numbers(len(rows), *np.array([*rows], np.int64).ravel())

    def blob(self, data: bytes | memoryview) -> None:
        self.numbers(len(data))
        self.content += data

    def text(self, text: str) -> None:
        """Write it as C takes it, with a zero at its end."""
        self.blob(text.encode(errors="backslashreplace") + b"\0")

    def ints(self, numbers: Collection[int]) -> None:
        self.blob(np.array([*numbers], np.int32).tobytes())
