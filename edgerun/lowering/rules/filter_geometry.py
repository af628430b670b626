"""The part of a convolution or a matrix product that does not depend on its number format."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgerun.graph import FLOAT32, INT32, Array, Shape, Tensor
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.layers import Conv, Filter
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
