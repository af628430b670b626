"""Carrying operators from one file into another without understanding them."""

from typing import Any, NamedTuple

import flatbuffers

from edgerun.formats.tflite import generated
from edgerun.formats.tflite.attributes import stored_custom_options
from edgerun.formats.tflite.schema import builtin_code, reading
from edgerun.graph import Node
from edgerun.ops import Operator
from edgerun.ops.stand_in import StandIn

_ALIGNMENT = 16


class Stored(NamedTuple):
    file: bytes
    code: tuple[int, int, bytes | None]  # The built-in code, the version and the custom name.
    options: dict[str, tuple[int, int]]  # By the operator's field: the kind of table, and where the file has it.


def read_stand_in(data: bytes, subgraph: int, node: Node[Operator], reason: str) -> StandIn:
    """Make a stand-in for a node that `read_module` read from `data`."""
    with reading(f"subgraph {subgraph}: {node}"):
        root = generated.Model.GetRootAs(data)
        entry = root.Subgraphs(subgraph).Operators(node.index)
        code = root.OperatorCodes(entry.OpcodeIndex())
        options = {
            name: (getattr(entry, f"{name}Type")(), table.Pos)
            for name in ("BuiltinOptions", "BuiltinOptions2")
            if (table := getattr(entry, name)()) is not None
        }
        stored = Stored(data, (builtin_code(code), code.Version(), code.CustomCode()), options)
        return StandIn(node.op.name, reason, stored_custom_options(entry).tobytes(), stored)


class Copier:
    """A table's extent is unknown without its schema, so a new file holds the whole of the old and points into it."""

    def __init__(self, builder: flatbuffers.Builder) -> None:
        self._builder = builder
        self._starts: dict[bytes, int] = {}

    def fields(self, op: StandIn) -> dict[str, Any]:
        """Return the fields of the operator's entry that hold its options."""
        stored: Stored = op.stored
        found = {"CustomOptions": self._builder.CreateByteVector(op.custom_options) if op.custom_options else None}
        for name, (kind, position) in stored.options.items():
            found |= {f"{name}Type": kind, name: self._start(stored.file) - position}  # Offsets count from the end.
        return found

    def _start(self, file: bytes) -> int:
        if file not in self._starts:
            self._builder.Prep(_ALIGNMENT, len(file))
            self._starts[file] = self._builder.CreateByteVector(file) - 4  # After the vector's length.
        return self._starts[file]
