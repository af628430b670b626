"""What each value of a model's output is, as far as the operator that produced it tells.

Shapes alone can mislead: an SSD's scores and classes have the same one, and a pose model's has that of a detector.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum

import numpy as np

from edgerun.graph import FLOAT32, Array, Graph, Node, Tensor, TensorType
from edgerun.ops import Operator
from edgerun.ops.base import Activation, evaluate
from edgerun.ops.joining import Concatenation, Pack
from edgerun.ops.layout import Rearrangement
from edgerun.ops.shape import Reshaping


class Origin(IntEnum):
    """The kind of operator that a value of an output last came through."""

    UNKNOWN = 0
    PROBABILITY = 1  # From a sigmoid or a softmax, or a detection's score.
    WHOLE_NUMBER = 2  # Such as a class number or a count.
    LAYER = 3  # Straight from a convolution or a dense layer, with nothing applied.
    LOGIT = 4  # From such a layer, by way of operators that do not make it a probability.
    CONSTANT = 5


_LAYERS = (
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "Convolution2DTransposeBias"),
    *("FULLY_CONNECTED", "BATCH_MATMUL"),
)
# For each of the operator's outputs.
_PRODUCERS = {
    "LOGISTIC": (Origin.PROBABILITY,),
    "SOFTMAX": (Origin.PROBABILITY,),
    "LOG_SOFTMAX": (Origin.LOGIT,),
    "ARG_MAX": (Origin.WHOLE_NUMBER,),
    "ARG_MIN": (Origin.WHOLE_NUMBER,),
    **dict.fromkeys(_LAYERS, (Origin.LAYER,)),
    "TFLite_Detection_PostProcess": (Origin.UNKNOWN, Origin.WHOLE_NUMBER, Origin.PROBABILITY, Origin.WHOLE_NUMBER),
}
_CONVERSIONS = ("CAST", "DEQUANTIZE", "QUANTIZE")
# These choose among their first input's values, but which they choose is known only at run time.
_SELECTIONS = ("GATHER", "GATHER_ND", "REDUCE_MAX", "TOPK_V2")
# Of these, probabilities give probabilities and logits give logits...
_AVERAGES = ("MEAN", "AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
_UNBOUNDED = ("ADD", "SUB", "MUL", "DIV", "SUM", "RELU")  # ...and of these, only the second holds.

# For each tensor, a number for each of its elements.
_Marks = Mapping[Tensor, Array]


class Ancestry:
    """What the graph tells of each element of one output. Each method returns an array of the output's shape."""

    def __init__(self, graph: Graph[Operator], output: Tensor) -> None:
        self._graph = graph
        self._output = output

    def origins(self) -> Array:
        """Return each element's `Origin`."""
        writers = {y: node for node in self._graph.nodes for y in node.outputs}

        def by_writer(x: Tensor) -> float:
            node = writers.get(x)
            if node is not None and not _is_clamped(node):
                for y, origin in zip(node.outputs, _PRODUCERS.get(node.op.name, ()), strict=False):
                    if y is x:
                        return origin
            if x.dtype.kind in "iu" and x.dtype.itemsize >= 4:
                return Origin.WHOLE_NUMBER
            return Origin.UNKNOWN if x.data is None else Origin.CONSTANT

        return self._trace((*_SELECTIONS, *_AVERAGES, *_UNBOUNDED), _origins_after, by_writer)

    def producers(self) -> Array:
        """Return a number that is the same for the elements that one layer computes, before any sigmoid."""
        return self.numbered_producers()[0]

    def numbered_producers(self) -> tuple[Array, list[Tensor]]:
        """Return the numbers of `producers`, and the tensor that each number stands for."""
        numbers: dict[Tensor, int] = {}

        def numbered(x: Tensor) -> float:
            return numbers.setdefault(x, len(numbers))

        marks = self._trace(("LOGISTIC",), lambda node, marks: [marks[x] for x in _data_inputs(node)], numbered)
        return marks, list(numbers)

    def steps(self) -> Array:
        """Return the step of the coarsest quantisation that each element has been through since it was computed."""
        return self._trace((), lambda node, marks: [], _step_of, combine=np.maximum)

    def _trace(
        self,
        followed: tuple[str, ...],
        rule: Callable[[Node[Operator], _Marks], list[Array]],
        own_mark: Callable[[Tensor], float],
        combine: Callable[[Array, float], Array] = lambda inherited, own: inherited,
    ) -> Array:
        """Mark each element of the output.

        Marks are put through the operators that only move or convert data, so no such operator needs a rule here.
        `rule` gives the marks after an operator in `followed`. Any other tensor is filled with its `own_mark`.
        """
        needed = {self._output}
        path = []
        for node in reversed(self._graph.nodes):
            is_followed = _moves_data(node) or node.op.name in (*_CONVERSIONS, *followed)
            if is_followed and not needed.isdisjoint(node.outputs):
                path.append(node)
                needed.update(_data_inputs(node))

        marks = {x: _filled(x, own_mark(x)) for x in needed}
        for node in reversed(path):
            if _moves_data(node):
                found = _moved(node, marks)
            elif node.op.name in _CONVERSIONS:
                found = [marks[x] for x in _data_inputs(node)]
            else:
                found = rule(node, marks)
            marks.update((y, combine(mark, own_mark(y))) for y, mark in zip(node.outputs, found, strict=False))
        return marks[self._output]


def _moves_data(node: Node[Operator]) -> bool:
    if isinstance(node.op, Rearrangement):
        return node.op.has_fixed_views(node.inputs)
    return isinstance(node.op, Reshaping | Concatenation | Pack)


def _data_inputs(node: Node[Operator]) -> list[Tensor]:
    """Return the inputs whose values reach the node's outputs, as opposed to its shapes, axes and indices."""
    if isinstance(node.op, Concatenation | Pack) or node.op.name in ("ADD", "SUB", "MUL", "DIV"):
        return [x for x in node.inputs if x is not None]
    return [x for x in [node.inputs[node.op.data_input]] if x is not None]


def _moved(node: Node[Operator], marks: _Marks) -> list[Array]:
    stand_ins = {x: Tensor(x.name, TensorType(x.shape, FLOAT32), marks[x]) for x in _data_inputs(node)}
    inputs = [x and stand_ins.get(x, x) for x in node.inputs]
    return evaluate(node.op, inputs, [TensorType(y.shape, FLOAT32) for y in node.outputs])


def _origins_after(node: Node[Operator], marks: _Marks) -> list[Array]:
    """Return the origins of the outputs of an operator that selects, averages or scales."""
    kinds = {Origin(int(kind)) for x in _data_inputs(node) for kind in np.unique(marks[x])} - {Origin.CONSTANT}
    name = node.op.name
    if name in _SELECTIONS and len(kinds) == 1:
        origin = kinds.pop()
    elif name in _AVERAGES and kinds == {Origin.PROBABILITY}:
        origin = Origin.PROBABILITY
    elif kinds and kinds <= {Origin.LAYER, Origin.LOGIT} and not _is_clamped(node):
        origin = Origin.LOGIT
    else:
        return []
    return [_filled(node.outputs[0], origin)]


def _is_clamped(node: Node[Operator]) -> bool:
    """Whether it ends in an activation with an upper bound, as the first half of a hard sigmoid does."""
    return getattr(node.op, "activation", Activation.NONE) not in (Activation.NONE, Activation.RELU)


def _step_of(x: Tensor) -> float:
    return max(x.type.quant.scales) if x.type.quant else 0


def _filled(x: Tensor, mark: float) -> Array:
    return np.broadcast_to(np.float32(mark), x.shape)
