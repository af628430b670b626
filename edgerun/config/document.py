"""YAML 1.2 into a struct, guided by its annotations, so that every fault is found with its position at hand."""

import json
import os
import re
import types
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from edgerun.config.syntax import CAMERA_MODULE, MAX_DEPTH, MICROPHONE, PUSH, QUOTE, parse, read_text
from edgerun.config.where import InMemory, Keys, Where
from edgerun.errors import ConfigError
from edgerun.options import NAMES, PATH, SECRET, plain_value

MAX_VALUES = 100_000  # With anchors expanded.

Document = str | os.PathLike[str] | Mapping[str, Any]  # A file's path, or what the file would hold.
T = TypeVar("T")
_DEFAULT_TYPE = "auto"  # Where this is among the types, `type` may be left out, or stand alone in place of the keys.
_VARIABLE = re.compile(r"\$(\$?)\{([^{}]*)\}")
_SCALARS = {"int": int, "float": float, "bool": bool}
_BOOLEANS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_TYPE_WORDS = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false"}
_TYPE_WORDS |= {"array": "a list", "object": "keys and values", "null": "nothing"}


def read_document(document: Document, kind: type[T]) -> tuple[T, Where]:
    """A dict is read as the file that would hold it, in the working directory.

    A struct may list in `passed_over` the keys that it lacks but allows. Their values are not read.
    """
    yaml = YAML(typ="safe", pure=True)
    lines: dict[Keys, int] = {}
    if isinstance(document, Mapping):
        where: Where = InMemory(Path("<deployment>"), lines)
        root = parse(_as_json(document, where), where.file, yaml)
    else:
        where = Where(Path(document), lines)
        root = parse(read_text(where.file), where.file, yaml)
    lines[()] = root.start_mark.line + 1
    return _Converter(yaml, lines).convert(root, kind, where), where


