"""Pools."""

import numpy as np

from edgerun.graph import FLOAT32, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Pool, Reduce
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filters import MAX_WINDOW
from edgerun.ops import Unsupported
from edgerun.ops.pooling import Pool2D, window_sizes


def _pool(b: Builder, op: Pool2D, out: TensorType, x: Tensor, value: expr.Expr, kind: str) -> Tensor:
    rows, columns = op.slides(x)
    batch, height, width, channels = x.shape
    if all(window_sizes(slide).tolist() == [slide.size] for slide in (rows, columns)):
        flat = b.reshape(x, (batch, height * width, channels))
        return b.compute(Reduce, out.shape, value, flat, "add" if kind == "sum" else kind)
    if columns.taps > MAX_WINDOW:
        raise Unsupported(f"its window is more than {MAX_WINDOW} wide")
    return b.compute(Pool, out.shape, value, x, rows, columns, kind)


def _mean(op: Pool2D, x: Tensor) -> expr.Expr:
    counts = np.multiply.outer(*map(window_sizes, op.slides(x)))
    return expr.result(FLOAT32) * expr.load(expr.constant((1 / counts[..., None]).astype(np.float32)))


@rule("MAX_POOL_2D")
def max_pool(b: Builder, op: Pool2D, out: TensorType, x: Tensor) -> Tensor:
    low, high = (b.stored_value(out, bound) for bound in op.fused_activation_function.stored_bounds(out))
    return _pool(b, op, out, b.stored(x), expr.result(b.stored_dtype(out)).clamp(low, high), "max")


@rule("AVERAGE_POOL_2D")
def average_pool(b: Builder, op: Pool2D, out: TensorType, x: Tensor) -> Tensor:
    value = b.rounded(_mean(op, x) - b.zero_point(out), out, op.fused_activation_function)
    return _pool(b, op, out, b.stored(x), value, "sum")


@rule("L2_POOL_2D")
def l2_pool(b: Builder, op: Pool2D, out: TensorType, x: Tensor) -> Tensor:
    value = b.rounded(_mean(op, x).apply("sqrt"), out, op.fused_activation_function)
    return _pool(b, op, out, b.map(b.real(x) * b.real(x)), value, "sum")
