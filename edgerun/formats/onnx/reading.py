"""Parsing an ONNX file: what it declares, and its constants."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto

from edgerun.errors import ModelError
from edgerun.graph import MAX_RANK, MAX_TENSOR_BYTES, Array, DType, Graph, Module, Node, Tensor, TensorType, opaque
from edgerun.ops import Operator, ShapeError, Unknown, Unsupported
from edgerun.ops.base import require

MAX_NODES = 1 << 17
_MAX_MODEL_BYTES = (1 << 31) - 1  # Protobuf's own limit, which holds once the external data is put inside.

_DTYPES = {
    getattr(TensorProto, name): np.dtype(dtype)
    for name, dtype in {
        "FLOAT": "float32",
        "FLOAT16": "float16",
        "DOUBLE": "float64",
        "INT8": "int8",
        "UINT8": "uint8",
        "INT16": "int16",
        "INT32": "int32",
        "INT64": "int64",
        "BOOL": "bool",
    }.items()
}


def parse(data: bytes) -> ModelProto:
    try:
        model = ModelProto.FromString(data)
    except DecodeError:
        raise ModelError("the file starts like an ONNX model, but is truncated or damaged") from None
    if not model.graph.output:
        raise ModelError("the file is a protobuf, but no ONNX model with outputs")
    if len(model.graph.node) > MAX_NODES:
        raise ModelError(f"the model has more than the limit of {MAX_NODES} nodes")
    return model


def opset_of(model: ModelProto) -> int:
    """Return the version of the standard operators that the model uses."""
    versions = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    if not versions:
        raise ModelError("the model does not say which opset it uses; the file may be truncated")
    return versions[0]


def text(field: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def operator_name(node: NodeProto) -> str:
    return text(node.op_type) if node.domain in ("", "ai.onnx") else f"{text(node.domain)}.{text(node.op_type)}"


def dtype_of(code: int) -> DType:
    if code not in _DTYPES:
        raise Unsupported(f"{_type_name(code)} tensors")
    return _DTYPES[code]


def _type_name(code: int) -> str:
    return TensorProto.DataType.Name(code).lower() if code in TensorProto.DataType.values() else f"type {code}"


def to_array(tensor: TensorProto) -> Array:
    dtype = dtype_of(tensor.data_type)
    name = text(tensor.name)
    if tensor.data_location == TensorProto.EXTERNAL:
        raise ShapeError(f"tensor {name!r} is in another file, so the model must be loaded by its path")
    shape = list(tensor.dims)
    require(len(shape) <= MAX_RANK and min(shape, default=0) >= 0, f"tensor {name!r} has the shape {shape[:16]}")
    size = math.prod(max(length, 1) for length in shape) * dtype.itemsize
    require(size <= MAX_TENSOR_BYTES, f"tensor {name!r} is past the limit of {MAX_TENSOR_BYTES >> 20} MiB")
    try:
        array = onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, OverflowError):
        raise ShapeError(f"the data of tensor {name!r} does not fit its shape {shape}") from None
    return array.view(np.uint8) != 0 if dtype.kind == "b" else array


def true_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    """Older files list their constants among the inputs too."""
    constants = {tensor.name for tensor in graph.initializer}
    return [info for info in graph.input if info.name not in constants]


def dimensions(info: ValueInfoProto) -> list[int | str]:
    """Return the length of each axis, or the name of one that is left open."""
    return [axis.dim_value if axis.dim_value > 0 else text(axis.dim_param) for axis in info.type.tensor_type.shape.dim]


def declarations(model: ModelProto) -> Module[Operator]:
    """Return the model as written: its inputs and outputs, the names of its nodes, and its metadata."""
    graph = model.graph
    nodes = tuple(Node(Unknown(operator_name(node)), (), (), i) for i, node in enumerate(graph.node))
    subgraph = Graph(tuple(map(_declared, true_inputs(graph))), tuple(map(_declared, graph.output)), nodes)
    metadata = {text(entry.key): memoryview(text(entry.value).encode()) for entry in model.metadata_props}
    return Module((subgraph,), metadata=metadata)


def _declared(info: ValueInfoProto) -> Tensor:
    code = info.type.tensor_type.elem_type
    kind = (info.type.WhichOneof("value") or "").removesuffix("_type")
    dtype = _DTYPES.get(code) or opaque(_type_name(code) if kind in ("tensor", "") else kind)
    lengths = dimensions(info)
    shape = tuple(length if isinstance(length, int) else 1 for length in lengths)
    dynamic = tuple(axis for axis, length in enumerate(lengths) if isinstance(length, str))
    return Tensor(text(info.name), TensorType(shape, dtype), dynamic_axes=dynamic)


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def with_external_data(data: bytes, folder: Path) -> bytes:
    """Return the model with the tensors that it keeps in other files put inside it, so that one hash covers them."""
    model = parse(data)
    external = [x for x in _stored_tensors(model.graph) if x.data_location == TensorProto.EXTERNAL]
    room = _MAX_MODEL_BYTES - len(data)
    for tensor in external:
        tensor.raw_data = stored = _read_external(tensor, folder.resolve(), room)
        room -= len(stored)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return model.SerializeToString(deterministic=True) if external else data


def _stored_tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        for subgraph in subgraphs(node):
            yield from _stored_tensors(subgraph)


def _read_external(tensor: TensorProto, folder: Path, room: int) -> bytes:
    keys = {entry.key: text(entry.value) for entry in tensor.external_data}
    location = keys.get("location", "")
    where = f"tensor {text(tensor.name)!r} is in {location!r}"
    try:
        path = (folder / location).resolve()
        if not path.is_relative_to(folder):
            raise ModelError(f"{where}, which is outside the model's folder; if that is a link, copy the file there")
        if not path.is_file():
            raise ModelError(f"{where}, which must lie beside the model and does not")
        offset = int(keys.get("offset", 0))
        available = path.stat().st_size - offset
        length = int(keys.get("length", available))
        if offset < 0 or not 0 <= length <= available:
            raise ModelError(f"{where}, which is too short")
        if length > room:
            raise ModelError("the model and its external data are past the limit of 2 GiB")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except (OSError, ValueError, RuntimeError) as error:  # The last is for a loop of links.
        raise ModelError(f"{where}, which cannot be read: {getattr(error, 'strerror', error)}") from None
