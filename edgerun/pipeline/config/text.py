"""The bytes of a file that a person wrote, as text."""

import codecs

from edgerun.errors import ConfigError


def decode_text(data: bytes, name: str) -> str:
    """UTF-8, or the UTF-16 that a byte-order mark announces, which is what PowerShell's `>` writes."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{name}:{line}: this is not text in UTF-8; save it as that") from None
