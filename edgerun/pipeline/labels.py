"""Label files: a name on each line, with or without its class number in front."""

import re
from pathlib import Path

from edgerun.errors import ConfigError
from edgerun.tflite.metadata import MAX_LABELS_BYTES

_NUMBERED = re.compile(r"(\d{1,7})(?:\s*[:,;]\s*|\s+)(\S.*)")


def read_labels(path: str) -> dict[int, str]:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_LABELS_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_LABELS_BYTES:
        raise ConfigError(f"{path} is past the limit of {MAX_LABELS_BYTES >> 20} MiB for labels")
    return parse_labels(data, path)


def parse_labels(data: bytes, name: str) -> dict[int, str]:
    try:
        lines = [line.strip() for line in data.decode("utf-8-sig").rstrip().splitlines()]
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{name}:{line}: this is not text in UTF-8; save it as that") from None
    if not lines:
        raise ConfigError(f"{name} has no labels")
    if lines[0].startswith(("{", "[")) or any(line.endswith("{") or line == "names:" for line in lines):
        raise ConfigError(f"{name} looks like JSON, YAML or a protobuf label map; write one name on each line instead")
    matches = {i: _NUMBERED.fullmatch(line) for i, line in enumerate(lines, 1) if line}
    if sum(map(bool, matches.values())) <= len(matches) / 2:  # A few names may start with a number.
        if "" in lines:
            advice = "remove it, or write ??? for a class that has no name"
            raise ConfigError(f"{name}:{lines.index('') + 1}: an empty line may or may not be a class; {advice}")
        return dict(enumerate(lines))
    labels: dict[int, str] = {}
    for i, match in matches.items():
        if match is None:
            raise ConfigError(f"{name}:{i}: the other lines start with a class number, but this one does not")
        if int(match[1]) in labels:
            raise ConfigError(f"{name}:{i}: class {int(match[1])} is listed twice")
        labels[int(match[1])] = match[2]
    return labels
