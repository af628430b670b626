"""The ONNX format. Its parser is in `onnx/`, and needs an extra."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from edgerun.formats.base import Format, Parsed
from edgerun.graph import Module

if TYPE_CHECKING:
    from edgerun.formats.metadata import Metadata
    from edgerun.ops import Operator

# A protobuf has no magic number, but ONNX's writers put the IR version first: field 1, as a small integer.
_IR_VERSION_TAG = b"\x08"
_EXTERNAL_DATA_KEY = b"\x0a\x08location"  # As protobuf stores the key that names a tensor's file.


class Onnx(Format):
    """ONNX models, which are translated into edgerun's own operators."""

    name = "ONNX"
    suffix = ".onnx"

    def recognizes(self, data: bytes) -> bool:
        return data[:1] == _IR_VERSION_TAG and data[4:8] != b"TFL3"

    def complete(self, data: bytes, folder: Path) -> bytes:
        if _EXTERNAL_DATA_KEY not in data:
            return data
        from edgerun.formats.onnx.reading import with_external_data

        return with_external_data(data, folder)

    def parse(self, data: bytes, keeps_unsupported: bool = False) -> Parsed:
        from edgerun.formats.onnx import reading, walk

        model = reading.parse(data)
        return Parsed(reading.declarations(model), lambda _, given: walk.translate(model, given))

    def metadata(self, module: Module[Operator], data: bytes) -> Metadata:
        from edgerun.formats.metadata import from_properties

        return from_properties(module.metadata)
