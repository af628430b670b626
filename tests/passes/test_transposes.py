"""Sinking transposes keeps a graph's results, and leaves an NCHW network with no copies but at its ends."""

import pytest

import edgerun
from edgerun.formats.tflite import write_module
from edgerun.graph import Module
from edgerun.lowering.fusion import fold_pads, fuse
from edgerun.lowering.layers import Conv, Map
from edgerun.lowering.lower import lower
from edgerun.lowering.storage import Storage
from edgerun.ops.activations import Logistic, Relu
from edgerun.ops.arithmetic import Add, Mul, Prelu
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import Slice, Split, SplitV, Transpose
from edgerun.ops.padding import MirrorPad, Pad
from edgerun.ops.reduction import Mean, ReduceMax
from edgerun.ops.window import Padding
from edgerun.passes.transposes import sink_transposes
from tests.support.builder import Builder
from tests.support.layers import conv
from tests.support.oracle import assert_close


def transpose(b, x, order):
    return b.op(Transpose(), x, b.constant(list(order)))


def torch_conv(b, x, channels, size=1):
    if size > 1:
        x = b.op(Pad(), x, b.constant([[0, 0], [0, 0], [1, 1], [1, 1]]))
    y = conv(b, transpose(b, x, (0, 2, 3, 1)), channels, size=(size, size), padding=Padding.VALID)
    return transpose(b, y, (0, 3, 1, 2))


def torch_network(b):
    x = torch_conv(b, b.input((1, 3, 10, 12)), 16, 3)
    x = b.op(Mul(), x, b.op(Logistic(), x))
    kept, branch = b.op(Split(2), b.constant(1), torch_conv(b, x, 16), count=2)
    inner = b.op(Prelu(), torch_conv(b, branch, 8, 3), b.constant(b.random((8, 1, 1), "float32")))
    x = torch_conv(b, b.op(Concatenation(1), b.op(Add(), kept, inner), torch_conv(b, branch, 4)), 24)
    gate = b.op(Logistic(), torch_conv(b, b.op(Mean(True), x, b.constant([2, 3])), 24))
    return b.op(Relu(), torch_conv(b, b.op(Mul(), x, gate), 5, 3))


def test_an_nchw_network_is_copied_only_at_its_ends():
    b = Builder()
    first, *middle, last = Storage(fuse(fold_pads(lower(b.graph(torch_network(b)))))).layers
    assert all(isinstance(layer, Map) and layer.value.kind == "load" for layer in (first, last))
    maps = [layer.value.kind for layer in middle if isinstance(layer, Map)]
    assert maps == ["mul"], "only the gate's product has no layer to fuse into"
    assert sum(isinstance(layer, Conv) for layer in middle) == 7


def test_an_nchw_network_keeps_its_results():
    b = Builder()
    model = b.build(torch_network(b))
    got, want = (edgerun.load(model, backends=[name], cache=False).run(b.feed) for name in ("CpuAcc", "CpuRef"))
    assert_close(got, want)


def test_a_pad_stays_beside_the_convolution_that_absorbs_it():
    b = Builder()
    x = b.op(Pad(), transpose(b, b.input((1, 3, 6, 7)), (0, 2, 3, 1)), b.constant([[0, 0], [1, 1], [1, 1], [0, 0]]))
    graph = sink_transposes(b.graph(conv(b, x, 4)))
    assert [node.op.name for node in graph.nodes] == ["TRANSPOSE", "PAD", "CONV_2D"]


def random_step(b, x, earlier):
    axis, alike = b.integer(-x.rank, x.rank - 1), b.choice(*(y for y in earlier if y.shape == x.shape))
    partial = [b.choice(1, n) for n in x.shape[b.integer(0, x.rank) :]]
    steps = [
        lambda: transpose(b, x, b.rng.permutation(x.rank).tolist()),
        lambda: b.op(Relu(), x),
        lambda: b.op(Add(), alike, x),
        lambda: b.op(Mul(), x, b.input(partial)),
        lambda: b.op(Add(), b.constant(b.random(partial, "float32")), x),
        lambda: b.op(Concatenation(axis), x, alike),
        lambda: b.op(Pad(), x, b.constant(b.rng.integers(0, 2, (x.rank, 2)))),
        lambda: b.op(MirrorPad(), x, b.constant([[min(n - 1, 1), 0] for n in x.shape])),
        lambda: b.op(Slice(), x, b.constant([n // 3 for n in x.shape]), b.constant([-1] * x.rank)),
        lambda: b.op(SplitV(2), x, b.constant([x.shape[axis] // 2, -1]), b.constant(axis), count=2)[1],
        lambda: b.op(ReduceMax(x.rank < 3 or b.choice(True, False)), x, b.constant([axis])),
    ]
    return b.choice(steps[0], *steps)()


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_keep_their_results(seed):
    b = Builder(seed)
    tensors = [b.input((2, 3, 4, 5))]
    tensors.append(transpose(b, tensors[0], b.rng.permutation(4).tolist()))
    for _ in range(8):
        tensors.append(random_step(b, tensors[-1], tensors))
    graph = b.graph([b.choice(*tensors[1:-1]), tensors[-1]])
    models = (write_module(Module((g,))) for g in (sink_transposes(graph), graph))
    assert_close(*(edgerun.load(model, backends=["CpuRef"]).run(b.feed) for model in models))
