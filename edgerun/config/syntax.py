"""A file into YAML 1.2 nodes, with the parser's complaints put in words that help and that show no password."""

import re
import warnings
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, ReusedAnchorWarning
from ruamel.yaml.nodes import Node
from ruamel.yaml.reader import ReaderError

from edgerun.errors import ConfigError
from edgerun.files import decode_text

MAX_FILE_BYTES = 1 << 20
MAX_DEPTH = 32

PUSH = "push:"  # The `uri` of a source that takes the program's own pictures.
MICROPHONE = "alsa:"  # The start of the `uri` of a microphone.
CAMERA_MODULE = "picamera:"  # And of a Raspberry Pi's camera module.
_BARE_PUSH = re.compile(r"(\buri: +)push:(?=[\s,}]|$)")  # Without quotes, YAML would take it for a key.
QUOTE = "put quotes around a value that starts with punctuation"
# As text that is copied from a web page has, in its indentation or after a key.
_NO_BREAK_SPACE = re.compile(r"^[ -]*(?:[\w-]+:)?\xa0", re.MULTILINE)
# For a piece of the parser's complaint, what to say instead. Its own words may quote a password.
_SYNTAX_WORDS = {
    "max_depth": f"it is nested past the limit of {MAX_DEPTH} levels",
    "'\\t'": "YAML does not allow tabs here; indent with spaces",
    "undefined alias": f"no anchor of this name is defined above; {QUOTE}",
    "'`'": f"remove the ``` lines around text that is copied from Markdown, or {QUOTE}",
    "cannot start any token": QUOTE,
    "tag handle": QUOTE,
    "<block end>": "this line is not indented like its neighbours, or has text after a closing quote or bracket",
    "mapping values are not allowed": "check this line's indentation, and put quotes around a value with ': ' in it",
    "another document": "a deployment is one document; remove this ---",
    "unknown escape": "a backslash in double quotes starts an escape; use single quotes",
}


def parse(text: str, path: Path, yaml: YAML) -> Node:
    text = _BARE_PUSH.sub(rf'\1"{PUSH}"', text)
    yaml.max_depth = MAX_DEPTH
    try:
        with warnings.catch_warnings(action="ignore", category=ReusedAnchorWarning):  # It is valid, and prints lines.
            root = yaml.compose(text)
    except MarkedYAMLError as error:  # Its own text quotes the line, which may hold a password.
        raise ConfigError(_describe_syntax(path, error)) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        problem = f"YAML does not allow the control character U+{error.character:04X}; remove it, and save as UTF-8"
        raise ConfigError(f"{path}:{line}: {problem}") from None
    except AssertionError:
        raise ConfigError(f"{path}: its %YAML line names a version other than 1.2") from None
    except RecursionError:
        raise ConfigError(f"{path}: it is nested past the limit of {MAX_DEPTH} levels") from None
    if root is None:
        raise ConfigError(f"{path}: the file is empty")
    return root


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the file: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: the file is past the limit of {MAX_FILE_BYTES >> 20} MiB for a deployment")
    text = decode_text(data, str(path))
    if pasted := _NO_BREAK_SPACE.search(text):
        line = text.count("\n", 0, pasted.start()) + 1
        raise ConfigError(f"{path}:{line}: YAML does not take a no-break space for a space; type this line again")
    return text


def _describe_syntax(path: Path, error: MarkedYAMLError) -> str:
    mark = error.problem_mark or error.context_mark
    problem = error.problem or "not valid YAML"
    if plain := next((words for piece, words in _SYNTAX_WORDS.items() if piece in problem), None):
        problem = plain
    elif error.context and error.context_mark:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    if "'{'" in problem:
        problem += "; inside braces, put quotes around a value with ${VAR} or {frame} in it"
    return f"{path}:{mark.line + 1}: {problem}"
