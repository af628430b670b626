"""Choosing where arithmetic must be exact to the last bit, and where it may take a faster form.

Multiplying by a reciprocal is several times as fast as dividing, but its result may differ in the last bit:
41 * (1 / 41) is just below 1. An operator such as Floor turns that bit into a whole step. So a division stays one if
its result can reach such an operator or an output. The exception is a result that first passes through an operator
whose last bits differ between runtimes anyway, such as a convolution. No model can rely on those bits.

Quantising is a division by the scale and then a rounding, so the same question arises for it. It also arises for a
product, which a backend would otherwise fuse with the next sum and round only once.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from edgerun.formats.onnx.builder import constant
from edgerun.graph import FLOAT32, Graph, Node, Tensor
from edgerun.ops import Operator
from edgerun.ops.activations import Gelu, Logistic, Tanh
from edgerun.ops.arithmetic import Div, Mul
from edgerun.ops.conversion import Dequantize
from edgerun.ops.normalization import LogSoftmax, Softmax
from edgerun.ops.onnx_only import Erf, QuantizeToEven, UnfusedMul
from edgerun.ops.weighted import Weighted

# Each runtime has its own approximation of these. Exp and Log are not listed, since models do round their results.
_APPROXIMATED = (Erf, Gelu, Logistic, LogSoftmax, Softmax, Tanh)
_LARGEST_RECIPROCAL = 1e30  # Well inside float32, so that neither a reciprocal nor its divisor is flushed to zero.


def choose_exactness(graph: Graph[Operator]) -> Graph[Operator]:
    """Return the graph with each division, product and quantisation in the fastest form that is safe for it."""
    # The caller may round an output, and QuantizeToEven rounds its input.
    quantized = [x for node in graph.nodes if isinstance(node.op, QuantizeToEven) for x in node.sources]
    rounded = _exact_sources(graph, [x for node in graph.nodes if _is_discontinuous(node) for x in node.sources])
    needed_exactly = rounded | _exact_sources(graph, [*graph.outputs, *quantized])
    approximate = _approximate(graph)
    nodes = []
    for node in graph.nodes:
        if isinstance(node.op, Div):
            node = _multiplied(node, must_be_exact=node.outputs[0] in needed_exactly)
        elif isinstance(node.op, Mul) and node.outputs[0] in rounded and node.outputs[0].dtype == FLOAT32:
            node = replace(node, op=UnfusedMul())
        elif isinstance(node.op, QuantizeToEven) and approximate.isdisjoint(node.sources):
            node = replace(node, op=QuantizeToEven(must_divide=True))
        nodes.append(node)
    return replace(graph, nodes=tuple(nodes))


def _exact_sources(graph: Graph[Operator], ends: Iterable[Tensor]) -> set[Tensor]:
    """Return these tensors, and all that reach one of them through no approximate operator."""
    found = set(ends)
    for node in reversed(graph.nodes):
        if not found.isdisjoint(node.outputs) and not _is_approximate(node):
            found.update(node.sources)
    return found


def _approximate(graph: Graph[Operator]) -> set[Tensor]:
    """Return the tensors that are computed from an approximate operator's result, or from dequantised values."""
    found: set[Tensor] = set()
    for node in graph.nodes:
        if isinstance(node.op, Dequantize) or not found.isdisjoint(node.sources) or _is_approximate(node):
            found.update(node.outputs)
    return found


def _is_discontinuous(node: Node[Operator]) -> bool:
    """Return whether the node rounds, or gives plain integers or booleans, as casts, comparisons and ArgMax do."""
    rounds = node.op.name in ("CEIL", "FLOOR", "FLOOR_MOD", "ROUND")
    return rounds or any(x.dtype.kind != "f" and x.type.quant is None for x in node.outputs)


def _is_approximate(node: Node[Operator]) -> bool:
    """Return whether the last bits of the node's result differ between runtimes."""
    if not isinstance(node.op, Weighted):
        return isinstance(node.op, _APPROXIMATED)
    # Whole weights may just pick or add up values, which every runtime does exactly. Trained weights are not whole.
    weights = node.inputs[1]
    if weights is None or weights.data is None or weights.dtype != FLOAT32:
        return False
    return not np.array_equal(weights.data, np.rint(weights.data))


def _multiplied(division: Node[Operator], must_be_exact: bool) -> Node[Operator]:
    """Return a multiplication that can stand for the division, or else the division itself."""
    dividend, divisor = division.inputs
    if divisor is None or divisor.data is None or divisor.dtype != FLOAT32:
        return division
    magnitudes = np.abs(divisor.data)
    if not ((magnitudes > 1 / _LARGEST_RECIPROCAL) & (magnitudes < _LARGEST_RECIPROCAL)).all():
        return division
    mantissas, _ = np.frexp(magnitudes)
    is_power_of_two = (mantissas == 0.5).all()  # Its reciprocal is exact.
    if must_be_exact and not is_power_of_two:
        return division
    return replace(division, op=Mul(), inputs=(dividend, constant(1 / divisor.data)))
