"""Attention that is cut into pieces gives what it gives whole."""

import numpy as np
import pytest

import edgerun
from edgerun.ops.arithmetic import Add, Mul
from edgerun.ops.interpreter import interpret
from edgerun.ops.matmul import BatchMatMul
from edgerun.ops.normalization import Softmax
from edgerun.passes.attention_pieces import attention_in_pieces
from tests.support.networks import Network
from tests.support.oracle import assert_close, litert
from tests.support.subgraphs import model_of


def attention(b, queries, keys):
    """Any input may be transposed, or shared between the heads."""
    batch = b.choice((3,), (1, 2), (2, 5))
    shared = (*batch[:-1], 1)
    adj_x, adj_y = b.choice(False, True), b.choice(False, True)
    q = b.input((*batch, 4, queries) if adj_x else (*batch, queries, 4))
    k = b.input((*b.choice(batch, shared), *((keys, 4) if adj_y else (4, keys))))
    v = b.input((*b.choice(batch, shared), keys, 6))
    scores = b.op(Mul(), b.op(BatchMatMul(adj_x, adj_y), q, k), b.constant(0.5, "float32"))
    mask = b.input(b.choice((keys,), (queries, keys), (*batch, 1, keys), (*batch, queries, keys)))
    return b.op(BatchMatMul(), b.op(Softmax(1.0), b.op(Add(), mask, scores)), v)


@pytest.mark.parametrize("seed", range(40))
def test_random_attention_in_small_pieces(seed):
    b = Network(seed)
    graph = b.graph(attention(b, b.integer(1, 12), b.integer(2, 12)))
    assert_close(interpret(attention_in_pieces(graph, b.choice(8, 100, 400)), b.feed), interpret(graph, b.feed))


@pytest.mark.parametrize("seed", range(3))
def test_large_attention_is_compiled_in_pieces(seed):
    b = Network(seed)
    graph = b.graph(attention(b, 401, 390))
    data, feed = model_of(graph), b.feed
    pieces = attention_in_pieces(graph, 1 << 19)
    assert max(np.prod(node.outputs[0].shape) for node in pieces.nodes if node.op.name == "SOFTMAX") <= 1 << 17
    assert_close(edgerun.load(data, backends=["CpuAcc"], threads=2).run(feed), litert(data)(feed), relative=1e-4)
