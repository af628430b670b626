"""Label files: a name on each line, with or without its class number in front."""

import re
from pathlib import Path

from edgerun.errors import ConfigError
from edgerun.pipeline.config.text import decode_text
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
    lines = [line.strip() for line in decode_text(data, name).rstrip().splitlines()]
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
    if 0 not in labels:  # Counted from 1, which would shift every name; or the numbers are names, like "30 km/h".
        raise ConfigError(
            f"{name}: its lowest class number is {min(labels)}, but a model counts from 0; "
            "start each line with its class number, and write `0 ???` if class 0 has no name"
        )
    return labels
