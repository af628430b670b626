"""Dynamic-range filters: the input is rounded to bytes at run time, and an 8-bit layer does the work."""

from dataclasses import replace

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT32, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.rules.filter_geometry import Geometry
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.ops import Unsupported
from edgerun.ops.hybrid import Dynamic
from edgerun.ops.weighted import Weighted, weight_scales, weight_steps

_ALMOST_HALF = 0.5 - 2**-25  # Adding 0.5 itself would carry the float just below a tie over it.
_MAX_BORDER = 1 << 22  # Bytes.


def hybrid_filter(
    b: Builder, op: Weighted, out: TensorType, x: Tensor, weights: Tensor, bias: Array, at: Geometry
) -> Tensor:
    factors = at.arrange(weight_steps(x, weights))
    if at.channel_sums(np.abs(factors)).max() * 255 >= 2**31:
        raise Unsupported("its sums could overflow 32 bits")
    low, high = (expr.load(reduce_axes(b, at.x, op.dynamic_axes(at.x), kind)) for kind in ("min", "max"))
    below, above, values = (-low).apply("max", 0), high.apply("max", 0), expr.load(at.x)
    sums = expr.result(INT32)
    if op.dynamic(x, weights) is Dynamic.SYMMETRIC:
        reach = below.apply("max", above)
        reach = _stored(b, reach.equals(0).select(reach.like(127), reach))
        scale = _stored(b, reach / 127)
        steps = (values * _stored(b, reach.like(127) / reach)).clamp(-127, 127)
        at = replace(at, x=_to_bytes(b, _round_half_away(steps), at.x))
    else:
        scale = _stored(b, _asymmetric_scale(below, above))
        zero_point = _stored(b, _asymmetric_zero_point(below, above))
        # The first clamp keeps the product and the sum from fusing, which would round them differently.
        steps = (values * _stored(b, scale.like(1) / scale)).clamp(-256, 256) + zero_point.cast(FLOAT32)
        at = _with_border(b, replace(at, x=_to_bytes(b, _round_half_away(steps.clamp(-128, 127)), at.x)), zero_point)
        sums -= zero_point * expr.load(expr.constant(at.channel_sums(factors).astype(np.int32)))
    scales, offsets = (expr.load(expr.constant(a)) for a in (at.per_channel(weight_scales(weights)), bias))
    value = b.rounded(sums.cast(FLOAT32) * (scale * scales) + offsets, out, op.fused_activation_function)
    return at.layer(b, value, factors, zero_point=b.zero_point(TensorType((), INT8)))


def _stored(b: Builder, value: Expr) -> Expr:
    """Computed once for its group of inputs, not again for each of them."""
    return expr.load(b.map(value))


def _to_bytes(b: Builder, steps: Expr, like: Tensor) -> Tensor:
    return b.from_raw(steps.cast(INT8), like.shape)


def _round_half_away(x: Expr) -> Expr:
    return (x + (x < 0).select(x.like(-_ALMOST_HALF), _ALMOST_HALF)).cast(INT32)


def _asymmetric_scale(below: Expr, above: Expr) -> Expr:
    """(below + above) / 255, rounded only once, as by the reference's double precision."""
    span = below + above
    lost = below.apply("min", above) - (span - below.apply("max", above))
    rough = span / 255
    remainder = span - rough * 256 + rough  # Every step of this is exact.
    return span.equals(0).select(span.like(1), rough + (remainder + lost) / 255)


def _asymmetric_zero_point(below: Expr, above: Expr) -> Expr:
    """Measured from the middle, so that a range which is even about zero is an exact tie here too."""
    span = below + above
    return _round_half_away(span.equals(0).select(span.like(0), (below - above) / span * 127.5 - 0.5))


def _with_border(b: Builder, at: Geometry, zero_point: Expr) -> Geometry:
    """Write the padding out, since the value that stands for zero is not known until run time."""
    x, rows, columns = at.x, at.rows, at.columns
    for axis, slide in ((2, columns), (1, rows)):
        if not slide.padded:
            continue
        if x.type.size // slide.size * (slide.before + slide.after) > _MAX_BORDER:
            raise Unsupported("its padding is too large to write out")
        before, after = (
            [b.from_raw(zero_point.cast(INT8), (*x.shape[:axis], n, *x.shape[axis + 1 :]))] if n else []
            for n in (slide.before, slide.after)
        )
        x = b.concatenate([*before, x, *after], axis)
    rows, columns = (replace(s, size=s.before + s.size + s.after, before=0) for s in (rows, columns))
    return replace(at, x=x, rows=rows, columns=columns)
