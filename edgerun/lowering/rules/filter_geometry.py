"""The part of a convolution or a matrix product that does not depend on its number format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgerun.graph import FLOAT32, INT32, Array, Shape, Tensor
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.layers import Conv, Depthwise, Filter
from edgerun.ops.window import Slide


@dataclass(frozen=True)
class Geometry:
    kind: type[Filter]
    x: Tensor  # The stored input, in the shape that the windows slide over.
    shape: Shape  # The shape of the layer's output.
    rows: Slide
    columns: Slide
    arrange: Callable[[Array], Array]  # Puts the file's weights into the order that the layer takes.

    def per_channel(self, values: Array) -> Array:
        """Return a value for each of the layer's channels, from one for all or one for each of the operator's."""
        return np.resize(values, self.shape[-1])

    def channel_sums(self, factors: Array) -> Array:
        """Sum arranged weights over everything but the output channel."""
        return factors.sum(axis=(1, 2, 3) if self.kind is Conv else (0, 1), dtype=np.int64)

    def layer(
        self, builder: Builder, value: Expr, factors: Array, bias: Array | None = None, zero_point: int = 0
    ) -> Tensor:
        """Add the layer, given weights that are already arranged."""
        dtype = FLOAT32 if self.x.dtype == FLOAT32 else INT32
        bias = np.zeros(self.shape[-1], dtype) if bias is None else bias.astype(dtype)
        return builder.compute(self.kind, self.shape, value, self.x, self.rows, self.columns, factors, bias, zero_point)


def unpadded_slide(size: int, taps: int) -> Slide:
    """Return the path of a window that moves one input at a time, and stays inside the input."""
    return Slide(size=size, taps=taps, stride=1, dilation=1, before=0, count=size - taps + 1)


def pointwise(x: Tensor, channels: int) -> Geometry:
    """Describe a product with weights of [channels, depth] along the last axis of `x`, which has at most four."""
    _, height, width, _ = (1,) * (4 - x.rank) + x.shape
    rows = unpadded_slide(height, taps=1)
    columns = unpadded_slide(width, taps=1)
    return Geometry(Conv, x, (*x.shape[:-1], channels), rows, columns, lambda weights: weights[:, None, None])


def grouped(
    builder: Builder,
    x: Tensor,
    shape: Shape,
    rows: Slide,
    columns: Slide,
    depth: int,
    arrange: Callable[[Array], Array],
) -> Geometry:
    """Describe a convolution of `x`, a tensor of the graph. `arrange` gives [outputs, rows, columns, `depth`]."""
    if depth > 1 or x.shape[3] == 1:
        return Geometry(Conv, builder.stored(x), shape, rows, columns, arrange)
    # Each channel is a group of its own. With several outputs for each, it is first repeated that many times.
    copies = (*x.shape, shape[3] // x.shape[3])
    repeated_shape = (*x.shape[:3], shape[3])
    source = builder.view(builder.stored(x), lambda array: np.broadcast_to(array[..., None], copies), repeated_shape)
    return Geometry(Depthwise, source, shape, rows, columns, lambda array: arrange(array)[..., 0].transpose(1, 2, 0))


def padded(builder: Builder, x: Tensor, slides: Sequence[Slide], fill: float) -> Tensor:
    """Write out the padding of windows that slide along the axes from the second on."""
    widths = [(0, 0), *((slide.before, slide.after) for slide in slides)]
    return builder.pad(x, widths + [(0, 0)] * (x.rank - len(widths)), fill)


def windows(array: Array, axis: int, slide: Slide) -> Array:
    """View an array whose padding is written out with each window's position at `axis`, and its taps as a last axis."""
    spans = sliding_window_view(array, (slide.taps - 1) * slide.dilation + 1, axis)
    positions = slice(0, slide.count * slide.stride, slide.stride)
    return spans[(slice(None),) * axis + (positions,)][..., :: slide.dilation]


def by_frames(builder: Builder, geometry: Geometry, fill: float) -> Geometry:
    """Describe the same convolution, of one group, with each row of its window as the channels of one pixel."""
    columns = geometry.columns
    batch, height, _, channels = geometry.x.shape
    source = padded(builder, geometry.x, [unpadded_slide(height, 1), columns], fill)
    shape = batch, height, columns.count, columns.taps * channels
    frames = builder.view(source, lambda array: windows(array, 2, columns).swapaxes(3, 4), shape)

    def arrange(weights: Array) -> Array:
        return (arranged := geometry.arrange(weights)).reshape(*arranged.shape[:2], 1, -1)

    return replace(geometry, x=frames, columns=unpadded_slide(columns.count, 1), arrange=arrange)


def turned(builder: Builder, geometry: Geometry) -> Geometry:
    """Describe the same filter with rows and columns exchanged, in its input and its output."""
    batch, rows, columns, channels = geometry.shape
    x = builder.transpose(geometry.x, (0, 2, 1, 3))

    def arrange(weights: Array) -> Array:
        return geometry.arrange(weights).swapaxes(-3, -2)

    return Geometry(geometry.kind, x, (batch, columns, rows, channels), geometry.columns, geometry.rows, arrange)
