"""Operators that find the best few of many values."""

from collections.abc import Sequence

import numpy as np

from edgerun.graph import FLOAT32, INT32, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Best, Detect
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.indexing import take
from edgerun.ops import Operator, Unsupported
from edgerun.ops.onnx_only import Suppress

_LARGEST_EXACT_FLOAT = 1 << 24  # Indices pass through float32.


@rule("TOPK_V2")
def top_k(builder: Builder, op: Operator, outs: Sequence[TensorType], x: Tensor, k: Tensor) -> list[Tensor]:
    if x.dtype.kind != "f" and x.dtype.itemsize > 2:
        raise Unsupported("values are ranked as float32, which cannot hold every int32 or int64")
    length = x.shape[-1]
    count = outs[0].shape[-1]
    rows = x.type.size // length
    values = builder.reshape(builder.stored(x), (rows, length))
    floats = values if x.dtype == FLOAT32 else builder.map(expr.load(values).cast(FLOAT32))
    indices = expr.load(builder.compute(Best, (rows, count), expr.result(INT32), floats))
    positions = builder.map(indices + expr.load_constant(np.arange(rows)[:, None] * length, INT32), (rows, count))
    best = take(builder, builder.reshape(values, (x.type.size,)), 0, positions)
    return [best, builder.map(indices.cast(outs[1].dtype), (rows, count))]


@rule("SUPPRESS")
def suppress(builder: Builder, op: Suppress, outs: Sequence[TensorType], boxes: Tensor, scores: Tensor) -> list[Tensor]:
    if not op.limit or scores.type.size > _LARGEST_EXACT_FLOAT:
        raise Unsupported("it takes no box, or has too many to choose from")
    corners = builder.map(expr.load(builder.transpose(builder.stored(boxes), (1, 0))))
    [slots] = outs[0].shape
    least_score = float(np.nextafter(np.float32(op.score_to_beat), np.float32(np.inf)))
    settings = (least_score, op.most_overlap, slots, op.limit, 1, None, 1, 0, True)
    packed = builder.compute(Detect, (6 * slots + 1,), expr.result(FLOAT32), corners, builder.stored(scores), *settings)
    found = builder.views(packed, lambda array: [array[4 * slots : 5 * slots], array[-1:]], [None, None])
    return [builder.map(expr.load(x).cast(INT32), x.shape) for x in found]
