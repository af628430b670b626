"""Attention as one node: ONNX's own, and the two that ONNX Runtime's optimiser writes."""

import math

import numpy as np

from edgerun.formats.onnx.builder import Builder, constant
from edgerun.formats.onnx.call import RUNTIME, Call, translates
from edgerun.formats.onnx.operators.elementwise import floats
from edgerun.formats.onnx.operators.products import matmul
from edgerun.graph import BOOL, FLOAT32, INT32, Tensor
from edgerun.ops import Unsupported
from edgerun.ops.activations import Tanh
from edgerun.ops.base import require, require_rank
from edgerun.ops.matmul import BatchMatMul
from edgerun.ops.normalization import Softmax
from edgerun.ops.onnx_only import UnboundedMax

_RUNTIME_MASK_VALUE = -10000.0  # What ONNX Runtime's nodes add to a masked score by default.


def _by_head(b: Builder, x: Tensor, heads: int) -> Tensor:
    """Turn [batch, position, heads * width] into [batch, heads, position, width]."""
    require_rank(x, 3)
    require(heads > 0 and x.shape[2] % heads == 0, f"tensor {x} does not split into {heads} heads")
    return b.move_axis(b.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), 2, 1)


def _joined(b: Builder, x: Tensor) -> Tensor:
    return b.reshape(b.move_axis(x, 1, 2), (x.shape[0], x.shape[2], -1))


def _scores(b: Builder, call: Call, queries: Tensor, keys: Tensor) -> Tensor:
    scale = call.real("scale", 0) or 1 / math.sqrt(queries.shape[-1])
    return b.emit(BatchMatMul(adj_y=True), b.mul(floats(queries), scale), floats(keys))


def _causal_bias(scores: Tensor, earlier: int) -> Tensor:
    """Return what hides from each query the keys after it. `earlier` keys come before the first query."""
    return constant(np.triu(np.full(scores.shape[-2:], -np.inf), 1 + earlier))


def _attend(b: Builder, scores: Tensor, values: Tensor) -> Tensor:
    return b.emit(BatchMatMul(), b.emit(Softmax(1.0), scores), floats(values))


@translates("Attention")
def attention(
    b: Builder,
    call: Call,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None = None,
    past_keys: Tensor | None = None,
    past_values: Tensor | None = None,
    key_counts: Tensor | None = None,
) -> list[Tensor]:
    """Return the result, and then the keys and the values with those of the past."""
    call.ignore("softmax_precision", "qk_matmul_output_mode")  # The second concerns an output that is refused.
    if key_counts is not None:
        raise Unsupported("a count of keys for each item")
    has_joined_heads = queries.rank == 3
    query_heads, key_heads = call.integer("q_num_heads", 0), call.integer("kv_num_heads", 0)
    if has_joined_heads:
        queries, keys, values = _by_head(b, queries, query_heads), *(_by_head(b, x, key_heads) for x in (keys, values))
    for x in (queries, keys, values):
        require_rank(x, 4)
    if past_keys is not None and past_values is not None:
        keys, values = b.concatenate([past_keys, keys], 2), b.concatenate([past_values, values], 2)
    sharing, rest = divmod(queries.shape[1], keys.shape[1])
    require(sharing and not rest, f"the heads of {queries} cannot share those of {keys}")

    def shared(x: Tensor) -> Tensor:
        return x if sharing == 1 else b.take(x, np.arange(queries.shape[1]) // sharing, 1)

    scores = _scores(b, call, queries, shared(keys))
    if cap := call.real("softcap", 0):
        scores = b.mul(b.emit(Tanh(), b.div(scores, cap)), cap)
    bias = constant(0.0)
    if mask is not None:
        bias = b.select(mask, constant(0.0), -math.inf) if mask.dtype == BOOL else mask
        missing = keys.shape[2] - bias.shape[-1]  # A mask that is too short hides the rest.
        bias = b.pad(bias, [(0, 0)] * (bias.rank - 1) + [(0, missing)], constant(-math.inf))
    if call.integer("is_causal", 0):
        bias = b.add(bias, _causal_bias(scores, 0 if past_keys is None else past_keys.shape[2]))
    result = _attend(b, b.add(scores, bias) if bias.rank else scores, shared(values))
    if mask is not None:  # A query that may see no key gives zeros.
        sees_any = b.less(-math.inf, b.reduce(UnboundedMax, bias, [-1]))
        result = b.select(sees_any, result, 0)
    return [_joined(b, result) if has_joined_heads else result, keys, values]


@translates(RUNTIME + "MultiHeadAttention")
def multi_head_attention(
    b: Builder,
    call: Call,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    bias: Tensor | None = None,
    key_mask: Tensor | None = None,
    score_bias: Tensor | None = None,
) -> Tensor:
    """`bias` holds those of the queries, the keys and the values, end to end."""
    parts = [queries, keys, values]
    if bias is not None:
        parts = [b.add(x, own) for x, own in zip(parts, _cut(b, bias, [x.shape[-1] for x in parts]), strict=True)]
    heads = call.integer("num_heads")
    queries, keys, values = (x if x.rank == 4 else _by_head(b, x, heads) for x in parts)
    scores = _scores(b, call, queries, keys)
    masked_value = call.real("mask_filter_value", _RUNTIME_MASK_VALUE)
    if key_mask is not None:
        scores = b.add(scores, b.select(_seen_keys(b, key_mask, keys.shape[2]), constant(0.0), masked_value))
    if score_bias is not None:
        scores = b.add(scores, score_bias)
    if call.integer("unidirectional", 0):
        scores = b.add(scores, _causal_bias(scores, keys.shape[2] - queries.shape[2]))
    return _joined(b, _attend(b, scores, values))


@translates(RUNTIME + "Attention")
def projected_attention(
    b: Builder,
    call: Call,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    key_mask: Tensor | None = None,
    past: Tensor | None = None,
    score_bias: Tensor | None = None,
) -> Tensor:
    """`weights` make the queries, the keys and the values from `x`."""
    if past is not None:
        raise Unsupported("keys and values of the past")
    widths = call.integers("qkv_hidden_sizes", [weights.shape[-1] // 3] * 3)
    queries, keys, values = (matmul(b, call, x, own) for own in _cut(b, weights, widths))
    return multi_head_attention(b, call, queries, keys, values, bias, key_mask, score_bias)


def _cut(b: Builder, x: Tensor, widths: list[int]) -> list[Tensor]:
    require(sum(widths) == x.shape[-1], f"tensor {x} does not split into {widths}")
    starts = np.cumsum([0, *widths]).tolist()
    return [b.slice(x, {x.rank - 1: range(starts[i], starts[i + 1])}) for i in range(len(widths))]


def _seen_keys(b: Builder, mask: Tensor, keys: int) -> Tensor:
    """Turn a count of keys for each item, or a flag for each key, into Booleans of [batch, 1, queries, keys]."""
    if mask.rank == 1:
        return b.less(constant(np.arange(keys), INT32), b.reshape(b.cast(mask, INT32), (-1, 1, 1, 1)))
    return b.reshape(b.less(0, b.cast(mask, FLOAT32)), (mask.shape[0], 1, -1, keys))