def _as_json(document: Mapping[str, Any], where: Where) -> str:
    try:
        return json.dumps(document, default=plain_value, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise where.error(f"it may hold only what a YAML file could: {error}") from None


def _alternatives(kind: Any) -> list[Any]:
    """Return the members of a union, less their annotations."""
    if get_origin(kind) is Annotated:
        return _alternatives(get_args(kind)[0])
    if get_origin(kind) in (Union, types.UnionType):
        return [member for argument in get_args(kind) for member in _alternatives(argument)]
    return [kind]


def _first_key(struct: Any) -> str:
    fields = sorted(msgspec.structs.fields(struct), key=lambda field: not field.required)
    return struct.__struct_config__.tag_field or fields[0].name


def _has_marker(kind: Any, marker: dict[str, bool]) -> bool:
    return any(getattr(part, "extra", None) == marker or _has_marker(part, marker) for part in get_args(kind))


def _is_built_in_name(kind: Any, text: str) -> bool:
    return any(
        text in (getattr(part, "extra", None) or {}).get(NAMES, ()) or _is_built_in_name(part, text)
        for part in get_args(kind)
    )


def _is_blank(node: Node) -> bool:
    """A key with no value keeps its default. An anchor of nothing is more likely a password that starts with &."""
    return str(node.tag).endswith(":null") and not node.anchor


def _text_of(node: ScalarNode, where: Where) -> str:
    """JSON spells an emoji as two escapes, which the parser leaves as two halves of a character. Join those."""
    if "\0" in node.value:
        raise where.error("it has a null character in it")
    try:
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise where.error(f"a \\u escape on line {node.start_mark.line + 1} is only half of a character") from None


def _resolve_path(text: str, where: Where) -> str:
    """Start the path from the file's folder, and drop its `..` parts unless a symbolic link makes them matter."""
    if text in ("", "-", PUSH) or text.startswith((MICROPHONE, CAMERA_MODULE)) or "://" in text:
        return text
    path = str(where.file.parent / os.path.expanduser(text))
    if os.path.realpath(os.path.normpath(path)) == os.path.realpath(path):
        path = os.path.normpath(path)
    return path.rstrip("/") + "/" if text.endswith("/") else path


class _Converter:
    """Turns YAML's nodes into typed structs, and notes the line of each key."""

    def __init__(self, yaml: YAML, lines: dict[Keys, int]) -> None:
        self._yaml = yaml
        self._lines = lines
        self._values_left = MAX_VALUES
        self._enclosing_keys: list[Collection[str]] = []  # What each struct that is being read may hold.

    def convert(self, node: Node, kind: Any, where: Where) -> Any:
        self._spend(where, len(where.keys))
        if not str(node.tag).startswith("tag:yaml.org") or (node.anchor and node.value == ""):
            raise where.error(f"YAML reads ! as a tag and & as an anchor; {QUOTE}")
        options = _alternatives(kind)
        structs = [option for option in options if hasattr(option, "__struct_fields__")]
        if isinstance(node, ScalarNode) and any(struct.__struct_config__.tag == _DEFAULT_TYPE for struct in structs):
            return self._struct({"type": node}, structs, where)
        if isinstance(node, MappingNode):
            entries = self._entries(node, where)
            if structs:
                return self._struct(entries, structs, where)
            inner = next((get_args(option)[1] for option in options if get_origin(option) is dict), Any)
            value: Any = {key: self.convert(item, inner, where / key) for key, item in entries.items()}
        elif isinstance(node, SequenceNode):
            inner = next((get_args(option)[0] for option in options if get_origin(option) is tuple), Any)
            self._lines.update({(*where.keys, i): item.start_mark.line + 1 for i, item in enumerate(node.value)})
            value = [self.convert(item, inner, where / i) for i, item in enumerate(node.value)]
        else:
            assert isinstance(node, ScalarNode)
            if _has_marker(kind, SECRET) and not str(node.tag).endswith(":bool"):  # So that `off` is a password.
                options = [option for option in options if option is not bool]
            value = self._scalar(node, options, where)
            if isinstance(value, str) and _has_marker(kind, PATH):
                path = _resolve_path(value, where)
                value = value if _is_built_in_name(kind, value) and not os.path.isfile(path) else path
        try:
            return msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as error:
            raise self._explain(error, value, options, where) from None

    def _spend(self, where: Where, depth: int) -> None:
        self._values_left -= 1
        if self._values_left < 0 or depth > MAX_DEPTH:
            limits = f"{MAX_VALUES} values or {MAX_DEPTH} levels"
            raise ConfigError(f"{where.file}: with its anchors expanded, the file is past the limit of {limits}")

    def _entries(self, node: MappingNode, where: Where, depth: int = 0) -> dict[str, Node]:
        """Return the mapping with its merges applied. Its own keys win."""
        merged: dict[str, Node] = {}
        own: dict[str, int] = {}
        for key, value in sorted(node.value, key=lambda pair: not pair[0].tag.endswith(":merge")):
            self._spend(where, depth)
            line = key.start_mark.line + 1
            if key.tag.endswith(":merge"):
                for source in reversed(value.value) if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(source, MappingNode):
                        raise ConfigError(f"{where.file}:{line}: `<<` takes an anchor of keys and values, like *base")
                    merged |= self._entries(source, where, depth + 1)
                continue
            if not isinstance(key, ScalarNode):
                raise ConfigError(f"{where.file}:{line}: a key must be plain text; put quotes around one with braces")
            # In braces, a comma splits a value, whose second half must not be shown: it may be a password's.
            if node.flow_style and value.value == "" and value.start_mark.index == key.end_mark.index:
                advice = "put a space after each colon, and quotes around a value with a comma"
                raise where.error(f"a key on line {line} has no value; inside braces, {advice}")
            name = _text_of(key, where)
            self._lines[(*where.keys, name)] = line
            if name in own:
                raise (where / name).error(f"this key is already given on line {own[name]}")
            own[name] = line
            merged[name] = value
        return merged

    def _struct(self, entries: dict[str, Node], structs: list[Any], where: Where) -> Any:
        kind = structs[0]
        if kind.__struct_config__.tag is not None:
            by_tag = {struct.__struct_config__.tag: struct for struct in structs}
            if "type" not in entries and _DEFAULT_TYPE not in by_tag:
                raise where.error(f"the key 'type' is missing. Choose from: {', '.join(sorted(by_tag))}.")
            tag = self.convert(entries.pop("type"), str, where / "type") if "type" in entries else _DEFAULT_TYPE
            if tag not in by_tag:
                raise (where / "type").unknown("type", tag, by_tag)
            kind = by_tag[tag]
        fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
        passed_over = set(getattr(kind, "passed_over", ())) - fields.keys()
        passed_over |= {key for key in entries if key.startswith("x-") and not where.keys}
        entries = {key: item for key, item in entries.items() if key not in passed_over}
        for key in entries:
            if key not in fields:
                raise self._unknown_key(key, fields, where)
        entries = {key: item for key, item in entries.items() if fields[key].required or not _is_blank(item)}
        # The values come first, since a key that seems to be missing is often indented too far, inside one of them.
        self._enclosing_keys.append(fields)
        given = {fields[key].name: self.convert(item, fields[key].type, where / key) for key, item in entries.items()}
        self._enclosing_keys.pop()
        for key, field in fields.items():
            if field.required and key not in entries:
                raise self._missing_key(key, where)
        return kind(**given)

    def _unknown_key(self, key: str, fields: Collection[str], where: Where) -> ConfigError:
        if key != "type" and any(key in keys for keys in self._enclosing_keys):
            return (where / key).error(f"unknown key {key!r} here. It belongs further out: check its indentation.")
        return (where / key).unknown("key", key, fields)

    def _missing_key(self, key: str, where: Where) -> ConfigError:
        """Point at the key if it stands somewhere inside this mapping, or beside it."""
        for keys, line in self._lines.items():
            if keys[-1:] == (key,) and (keys[: len(where.keys)] == where.keys or keys[:-1] == where.keys[:-1]):
                return where.error(f"the key {key!r} is missing; check the indentation of the one on line {line}")
        return where.error(f"the key {key!r} is missing")

    def _scalar(self, node: ScalarNode, options: list[Any], where: Where) -> Any:
        def variable(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:]
            if not match[2].isidentifier():
                raise where.error("${...} takes only the name of an environment variable; write $${ for a plain ${")
            if match[2] not in os.environ:
                raise where.error(f"the environment variable {match[2]} is not set")
            return os.environ[match[2]]

        text = _VARIABLE.sub(variable, _text_of(node, where))
        tag = str(node.tag).rpartition(":")[2]
        if bool in options and text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        # Where only text will do, 007 and 1.10 stay as they were typed.
        if tag == "null" or (tag in _SCALARS and (str not in options or _SCALARS[tag] in options)):
            try:
                return self._yaml.constructor.construct_object(node)
            except (ValueError, KeyError, YAMLError):
                raise where.error(f"this is not a valid {tag}") from None
        return text

    def _explain(self, error: msgspec.ValidationError, value: Any, options: list[Any], where: Where) -> ConfigError:
        choices = [str(choice) for option in options if get_origin(option) is Literal for choice in get_args(option)]
        if choices and isinstance(value, int) and choices[0].isdigit():  # The nearest spelling of -90 is not 270.
            return where.error(f"unknown value {value}. Choose from: {', '.join(choices)}.")
        if choices and not isinstance(value, dict | list):
            return where.unknown("value", str(value), choices)
        problem = (
            str(error).partition(" - at ")[0].replace(" | null", "").replace("`object` of length >= 1", "an entry")
        )
        problem = re.sub(
            r"`([\w |]+)`", lambda kinds: " or ".join(_TYPE_WORDS.get(k, k) for k in kinds[1].split(" | ")), problem
        )
        if any(hasattr(option, "__struct_fields__") for option in options):
            problem += f"; write it like {{{_first_key(options[0])}: ...}}"
        elif any(get_origin(option) is tuple for option in options) and not isinstance(value, list):
            problem += "; write a list as [a, b], or with `- ` before each item"
        return where.error(problem[0].lower() + problem[1:])
