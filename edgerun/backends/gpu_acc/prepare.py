"""Rewrites that give a GPU enough work items."""

import math
from dataclasses import replace

from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Lowered, Reduce

# A reduction is split if it is both long and has few outputs. The limits are estimates, never measured on a GPU.
_LONG_REDUCTION_VALUES = 256
_ENOUGH_OUTPUTS = 4096


def split_reductions(graph: Lowered) -> Lowered:
    """Turn each long reduction with few outputs into two short ones, of which the first has many outputs."""
    builder = Builder()
    for layer in graph.layers:
        builder.origin = layer.origin
        if isinstance(layer, Reduce):
            layer = _split_if_long(builder, layer)
        builder.layers.append(layer)
    return replace(graph, layers=tuple(builder.layers))


def _split_if_long(builder: Builder, layer: Reduce) -> Reduce:
    """Add a layer that reduces equal pieces of the axis, and return the one that reduces their results."""
    outer, count, inner = layer.x.shape
    if count < _LONG_REDUCTION_VALUES or layer.output.type.size >= _ENOUGH_OUTPUTS:
        return layer
    pieces = max(divisor for divisor in range(1, math.isqrt(count) + 1) if count % divisor == 0)
    if pieces == 1:
        return layer
    in_pieces = builder.reshape(layer.x, (outer * pieces, count // pieces, inner))
    partial = builder.compute(Reduce, (outer, pieces, inner), expr.result(layer.result_dtype), in_pieces, layer.kind)
    return replace(layer, x=partial)
