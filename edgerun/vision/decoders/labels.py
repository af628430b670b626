"""Label files: a name on each line, with or without its class number in front, typed or saved by a spreadsheet."""

import ast
import contextlib
import csv
import logging
import re
import warnings
from pathlib import Path

from edgerun.errors import ConfigError
from edgerun.files import decode_text
from edgerun.formats.metadata import MAX_LABELS_BYTES

log = logging.getLogger("edgerun")

# Between a class number and its name: a mark (with the comma, colon and list comma of Chinese and Japanese), or space.
_GAP = r" *[:,;|=\t\uff0c\uff1a\u3001]\s*|\s+-\s+|[.)]?\s+"
_NUMBERED = re.compile(rf"""(?P<quote>["']?)(?P<number>[0-9]{{1,7}})(?:\.0)?(?P=quote)(?P<gap>{_GAP})(?P<rest>.+)""")
_NUMBER_LAST = re.compile(r'.+[,;\t]\s*"?(?P<number>[0-9]{1,7})"?')
_CELL_SEPARATORS = ",;\t"
# The words that people head a column of class numbers or names with.
_HEADING = re.compile(r"(class|label|category|display)?[ _]?(id|index|number|names?|labels?|class|classes|#)", re.I)


def is_built_in(path: str, name: str) -> bool:
    """Return whether `labels` names this built-in list."""
    return path == name and not Path(path).is_file()


def read_labels(path: str) -> dict[int, str]:
    return parse_labels(read_label_file(path), path)


