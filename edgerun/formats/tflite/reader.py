"""A flatbuffer into a `Module`, with every index and size checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgerun.errors import ModelError
from edgerun.formats.tflite import generated
from edgerun.formats.tflite.attributes import read_operator
from edgerun.formats.tflite.blocks import is_block_quantized, with_blocks
from edgerun.formats.tflite.schema import (
    MAX_ITEMS,
    OPERATOR_CODES,
    OPERATOR_NAMES,
    builtin_code,
    reading,
    tables,
    text,
    vector,
)
from edgerun.formats.tflite.tensors import read_tensor
from edgerun.graph import Array, Graph, Module, Node, Signature, Tensor, TensorType, opaque
from edgerun.ops import OPERATORS, Operator, Unknown
from edgerun.ops.recurrent import Recurrent

MAX_EXPANSION_BYTES = 1 << 30  # How much larger than the file its sparse and packed constants may become.
MAX_REFERENCES = 1 << 21  # From operators to tensors.

_LOOKALIKES = (
    (b"version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to fetch the model"),
    (b"<!doctype html", "an HTML page; download the raw file instead"),
    (b"<html", "an HTML page; download the raw file instead"),
    (b"<?xml", "an XML document"),
    (b"{", "JSON text"),
    (b"pk\x03\x04", "a zip archive (a PyTorch, Keras or MediaPipe .task file); unpack or convert it"),
    (b"\x1f\x8b", "a gzip archive; unpack it"),
    (b"\x89hdf", "a Keras HDF5 model; convert it to TFLite"),
)


def read_module(data: bytes) -> Module[Operator]:
    """Parse a model. Constants are read-only views of `data` where possible."""
    _check_identifier(data)
    with reading("the model's header"):
        root = generated.Model.GetRootAs(data)
        names = [_operator_name(code) for code in tables(root, "OperatorCodes")]
        entries = {field: tables(root, field) for field in ("Buffers", "Subgraphs", "SignatureDefs", "Metadata")}
    if not entries["Subgraphs"]:
        raise ModelError("the model has no subgraph")

    buffers = []
    for i, entry in enumerate(entries["Buffers"]):
        with reading(f"buffer {i}"):
            buffers.append(read_buffer(entry, data))
    reader = _Reader(names, buffers)
    subgraphs = []
    for i, entry in enumerate(entries["Subgraphs"]):
        with reading(f"subgraph {i}"):
            subgraphs.append(reader.read_subgraph(entry))
    with reading("the model's signatures"):
        signatures = tuple(reader.read_signature(entry, entries["Subgraphs"]) for entry in entries["SignatureDefs"])
    with reading("the model's metadata"):
        metadata = {text(entry.Name()): _pick(buffers, entry.Buffer(), "buffer").data for entry in entries["Metadata"]}
    return Module(tuple(subgraphs), signatures, metadata)


def _check_identifier(data: bytes) -> None:
    if data[4:8] == b"TFL3":
        return
    if not data:
        raise ModelError("the file is empty")
    start = data[:256].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    guesses = [f": it seems to be {what}" for prefix, what in _LOOKALIKES if start.startswith(prefix)]
    raise ModelError(f"this is not a TFLite model{guesses[0] if guesses else ' (it lacks the TFL3 identifier)'}")


def _pick(items: Sequence[Any], index: int, what: str) -> Any:
    if not 0 <= index < len(items):
        raise ModelError(f"{what} index {index} is out of range (there are {len(items)})")
    return items[index]


def _operator_name(entry: Any) -> str:
    code = builtin_code(entry)
    if code == generated.BuiltinOperator.CUSTOM:
        name = text(entry.CustomCode())
        # A custom operator may share a built-in one's name, but has options and a meaning of its own.
        return f"custom operator {name!r}" if name in OPERATOR_CODES or not name else name
    return OPERATOR_NAMES.get(code, f"builtin operator {code}")


def read_buffer(entry: Any, data: bytes) -> Array:
    """Return a buffer's bytes as a view of `data`, which is the whole file."""
    if entry.Offset() > 1:  # Stored after the flatbuffer, as in files over 2 GB.
        return np.frombuffer(data, np.uint8, entry.Size(), entry.Offset())
    return vector(entry, "Data")


@dataclass
class _Budget:
    what: str
    limit: int
    spent: int = 0

    def spend(self, amount: int) -> None:
        self.spent += amount
        if self.spent > self.limit:
            raise ModelError(f"the model is past the limit of {self.limit} {self.what}")


