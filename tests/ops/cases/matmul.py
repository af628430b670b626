import math

import numpy as np

from edgerun.graph import Quant
from edgerun.ops.matmul import BatchMatMul, FullyConnected
from tests.ops.cases import case
from tests.support import layers
from tests.support.layers import SCHEMES, Scheme, dense, output_quant, random_activation, random_bias, random_weights

INT16_PER_TENSOR = Scheme("int16_per_tensor", "int16", "int8", "int64")
INT16_BY_INT16 = Scheme("int16_by_int16", "int16", "int16", "int64")
INT16_BY_INT16_PER_CHANNEL = Scheme("int16_by_int16_per_channel", "int16", "int16", "int64", per_channel=True)


def flag(b):
    return b.choice(False, True)


@case(over=(*SCHEMES, INT16_PER_TENSOR, INT16_BY_INT16, INT16_BY_INT16_PER_CHANNEL))
def fully_connected(b, scheme):
    x = b.input((*b.shape(b.integer(1, 3), longest=4)[:-1], b.channels()), scheme.dtype)
    attributes = {"keep_num_dims": flag(b), "asymmetric_quantize_inputs": flag(b)}
    return dense(b, x, b.channels(), random_activation(b), scheme, **attributes)


@case(over=SCHEMES)
def fully_connected_flattens_without_bias(b, scheme):
    x = b.input((b.integer(1, 9), *b.shape(2)), scheme.dtype)
    weights = random_weights(b, scheme, (b.channels(), math.prod(x.shape[1:])))
    return b.op(FullyConnected(), x, weights, *b.choice([], [None]), quant=output_quant(b, x))


@case("float32", "uint8", "int8")
def fully_connected_with_run_time_weights(b, dtype):
    x = b.input((b.integer(1, 5), b.channels()), dtype)
    weights = b.input((b.channels(), x.shape[1]), dtype, b.quant(dtype, reach=1 / math.sqrt(x.shape[1])))
    bias = random_bias(b, layers.usual_scheme(x), x, weights, weights.shape[0])
    return b.op(FullyConnected(), x, weights, bias, quant=output_quant(b, x))


@case()
def fully_connected_widens_uint8_to_int16(b):
    x = b.input((b.integer(1, 5), b.channels()), "uint8")
    weights = random_weights(b, layers.UINT8, (b.channels(), x.shape[1]))
    bias = random_bias(b, layers.UINT8, x, weights, weights.shape[0])
    return b.op(FullyConnected(), x, weights, bias, dtype="int16", quant=Quant.of(2**-12))


@case()
def fully_connected_with_hybrid_weights_labelled_uint8(b):
    x = b.input((b.integer(1, 5), b.channels()))
    weights = random_weights(b, layers.HYBRID_PER_TENSOR, (b.channels(), x.shape[1]))
    return b.op(FullyConnected(), x, b.constant(weights.data.view("uint8"), quant=weights.type.quant))


@case()
def fully_connected_with_hybrid_inputs_on_ties(b):
    """Each row has a range of its own, and values at or beside the halves of its steps."""
    rows, depth = 8, 64
    low = -b.rng.uniform(0.2, 3, (rows, 1)).astype(np.float32)
    high = b.rng.uniform(0.2, 3, (rows, 1)).astype(np.float32)
    step = (high - low) / 255
    halves = np.floor(b.rng.uniform(low / step + 1, high / step - 1, (rows, depth - 2))) + 0.5
    # LiteRT on x86 rounds by adding a half, which carries the float just below 0.5 up. On Arm it does not.
    ties = np.where(np.abs(halves) < 1, 0, halves) * step
    x = b.input((rows, depth), data=np.hstack([low, high, ties]))
    weights = random_weights(b, layers.HYBRID_PER_TENSOR, (b.channels(), depth))
    return b.op(FullyConnected(asymmetric_quantize_inputs=True), x, weights)


def product_shapes(b, op, batch_axes=3):
    """Shapes for the two inputs, and the length of the rows that they multiply."""
    batch = [b.integer(1, 3) for _ in range(b.integer(0, batch_axes))]
    left, right = ([b.choice(n, n, 1) for n in batch[b.choice(0, 0, 1, 3) :]] for _ in "xy")
    rows, depth, columns = b.integer(1, 9), b.channels(), b.channels()
    left += [depth, rows] if op.adj_x else [rows, depth]
    right += [columns, depth] if op.adj_y else [depth, columns]
    return left, right, depth


@case("float32", "int8", "int16")
def batch_matmul(b, dtype):
    op = BatchMatMul(flag(b), flag(b))
    left, right, depth = product_shapes(b, op)
    x, y = b.input(left, dtype), b.input(right, dtype, b.quant(dtype, reach=1 / math.sqrt(depth)))
    return b.op(op, x, y, quant=output_quant(b, x))


def product_with_constant(b, op, scheme, left, right, depth):
    x = b.input(left, scheme.dtype)
    weights = random_weights(b, scheme, right, axis=len(right) - 1 - op.adj_y, fan_in=depth)
    return b.op(op, x, weights, quant=output_quant(b, x))


@case(over=(layers.FLOAT, layers.INT8_PER_TENSOR, INT16_PER_TENSOR))
def batch_matmul_with_constant_weights(b, scheme):
    op = BatchMatMul(flag(b), flag(b), flag(b))
    return product_with_constant(b, op, scheme, *product_shapes(b, op))


# With several batch axes, LiteRT's hybrid kernel applies the scales of the wrong rows.
@case(over=(layers.HYBRID, layers.HYBRID_PER_TENSOR))
def batch_matmul_with_one_constant_matrix(b, scheme):
    op = BatchMatMul(flag(b), flag(b), flag(b))
    left, right, depth = product_shapes(b, op, batch_axes=1)
    return product_with_constant(b, op, scheme, left, b.choice([], [1]) + right[-2:], depth)


@case(over=(layers.HYBRID, layers.HYBRID_PER_TENSOR), declined="hybrid weights must be one constant matrix")
def batch_matmul_with_several_constant_matrices(b, scheme):
    op = BatchMatMul(flag(b), flag(b), flag(b))
    left, right, depth = product_shapes(b, op, batch_axes=0)
    count = b.integer(2, 3)
    return product_with_constant(b, op, scheme, b.choice([], [1], [count]) + left, [count, *right], depth)


@case()
def batch_matmul_to_int32(b):
    op = BatchMatMul(flag(b), flag(b))
    left, right, _ = product_shapes(b, op)
    return b.op(op, b.input(left, "int8"), b.input(right, "int8"), dtype="int32")


@case("float32", "int8")
def batch_matmul_of_attention_heads(b, dtype):
    heads, tokens, depth = b.integer(1, 3), b.choice(13, 25, 50, 67), b.choice(8, 32, 35)
    queries, keys, values = (b.input((1, heads, tokens, depth), dtype) for _ in "qkv")
    weights = b.input((1, heads, tokens, tokens), dtype)
    scores = b.op(BatchMatMul(adj_y=True), queries, keys, quant=b.quant(dtype, reach=100))
    return scores, b.op(BatchMatMul(), weights, values, quant=b.quant(dtype, reach=100))