def read_label_file(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_LABELS_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_LABELS_BYTES:
        raise ConfigError(f"{path} is past the limit of {MAX_LABELS_BYTES >> 20} MiB for labels")
    return data


def parse_labels(data: bytes, file_name: str) -> dict[int, str]:
    """Return the names by class number, or raise `ConfigError` for a file that could be read in two ways."""
    text = decode_text(data, file_name)
    if "\0" in text:
        raise ConfigError(f"{file_name} is not text in UTF-8; save it as that")
    lines = _numbered_lines(text)
    if not lines:
        raise ConfigError(f"{file_name} has no labels")
    texts = list(lines.values())
    if texts[0].startswith(("{", "[")) or any(text.endswith("{") or text == "names:" for text in texts):
        advice = "write one name on each line instead"
        raise ConfigError(f"{file_name} looks like JSON, YAML or a protobuf label map; {advice}")
    filled = {number: text for number, text in lines.items() if text}
    if sum(bool(_NUMBERED.fullmatch(text)) for text in filled.values()) > len(filled) / 2:
        return _read_numbered(filled, file_name)
    return _read_names(lines, file_name)  # A few names may start with a number.


def _numbered_lines(text: str) -> dict[int, str]:
    """Return the lines by their numbers from 1, less the empty cells and rows that a spreadsheet leaves at the end."""
    texts = [line.strip() for line in re.split(r"\r\n?|\n", text.rstrip())]
    # Elsewhere a comma may be a name, as it is among the characters of a model that reads text.
    if sum("," in line or ";" in line for line in texts) > len(texts) / 2:
        texts = [line if line.strip(",; \t") else "" for line in texts]
        while any(texts) and all(line[-1] in ",;" for line in texts if line):
            texts = [line[:-1].rstrip() for line in texts]
    while texts and not texts[-1]:
        texts.pop()
    lines = dict(enumerate(texts, 1))
    if texts and re.fullmatch("sep=.?", texts[0]):  # Excel's way to name the separator.
        del lines[1]
    return lines


def _read_names(lines: dict[int, str], file_name: str) -> dict[int, str]:
    for line_number, text in lines.items():
        if not text:
            advice = "remove it, or write ??? for a class that has no name"
            raise ConfigError(f"{file_name}:{line_number}: an empty line may or may not be a class; {advice}")
    last_numbers = [int(match["number"]) for text in lines.values() if (match := _NUMBER_LAST.fullmatch(text))]
    if len(set(last_numbers)) > max(len(lines) / 2, 1):
        raise ConfigError(f"{file_name}: its lines end in numbers; put the class number first, or leave it out")
    if len(lines) > 1 and _is_heading(first := next(iter(lines.values()))):
        log.warning("%s:%d: %r is taken for class 0; if it is a heading, remove it", file_name, min(lines), first)
    return {i: _unquote(text, f"{file_name}:{line_number}") for i, (line_number, text) in enumerate(lines.items())}


def _read_numbered(lines: dict[int, str], file_name: str) -> dict[int, str]:
    first_line, first = next(iter(lines.items()))
    if not _NUMBERED.fullmatch(first):
        if len(_cells(first)) > 2:
            raise ConfigError(f"{file_name}:{first_line}: keep only two columns, the class number and the name")
        if _is_heading(first) or (len(_cells(first)) == 2 and not first[0].isdigit()):
            del lines[first_line]
    labels: dict[int, str] = {}
    for line_number, text in lines.items():
        place = f"{file_name}:{line_number}"
        if (match := _NUMBERED.fullmatch(text)) is None:
            raise ConfigError(f"{place}: the other lines start with a class number and a name, but this one does not")
        if (number := int(match["number"])) in labels:
            raise ConfigError(f"{place}: class {number} is listed twice")
        name = _unquote_yaml(match["rest"]) if ":" in match["gap"] else None
        labels[number] = name or _unquote(match["rest"].rstrip(",; \t") or match["rest"], place)
    _refuse_further_columns(lines, file_name)
    if 0 not in labels:  # Counted from 1, which would shift every name; or the numbers are names, like "30 km/h".
        raise ConfigError(
            f"{file_name}: its lowest class number is {min(labels)}, but a model counts from 0; "
            "start each line with its class number, and write `0 ???` if class 0 has no name"
        )
    return labels


def _refuse_further_columns(lines: dict[int, str], file_name: str) -> None:
    """A name may have a comma in it, but if every line has the same further separators, they mark columns."""
    matches = [match for text in lines.values() if (match := _NUMBERED.fullmatch(text))]
    separator = matches[0]["gap"].strip(" ")[:1]
    if len(matches) < 2 or not separator or separator not in _CELL_SEPARATORS:
        return
    if all(separator in match["rest"] and not match["rest"].startswith('"') for match in matches):
        advice = f"keep only the class number and the name, and put quotes around a name with {separator!r} in it"
        raise ConfigError(f"{file_name}:{min(lines)}: it has more than two columns; {advice}")


def _cells(text: str) -> list[str]:
    return [cell.strip(' "') for cell in re.split(f"[{_CELL_SEPARATORS}]", text)]


def _is_heading(text: str) -> bool:
    return all(_HEADING.fullmatch(cell) or not cell for cell in _cells(text))


def _unquote_yaml(text: str) -> str | None:
    """Return the name in a line such as `0: 'cat'`, as Python and YAML write it, or None if it is not quoted so."""
    with contextlib.suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        if re.fullmatch(r"""'[^']*',?|"[^"]*",?""", text):
            return ast.literal_eval(text.rstrip(",")).encode("utf-16", "surrogatepass").decode("utf-16")
    return None


def _unquote(text: str, place: str) -> str:
    """Undo the quotes that CSV puts around a name. Quotes around only a part of it are the name's own."""
    if not text.startswith('"') or text == '"':
        return text
    separator = next((mark for mark in _CELL_SEPARATORS if f'"{mark}' in text.replace('""', "")[1:]), ",")
    try:
        [cells] = csv.reader([text], delimiter=separator, strict=True)
    except csv.Error:
        if text.count('"') % 2:
            raise ConfigError(f"{place}: a quote is not closed; a name cannot go on over several lines") from None
        return text
    if any(cells[1:]):
        raise ConfigError(f"{place}: it has a column after the name; keep only the class number and the name")
    return cells[0].strip()
