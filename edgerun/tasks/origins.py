"""What each value of a model's output is, as far as the operator that produced it tells.

Shapes alone can mislead: an SSD's scores and classes have the same one, and a pose model's has that of a detector.
"""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from edgerun.graph import FLOAT32, Array, Graph, Node, Tensor, TensorType
from edgerun.ops import Operator
from edgerun.ops.base import evaluate
from edgerun.ops.joining import Concatenation, Pack
from edgerun.ops.layout import Rearrangement
from edgerun.ops.shape import Reshaping


class Origin(IntEnum):
    UNKNOWN = 0
    PROBABILITY = 1  # From a sigmoid or a softmax, or a detection's score.
    WHOLE_NUMBER = 2  # Such as a class number or a count.
    LAYER = 3  # Straight from a convolution or a dense layer, with nothing applied.


# For each of the operator's outputs.
_PRODUCERS = {
    "LOGISTIC": (Origin.PROBABILITY,),
    "SOFTMAX": (Origin.PROBABILITY,),
    "ARG_MAX": (Origin.WHOLE_NUMBER,),
    "ARG_MIN": (Origin.WHOLE_NUMBER,),
    "CONV_2D": (Origin.LAYER,),
    "FULLY_CONNECTED": (Origin.LAYER,),
    "TFLite_Detection_PostProcess": (Origin.UNKNOWN, Origin.WHOLE_NUMBER, Origin.PROBABILITY, Origin.WHOLE_NUMBER),
}
_CONVERSIONS = ("CAST", "DEQUANTIZE", "QUANTIZE")
# These choose among their first input's values, but which they choose is known only at run time.
_SELECTIONS = ("GATHER", "GATHER_ND", "REDUCE_MAX", "TOPK_V2")


def trace_origins(graph: Graph[Operator], output: Tensor) -> Array:
    """Return an `Origin` for each element of the output.

    Tensors of origins are put through the operators that only move data, so that no such operator needs a rule here.
    """
    needed = {output}
    path = []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs):
            path.append(node)
            needed.update(_passed_through(node))
    origins: dict[Tensor, Array] = {}
    for node in reversed(path):
        origins.update(zip(node.outputs, _origins_after(node, origins), strict=True))
    return _look_up(output, origins)


def _moves_data(node: Node[Operator]) -> bool:
    if isinstance(node.op, Rearrangement):
        return node.op.has_fixed_views(node.inputs)
    return isinstance(node.op, Reshaping | Concatenation | Pack)


def _passed_through(node: Node[Operator]) -> list[Tensor]:
    """Return the inputs whose values reach the node's outputs unchanged."""
    if isinstance(node.op, Concatenation | Pack):
        return [x for x in node.inputs if x is not None]
    if _moves_data(node) or node.op.name in (*_CONVERSIONS, *_SELECTIONS):
        return [x for x in [node.inputs[node.op.data_input]] if x is not None]
    return []


def _origins_after(node: Node[Operator], origins: Mapping[Tensor, Array]) -> list[Array]:
    inherited = {x: _look_up(x, origins) for x in _passed_through(node)}
    if _moves_data(node):
        stand_ins = {x: Tensor(x.name, TensorType(x.shape, FLOAT32), found) for x, found in inherited.items()}
        inputs = [x and stand_ins.get(x, x) for x in node.inputs]
        return evaluate(node.op, inputs, [TensorType(y.shape, FLOAT32) for y in node.outputs])
    if node.op.name in _CONVERSIONS:
        return list(inherited.values())
    produced = list(_PRODUCERS.get(node.op.name, ()))
    if node.op.name in _SELECTIONS and len(kinds := np.unique(next(iter(inherited.values())))) == 1:
        produced = [Origin(int(kinds[0]))]
    return [_filled(y, produced[i]) if i < len(produced) else _look_up(y, {}) for i, y in enumerate(node.outputs)]


def _look_up(x: Tensor, origins: Mapping[Tensor, Array]) -> Array:
    if x in origins:
        return origins[x]
    is_integer = x.dtype.kind in "iu" and x.dtype.itemsize >= 4
    return _filled(x, Origin.WHOLE_NUMBER if is_integer else Origin.UNKNOWN)


def _filled(x: Tensor, origin: Origin) -> Array:
    return np.broadcast_to(np.float32(origin), x.shape)
