"""One node's output types, and its values too where they are known at load."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgerun.graph import MAX_RANK, MAX_TENSOR_BYTES, Array, Node, Tensor, TensorType
from edgerun.ops import Operator, ShapeError, evaluate, infer_types

MAX_FOLDED_BYTES = 1 << 30


def checked_tensor(name: str, found: TensorType, data: Array | None = None) -> Tensor:
    """A tensor whose shape was computed, held to the rules that the reader applies to declared ones."""
    shape, quant = found.shape, found.quant
    if len(shape) > MAX_RANK or min(shape, default=0) < 0:
        raise ShapeError(f"tensor {name!r} would have the impossible shape {list(shape)}")
    if math.prod(max(n, 1) for n in shape) * found.dtype.itemsize > MAX_TENSOR_BYTES:
        raise ShapeError(f"tensor {name!r} would be {found}, past the limit of {MAX_TENSOR_BYTES >> 20} MiB")
    if quant is not None and quant.per_channel and shape[quant.axis : quant.axis + 1] != (len(quant.scales),):
        raise ShapeError(f"tensor {name!r} would be {found}, with {len(quant.scales)} scales along axis {quant.axis}")
    return Tensor(name, found, data)


class Folder:
    """Computes constants, within one budget of memory for the whole model."""

    def __init__(self) -> None:
        self._bytes = 0

    def resolve(self, node: Node[Operator]) -> Node[Operator]:
        """Given a node with resolved inputs and declared outputs, the node with its true outputs."""
        try:
            types = infer_types(node.op, node.inputs, [x.type for x in node.outputs])
        except ShapeError as error:
            raise ShapeError(f"{error} (inputs: {', '.join(repr(x) for x in node.inputs[:4] if x)})") from None
        outputs = [checked_tensor(x.name, found) for x, found in zip(node.outputs, types, strict=True)]
        if not any(found.size for found in types):
            outputs = [replace(x, data=self.zeros(x.type)) for x in outputs]
        elif node.op.shape_only or not node.sources:
            self._spend(types)
            arrays = evaluate(node.op, node.inputs, types)
            outputs = [replace(x, data=np.asarray(a, order="C")) for x, a in zip(outputs, arrays, strict=True)]
        return replace(node, outputs=tuple(outputs))

    def zeros(self, found: TensorType) -> Array:
        """Real zeros."""
        self._spend([found])
        return np.full(found.shape, found.zero_point, found.dtype)

    def _spend(self, types: Sequence[TensorType]) -> None:
        self._bytes += sum(found.nbytes for found in types)
        if self._bytes > MAX_FOLDED_BYTES:
            raise ShapeError(f"the model's computed constants pass the limit of {MAX_FOLDED_BYTES >> 20} MiB")
