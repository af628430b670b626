"""Chains of operators that the compilers merge give ONNX Runtime's answers, and are merged."""

import math

import numpy as np
import pytest

import edgerun
from edgerun.backends.cpu_acc.compiler import place_layers
from edgerun.backends.cpu_acc.settings import Settings
from edgerun.codegen.targets import choose_target
from edgerun.network.model_file import open_model
from edgerun.options import ModelOptions
from tests.onnx.models import oracle
from tests.onnx.test_answers import model_of

NUMBERS = {"half": 0.5, "one": 1, "root": math.sqrt(2), "inverse": math.sqrt(0.5), "other": 0.6}


def checked_layers(nodes, shape, backend="CpuAcc", **constants):
    """Compare a model with ONNX Runtime, and return the layers that CpuAcc makes of it."""
    x = np.random.default_rng(0).normal(1, 2, shape).astype(np.float32)
    data = model_of(nodes, x, **constants)
    for got, want in zip(edgerun.load(data, backends=[backend]).run([x]), oracle(data, {"x": x}), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)
    options = ModelOptions()
    return place_layers(open_model(data, options).graph, Settings.of(options, choose_target(None))).layers


@pytest.mark.parametrize(
    ("scaled", "product", "is_gelu"),
    [
        ("Div(x, root)", "p = Mul(x, a) y = Mul(p, half)", True),
        ("Mul(inverse, x)", "p = Mul(half, x) y = Mul(a, p)", True),
        ("Div(x, root)", "p = Mul(half, a) y = Mul(x, p)", True),
        ("Div(root, x)", "p = Mul(x, a) y = Mul(p, half)", False),
        ("Mul(x, other)", "p = Mul(x, a) y = Mul(p, half)", False),
        ("Div(x, root)", "p = Mul(x, a) y = Mul(p, other)", False),
        ("Div(x, root)", "p = Mul(s, a) y = Mul(p, half)", False),
    ],
)
def test_gelu_that_is_written_out(scaled, product, is_gelu):
    numbers = {name: np.float32(value) for name, value in NUMBERS.items()}
    layers = checked_layers(f"s = {scaled} e = Erf(s) a = Add(e, one) {product}", (5, 37), **numbers)
    assert any(node.kind == "gelu" for layer in layers for node in layer.value.walk()) == is_gelu


@pytest.mark.parametrize("shape", [(3, 5, 37), (1, 70, 3), (2, 1, 130)])
@pytest.mark.parametrize("mean_axes", [[0], [1], [2], [1, 2]])
@pytest.mark.parametrize("axes", [[0], [2], [0, 1], [1, 2]])
def test_squared_differences_from_any_mean(shape, mean_axes, axes):
    nodes = "m = ReduceMean(x, first) d = Sub(x, m) s = Mul(d, d) y = ReduceMean(s, second)"
    checked_layers(nodes, shape, first=mean_axes, second=axes)


def test_a_norm_stores_nothing_large_but_its_result():
    layers = checked_layers("y = LayerNormalization(x, scale)", (9, 50), scale=np.full(50, 2, np.float32))
    assert [layer.output.type.size for layer in layers] == [9, 9, 9 * 50]


@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc"])
@pytest.mark.parametrize(
    "node",
    [
        "MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (x)",
        "MaxPool <kernel_shape = [2, 3], strides = [2, 1]> (x)",
        "Resize(x, , scales)",
    ],
)
def test_planes_are_not_transposed_for_an_operator_that_treats_them_alike(node, backend):
    layers = checked_layers(f"y = {node}", (2, 5, 12, 38), backend, scales=np.float32([1, 1, 2, 3]))
    assert len(layers) == 1


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_a_pad_between_convolutions_keeps_the_channels_last(mode):
    nodes = f'a = Conv(x, w) p = Pad <mode = "{mode}"> (a, pads) y = Conv(p, w)'
    weights = np.random.default_rng(0).normal(0, 0.1, (8, 8, 3, 3)).astype(np.float32)
    layers = checked_layers(nodes, (1, 8, 12, 15), w=weights, pads=[0, 0, 1, 2, 0, 0, 3, 0])
    assert [layer.output.shape[-1] for layer in layers[:-1]] == [8] * (len(layers) - 1)


@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc"])
def test_attention_stores_its_scores_and_their_exponentials_alone(backend):
    nodes = "t = Transpose <perm = [0, 2, 1]> (x) s = MatMul(x, t) w = Softmax(s) y = MatMul(w, x)"
    layers = checked_layers(nodes, (2, 37, 5), backend)
    assert sum(layer.output.shape == (2, 37, 37) for layer in layers) == 2