class _Reader:
    """Reads against budgets for the whole file, since a small file can point at one table many times."""

    def __init__(self, operator_names: list[str], buffers: list[Array]) -> None:
        self._operator_names = operator_names
        self._buffers = buffers
        self._items = _Budget("tensors and operators", MAX_ITEMS)
        self._references = _Budget("tensor references and scales", MAX_REFERENCES)
        self._expansion = _Budget("bytes of unpacked constants", MAX_EXPANSION_BYTES)

    def read_signature(self, entry: Any, subgraphs: Sequence[Any]) -> Signature:
        subgraph = _pick(subgraphs, entry.SubgraphIndex(), "subgraph")

        def positions(field: str) -> dict[str, int]:
            indices = vector(subgraph, field)
            items = tables(entry, field)
            self._references.spend(len(indices) + len(items))
            place = {index: i for i, index in reversed(list(enumerate(indices.tolist())))}
            names = {text(item.Name()): item.TensorIndex() for item in items}
            # A converter that changes the inputs' type may leave their old tensors here. LiteRT takes such a file.
            return {name: place[index] for name, index in names.items() if index in place}

        return Signature(text(entry.SignatureKey()), entry.SubgraphIndex(), positions("Inputs"), positions("Outputs"))

    def read_subgraph(self, entry: Any) -> Graph[Operator]:
        items = tables(entry, "Tensors")
        tensors = [self._read_tensor(i, item) for i, item in enumerate(items)]
        tensors = [self._read_blocks(i, item, tensors) for i, item in enumerate(items)]
        nodes = [self._read_node(i, item, tensors, items) for i, item in enumerate(tables(entry, "Operators"))]
        with reading("its inputs and outputs"):
            inputs, outputs = (self._tensors(entry, field, tensors) for field in ("Inputs", "Outputs"))
        return Graph(inputs, outputs, tuple(nodes))

    def _tensors(self, entry: Any, field: str, tensors: list[Tensor], optional: bool = False) -> tuple[Any, ...]:
        indices = vector(entry, field)
        self._references.spend(len(indices))
        return tuple(None if optional and i == -1 else _pick(tensors, i, "tensor") for i in indices.tolist())

    def _read_tensor(self, index: int, entry: Any) -> Tensor:
        with reading(f"tensor {index}"):
            name = text(entry.Name())
        with reading(f"tensor {index} ({name!r})"):
            self._items.spend(1)
            tensor = read_tensor(entry, self._buffers)
            self._references.spend(len(tensor.type.quant.scales) if tensor.type.quant else 0)
            if tensor.data is not None:
                self._keep(tensor.data)
        return tensor

    def _read_blocks(self, index: int, entry: Any, tensors: list[Tensor]) -> Tensor:
        """Complete a tensor if it is block-quantised. That must wait for the others, since its scales are one."""
        tensor = tensors[index]
        if tensor.dtype.kind != "V" or not is_block_quantized(entry):
            return tensor
        with reading(f"tensor {index} ({tensor.name!r})"):
            tensor = with_blocks(tensor, entry, self._buffers, tensors)
            if tensor.blocks is not None:
                self._keep(tensor.blocks.values)
        return tensor

    def _keep(self, constant: Array) -> None:
        if constant.flags.writeable:  # Not a view of the file.
            self._expansion.spend(constant.nbytes)
            constant.flags.writeable = False

    def _read_node(self, index: int, entry: Any, tensors: list[Tensor], items: list[Any]) -> Node[Operator]:
        with reading(f"operator {index}"):
            name = _pick(self._operator_names, entry.OpcodeIndex(), "opcode")
        with reading(f"operator {index} ({name})"):
            self._items.spend(1)
            op = read_operator(OPERATORS[name], entry) if name in OPERATORS else Unknown(name)
            if isinstance(op, Recurrent):
                op = replace(op, intermediates=tuple(x.type for x in self._tensors(entry, "Intermediates", tensors)))
            inputs = self._tensors(entry, "Inputs", tensors, optional=True)
            if name in ("QUANTIZE", "CAST"):
                _mark_int4_outputs(entry, tensors, items)
            return Node(op, inputs, self._tensors(entry, "Outputs", tensors), index)


def _mark_int4_outputs(entry: Any, tensors: list[Tensor], items: list[Any]) -> None:
    """Make a conversion's int4 outputs opaque. Read as int8, like int4 constants, they would get the wrong range."""
    for index in vector(entry, "Outputs")[:1].tolist():
        if _pick(items, index, "tensor").Type() == generated.TensorType.INT4:
            tensors[index] = replace(tensors[index], type=TensorType(tensors[index].shape, opaque("int4")))
