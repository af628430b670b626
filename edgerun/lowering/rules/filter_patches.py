"""Float convolutions whose weights are known only at run time, as in a tracker that looks for a template."""

import math
from collections.abc import Callable

import numpy as np

from edgerun.graph import FLOAT32, MAX_TENSOR_BYTES, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.layers import MatMul
from edgerun.lowering.rules.filter_geometry import padded, windows
from edgerun.ops import Unsupported
from edgerun.ops.convolution import Convolution

_MAX_SUMMED_TAPS = 1024  # Each tap of a depthwise window is one term of a formula.
_TAPS_PER_PASS = 8  # As many as one formula may hold.


def run_time_filter(
    builder: Builder, op: Convolution, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None
) -> Tensor:
    rows, columns = op.slides(x, weights)
    source = builder.laid_out(padded(builder, builder.stored(x), [rows, columns], 0))
    # Weights are [outputs, rows, columns, inputs of one group] from here on.
    factors = builder.transpose(builder.stored(weights), (3, 1, 2, 0) if op.channel_axis(weights) else (0, 1, 2, 3))

    def patches(array: Array) -> Array:
        """View the input as [batch, row, column, channel, row of the window, column of the window]."""
        return windows(windows(array, 1, rows), 2, columns)

    if factors.shape[0] == x.shape[3] and factors.shape[3] == 1 and rows.taps * columns.taps <= _MAX_SUMMED_TAPS:
        sums = _tap_by_tap(builder, source, patches, factors)
    else:
        sums = _as_matrices(builder, source, patches, factors, out)
    if bias is not None:
        sums += expr.load(builder.reshape(builder.stored(bias), out.shape[-1:]))
    return builder.map(builder.rounded(sums, out, op.fused_activation_function), out.shape)


def _tap_by_tap(builder: Builder, x: Tensor, patches: Callable[[Array], Array], weights: Tensor) -> Expr:
    """Add up a depthwise window's products."""
    by_tap = builder.laid_out(builder.transpose(weights, (1, 2, 3, 0)))
    sums = expr.number(0)
    for number, tap in enumerate(np.ndindex(*weights.shape[1:3]), start=1):
        pixels = builder.view(x, lambda array, tap=tap: patches(array)[..., *tap])  # type: ignore[misc]
        factors = builder.view(by_tap, lambda array, tap=tap: array[tap])  # type: ignore[misc]
        sums = expr.load(pixels) * expr.load(factors) + sums
        if number % _TAPS_PER_PASS == 0:
            sums = expr.load(builder.map(sums))
    return sums


def _as_matrices(
    builder: Builder, x: Tensor, patches: Callable[[Array], Array], weights: Tensor, out: TensorType
) -> Expr:
    """For each group, multiply a matrix with a row for each patch by one with a column for each output."""
    outputs, height, width, depth = weights.shape
    groups = x.shape[3] // depth
    shape = groups, out.size // outputs, height * width * depth
    if math.prod(shape) * FLOAT32.itemsize > MAX_TENSOR_BYTES:
        raise Unsupported(f"its patches would pass the limit of {MAX_TENSOR_BYTES >> 20} MiB")

    def by_group(array: Array) -> Array:
        return patches(array).reshape(*out.shape[:3], groups, depth, height, width).transpose(3, 0, 1, 2, 5, 6, 4)

    matrices = builder.transpose(builder.reshape(weights, (groups, outputs // groups, shape[2])), (0, 2, 1))
    product_shape = (*shape[:2], outputs // groups)
    products = builder.compute(MatMul, product_shape, expr.result(FLOAT32), builder.view(x, by_group, shape), matrices)
    return expr.load(builder.view(products, lambda array: array.swapaxes(0, 1), out.shape))
