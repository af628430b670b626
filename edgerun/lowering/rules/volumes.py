"""Convolutions over three axes, as in a network for video. Each tap in depth is an ordinary convolution."""

import numpy as np

from edgerun.graph import FLOAT32, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Conv, Depthwise
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filter_geometry import Geometry, padded, windows
from edgerun.lowering.rules.filters import MAX_WINDOW
from edgerun.ops import Unsupported
from edgerun.ops.convolution import Conv3D


@rule("CONV_3D")
def conv_3d(
    builder: Builder, op: Conv3D, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    """The frames of the output become a batch."""
    depths, rows, columns = op.slides(x, weights)
    if weights.data is None or (bias is not None and bias.data is None):
        raise Unsupported("its weights and bias must be constants")
    if max(depths.taps, columns.taps) > MAX_WINDOW:
        raise Unsupported(f"its window must be at most {MAX_WINDOW} deep and wide")
    source = padded(builder, builder.stored(x), [depths], 0)
    frame_count = out.shape[0] * depths.count
    shape = (frame_count, *out.shape[2:])
    is_depthwise = weights.shape[3] == 1 and x.shape[4] == out.shape[4]

    sums = expr.load_constant(np.zeros(1) if bias is None else bias.array.ravel(), FLOAT32)
    for tap, factors in enumerate(weights.data):

        def frames(array: Array, tap: int = tap) -> Array:
            return windows(array, 1, depths)[..., tap]

        images = builder.view(source, frames, (frame_count, *x.shape[2:]))
        geometry = Geometry(Depthwise if is_depthwise else Conv, images, shape, rows, columns, lambda array: array)
        arranged = factors[:, :, 0] if is_depthwise else factors.transpose(3, 0, 1, 2)
        sums = expr.load(geometry.layer(builder, expr.result(FLOAT32) + sums, arranged))
    return builder.map(builder.rounded(sums, out, op.fused_activation_function), shape)
