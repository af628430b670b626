"""Running sums."""

import math
from functools import reduce

from edgerun.graph import Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.layers import Scan
from edgerun.lowering.lower import rule
from edgerun.ops.reduction import Cumsum, single_axis

_LEAST_COLUMNS = 16  # With so many sums side by side, one pass fills the vectors.
_TERMS_PER_PASS = 4  # Each pass makes the sums reach this many times as far.


@rule("CUMSUM")
def cumsum(builder: Builder, op: Cumsum, out: TensorType, x: Tensor, axis: Tensor) -> Tensor:
    """Unless many sums lie side by side, add shifted copies of the sums so far, in a few passes."""
    along = single_axis(x, axis)
    length = x.shape[along]

    def shifted(sums: Tensor, distances: range) -> list[Tensor]:
        most = distances[-1]
        widths = [(0, 0)] * x.rank
        widths[along] = (0, most) if op.reverse else (most, 0)
        starts = [distance if op.reverse else most - distance for distance in distances]
        cuts = [(*[slice(None)] * along, slice(start, start + length)) for start in starts]
        return builder.views(
            builder.pad(sums, widths, 0), lambda array: [array[cut] for cut in cuts], [None] * len(cuts)
        )

    [sums] = shifted(builder.stored(x), range(1, 2)) if op.exclusive else [builder.stored(x)]
    inner = math.prod(x.shape[along + 1 :])
    if inner >= _LEAST_COLUMNS and not op.reverse:
        columns = builder.reshape(sums, (x.type.size // length // inner, length, inner))
        return builder.compute(Scan, columns.shape, expr.result(x.dtype), columns)
    reach = 1
    while reach < length:
        terms = shifted(sums, range(0, min(_TERMS_PER_PASS * reach, length), reach))
        sums = builder.map(reduce(Expr.__add__, map(expr.load, terms)), x.shape)
        reach *= _TERMS_PER_PASS
    return sums
