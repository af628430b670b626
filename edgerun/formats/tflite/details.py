"""The file's own table of tensors, with the indices and fields that a `Graph` has no use for."""

from dataclasses import dataclass

from edgerun.formats.tflite import generated
from edgerun.formats.tflite.reader import read_buffer
from edgerun.formats.tflite.schema import reading, tables, vector
from edgerun.formats.tflite.tensors import read_tensor
from edgerun.graph import INT32, Array, Tensor


@dataclass(frozen=True)
class TensorTable:
    """The tensors of one subgraph, from a file that `read_module` accepts."""

    tensors: list[Tensor]
    signatures: list[Array]  # Each tensor's shape, with -1 for a dynamic dimension.
    inputs: list[int]
    outputs: list[int]


def read_tensor_table(data: bytes, subgraph: int) -> TensorTable:
    with reading(f"subgraph {subgraph}"):
        root = generated.Model.GetRootAs(data)
        entry = root.Subgraphs(subgraph)
        buffers = [read_buffer(item, data) for item in tables(root, "Buffers")]
        items = tables(entry, "Tensors")
        signatures = [vector(item, "ShapeSignature").astype(INT32) for item in items]
        tensors = [read_tensor(item, buffers) for item in items]
        return TensorTable(tensors, signatures, vector(entry, "Inputs").tolist(), vector(entry, "Outputs").tolist())
