"""Block-quantised weights. LiteRT has FULLY_CONNECTED for them only among its default kernels."""

from dataclasses import replace

import numpy as np

from edgerun.graph import Blocks
from edgerun.ops.indexing import EmbeddingLookup
from edgerun.ops.matmul import FullyConnected
from tests.ops.cases import case
from tests.support.layers import random_activation
from tests.support.oracle import litert


def default_kernels(model, feed):
    return litert(model, reference=False)(feed)


def block_quantized(b, rows, bits=4):
    """A constant with one to three blocks in a row. Its scales fit bfloat16 too, as XNNPACK and the quantiser need."""
    block_size = b.choice(32, 64)
    blocks_in_row = b.integer(1, 3)
    limit = 1 << (bits - 1)
    values = b.rng.integers(-limit, limit, (rows, blocks_in_row * block_size), np.int8)
    scales = (b.rng.integers(16, 256, (rows, blocks_in_row)) / 1024 / limit).astype(np.float16)
    return replace(b.constant(values), blocks=Blocks(values, scales, bits))


@case(oracle=default_kernels)
def fully_connected_with_blocks(b):
    units = b.channels()
    weights = block_quantized(b, units)
    x = b.input((*b.shape(b.integer(2, 3), longest=4)[:-1], weights.shape[1]))
    bias = b.choice(None, b.constant(b.random((units,), "float32")))
    op = FullyConnected(random_activation(b), keep_num_dims=b.choice(False, True))
    return b.op(op, x, weights, bias)


@case()
def embedding_lookup_with_blocks(b):
    rows = b.integer(1, 20)
    count = b.integer(1, 6)
    ids = b.input((count,), "int32", data=b.rng.integers(0, rows, count))
    return b.op(EmbeddingLookup(), ids, block_quantized(b, rows), dtype="float32")
