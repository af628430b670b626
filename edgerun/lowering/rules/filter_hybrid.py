"""Dynamic-range filters: the input is rounded to bytes at run time, and an 8-bit layer does the work."""

from dataclasses import replace

import numpy as np

from edgerun.graph import FLOAT32, INT8, INT32, MAX_TENSOR_BYTES, Array, Blocks, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.rules.filter_geometry import Geometry
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.ops import Unsupported
from edgerun.ops.fixed_point import INT32_MAX
from edgerun.ops.hybrid import Dynamic
from edgerun.ops.weighted import Weighted, weight_scales, weight_steps
from edgerun.ops.window import Slide

_ALMOST_HALF = 0.5 - 2**-25  # Adding 0.5 itself would carry the float just below a tie over it.
_MAX_BORDER = 1 << 22  # The most bytes of padding that are written out along one axis.


def hybrid_filter(
    builder: Builder, op: Weighted, out: TensorType, x: Tensor, weights: Tensor, bias: Array, geometry: Geometry
) -> Tensor:
    """Add layers that find the input's range, round the input to bytes, filter those and scale the sums."""
    factors = geometry.arrange(weight_steps(x, weights))
    if geometry.channel_sums(np.abs(factors)).max() * 255 > INT32_MAX:
        raise Unsupported("its sums could overflow 32 bits")
    below, above = _reach(builder, op, geometry.x)

    sums = expr.result(INT32)
    if op.dynamic(x, weights) is Dynamic.SYMMETRIC:
        quantized, scale = _quantize_symmetrically(builder, geometry.x, below, above)
        geometry = replace(geometry, x=quantized)
    else:
        quantized, scale, zero_point = _quantize_asymmetrically(builder, geometry.x, below, above)
        geometry = _with_border(builder, replace(geometry, x=quantized), zero_point)
        sums -= zero_point * expr.load_constant(geometry.channel_sums(factors), INT32)

    scales = expr.load_constant(geometry.per_channel(weight_scales(weights)))
    real = sums.cast(FLOAT32) * (scale * scales) + expr.load_constant(bias)
    value = builder.rounded(real, out, op.fused_activation_function)
    return geometry.layer(builder, value, factors, zero_point=builder.zero_point(TensorType((), INT8)))


def block_filter(
    builder: Builder, op: Weighted, out: TensorType, weights: Blocks, bias: Array, geometry: Geometry
) -> Tensor:
    """Add the layers of a product with block-quantised weights.

    Integer sums cannot cross from one block's scale to the next. So the weights are widened to float32, and the input
    is rounded to bytes as for any hybrid operator, and then turned back into floats.
    """
    if weights.values.size * FLOAT32.itemsize > MAX_TENSOR_BYTES:
        raise Unsupported(f"its weights would pass the limit of {MAX_TENSOR_BYTES >> 20} MiB as float32")
    below, above = _reach(builder, op, geometry.x)
    quantized, scale, zero_point = _quantize_asymmetrically(builder, geometry.x, below, above)
    zero_point += builder.zero_point(TensorType((), INT8))
    steps = (expr.load(quantized).cast(INT32) - zero_point).cast(FLOAT32)
    geometry = replace(geometry, x=builder.map(steps * scale, quantized.shape))
    value = builder.rounded(expr.result(FLOAT32), out, op.fused_activation_function)
    return geometry.layer(builder, value, geometry.arrange(weights.real(slice(None))), bias)


def _reach(builder: Builder, op: Weighted, x: Tensor) -> tuple[Expr, Expr]:
    """Return how far the range of each group of inputs reaches below zero, and above it."""
    axes = op.dynamic_axes(x)
    low = expr.load(reduce_axes(builder, x, axes, "min"))
    high = expr.load(reduce_axes(builder, x, axes, "max"))
    return (-low).apply("max", 0), high.apply("max", 0)


def _quantize_symmetrically(builder: Builder, x: Tensor, below: Expr, above: Expr) -> tuple[Tensor, Expr]:
    """Return the input as bytes, and their scale."""
    magnitude = below.apply("max", above)
    magnitude = _once_per_group(builder, magnitude.equals(0).select(magnitude.like(127), magnitude))
    scale = _once_per_group(builder, magnitude / 127)
    inverse_scale = _once_per_group(builder, magnitude.like(127) / magnitude)
    steps = (expr.load(x) * inverse_scale).clamp(-127, 127)
    return _to_bytes(builder, _round_half_away(steps), x), scale


def _quantize_asymmetrically(builder: Builder, x: Tensor, below: Expr, above: Expr) -> tuple[Tensor, Expr, Expr]:
    """Return the input as bytes, their scale and their zero point."""
    scale = _once_per_group(builder, _asymmetric_scale(below, above))
    zero_point = _once_per_group(builder, _asymmetric_zero_point(below, above))
    inverse_scale = _once_per_group(builder, scale.like(1) / scale)
    # The first clamp keeps the product from fusing with the sum that rounds it, which could move a tie.
    steps = _round_half_away((expr.load(x) * inverse_scale).clamp(-256, 256))
    return _to_bytes(builder, (steps + zero_point).clamp(-128, 127), x), scale, zero_point


def _once_per_group(builder: Builder, value: Expr) -> Expr:
    """Store a value once for its group of inputs, so that it is not computed again for each of them."""
    return expr.load(builder.map(value))


def _to_bytes(builder: Builder, steps: Expr, like: Tensor) -> Tensor:
    return builder.from_raw(steps.cast(INT8), like.shape)


def _round_half_away(x: Expr) -> Expr:
    return (x + (x < 0).select(x.like(-_ALMOST_HALF), _ALMOST_HALF)).cast(INT32)


def _asymmetric_scale(below: Expr, above: Expr) -> Expr:
    """Compute (below + above) / 255, rounded correctly even on a device whose division is not."""
    span = below + above
    rough = span / 255
    remainder = span - rough * 256 + rough  # Every step of this is exact.
    return span.equals(0).select(span.like(1), rough + remainder / 255)


def _asymmetric_zero_point(below: Expr, above: Expr) -> Expr:
    """Measure the zero point from the middle, so that a range which is even about zero is an exact tie here too."""
    span = below + above
    return _round_half_away(span.equals(0).select(span.like(0), (below - above) / span * 127.5 - 0.5))


def _with_border(builder: Builder, geometry: Geometry, zero_point: Expr) -> Geometry:
    """Write the padding out, since the value that stands for zero is not known until run time."""
    x = geometry.x
    for axis, slide in ((2, geometry.columns), (1, geometry.rows)):
        if not slide.padded:
            continue
        if x.type.size // slide.size * (slide.before + slide.after) > _MAX_BORDER:
            raise Unsupported("its padding is too large to write out")
        pieces = [x]
        if slide.before:
            pieces.insert(0, _border(builder, x, axis, slide.before, zero_point))
        if slide.after:
            pieces.append(_border(builder, x, axis, slide.after, zero_point))
        x = builder.concatenate(pieces, axis)
    return replace(geometry, x=x, rows=_over_border(geometry.rows), columns=_over_border(geometry.columns))


def _border(builder: Builder, x: Tensor, axis: int, width: int, zero_point: Expr) -> Tensor:
    return builder.from_raw(zero_point.cast(INT8), (*x.shape[:axis], width, *x.shape[axis + 1 :]))


def _over_border(slide: Slide) -> Slide:
    """Return the same path, over an input that includes its padding."""
    return replace(slide, size=slide.before + slide.size + slide.after, before=0)
