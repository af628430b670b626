"""What a model's file says of itself, whatever its format."""

import ast
import contextlib
import csv
import io
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from edgerun.errors import ModelError

MAX_LABELS_BYTES = 1 << 24
_MAX_LITERAL_CHARACTERS = 1 << 21  # Python's parser needs some hundred bytes for each.
_Count = Annotated[int, Meta(ge=1, le=10**6)]
_ClassNumber = Annotated[int, Meta(ge=0, le=10**6)]


class Ultralytics(msgspec.Struct, frozen=True):
    """What Ultralytics' exporter notes in a model. The names are its own. YOLOv5's has only `names`."""

    names: dict[_ClassNumber, str]
    task: str | None = None
    head: str | None = None
    kpt_shape: tuple[_Count, Annotated[int, Meta(ge=2, le=3)]] | None = None  # Points, and values for each.
    imgsz: tuple[_Count, _Count] | None = None  # Height and width.
    end2end: bool = False
    args: dict[str, Any] = {}

    @property
    def is_suppressed(self) -> bool:
        """Whether the model gives finished objects: it needs no suppression, or has that built in."""
        return self.end2end or self.args.get("nms") is True


class _RfDetr(msgspec.Struct):
    """The part of what RF-DETR's exporter notes that names the classes."""

    class_id_to_name: dict[_ClassNumber, str] = {}
    num_classes: _ClassNumber = 0


@dataclass(frozen=True)
class Metadata:
    """What a model's file says of itself, beside its graph."""

    mean: tuple[float, ...] = ()  # For the first input: real = (pixel - mean) / std.
    std: tuple[float, ...] = ()
    labels: bytes | None = None  # The first label file.
    ultralytics: Ultralytics | None = None
    characters: bytes | None = None  # Of a model that reads text, one on each line.


def from_properties(properties: Mapping[str, memoryview]) -> Metadata:
    """Read ONNX's `metadata_props`, in which Ultralytics keeps each value as Python would print it."""
    if "character" in properties:  # As PP-OCR's recognisers have.
        return Metadata(characters=bytes(properties["character"]))
    if "rfdetr_inference" in properties:
        return Metadata(labels=_rf_detr_labels(properties["rfdetr_inference"]))
    texts = {key: str(value, "utf-8") for key, value in properties.items() if key in Ultralytics.__struct_fields__}
    if "names" not in texts or not ("stride" in properties or "task" in texts):
        return Metadata()
    return Metadata(ultralytics=_checked({key: _literal(value) for key, value in texts.items()}))


def from_packed_file(content: bytes) -> Ultralytics | None:
    """Read a file that is packed in a TFLite model: JSON in newer exports, and a Python dict in older ones.

    Return None if it is not Ultralytics'.
    """
    try:
        fields = msgspec.json.decode(content)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        fields = _literal(content.decode(errors="replace"))
    return _checked(fields) if isinstance(fields, dict) and "names" in fields else None


def _rf_detr_labels(notes: memoryview) -> bytes | None:
    """Return its names as a label file. A class without a name is labelled with its number."""
    try:
        export = msgspec.json.decode(notes, type=_RfDetr)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ModelError(f"its RF-DETR metadata is damaged: {error}") from None
    names = {number: " ".join(name.split()) for number, name in export.class_id_to_name.items()}
    # A model whose classes were never named lists COCO's, however few it has.
    if not names or max(names) > export.num_classes:
        return None
    count = max(export.num_classes, max(names) + 1)
    table = io.StringIO()
    csv.writer(table, quoting=csv.QUOTE_NONNUMERIC).writerows((i, names.get(i) or str(i)) for i in range(count))
    return table.getvalue().encode()


def _literal(text: str) -> object:
    """Return the value that Python would print as this text, or else the text itself."""
    failures = (ValueError, TypeError, SyntaxError, MemoryError, RecursionError)
    with contextlib.suppress(*failures), warnings.catch_warnings(action="ignore"):
        if len(text) <= _MAX_LITERAL_CHARACTERS:
            return ast.literal_eval(text.strip())
    return text


def _checked(fields: dict[str, Any]) -> Ultralytics:
    names = dict(enumerate(fields["names"])) if isinstance(fields["names"], list) else fields["names"]
    if isinstance(names, dict):  # A name may be a number, if its owner typed it so in YAML.
        names = {number: str(name).encode(errors="replace").decode() for number, name in names.items()}
    given = {key: value for key, value in fields.items() if value is not None}
    if isinstance(given.get("imgsz"), int):
        given["imgsz"] = (given["imgsz"],) * 2
    try:
        return msgspec.convert(given | {"names": names}, Ultralytics, strict=False)
    except msgspec.ValidationError as error:
        raise ModelError(f"its Ultralytics metadata is damaged: {error}") from None
