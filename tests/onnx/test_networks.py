"""Whole ONNX models, against ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

import edgerun
from edgerun.network.model_file import open_model
from edgerun.ops.weighted import Weighted
from edgerun.options import ModelOptions
from tests.onnx.models import NETWORKS, convolutional, oracle, random_feed


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc"])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_float_model_gives_onnx_runtimes_answers(name, backend):
    data = NETWORKS[name]().SerializeToString()
    model = edgerun.load(data, backends=[backend, "CpuRef"])
    if (name, backend) != ("suppressing", "GpuAcc"):
        assert [stage.backend for stage in model.plan] == [backend]
    for seed in range(6):
        feed = random_feed(model, seed)
        for got, want in zip(model.run(feed), oracle(data, feed), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


def test_channels_first_costs_only_a_copy_of_the_input():
    """The only other layer that just passes over memory is the gate's product, with its sum."""
    model = edgerun.load(convolutional().SerializeToString(), backends=["CpuAcc"], cache=False)
    layers = [layer for _, layer in model._plan.profile(list(random_feed(model).values()), 1)]
    assert [layer.operators for layer in layers if layer.description.startswith("Map")] == [(0,), (6, 7)]


class Pictures(CalibrationDataReader):
    def __init__(self):
        self._left = list(np.random.default_rng(1).uniform(0, 1, (8, 1, 3, 24, 20)).astype(np.float32))

    def get_next(self):
        return {"x": self._left.pop()} if self._left else None


@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel"),
    [
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, True),
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QInt8, False),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QInt8, True),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QUInt8, False),
    ],
    ids=str,
)
def test_a_quantised_model_runs_on_integers(tmp_path, form, activations, weights, per_channel):
    path = tmp_path / "quantised.onnx"
    types = {"activation_type": activations, "weight_type": weights}
    # With weights of all 8 bits, ONNX Runtime's own sums saturate on a CPU without VNNI.
    quantize_static(convolutional(), path, Pictures(), form, per_channel=per_channel, reduce_range=True, **types)
    layers = [node for node in open_model(path, ModelOptions()).graph.nodes if isinstance(node.op, Weighted)]
    assert [node.inputs[0].dtype.itemsize for node in layers] == [1] * 5

    [step] = (onnx.numpy_helper.to_array(x) for x in onnx.load(path).graph.initializer if x.name == "scores_scale")
    model = edgerun.load(path, backends=["CpuAcc"])
    feed = random_feed(model)
    np.testing.assert_allclose(model.run(feed)[0], oracle(path, feed)[0], atol=1.01 * step.item())


def test_the_corpus_gives_onnx_runtimes_answers(corpus, subtests):
    hints = json.loads((corpus / "onnx/inputs.json").read_text())
    for path in sorted((corpus / "onnx").glob("*.onnx")):
        given = hints.get(path.stem, {})
        if b"QuantizeLinear" in path.read_bytes():  # Rounding noise grows through it; the tasks' tests read it.
            continue
        with subtests.test(path.stem):
            model = edgerun.load(path, backends=["CpuRef"], input_shapes=given.get("shapes"))
            feed = random_feed(model) | {name: np.array(value) for name, value in given.get("values", {}).items()}
            for got, want in zip(model.run(feed), oracle(path, feed), strict=True):
                np.testing.assert_allclose(got, want, atol=1e-3 * np.abs(want).max() + 1e-6, strict=True)
