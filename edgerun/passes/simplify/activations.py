"""Rules for activations that an exporter has written out as several operators."""

import math
from collections.abc import Sequence

from edgerun.graph import FLOAT32, Node, Tensor
from edgerun.ops import Operator
from edgerun.ops.activations import Gelu
from edgerun.ops.base import Activation
from edgerun.passes.simplify.nodes import Nodes, Writers

_CONSTANT_TOLERANCE = 1e-6  # Relative. A float32 differs by less from the number that it stands for.


def gelu_of_erf(node: Node[Operator], writers: Writers) -> Nodes | None:
    """x * 0.5 * (erf(x / sqrt(2)) + 1) is GELU, in any order of its factors. As one node, it is much quicker."""
    for product, last in _both_ways(_operands(node, "MUL")):
        factors = [*_operands(writers.get(product), "MUL"), last]
        varying = _besides(0.5, factors)
        for x, one_plus_erf in _both_ways(varying):
            if _erf_argument(one_plus_erf, writers) is x and x.type == node.outputs[0].type:
                return [Node(Gelu(), (x,), node.outputs, node.index)]
    return None


def _erf_argument(one_plus_erf: Tensor, writers: Writers) -> Tensor | None:
    """Return x, if the tensor is erf(x / sqrt(2)) + 1."""
    for erf in _besides(1, _operands(writers.get(one_plus_erf), "ADD")):
        for scaled in _operands(writers.get(erf), "ERF"):
            scaling = writers.get(scaled)
            for x in _besides(math.sqrt(0.5), _operands(scaling, "MUL")):
                return x
            if (quotient := _operands(scaling, "DIV")) and _is_number(quotient[1], math.sqrt(2)):
                return quotient[0]
    return None


def _operands(node: Node[Operator] | None, name: str) -> list[Tensor]:
    """Return the node's inputs if it is this operator, on floats and with no activation, and else none."""
    if node is None or node.op.name != name or node.outputs[0].dtype != FLOAT32:
        return []
    is_plain = getattr(node.op, "fused_activation_function", Activation.NONE) is Activation.NONE
    return [x for x in node.inputs if x is not None] if is_plain else []


def _besides(number: float, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Return the other tensors if exactly one is this number, and else none."""
    others = [x for x in tensors if not _is_number(x, number)]
    return others if len(others) == len(tensors) - 1 else []


def _is_number(x: Tensor, number: float) -> bool:
    return x.data is not None and x.data.size == 1 and math.isclose(x.data.item(), number, rel_tol=_CONSTANT_TOLERANCE)


def _both_ways(pair: Sequence[Tensor]) -> list[Sequence[Tensor]]:
    return [pair, pair[::-1]] if len(pair) == 2 else []
