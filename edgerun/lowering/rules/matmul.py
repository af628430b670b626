"""Matrix products: a pointwise convolution if the weights are one constant matrix, and otherwise in float32."""

import math
from dataclasses import replace

import numpy as np

from edgerun.graph import FLOAT32, INT16, INT32, Shape, Tensor, TensorType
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
    b: Builder, op: FullyConnected, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    if _is_fixed_matrix(weights) and (bias is None or bias.data is not None):
        return apply_filter(b, op, out, x, weights, bias, _by_rows(b, b.stored(x), out.shape, weights.shape[1]))
    rows = b.reshape(_steps(b, x), (op.rows(x, weights), weights.shape[1]))
    return _finish(b, op, out, x, weights, bias, _product(b, rows, _steps(b, weights), transposed=True))


@rule("BATCH_MATMUL")
def batch_matmul(b: Builder, op: BatchMatMul, out: TensorType, x: Tensor, y: Tensor) -> Tensor:
    def left(stored: Tensor) -> Tensor:
        return _swap(b, stored) if op.adj_x else stored

    depth = x.shape[-2 if op.adj_x else -1]
    if out.dtype == INT32:
        if depth > _EXACT_DEPTH:
            raise Unsupported(f"an int32 result is exact only for rows of up to {_EXACT_DEPTH} values")
        first, second = (b.map(b.raw(t).cast(FLOAT32), t.shape) for t in (x, y))
        return b.map(_product(b, left(first), second, op.adj_y).cast(INT32))
    if _is_fixed_matrix(y):
        at = _by_rows(b, left(b.stored(x)), out.shape, depth)
        at = replace(at, arrange=lambda w: (w if op.adj_y else w.swapaxes(-1, -2)).reshape(-1, 1, 1, depth))
        return apply_filter(b, op, out, x, y, None, at)
    return _finish(b, op, out, x, y, None, _product(b, left(_steps(b, x)), _steps(b, y), op.adj_y))


def _is_fixed_matrix(weights: Tensor) -> bool:
    """Products of two int16 values are left out, since two of them can overflow a filter's sums."""
    return weights.data is not None and math.prod(weights.shape[:-2]) == 1 and weights.dtype != INT16


def _by_rows(b: Builder, x: Tensor, shape: Shape, depth: int) -> Geometry:
    leading = shape[:-1] if len(shape) <= 4 else (math.prod(shape[:-1]),)
    return pointwise(b.reshape(x, (*leading, depth)), shape[-1])


def _swap(b: Builder, x: Tensor) -> Tensor:
    return b.view(x, lambda a: a.swapaxes(-1, -2))


def _steps(b: Builder, x: Tensor) -> Tensor:
    if x.data is not None:
        return expr.constant(x.data.astype(np.float32) - x.type.zero_point)
    return b.map(b.steps(x), x.shape)


def _product(b: Builder, x: Tensor, y: Tensor, transposed: bool) -> Expr:
    """x @ y, or x @ y.T, for stored float32 tensors."""
    if not x.type.size or not y.type.size:
        raise Unsupported("no kernel takes empty tensors")
    batch, rows, columns = np.broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1 - transposed]
    shape = (*batch, rows, columns)
    if columns == 1 or (rows == 1 and transposed):  # Both run along the depth in memory, so that fills the lanes.
        vectors = y if transposed else _swap(b, y)
        terms = b.map(expr.load(x) * expr.load(vectors), np.broadcast_shapes(x.shape, vectors.shape))
        return expr.load(b.reshape(reduce_axes(b, terms, [terms.rank - 1], "add"), shape))
    return expr.load(b.compute(MatMul, shape, expr.result(FLOAT32), x, _swap(b, y) if transposed else y))


def _finish(
    b: Builder, op: MatrixProduct, out: TensorType, x: Tensor, weights: Tensor, bias: Tensor | None, sums: Expr
) -> Tensor:
    """From sums in float32 to what is stored."""
    if is_hybrid(x, weights):
        raise Unsupported("hybrid weights must be one constant matrix")
    if bias is not None:
        sums += expr.load(b.reshape(b.stored(bias), (bias.type.size,))).cast(FLOAT32)
    if x.dtype != FLOAT32:
        multipliers = applied_multipliers(op.rescaler(x, weights, bias), op.multipliers(out, x, weights))
        sums *= expr.load(expr.constant(multipliers))
    return b.map(b.rounded(sums, out, op.fused_activation_function))
