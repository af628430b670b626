"""Forms of ONNX's operators in which a shortcut would give a wrong answer without an error."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from onnx import helper

import edgerun
from edgerun.backends.gpu_acc import compiler
from edgerun.backends.gpu_acc.kernel import Kernel
from tests.onnx.models import oracle, parse

every_backend = pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc"])


def model_of(nodes, x, outputs="y", opset=20, functions="", **constants):
    """Return the bytes of a model whose one input is like `x`. The types of its outputs are left to be inferred."""
    model = parse(f"net (float x) => ({outputs}) {{ {nodes} }}", opset, functions, **constants)
    model.ir_version = 10
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape))
    return model.SerializeToString()


def run(data, x, backend="CpuRef"):
    """Run on this backend alone, so that nothing can fall back."""
    return list(edgerun.load(data, backends=[backend], cache=False).run([x]))


def assert_like_onnx_runtime(data, x, backend="CpuRef"):
    for got, want in zip(run(data, x, backend), oracle(data, {"x": x}), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


# Division.

WIDTH = np.float32(41)  # 41 * (1 / 41) is less than 1 in float32.


@every_backend
def test_a_row_number_is_the_floor_of_a_true_quotient(backend):
    index = np.arange(41 * 41, dtype=np.float32)
    [rows] = run(model_of("q = Div(x, width) y = Floor(q)", index, width=WIDTH), index, backend)
    np.testing.assert_array_equal(rows, index // 41)


@every_backend
@pytest.mark.parametrize(
    "consumer",
    [
        "y = Identity(q)",
        "y = Cast <to = 7> (q)",
        "n = Neg(q) y = Ceil(n)",
        "h = Add(q, half) y = Round(h)",
        "p = Mul(q, width) d = Sub(p, x) y = Floor(d)",
        "y = GreaterOrEqual(q, one)",
        "t = Transpose(q) r = Relu(t) f = Floor(r) a = Tanh(f) y = Less(a, half)",
        "p = MatMul(q, picks) y = Floor(p)",
    ],
)
def test_a_quotient_is_exact_for_whatever_can_show_its_last_bit(consumer, backend):
    x = np.arange(41 * 8, dtype=np.float32).reshape(-1, 2)
    constants = {"width": WIDTH, "half": np.float32(0.5), "one": np.float32(1), "picks": np.eye(2, dtype=np.float32)}
    assert_like_onnx_runtime(model_of(f"q = Div(x, width) {consumer}", x, **constants), x, backend)


def test_a_gpu_that_divides_loosely_has_its_quotients_corrected(monkeypatch):
    """The device is made to multiply by the reciprocal, as OpenCL allows."""
    traits = compiler._traits
    let = Kernel.let

    def let_loosely(self, c_type, value, name=None):
        return let(self, c_type, re.sub(r" / (\w+)$", r" * (1.0f / \1)", value) if "float" in c_type else value, name)

    monkeypatch.setattr(compiler, "_traits", lambda *given: replace(traits(*given), rounds_division=False))
    monkeypatch.setattr(Kernel, "let", let_loosely)
    x = np.float32([*range(41 * 41), np.inf, -np.inf, np.nan])
    assert_like_onnx_runtime(model_of("q = Div(x, width) y = Floor(q)", x, width=WIDTH), x, "GpuAcc")


def test_a_division_before_trained_weights_is_a_multiplication():
    x = np.ones((2, 8), np.float32)
    data = model_of("q = Div(x, width) p = MatMul(q, w) y = ArgMax(p)", x, width=WIDTH, w=(8, 8))
    [stage] = edgerun.load(data, backends=["CpuRef"]).plan
    assert stage.operators[:2] == ("MUL", "FULLY_CONNECTED")


@every_backend
@pytest.mark.parametrize(
    "mean",
    [
        "ReduceMean(x, last)",
        "GlobalAveragePool(x)",
        "AveragePool <kernel_shape = [41]> (x)",
        "AveragePool <kernel_shape = [41], dilations = [2]> (x)",
        "AveragePool <kernel_shape = [7], pads = [3, 3]> (x)",
        "AveragePool <kernel_shape = [7], pads = [3, 3], count_include_pad = 1> (x)",
        "AveragePool <kernel_shape = [7], pads = [5, 0]> (x)",
    ],
)
def test_a_whole_mean_is_whole(mean, backend):
    x = np.arange(1, 65, dtype=np.float32).reshape(1, -1, 1).repeat(82, axis=2)
    assert_like_onnx_runtime(model_of(f"m = {mean} y = Floor(m)", x, last=[-1]), x, backend)


@every_backend
def test_an_input_halfway_between_steps_is_quantised_by_a_true_division(backend):
    x = np.arange(255, dtype=np.float32) * WIDTH + WIDTH / 2
    assert_like_onnx_runtime(model_of("y = QuantizeLinear(x, width)", x, width=WIDTH), x, backend)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
def test_the_remainder_of_the_lowest_integer_has_its_sign(dtype):
    lowest = np.iinfo(dtype).min
    x = np.array([lowest, lowest, -7, 7], dtype)
    [got] = run(model_of("y = Mod <fmod = 1> (x, d)", x, d=np.array([5, -7, lowest, -2], dtype)), x)
    assert got.tolist() == [-(-lowest % 5), -(-lowest % 7), -7, 1]


# Resize.


def nearest(x, transform, rounding, scales):
    attributes = f'coordinate_transformation_mode = "{transform}", nearest_mode = "{rounding}"'
    return model_of(f"y = Resize <{attributes}> (x, , scales)", x, scales=np.float32([1, 1, *scales]))


@every_backend
def test_a_nearest_resize_by_a_third_and_a_fifth_takes_every_third_and_fifth(backend):
    x = np.arange(30 * 240, dtype=np.float32).reshape(1, 1, 30, 240)
    [got] = run(nearest(x, "asymmetric", "floor", [0.2, 1 / 3]), x, backend)
    np.testing.assert_array_equal(got, x[:, :, ::5, ::3])


@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize(
    "transform",
    ["asymmetric", "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "tf_half_pixel_for_nn", "align_corners"],
)
def test_a_nearest_resize_takes_onnx_runtimes_pixels(transform, rounding):
    for length in (7, 240):
        x = np.arange(3 * length, dtype=np.float32).reshape(1, 1, 3, length)
        for scale in (1 / 3, 2 / 3, 1 / 6, 0.2, 0.3, 0.7, 1.1, 1.2, 10 / 3):
            assert_like_onnx_runtime(nearest(x, transform, rounding, [1, scale]), x)


def test_an_antialiased_axis_that_keeps_its_length_is_left_alone():
    x = np.arange(17 * 6, dtype=np.float32).reshape(1, 1, 17, 6)
    data = model_of('y = Resize <mode = "linear", antialias = 1> (x, , s)', x, s=np.float32([1, 1, 1.05, 0.5]))
    np.testing.assert_allclose(run(data, x)[0], oracle(data, {"x": x})[0], rtol=1e-5)


# Powers, and other large integers.


def test_an_index_past_int32_is_not_hot():
    x = np.array([2**32 + 1, 1, -(2**32)])
    [got] = run(model_of("y = OneHot(x, depth, values)", x, depth=2, values=[0, 1]), x)
    assert got.tolist() == [[0, 0], [0, 1], [0, 0]]


@every_backend
@pytest.mark.parametrize(
    ("dtype", "bases", "exponents"),
    [
        ("int64", [3, 7, -3, 2, 2**40 + 1, 0], [17, 17, 39, 62, 1, 0]),
        ("int64", [3, 7, -11], [17]),
        ("int64", [94906267, -5], [2.0]),
        ("int32", [3, -7, 46340], [19, 11, 2]),
        ("int32", [3, -3], [17.0]),
    ],
)
def test_a_power_of_integers_is_exact(dtype, bases, exponents, backend):
    x = np.array(bases, dtype)
    [got] = run(model_of("y = Pow(x, e)", x, e=np.array(exponents)), x, backend)
    assert got.dtype == dtype
    assert got.tolist() == [int(base) ** int(power) for base, power in np.broadcast(x, exponents)]


@pytest.mark.parametrize(
    ("x", "exponents"),
    [
        (np.array([2, -1, -1, 1, -5]), np.array([-1, -3, -2, -4, -1])),
        (np.array([7, 2**50, 2]), np.float32([17, 0.5, -1])),
        (np.float32([-1, -1]), np.array([2**24 + 1, 2**40])),
    ],
)
def test_negative_fractional_and_huge_exponents(x, exponents):
    assert_like_onnx_runtime(model_of("y = Pow(x, e)", x, e=exponents), x)


def test_a_negative_power_of_the_integer_zero_is_an_error():
    x = np.array([0])
    with pytest.raises(edgerun.InputError, match="0 cannot be raised to a negative power"):
        run(model_of("y = Pow(x, e)", x, e=[-1]), x)


# Automatic padding.

SIGNAL = np.float32([[[1, 2, 3, 4, 5]]])


@every_backend
@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ('MaxPool <kernel_shape = [2], strides = [2], auto_pad = "VALID", ceil_mode = 1> (x)', [2, 4, 5]),
        ('AveragePool <kernel_shape = [2], strides = [2], auto_pad = "VALID", ceil_mode = 1> (x)', [1.5, 3.5, 5]),
        ('ConvTranspose <strides = [2], auto_pad = "SAME_UPPER"> (x, w)', [1, 0, 2, 0, 3, 0, 4, 0, 5]),
    ],
)
def test_automatic_padding_gives_onnx_runtimes_lengths(node, expected, backend):
    data = model_of(f"y = {node}", SIGNAL, w=np.float32([[[1]]]))
    assert run(data, SIGNAL, backend)[0].tolist() == oracle(data, {"x": SIGNAL})[0].tolist() == [[expected]]


@pytest.mark.parametrize(
    "node",
    [
        'MaxPool <kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER"> (x)',
        'AveragePool <kernel_shape = [1], strides = [5], auto_pad = "SAME_LOWER"> (x)',
        'Conv <strides = [5], auto_pad = "SAME_UPPER"> (x, w)',
    ],
)
def test_padding_that_onnx_runtime_and_the_specification_disagree_on_is_refused(node):
    with pytest.raises(edgerun.ModelError, match=r"SAME padding.*give its pads as numbers"):
        run(model_of(f"y = {node}", SIGNAL, w=np.float32([[[1]]])), SIGNAL)


# A model's own functions.

OVERLOADS = """
    <domain: "local", overload: "twice", opset_import: ["": 20]> F (v) => (w) { w = Add(v, v) }
    <domain: "local", overload: "nested", opset_import: ["": 20, "local": 1]> F (v) => (w) {
        u = local.F:twice(v)
        w = Mul(u, v)
    }
    <domain: "local", opset_import: ["": 20]> F (v) => (w) { w = Neg(v) }
