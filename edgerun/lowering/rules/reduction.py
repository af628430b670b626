"""Reductions and the normalisations that are built on them."""

import math
from collections.abc import Sequence
from typing import Any

from edgerun.graph import FLOAT32, DType, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Reduce
from edgerun.lowering.lower import rule


def reduce_axes(b: Builder, x: Tensor, axes: Sequence[int], kind: str, dtype: DType = FLOAT32) -> Tensor:
    """Combine a stored tensor's values along sorted `axes`, which the result keeps with length 1."""
    kept_shape = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))
    count = math.prod(x.shape[axis] for axis in axes)
    if count == 1:
        return b.map(expr.load(x).cast(dtype), kept_shape)
    before = [axis for axis in range(axes[-1]) if axis not in axes]
    inner = math.prod(x.shape[axes[-1] + 1 :])
    gathered = b.transpose(x, [*before, *axes, *range(axes[-1] + 1, x.rank)])
    flat = b.reshape(gathered, (x.type.size // count // inner, count, inner))
    shape = kept_shape if inner in (1, kept_shape[-1]) else (flat.shape[0], inner)
    return b.reshape(b.compute(Reduce, shape, expr.result(dtype), flat, kind), kept_shape)


@rule("SOFTMAX")
def softmax(b: Builder, op: Any, out: TensorType, x: Tensor) -> Tensor:
    last = [x.rank - 1]
    logits = b.map(b.real(x) * op.beta, x.shape)
    powers = b.map((expr.load(logits) - expr.load(reduce_axes(b, logits, last, "max"))).apply("exp"))
    inverse = b.map(expr.number(1) / expr.load(reduce_axes(b, powers, last, "add")))
    return b.from_real(expr.load(powers) * expr.load(inverse), out)
