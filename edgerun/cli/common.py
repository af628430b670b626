"""What the commands share: flags made from the option structs, and tables."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, get_args

import click
import msgspec
from rich.console import Console
from rich.table import Table

from edgerun.errors import ConfigError
from edgerun.files import replacing
from edgerun.options import ModelOptions, Options


def console(stderr: bool = False) -> Console:
    """Prints names and labels as they are, never as markup."""
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 200
    return made


def table(headings: str, rows: Iterable[Iterable[object]]) -> Table:
    """`headings` are separated by bars. One that starts with > is for a column of numbers."""
    made = Table(box=None, header_style="bold", pad_edge=False)
    for heading in headings.split("|"):
        made.add_column(
            heading.removeprefix(">"), justify="right" if heading.startswith(">") else "left", overflow="fold"
        )
    for row in rows:
        made.add_row(*map(str, row))
    return made


def _number_or_text(word: str) -> int | str:
    return int(word) if re.fullmatch(r"-?[0-9]{1,18}", word.strip()) else word.strip()


def _items(text: str) -> list[int | str]:
    return [_number_or_text(word) for word in text.split(",") if word.strip()]


def _shapes(text: str) -> list[list[int | str]]:
    shapes = [_items(shape) for shape in text.split(":")]
    if any(isinstance(n, str) for shape in shapes for n in shape):
        raise ConfigError("--input-shapes: put , between dimensions and : between inputs, as in 1,224,224,3:1,4")
    return shapes


def _pairs(text: str) -> dict[str, int | str]:
    return {
        name.strip(): _number_or_text(value) for name, _, value in (item.partition("=") for item in text.split(","))
    }


# How to read the flags that are not plain text, and how to show that in the help.
_SYNTAX: dict[str, tuple[str, Callable[[str], Any]]] = {
    "backends": ("A,B", _items),
    "force_unsupported": ("3,ADD", _items),
    "input_shapes": ("1,8,8,3:1,4", _shapes),
    "workers": ("CpuAcc=2", _pairs),
    "litert_delegate_options": ("KEY=VALUE,...", _pairs),
    "subgraph": ("INDEX|KEY", _number_or_text),
    "gpu_device": ("INDEX|NAME", _number_or_text),
    "cache": ("FOLDER|false", lambda text: {"true": True, "false": False}.get(text, text)),
}


def flags(kind: type[Options] = ModelOptions, but: Iterable[str] = ()) -> Callable[[Any], Any]:
    """Add a flag for each option of the struct."""

    def decorate(function: Any) -> Any:
        for field in reversed([field for field in msgspec.structs.fields(kind) if field.name not in but]):
            inner, meta = get_args(field.type)
            flag = f"--{field.name.replace('_', '-')}"
            settings = {"help": meta.description, "default": None}
            if inner is bool:
                flag += f"/--no-{flag[2:]}"
            elif field.name in _SYNTAX:
                settings["metavar"] = _SYNTAX[field.name][0]
            else:
                words = [word for word in get_args(inner) if isinstance(word, str)]
                settings["type"] = click.Choice(words) if words else int if inner is int else str
            function = click.option(flag, field.name, **settings)(function)
        return function

    return decorate


def given(values: Mapping[str, Any], kind: type[Options] = ModelOptions) -> dict[str, Any]:
    """Return the struct's options that were set on the command line, as keywords."""
    found = {name: value for name, value in values.items() if name in kind.__struct_fields__ and value is not None}
    return {name: _SYNTAX[name][1](value) if name in _SYNTAX else value for name, value in found.items()}


def printable(text: str) -> str:
    """A label or a file's name must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft of a file that the user asked for, which takes its place only if the block ends well."""
    if path.exists() and not path.is_file():
        raise ConfigError(f"cannot write {path}: that is a folder or a device")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path.resolve()) as draft:
            yield draft
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None