"""


@every_backend
def test_each_call_gets_its_own_overload(backend):
    nodes = "a = local.F:twice(x) b = local.F:nested(x) c = local.F(x)"
    results = run(model_of(nodes, SIGNAL, "a, b, c", functions=OVERLOADS), SIGNAL, backend)
    np.testing.assert_array_equal(results, [2 * SIGNAL, 2 * SIGNAL**2, -SIGNAL])


def test_an_overload_that_the_model_lacks_is_named():
    with pytest.raises(edgerun.ModelError, match=r"local\.F:thrice at node 0"):
        run(model_of("y = local.F:thrice(x)", SIGNAL, functions=OVERLOADS), SIGNAL)


def test_a_branch_in_a_function_sees_the_callers_attributes_and_missing_inputs():
    function = """<domain: "local", opset_import: ["": 20]> F <slope> (v, condition, low) => (w) {
        w = If(condition) <
            then_branch = yes () => (b) { a = LeakyRelu <alpha: float = @slope> (v) b = Clip(a, low) },
            else_branch = no () => (c) { c = Identity(v) }
        >
    }"""
    data = model_of("y = local.F <slope = 0.5> (x, always)", SIGNAL, functions=function, always=True)
    np.testing.assert_array_equal(run(data, -SIGNAL)[0], -SIGNAL / 2)


# Weights with a zero point for each channel.


@every_backend
@pytest.mark.parametrize("zero_points", [[0, 255, 128], [120, 128, 136]], ids=["far apart", "close"])
@pytest.mark.parametrize("span", [(0, 255), (100, 160)], ids=["wide weights", "narrow weights"])
def test_channels_that_share_a_scale_keep_their_own_zero_points(zero_points, span, backend):
    nodes = """
        real = DequantizeLinear(x, step)
        weights = DequantizeLinear <axis = 1> (w, scales, zeros)
        product = MatMul(real, weights)
        y = QuantizeLinear(product, out_step, middle)
    """
    x = np.eye(2, dtype=np.uint8)
    w = np.uint8(span)[:, None].repeat(3, axis=1)
    steps = {"step": np.float32(1), "scales": np.float32([0.5] * 3), "out_step": np.float32(1.25)}
    [got] = run(model_of(nodes, x, w=w, zeros=np.uint8(zero_points), middle=np.uint8(128), **steps), x, backend)
    np.testing.assert_array_equal(got, np.rint((w - np.array(zero_points)) * 0.4) + 128)


# The tails of functions.

NEAR_ZERO = [-1e-30, -1e-10, 1e-6, 1e-3, 0, -0.2, 0.3]
TAILS = {
    "Softplus": (lambda x: np.logaddexp(x, 0), [-87, -50, -20, -17, -10, -1, 0, 1, 20, 100, 1e30, -1e30]),
    "Mish": (lambda x: x * np.tanh(np.logaddexp(x, 0)), [-80, -20, -10, -1, 1e-10, 100, -1e30]),
    "Sinh": (np.sinh, [*NEAR_ZERO, 5, 89.3, -89.3, 200, -np.inf]),
    "Cosh": (np.cosh, [*NEAR_ZERO, 5, 89.3, -89.3, 200, -np.inf]),
    "Exp": (np.exp, [-87, 0, 88, 88.5, 88.72, 89, np.inf, -np.inf]),
    "Erf": (np.vectorize(math.erf), [*NEAR_ZERO, 2, -30]),
    "Celu": (lambda x: np.where(x < 0, np.expm1(x), x), [*NEAR_ZERO, -100, 100]),
    "Swish": (lambda x: x / (1 + np.exp(-x)), [-80, -20, 1e-10, 1e30, -1e30]),
    "HardSwish": (lambda x: x * np.clip(x / 6 + 0.5, 0, 1), [3e38, -3e38, 1]),
    "Sign": (np.sign, [-np.inf, 0, 1e-30]),
}


@every_backend
@pytest.mark.parametrize("name", TAILS)
def test_a_function_keeps_its_relative_precision(name, backend):
    function, arguments = TAILS[name]
    x = np.float32([*arguments, np.nan])
    with np.errstate(all="ignore"):
        expected = function(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(run(model_of(f"y = {name}(x)", x, opset=24), x, backend)[0], expected, rtol=3e-6)


@every_backend
def test_gelu_is_as_precise_as_a_float32_of_erf_would_make_it(backend):
    x = np.float32([*np.linspace(-8, 8, 4001), *NEAR_ZERO, 1e30, -1e30, np.inf, np.nan])
    expected = x * np.vectorize(math.erfc)(x.astype(np.float64) * -math.sqrt(0.5)) / 2
    [found] = run(model_of("y = Gelu(x)", x, opset=24), x, backend)
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=3e-7)
    np.testing.assert_allclose(found[abs(x) < 1], expected[abs(x) < 1], rtol=3e-6)


@every_backend
@pytest.mark.parametrize("name", ["ReduceMax", "ReduceMin", "ReduceLogSumExp"])
def test_a_reduction_of_infinities_is_infinite(name, backend):
    x = np.float32([[-np.inf] * 3, [np.inf] * 3])
    np.testing.assert_array_equal(run(model_of(f"y = {name}(x, last)", x, last=[-1]), x, backend)[0], x[:, :1])


@every_backend
@pytest.mark.parametrize("node", ["Max(c, x)", "Max(x, c)", "Min(c, x)"])
def test_a_nan_in_any_input_is_the_extreme(node, backend):
    x = np.float32([np.nan, 1, 2])
    assert_like_onnx_runtime(model_of(f"y = {node}", x, c=np.float32([0, np.nan, 5])), x, backend)
