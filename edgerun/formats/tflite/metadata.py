"""What a model's author packed with it: how to normalise its input, and its labels."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from flatbuffers import number_types
from flatbuffers.table import Table

from edgerun.errors import ModelError
from edgerun.formats.metadata import MAX_LABELS_BYTES, Metadata, from_packed_file
from edgerun.formats.tflite.schema import reading, text
from edgerun.graph import Module, Op

_ULTRALYTICS_FILES = ("metadata.json", "temp_meta.txt", "meta.txt")  # The last is YOLOv5's.
_MAX_ENTRIES = 256  # Of any list in the metadata; the rest is ignored.

# Field numbers in the metadata schema, for which there is no package.
_SUBGRAPHS = 3  # Of ModelMetadata.
_INPUTS = 2  # Of SubGraphMetadata.
_OUTPUTS = 3
_PROCESS_UNITS = 4  # Of TensorMetadata.
_FILES = 6
_UNIT_KIND = 0  # Of ProcessUnit.
_UNIT_OPTIONS = 1
_MEAN = 0  # Of NormalizationOptions.
_STD = 1
_FILE_NAME = 0  # Of AssociatedFile.
_FILE_KIND = 2

_NORMALIZATION = 1  # A kind of process unit.
_LABEL_FILES = (2, 3)  # The kinds of file that label a tensor's axis, or its values.


def read_metadata(module: Module[Op], data: bytes) -> Metadata:
    """`data` is the whole file, which ends in a zip archive if it has labels."""
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    names = []
    with reading("the model's metadata"):
        if raw := bytes(module.metadata.get("TFLITE_METADATA", b"")):
            subgraph = next(_tables(Table(raw, Table(raw, 0).Indirect(0)), _SUBGRAPHS), None)
            for unit in _tables(next(_tables(subgraph, _INPUTS), None), _PROCESS_UNITS):
                if _byte(unit, _UNIT_KIND) == _NORMALIZATION and (offset := _offset(unit, _UNIT_OPTIONS)):
                    options = Table(raw, unit.Indirect(unit.Pos + offset))
                    mean = _floats(options, _MEAN)
                    std = _floats(options, _STD)
            for file in (file for output in _tables(subgraph, _OUTPUTS) for file in _tables(output, _FILES)):
                if _byte(file, _FILE_KIND) in _LABEL_FILES and (offset := _offset(file, _FILE_NAME)):
                    names.append(text(file.String(file.Pos + offset)))
    with _archive(data) as packed:
        for name in filter(packed.__contains__, _ULTRALYTICS_FILES):
            if (ultralytics := from_packed_file(packed[name]())) is not None:
                return Metadata(mean, std, ultralytics=ultralytics)
        # Some exporters attach a label file without listing it.
        label_files = [*filter(packed.__contains__, names), *(name for name in packed if "label" in name.lower())]
        return Metadata(mean, std, packed[label_files[0]]() if label_files else None)


@contextmanager
def _archive(data: bytes) -> Iterator[dict[str, Callable[[], bytes]]]:
    """Give a function that reads each of the files packed in the model, by its name."""

    def read(name: str) -> bytes:
        if archive.getinfo(name).file_size > MAX_LABELS_BYTES:
            raise ModelError(f"its packed file {name!r} is past the limit of {MAX_LABELS_BYTES >> 20} MiB")
        return archive.read(name)

    try:
        if not zipfile.is_zipfile(io.BytesIO(data)):
            yield {}
            return
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield {name: partial(read, name) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError, OSError, OverflowError) as error:
        raise ModelError(f"the files packed in the model are damaged: {error}") from None


def _offset(table: Table, field: int) -> int:
    return table.Offset(4 + 2 * field)


def _tables(table: Table | None, field: int) -> Iterator[Table]:
    if table is not None and (offset := _offset(table, field)):
        for i in range(min(table.VectorLen(offset), _MAX_ENTRIES)):
            yield Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * i))


def _byte(table: Table, field: int) -> int:
    return table.GetSlot(4 + 2 * field, 0, number_types.Uint8Flags)


def _floats(table: Table, field: int) -> tuple[float, ...]:
    offset = _offset(table, field)
    return tuple(table.GetVectorAsNumpy(number_types.Float32Flags, offset).tolist()) if offset else ()
