"""Inferring one node's output types, and its values too where they are known at load."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgerun.graph import MAX_RANK, MAX_TENSOR_BYTES, Array, Node, Tensor, TensorType
from edgerun.ops import Operator, ShapeError, evaluate, infer_types

MAX_FOLDED_BYTES = 1 << 30


def checked_tensor(name: str, tensor_type: TensorType, data: Array | None = None) -> Tensor:
    """Make a tensor whose shape was computed, and check it as the reader checks declared ones."""
    shape = tensor_type.shape
    quant = tensor_type.quant
    if len(shape) > MAX_RANK or min(shape, default=0) < 0:
        raise ShapeError(f"tensor {name!r} would have the impossible shape {list(shape)}")
    if math.prod(max(length, 1) for length in shape) * tensor_type.dtype.itemsize > MAX_TENSOR_BYTES:
        raise ShapeError(f"tensor {name!r} would be {tensor_type}, past the limit of {MAX_TENSOR_BYTES >> 20} MiB")
    if quant is not None and quant.per_channel and shape[quant.axis : quant.axis + 1] != (len(quant.scales),):
        raise ShapeError(
            f"tensor {name!r} would be {tensor_type}, with {len(quant.scales)} scales along axis {quant.axis}"
        )
    return Tensor(name, tensor_type, data)


class Folder:
    """Compute constants, within one budget of memory for the whole model."""

    def __init__(self) -> None:
        self._bytes = 0

    def resolve(self, node: Node[Operator]) -> Node[Operator]:
        """Take a node with resolved inputs and declared outputs, and return it with its true outputs."""
        try:
            types = infer_types(node.op, node.inputs, [x.type for x in node.outputs])
        except ShapeError as error:
            first_inputs = ", ".join(repr(x) for x in node.inputs[:4] if x)
            raise ShapeError(f"{error} (inputs: {first_inputs})") from None
        outputs = [checked_tensor(x.name, tensor_type) for x, tensor_type in zip(node.outputs, types, strict=True)]
        if not any(tensor_type.size for tensor_type in types):
            outputs = [replace(x, data=self.zeros(x.type)) for x in outputs]
        elif node.op.shape_only or not node.sources:
            self._spend(types)
            arrays = evaluate(node.op, node.inputs, types)
            outputs = [replace(x, data=np.asarray(array, order="C")) for x, array in zip(outputs, arrays, strict=True)]
        return replace(node, outputs=tuple(outputs))

    def zeros(self, tensor_type: TensorType) -> Array:
        """Return an array of real zeros, which for a quantised type hold its zero point."""
        self._spend([tensor_type])
        return np.full(tensor_type.shape, tensor_type.zero_point, tensor_type.dtype)

    def _spend(self, types: Sequence[TensorType]) -> None:
        self._bytes += sum(tensor_type.nbytes for tensor_type in types)
        if self._bytes > MAX_FOLDED_BYTES:
            raise ShapeError(f"the model's computed constants pass the limit of {MAX_FOLDED_BYTES >> 20} MiB")
