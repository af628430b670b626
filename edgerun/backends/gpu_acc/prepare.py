"""Rewrites that give a GPU enough work items."""

import math
from dataclasses import replace

from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Lowered, Reduce

_LONG = 256  # Values that one work item would have to combine...
_FEW = 4096  # ...for fewer outputs than this.


def split_reductions(graph: Lowered) -> Lowered:
    """A long reduction with few outputs becomes two short ones, the first with many."""
    b = Builder()
    for layer in graph.layers:
        if isinstance(layer, Reduce) and layer.x.shape[1] >= _LONG and layer.output.type.size < _FEW:
            outer, count, inner = layer.x.shape
            pieces = next(n for n in range(math.isqrt(count), 0, -1) if count % n == 0)
            b.origin, flat = layer.origin, (outer * pieces, count // pieces, inner)
            if pieces > 1:
                fields = expr.result(layer.result_dtype), b.reshape(layer.x, flat), layer.kind
                layer = replace(layer, x=b.compute(Reduce, (outer, pieces, inner), *fields))
        b.layers.append(layer)
    return replace(graph, layers=tuple(b.layers))
