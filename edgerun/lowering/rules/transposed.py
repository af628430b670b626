"""Transposed convolutions.

Outputs that lie a stride apart use the same taps, so each phase of the stride is an ordinary convolution of the input.
One layer computes all the phases as extra channels, and a view interleaves them.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from edgerun.graph import Array, Tensor, TensorType
from edgerun.integers import ceil_div
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Conv
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filter_geometry import Geometry, grouped
from edgerun.lowering.rules.filters import apply_filter
from edgerun.ops import Unsupported
from edgerun.ops.transposed import Transposed
from edgerun.ops.window import Slide

_MAX_GROWTH = 16  # Filling the weights up with zeros to a whole number of strides may make them this many times larger.


@rule("TRANSPOSE_CONV")
def transpose_conv(
    builder: Builder, op: Transposed, out: TensorType, _: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None = None
) -> Tensor:
    return by_phases(builder, op, out, x, weights, bias)


@rule("Convolution2DTransposeBias")
def by_phases(
    builder: Builder, op: Transposed, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    down, across = op.slides(out, weights)
    rows = _gathering(down)
    columns = _gathering(across)
    height = rows.taps * down.stride
    width = columns.taps * across.stride
    if height * width > _MAX_GROWTH * down.taps * across.taps:
        raise Unsupported("its strides are much longer than its window")
    batch, _, _, channels = out.shape
    depth = weights.shape[3]

    def arrange(original: Array) -> Array:
        """Make a filter for each phase and channel, from the taps that lie a stride apart, in reverse order."""
        padded = np.pad(original, ((0, 0), (0, height - down.taps), (0, width - across.taps), (0, 0)))
        by_phase = padded.reshape(channels, rows.taps, down.stride, columns.taps, across.stride, depth)
        reversed_taps = by_phase[:, ::-1, :, ::-1]
        return reversed_taps.transpose(2, 4, 0, 1, 3, 5).reshape(-1, rows.taps, columns.taps, depth)

    shape = batch, rows.count, columns.count, down.stride * across.stride * channels
    if depth == x.shape[3]:
        geometries = [Geometry(Conv, builder.stored(x), shape, rows, columns, arrange)]
    else:  # A group's outputs must be neighbours, so each phase needs a layer of its own.
        geometries = [
            grouped(builder, x, (*shape[:3], channels), rows, columns, depth, partial(_part, arrange, first, channels))
            for first in range(0, shape[3], channels)
        ]
    phases = builder.concatenate([apply_filter(builder, op, out, x, weights, bias, one) for one in geometries], 3)
    whole = builder.view(
        phases,
        lambda array: array.reshape(*shape[:3], down.stride, -1).swapaxes(2, 3),
        (batch, rows.count * down.stride, columns.count * across.stride, channels),
    )
    top = down.before % down.stride
    left = across.before % across.stride
    return builder.view(whole, lambda array: array[:, top : top + down.size, left : left + across.size])


def _part(arrange: Callable[[Array], Array], first: int, count: int, weights: Array) -> Array:
    return arrange(weights)[first : first + count]


def _gathering(scatter: Slide) -> Slide:
    """Return the window over the input whose every position gives one stride's worth of outputs."""
    taps = ceil_div(scatter.taps, scatter.stride)
    skipped = scatter.before // scatter.stride  # These positions would give only padding.
    count = ceil_div(scatter.before + scatter.size, scatter.stride) - skipped
    return Slide(size=scatter.count, taps=taps, stride=1, dilation=1, before=taps - 1 - skipped, count=count)
