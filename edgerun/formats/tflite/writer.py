"""A `Module` back into a flatbuffer."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np

from edgerun.formats.tflite import generated
from edgerun.formats.tflite.attributes import custom_options, write_options
from edgerun.formats.tflite.blocks import NO_ZERO_POINTS, stored_values
from edgerun.formats.tflite.schema import DTYPE_CODES, OPERATOR_CODES, OPTIONS_PLACES
from edgerun.formats.tflite.stand_ins import Copier
from edgerun.graph import Blocks, Graph, Module, Node, Quant, Signature, Tensor, TensorType
from edgerun.ops import Operator
from edgerun.ops.stand_in import StandIn

_BUFFER_ALIGNMENT = 16
_Code = tuple[int, int, str | bytes | None]  # The built-in code, the version and the custom name.


def write_module(module: Module[Operator]) -> bytes:
    return _Writer().write(module)


def _tensor_indices(graph: Graph[Operator]) -> dict[Tensor, int]:
    used = [*graph.inputs, *(x for node in graph.nodes for x in (*node.inputs, *node.outputs) if x), *graph.outputs]
    return {tensor: i for i, tensor in enumerate(dict.fromkeys(used))}


def _code(op: Operator) -> _Code:
    if isinstance(op, StandIn):
        return op.stored.code
    if op.name not in OPERATOR_CODES:
        return generated.BuiltinOperator.CUSTOM, 1, op.name
    # LiteRT runs every form of an operator under its lowest version, which is 1 for all but this one.
    return OPERATOR_CODES[op.name], 2 if op.name == "BROADCAST_TO" else 1, None


class _Writer:
    def __init__(self) -> None:
        self._builder = flatbuffers.Builder()
        self._buffers = [self._table("Buffer")]  # By convention the first is empty.
        self._opcodes: dict[_Code, int] = {}
        self._copier = Copier(self._builder)

    def write(self, module: Module[Operator]) -> bytes:
        subgraphs = [self._subgraph(graph) for graph in module.subgraphs]
        signatures = [self._signature(s, module.subgraphs[s.subgraph]) for s in module.signatures]
        metadata = [
            self._table("Metadata", Name=self._builder.CreateString(name), Buffer=self._buffer(bytes(data)))
            for name, data in module.metadata.items()
        ]
        root = self._table(
            "Model",
            Version=3,
            OperatorCodes=self._tables([self._opcode(*code) for code in self._opcodes]),
            Subgraphs=self._tables(subgraphs),
            Buffers=self._tables(self._buffers),
            SignatureDefs=self._tables(signatures),
            Metadata=self._tables(metadata),
        )
        self._builder.Finish(root, b"TFL3")
        return bytes(self._builder.Output())

    def _table(self, kind: str, **fields: Any) -> int:
        getattr(generated, f"{kind}Start")(self._builder)
        for name, value in fields.items():
            if value is not None:
                getattr(generated, f"{kind}Add{name}")(self._builder, value)
        return getattr(generated, f"{kind}End")(self._builder)

    def _tables(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return self._builder.EndVector()

    def _vector(self, values: Iterable[float], dtype: type = np.int32) -> int:
        return self._builder.CreateNumpyVector(np.array(list(values), dtype))

    def _buffer(self, data: bytes) -> int:
        self._builder.Prep(_BUFFER_ALIGNMENT, len(data))
        self._buffers.append(self._table("Buffer", Data=self._builder.CreateByteVector(data)))
        return len(self._buffers) - 1

    def _opcode(self, code: int, version: int, name: str | bytes | None) -> int:
        custom = name and self._builder.CreateString(name)
        return self._table(
            "OperatorCode", DeprecatedBuiltinCode=min(code, 127), BuiltinCode=code, CustomCode=custom, Version=version
        )

    def _quant(self, quant: Quant) -> int:
        return self._table(
            "QuantizationParameters",
            Scale=self._vector(quant.scales, np.float32),
            ZeroPoint=self._vector(quant.zero_points, np.int64),
            QuantizedDimension=quant.axis,
        )

    def _plain_contents(self, tensor: Tensor) -> dict[str, Any]:
        return {
            "Type": DTYPE_CODES[tensor.dtype],
            "Buffer": 0 if tensor.data is None else self._buffer(tensor.data.tobytes()),
            "Quantization": tensor.type.quant and self._quant(tensor.type.quant),
        }

    def _block_contents(self, blocks: Blocks, tensors: list[Tensor]) -> dict[str, Any]:
        """Adds the tensor of the scales to `tensors`."""
        details = self._table(
            "BlockwiseQuantization", Scales=len(tensors), ZeroPoints=NO_ZERO_POINTS, BlockSize=blocks.block_size
        )
        tensors.append(Tensor("scales", TensorType(blocks.scales.shape, blocks.scales.dtype), blocks.scales))
        kind = generated.QuantizationDetails.BlockwiseQuantization
        quantization = self._table("QuantizationParameters", DetailsType=kind, Details=details)
        code, data = stored_values(blocks)
        return {"Type": code, "Buffer": self._buffer(data), "Quantization": quantization}

    def _tensors(self, tensors: list[Tensor]) -> int:
        offsets = []
        for tensor in tensors:  # The list grows by the scales of each block-quantised one.
            contents = self._block_contents(tensor.blocks, tensors) if tensor.blocks else self._plain_contents(tensor)
            name = self._builder.CreateString(tensor.name)
            shape = self._vector(tensor.shape)
            offsets.append(
                self._table("Tensor", Name=name, Shape=shape, **contents, IsVariable=tensor.variable, HasRank=True)
            )
        return self._tables(offsets)

    def _node(self, node: Node[Operator], indices: dict[Tensor, int]) -> int:
        """Adds the operator's intermediate tensors to `indices`."""
        op = node.op
        inner = [indices.setdefault(Tensor("", found), len(indices)) for found in getattr(op, "intermediates", ())]
        return self._table(
            "Operator",
            OpcodeIndex=self._opcodes.setdefault(_code(op), len(self._opcodes)),
            Inputs=self._vector(-1 if x is None else indices[x] for x in node.inputs),
            Outputs=self._vector(indices[x] for x in node.outputs),
            Intermediates=self._vector(inner) if inner else None,
            **self._options(op),
        )

    def _options(self, op: Operator) -> dict[str, Any]:
        if isinstance(op, StandIn):
            return self._copier.fields(op)
        if op.options:
            field, code = OPTIONS_PLACES[op.options]
            return {f"{field}Type": code, field: write_options(self._builder, op)}
        return {"CustomOptions": self._builder.CreateByteVector(custom_options(op))} if op.custom else {}

    def _subgraph(self, graph: Graph[Operator]) -> int:
        indices = _tensor_indices(graph)
        nodes = [self._node(node, indices) for node in graph.nodes]
        return self._table(
            "SubGraph",
            Tensors=self._tensors(list(indices)),
            Inputs=self._vector(indices[x] for x in graph.inputs),
            Outputs=self._vector(indices[x] for x in graph.outputs),
            Operators=self._tables(nodes),
        )

    def _signature(self, signature: Signature, graph: Graph[Operator]) -> int:
        indices = _tensor_indices(graph)

        def entries(positions: Mapping[str, int], tensors: Sequence[Tensor]) -> int:
            return self._tables(
                [
                    self._table("TensorMap", Name=self._builder.CreateString(name), TensorIndex=indices[tensors[i]])
                    for name, i in positions.items()
                ]
            )

        return self._table(
            "SignatureDef",
            SignatureKey=self._builder.CreateString(signature.key),
            SubgraphIndex=signature.subgraph,
            Inputs=entries(signature.inputs, graph.inputs),
            Outputs=entries(signature.outputs, graph.outputs),
        )
