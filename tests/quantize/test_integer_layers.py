"""A graph with int8 layers is close to the float one, and every backend computes it as CpuRef does."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

import edgerun
from edgerun.backends.cpu_acc.compiler import place_layers
from edgerun.backends.cpu_acc.settings import Settings
from edgerun.codegen.targets import TARGETS
from edgerun.graph import INT8
from edgerun.graph.digest import digest
from edgerun.model import plan_without_engine
from edgerun.network.model_file import open_model, with_integer_layers
from edgerun.ops.activations import Logistic
from edgerun.ops.arithmetic import Add, Mul
from edgerun.ops.base import Activation
from edgerun.ops.interpreter import interpret
from edgerun.ops.layout import Split
from edgerun.ops.matmul import BatchMatMul
from edgerun.ops.padding import Pad
from edgerun.ops.pooling import MaxPool2D
from edgerun.ops.quick_swish import GAIN, QuickSwish
from edgerun.ops.resize import ResizeNearestNeighbor
from edgerun.ops.window import Padding
from edgerun.options import ModelOptions
from edgerun.passes.float_layers import find_float_layers
from edgerun.passes.prune import prune
from edgerun.quantize.rounding import choose_roundings
from edgerun.quantize.statistics import measure
from tests.onnx import models
from tests.support import layers, networks
from tests.support.arm import targets_under_test
from tests.support.networks import Network
from tests.support.oracle import litert


def quantized(data, feed, share=1.0, **options):
    """With each layer in int8, or a random share of them."""
    file = open_model(data, ModelOptions(**options))
    graph, found = find_float_layers(file.graph)
    rounded = choose_roundings(graph, found, measure(file, graph, [layer.x for layer in found.values()], [tuple(feed)]))
    rng = np.random.default_rng(0)
    return with_integer_layers(file, [layer for layer in rounded.values() if rng.random() < share])


def decibels(found, expected):
    pairs = zip(found, expected, strict=True)
    return min(10 * np.log10(np.square(b).sum() / (np.square(a - b).sum() + 1e-30)) for a, b in pairs)


def random_network(seed):
    b = Network(seed)
    x = b.transpose(b.input((1, 3, 12, 16)), 0, 2, 3, 1) if seed % 2 else b.input((1, 12, 16, 3))
    tensors = [b.silu(x, 16, 3)]
    for _ in range(7):
        x = tensors[-1]
        other = b.choice(*(y for y in tensors if y.shape[:3] == x.shape[:3]))
        steps = [
            lambda x=x: b.silu(x, b.choice(8, 12, 32), b.choice(1, 3)),
            lambda x=x: layers.conv(b, x, 16, 3, activation=layers.random_activation(b)),
            lambda x=x: layers.depthwise(b, x, activation=Activation.RELU6),
            lambda x=x: b.op(Add(), x, b.silu(x, x.shape[3], 3)),
            lambda x=x, other=other: b.join(x, other),
            lambda x=x: b.choice(*b.op(Split(2), b.constant(3), b.silu(x, 16), count=2)),
            lambda x=x: b.op(Pad(), x, b.constant([[0, 0], [0, 0], [0, 0], [b.choice(0, 4), 4]])),
            lambda x=x: layers.conv(b, x, 16, 3, scheme=layers.HYBRID),
            lambda x=x: b.op(MaxPool2D(Padding.SAME, 1, 1, 3, 3), x),
            lambda x=x: b.op(ResizeNearestNeighbor(), b.silu(x, 8, 3, 2), b.constant(list(x.shape[1:3]))),
        ]
        tensors.append(b.choice(*steps)())
    flat = b.reshape(layers.conv(b, tensors[-1], 4), 1, 12, 64)
    product = b.op(BatchMatMul(), flat, b.constant(b.random((64, 10), "float32")))
    return b.build([layers.dense(b, product, 30), tensors[3]]), b.feed


@pytest.mark.parametrize("seed", range(24))
def test_a_random_network_stays_close_to_litert_s_float_answer(seed):
    data, feed = random_network(seed)
    file = quantized(data, feed, share=1 if seed < 16 else 0.6, backends=("CpuAcc",))
    assert file.interface.inputs == open_model(data, ModelOptions()).interface.inputs
    reference = interpret(file.graph, feed)
    assert 25 < decibels(reference, litert(data)(feed)) < 70
    assert decibels(plan_without_engine(file).run(tuple(feed)), reference) > 35


def test_a_transformer_and_an_onnx_network_stay_close():
    data, feed = networks.transformer(size=64)
    assert 20 < decibels(interpret(quantized(data, feed).graph, feed), litert(data)(feed)) < 70
    data = models.convolutional().SerializeToString()
    feed = models.random_feed(edgerun.load(data, backends=["CpuRef"]))
    arrays = list(feed.values())
    assert 25 < decibels(interpret(quantized(data, arrays).graph, arrays), models.oracle(data, feed)) < 70


def test_between_layers_only_int8_is_stored():
    file = quantized(*networks.yolo("float32", 64))
    stored = place_layers(file.graph, Settings.of(file.options, TARGETS["cortex-a76"])).layers
    floats = [layer.output.shape[-1] for layer in stored if layer.output.dtype != INT8 and layer.output.rank == 4]
    assert floats == [128, 64, *[64, 80] * 3], "only sums that are to be upsampled and each branch's end are floats"


@pytest.mark.parametrize("target", targets_under_test())
@pytest.mark.parametrize("kind", ["swish", "residual", "depthwise"])
@pytest.mark.usefixtures("emulators")
def test_each_target_stores_within_one_step_of_the_reference(target, kind):
    b = Network(3)
    x = b.input((1, 9, 11, 24))
    if kind == "depthwise":
        y = layers.depthwise(b, x)
        y = b.op(Mul(), y, b.op(Logistic(), y))
    else:
        y = b.silu(x, 24, 3)
    data = b.build(layers.conv(b, b.op(Add(), x, y) if kind == "residual" else y, 8))
    file = quantized(data, b.feed, backends=("CpuAcc",), cpu_target=target)
    graph = prune(replace(file.graph, outputs=(file.graph.nodes[-1].inputs[0],), origin=b""))
    run = plan_without_engine(replace(file, graph=replace(graph, origin=digest(graph)), data_hash=b"cut short")).run
    for feed in (b.feed[0], 5 * b.feed[0]):  # The second is far past the ranges.
        [found], [expected] = run((feed,)), interpret(graph, [feed])
        assert expected.dtype == INT8 and np.ptp(expected.astype(int)) > 150
        difference = np.abs(found.astype(int) - expected)
        assert difference.max() <= 1 and difference.mean() < 0.1


def test_the_quick_swish_is_within_its_stated_error():
    x = np.linspace(-40, 40, 20001, dtype=np.float32)
    assert np.abs(QuickSwish().function(x * np.float32(GAIN)) / GAIN - x / (1 + np.exp(-x))).max() < 0.0056


def test_layers_that_disagree_on_a_tensor_each_get_their_own_rounding():
    b = Network()
    x = b.silu(b.input((1, 6, 6, 8)), 8)
    data = b.build([layers.conv(b, x, 4), layers.conv(b, x, 4)])
    first, second, third = quantized(data, b.feed).integer_layers
    file = with_integer_layers(
        open_model(data, ModelOptions()),
        [first, second, msgspec.structs.replace(third, zero_point=third.zero_point + 1)],
    )
    assert decibels(interpret(file.graph, b.feed), litert(data)(b.feed)) > 25


def test_layers_that_do_not_fit_the_model_are_refused():
    data, feed = random_network(0)
    first, *_ = quantized(data, feed).integer_layers
    for change in ({"operator": 999}, {"weights": first.weights[1:]}, {"bias": b""}, {"zero_point": 300}):
        with pytest.raises(edgerun.ModelError, match="its int8 weights do not fit operator"):
            with_integer_layers(open_model(data, ModelOptions()), [msgspec.structs.replace(first, **change)])
