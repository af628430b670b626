"""Computing a swish in float16, on cores that can, where its result is about to be rounded to int8.

That halves its instructions, which are a fifth of a quantised YOLO's on a Cortex-A76. float16 has three more bits than
the result keeps, so the result moves by at most one step.
"""

from dataclasses import replace

import numpy as np

from edgerun.codegen.shifted_floats import SHIFT
from edgerun.graph import FLOAT16, FLOAT32
from edgerun.lowering import expr
from edgerun.lowering.expr import Expr
from edgerun.lowering.layers import Filter, Layer, Lowered
from edgerun.ops.quick_swish import REACH

_ARITHMETIC = ("abs", "min", "max", "add", "sub", "mul")
_HALF = np.finfo(FLOAT16)


def use_half_activations(graph: Lowered) -> Lowered:
    """Rewrite the fused formula of each integer filter that ends in `QuickSwish`, perhaps a residual sum, and int8."""
    return replace(graph, layers=tuple(map(_rewritten, graph.layers)))


def _rewritten(layer: Layer) -> Layer:
    if not isinstance(layer, Filter) or layer.value.kind != "quantize" or layer.value.dtype.itemsize != 1:
        return layer
    if not any(node.kind == "number" and node.detail == REACH for node in layer.value.walk()):
        return layer
    halves: dict[Expr, Expr | None] = {}
    for node in layer.value.walk():
        halves[node] = _in_half(node, [halves[arg] for arg in node.args])
    steps = halves[layer.value.args[0]]
    return layer if steps is None else replace(layer, value=replace(layer.value, args=(steps,)))


def _in_half(node: Expr, arguments: list[Expr | None]) -> Expr | None:
    """Return the node in float16, given its arguments in that. None stands for what cannot be."""
    if node.dtype != FLOAT32:
        return None
    if node.kind == "within":  # The scaled sums, which need float32 until here.
        return _in_one_instruction(node).cast(FLOAT16) if node.detail <= _HALF.max else None
    if node.kind == "centered":
        return replace(node, dtype=FLOAT16) if node.args[0].dtype.itemsize == 1 else None
    if node.kind == "number":
        return expr.number(node.detail, FLOAT16) if _are_normal(node.detail) else None
    if node.kind == "load":
        values = node.detail.data
        return expr.load_constant(values, FLOAT16) if values is not None and _are_normal(values) else None
    if node.kind in _ARITHMETIC and None not in arguments:
        return Expr(node.kind, FLOAT16, tuple(filter(None, arguments)))
    return None


def _in_one_instruction(scaled: Expr) -> Expr:
    """Convert shifted sums to float and scale them by one multiply-add, as shifted * factor - shift * factor.

    The second product must be exact, so the factor gives up its last two bits.
    """
    leaves = {node.kind: node for node in scaled.walk()}
    if [node.kind for node in scaled.walk()] != ["result", "unshift", "within", "cast", "load", "mul", "within"]:
        return scaled
    factors = (leaves["load"].detail.array.view(np.int32) & ~3).view(FLOAT32)
    offsets = expr.load_constant(factors * np.float32(-SHIFT)).apply("unshared")
    return leaves["result"].apply("float_bits", dtype=FLOAT32).apply("fma", expr.load_constant(factors), offsets)


def _are_normal(values: float) -> bool:
    magnitudes = np.abs(values)
    return bool(np.all((magnitudes == 0) | ((magnitudes >= _HALF.smallest_normal) & (magnitudes <= _HALF.max))))
