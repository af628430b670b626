"""The small rewrites keep a graph's results, and remove what they are meant to."""

import numpy as np
import pytest

import edgerun
from edgerun.network.model_file import open_model
from edgerun.ops.activations import Relu
from edgerun.ops.base import Activation
from edgerun.ops.interpreter import interpret
from edgerun.ops.layout import Slice, Split, StridedSlice
from edgerun.ops.resize import ResizeNearestNeighbor
from edgerun.options import ModelOptions
from edgerun.passes.simplify import simplify
from tests.support import layers
from tests.support.exports import blotches, detector
from tests.support.networks import Network
from tests.support.oracle import assert_close, litert


@pytest.mark.parametrize("end_to_end", [False, True])
def test_an_export_keeps_its_results(end_to_end):
    data = detector(256, 256, end_to_end=end_to_end)
    feed = [blotches(256, 256, seed=0)[None] / np.float32(255)]
    assert_close(edgerun.load(data, backends=["CpuAcc"]).run(feed), litert(data)(feed), relative=1e-4)


def test_attention_becomes_whole_products_and_only_chosen_cells_get_a_logistic():
    graph = simplify(open_model(detector(256, 256, end_to_end=True), ModelOptions()).graph)
    products = [node.outputs[0].shape for node in graph.nodes if node.op.name == "BATCH_MATMUL"]
    assert products == [(1, 2, 64, 64), (1, 2, 64, 16)]
    logistics = [node.outputs[0].shape for node in graph.nodes if node.op.name == "LOGISTIC"]
    assert [shape for shape in logistics if len(shape) < 4] == [(1, 1344), (1, 20, 5)]


@pytest.mark.parametrize("seed", range(80))
def test_random_cuts_and_joins_keep_their_results(seed):
    b = Network(seed)
    axis = b.integer(0, 2)
    x = b.op(Relu(), b.input((4, 4, 4)))
    halves = b.op(Split(2), b.constant(b.choice(axis, axis, 0)), x, count=2)
    pieces = [b.choice(*halves) for _ in range(b.integer(2, 3))]
    joined = b.transpose(b.join(*pieces, axis=axis), *b.choice((0, 1, 2), (2, 0, 1)))
    begin = [b.choice(0, 0, n // 2) for n in joined.shape]
    size = [b.choice(n - start, min(2, n - start)) for start, n in zip(begin, joined.shape, strict=True)]
    steps = [b.choice(1, 1, 1, 2) for _ in begin]
    masks = StridedSlice(begin_mask=b.choice(0, 1, 4), end_mask=b.choice(0, 2, 5))
    cut = b.choice(
        lambda: b.op(Slice(), joined, b.constant(begin), b.constant(size)),
        lambda: b.op(masks, joined, b.constant(begin), b.constant(np.add(begin, size).tolist()), b.constant(steps)),
    )()
    graph = b.graph(b.transpose(cut, 1, 2, 0))
    np.testing.assert_array_equal(interpret(simplify(graph), b.feed), interpret(graph, b.feed))


@pytest.mark.parametrize("activation", [Activation.NONE, Activation.RELU6])
def test_an_upsampled_map_is_multiplied_while_it_is_small(activation):
    b = Network()
    doubled = b.op(ResizeNearestNeighbor(), b.input((1, 3, 4, 64)), b.constant([6, 8]))
    out = layers.conv(b, b.join(doubled, b.input((1, 6, 8, 5)), b.input((1, 6, 8, 3))), 12, activation=activation)
    products = [node.sources[0].shape for node in simplify(b.graph(out)).nodes if node.op.name == "CONV_2D"]
    assert products == [(1, 3, 4, 64), (1, 6, 8, 8)]
    assert_close(edgerun.load(b.build(out), backends=["CpuAcc"]).run(b.feed), litert(b.build(out))(b.feed))
