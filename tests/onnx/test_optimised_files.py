"""Files that ONNX Runtime's optimiser and quantiser have rewritten, and the nodes that only they write."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import QuantType, quantize_dynamic

import edgerun
from tests.onnx.models import NETWORKS, oracle, parse, random_feed

X = "net (float[2, 5, 8] x) => (float y)"
NODES = {
    "Gelu": ("y = com.microsoft.Gelu(x)", {}),
    "FastGelu": ("y = com.microsoft.FastGelu(x, b)", {"b": (8,)}),
    "BiasGelu": ("y = com.microsoft.BiasGelu(x, b)", {"b": (8,)}),
    "QuickGelu": ("y = com.microsoft.QuickGelu <alpha = 1.5> (x)", {}),
    "FusedMatMul": ("y = com.microsoft.FusedMatMul <alpha = 0.5, transB = 1> (x, x)", {}),
    "SkipLayerNormalization": (
        "s = Sin(x) y = com.microsoft.SkipLayerNormalization(x, s, g, b, b)",
        {"g": (8,), "b": (8,)},
    ),
    "SimplifiedLayerNormalization": ("y = SimplifiedLayerNormalization(x, g)", {"g": (8,)}),
    "Attention": (
        "y = com.microsoft.Attention <num_heads = 2> (x, w, b, counts)",
        {"w": (8, 24), "b": (24,), "counts": np.int32([5, 3])},
    ),
    "MultiHeadAttention": ("k = Sin(x) y = com.microsoft.MultiHeadAttention <num_heads = 4> (x, k, x)", {}),
}


def assert_agrees(model, tolerance=1e-5, **options):
    """It must run wholly in compiled code, and give ONNX Runtime's answers."""
    data = model if isinstance(model, bytes) else model.SerializeToString()
    loaded = edgerun.load(data, backends=["CpuAcc"], **options)
    feed = random_feed(loaded)
    for got, expected in zip(loaded.run(feed), oracle(data, feed, quiet=True), strict=True):
        np.testing.assert_allclose(got, expected, atol=tolerance * np.abs(expected).max())


def without_output_shapes(model):
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return model


@pytest.mark.parametrize("name", NODES)
def test_a_fused_node(name):
    nodes, constants = NODES[name]
    assert_agrees(without_output_shapes(parse(f"{X} {{ {nodes} }}", **constants)))


@pytest.mark.parametrize("name", ["convolutional", "attention"])
def test_an_optimised_file(name, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(NETWORKS[name]().SerializeToString(), options)
    assert_agrees((tmp_path / "optimised.onnx").read_bytes())


@pytest.mark.parametrize("weights", [QuantType.QUInt8, QuantType.QInt8])
@pytest.mark.parametrize("name", ["convolutional", "attention"])
def test_a_dynamically_quantised_file(name, weights, tmp_path):
    """An input of a layer may round the other way, which is a step of 1/255 of its range."""
    model = NETWORKS[name]()
    del model.opset_import[1:]
    quantize_dynamic(model, tmp_path / "int8.onnx", weight_type=weights)
    assert {"ConvInteger", "MatMulInteger"} & {node.op_type for node in onnx.load(tmp_path / "int8.onnx").graph.node}
    assert_agrees((tmp_path / "int8.onnx").read_bytes(), tolerance=1 / 255)


@pytest.mark.parametrize(
    ("shape", "nodes", "constants"),
    [
        ("1, 2, 900", "y = Conv <strides = [8]> (x, w)", {"w": (6, 2, 256)}),
        ("1, 2, 900", "y = Conv <pads = [100, 100]> (x, w)", {"w": (3, 2, 201)}),
        ("1, 4, 5, 6, 7", "y = Conv <group = 2, pads = [1, 1, 1, 1, 1, 1]> (x, w)", {"w": (6, 2, 3, 3, 3)}),
        ("1, 8, 6, 7", "y = ConvTranspose <group = 8, strides = [2, 2]> (x, w)", {"w": (8, 1, 4, 4)}),
        (
            "3, 4, 6, 7",
            "w = Slice(x, zeros, ends, axes) y = Conv(x, w)",
            {"zeros": [0, 0], "ends": [3, 3], "axes": [2, 3]},
        ),
        ("1, 9, 4, 4", "y = LRN <size = 5> (x)", {}),
        ("3, 40", "y = CumSum <reverse = 1> (x, axis)", {"axis": 1}),
        ("3, 40", "p = Sin(x) y = Pow(x, p)", {}),
    ],
    ids=["long strided", "long", "3-D", "depthwise transposed", "run-time weights", "LRN", "CumSum", "Pow"],
)
def test_an_unusual_form_needs_no_fallback(shape, nodes, constants):
    assert_agrees(without_output_shapes(parse(f"net (float[{shape}] x) => (float y) {{ {nodes} }}", **constants)))
