"""Reading the text files that people write, and writing files that are never seen half written."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from edgerun.errors import ConfigError


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8, or the UTF-16 that a byte-order mark announces, which is what PowerShell's `>` writes."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{name}:{line}: this is not text in UTF-8; save it as that") from None


@contextmanager
def replacing(path: Path, draft_suffix: str = ".part") -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` when the block ends. After an error, `path` is as it was."""
    # The name is random because containers that share a folder share process ids too.
    draft = path.parent / f".{os.urandom(8).hex()}{draft_suffix}"
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
