"""Matrix products. One with a constant matrix is a pointwise convolution, and any other is computed in float32."""

import math
from dataclasses import replace

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, Array, Shape, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.expr import Expr
from edgerun.lowering.layers import MatMul
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filter_geometry import Geometry, pointwise
from edgerun.lowering.rules.filters import apply_filter
from edgerun.lowering.rules.reduction import reduce_axes
from edgerun.ops import Unsupported
from edgerun.ops.matmul import BatchMatMul, FullyConnected, MatrixProduct
from edgerun.ops.weighted import applied_multipliers, is_hybrid

_EXACT_DEPTH = 1 << 10  # float32 holds the sum of this many products of int8 values exactly.


@rule("FULLY_CONNECTED")
def fully_connected(
    builder: Builder, op: FullyConnected, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    if _is_fixed_matrix(weights) and (bias is None or bias.data is not None):
        geometry = _by_rows(builder, builder.stored(x), out.shape, weights.shape[1])
        return apply_filter(builder, op, out, x, weights, bias, geometry)
    rows = builder.reshape(_steps(builder, x), (op.rows(x, weights), weights.shape[1]))
    sums = _product(builder, rows, _steps(builder, weights), transposed=True)
    return _finish(builder, op, out, x, weights, bias, sums)


@rule("BATCH_MATMUL")
def batch_matmul(builder: Builder, op: BatchMatMul, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    depth = x.shape[-2] if op.adj_x else x.shape[-1]

    def left(stored: Tensor) -> Tensor:
        return _transpose_matrices(builder, stored) if op.adj_x else stored

    def arrange(weights: Array) -> Array:
        by_output = weights if op.adj_y else weights.swapaxes(-1, -2)
        return by_output.reshape(-1, 1, 1, depth)

    if out.dtype == INT32:
        if depth > _EXACT_DEPTH:
            raise Unsupported(f"an int32 result is exact only for rows of up to {_EXACT_DEPTH} values")
        first = builder.map(builder.raw(x).cast(FLOAT32), x.shape)
        second = builder.map(builder.raw(y).cast(FLOAT32), y.shape)
        return builder.map(_product(builder, left(first), second, op.adj_y).cast(INT32))
    if _is_fixed_matrix(y):
        geometry = _by_rows(builder, left(builder.stored(x)), out.shape, depth)
        return apply_filter(builder, op, out, x, y, None, replace(geometry, arrange=arrange))
    sums = _product(builder, left(_steps(builder, x)), _steps(builder, y), op.adj_y)
    return _finish(builder, op, out, x, y, None, sums)


def _is_fixed_matrix(weights: Tensor) -> bool:
    """Return whether a filter can hold the weights. It takes no int16 ones, whose products overflow its sums."""
    return weights.data is not None and math.prod(weights.shape[:-2]) == 1 and weights.dtype != INT16


def _by_rows(builder: Builder, x: Tensor, shape: Shape, depth: int) -> Geometry:
    """Describe a pointwise convolution with this output shape, over rows of `depth` values."""
    leading = shape[:-1] if len(shape) <= 4 else (math.prod(shape[:-1]),)
    return pointwise(builder.reshape(x, (*leading, depth)), shape[-1])


def _transpose_matrices(builder: Builder, x: Tensor) -> Tensor:
    return builder.view(x, lambda array: array.swapaxes(-1, -2))


def _steps(builder: Builder, x: Tensor) -> Tensor:
    """Store the values of `x` less its zero point, as float32."""
    if x.data is not None:
        return expr.constant(x.data.astype(np.float32) - x.type.zero_point)
    return builder.map(builder.steps(x), x.shape)


def _product(builder: Builder, x: Tensor, y: Tensor, transposed: bool) -> Expr:
    """Compute x @ y, or x @ y.T if `transposed`, for stored float32 tensors."""
    if not x.type.size or not y.type.size:
        raise Unsupported("no kernel takes empty tensors")
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    rows = x.shape[-2]
    columns = y.shape[-2] if transposed else y.shape[-1]
    shape = (*batch, rows, columns)
    if columns == 1 or (rows == 1 and transposed):  # Both run along the depth in memory, so that fills the lanes.
        vectors = y if transposed else _transpose_matrices(builder, y)
        terms = builder.map(expr.load(x) * expr.load(vectors), np.broadcast_shapes(x.shape, vectors.shape))
        return expr.load(builder.reshape(reduce_axes(builder, terms, [terms.rank - 1], "add"), shape))
    right = _transpose_matrices(builder, y) if transposed else y
    return expr.load(builder.compute(MatMul, shape, expr.result(FLOAT32), x, right))


def _finish(
    builder: Builder, op: MatrixProduct, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None, sums: Expr
) -> Tensor:
    """Add the bias to float32 sums, and store them in the output's type."""
    if is_hybrid(x, weights):
        raise Unsupported("hybrid weights must be one constant matrix")
    if bias is not None:
        sums += expr.load(builder.reshape(builder.stored(bias), (bias.type.size,))).cast(FLOAT32)
    if x.dtype != FLOAT32:
        multipliers = applied_multipliers(op.rescaler(x, weights, bias), op.multipliers(out, x, weights))
        sums *= expr.load_constant(multipliers)
    return builder.map(builder.rounded(sums, out, op.fused_activation_function))
