"""Transposed convolutions.

Outputs that lie a stride apart use the same taps, so each phase of the stride is an ordinary convolution of the input.
One layer computes all the phases as extra channels, and a view interleaves them.
"""

import numpy as np

from edgerun.graph import Array, Tensor, TensorType
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Conv
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filter_geometry import Geometry
from edgerun.lowering.rules.filters import apply_filter
from edgerun.ops import Unsupported
from edgerun.ops.transposed import Transposed
from edgerun.ops.window import Slide

_MAX_GROWTH = 16  # Of the weights, which are filled up with zeros to a whole number of strides.


@rule("TRANSPOSE_CONV")
def transpose_conv(
    b: Builder, op: Transposed, out: TensorType, _: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None = None
) -> Tensor:
    return by_phases(b, op, out, x, weights, bias)


@rule("Convolution2DTransposeBias")
def by_phases(
    b: Builder, op: Transposed, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    down, across = op.slides(out, weights)
    rows, columns = _gathering(down), _gathering(across)
    height, width = rows.taps * down.stride, columns.taps * across.stride
    if height * width > _MAX_GROWTH * down.taps * across.taps:
        raise Unsupported("its strides are much longer than its window")
    batch, channels, depth = out.shape[0], out.shape[3], x.shape[3]

    def arrange(w: Array) -> Array:
        w = np.pad(w, ((0, 0), (0, height - down.taps), (0, width - across.taps), (0, 0)))
        w = w.reshape(channels, rows.taps, down.stride, columns.taps, across.stride, depth)[:, ::-1, :, ::-1]
        return w.transpose(2, 4, 0, 1, 3, 5).reshape(-1, rows.taps, columns.taps, depth)

    shape = batch, rows.count, columns.count, down.stride * across.stride * channels
    phases = apply_filter(b, op, out, x, weights, bias, Geometry(Conv, b.stored(x), shape, rows, columns, arrange))
    whole = b.view(
        phases,
        lambda a: a.reshape(*shape[:3], down.stride, -1).swapaxes(2, 3),
        (batch, rows.count * down.stride, columns.count * across.stride, channels),
    )
    top, left = down.before % down.stride, across.before % across.stride
    return b.view(whole, lambda a: a[:, top : top + down.size, left : left + across.size])


def _gathering(scatter: Slide) -> Slide:
    """The window over the input whose every position gives one stride's worth of outputs."""
    taps, skipped = -(-scatter.taps // scatter.stride), scatter.before // scatter.stride
    count = -(-(scatter.before + scatter.size) // scatter.stride) - skipped
    return Slide(scatter.count, taps, 1, 1, taps - 1 - skipped, count)
