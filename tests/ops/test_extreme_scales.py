"""Scales that converters write for dead tensors, and huge ones: every backend loads them, and results saturate.

LiteRT's kernels overflow or abort on many of these, so the sweep is checked against real arithmetic in float64. The
tests after it check against LiteRT where its reference and default kernels agree.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

import edgerun
from edgerun.graph import Quant
from edgerun.ops.activations import Elu, Gelu, HardSwish, LeakyRelu, Logistic, Relu, Relu6, Tanh
from edgerun.ops.arithmetic import Add, Div, Mul, Prelu, SquaredDifference, Sub
from edgerun.ops.base import Activation
from edgerun.ops.conversion import Dequantize, Quantize
from edgerun.ops.convolution import Conv2D, DepthwiseConv2D
from edgerun.ops.joining import Concatenation
from edgerun.ops.logic import Less
from edgerun.ops.matmul import BatchMatMul, FullyConnected
from edgerun.ops.normalization import LogSoftmax, Softmax
from edgerun.ops.pooling import AveragePool2D
from edgerun.ops.recurrent import Lstm
from edgerun.ops.reduction import Mean, ReduceProd, Sum
from edgerun.ops.unary import Abs, Exp, Rsqrt, Sqrt
from edgerun.ops.window import Padding
from tests.support.builder import Builder
from tests.support.lstm import lstm
from tests.support.oracle import assert_close, litert
from tests.support.refusals import altered, load_with

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BACKENDS = ("CpuRef", "CpuAcc", "GpuAcc")
TINY = (7.8e-9, 3e-35, 1e-38, 1e-44)  # The last two are denormal.
HUGE = (1e9, 3e38)
ALL_TYPES = ("uint8", "int8", "int16")
ZERO_POINTS = {"uint8": 120, "int8": -8, "int16": 0}
SHAPE = (1, 1, 4, 4)
STEPS = np.array([0, 1, -1, 2, -3, 7, -20, 50, -90, 110, 0, 5, 0, 0, 0, 0]).reshape(SHAPE)
OTHER_STEPS = np.array([3, 1, 1, -2, 5, -9, -60, 100, 2, -1, -7, 30, 1, 2, 3, 4]).reshape(SHAPE)
WEIGHTS = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [90, -120, 3, 7], [0, 0, 0, 0]])


def quant(dtype, scale):
    return Quant.of(scale, ZERO_POINTS[dtype])


def quantized_input(b, steps, dtype, scale):
    return b.input(steps.shape, dtype, quant(dtype, scale), steps + ZERO_POINTS[dtype])


def quantized_constant(b, steps, dtype, scale):
    return b.constant(steps + ZERO_POINTS[dtype], dtype, quant(dtype, scale))


def real(steps, scale):
    return steps * Quant.of(scale).scale


def stored(values, found):
    """Round real values to a type, and saturate them."""
    limits = np.iinfo(found.dtype)
    steps = np.rint(values / found.scale) + found.zero_point
    return np.clip(steps, limits.min, limits.max).astype(found.dtype).reshape(found.shape)


def run(b, outputs, backend):
    """Run without a backend to fall back on."""
    return edgerun.load(b.build(outputs), backends=[backend], cache=False).run(b.feed)


@dataclass(frozen=True)
class Subject:
    """An operator to sweep. `add_to(b, dtype, *scales)` returns its output and the real values that it should hold."""

    name: str
    add_to: Callable
    dtypes: tuple
    scale_count: int


def unary(op, function, dtypes=ALL_TYPES, *constants, steps=STEPS):
    def add_to(b, dtype, scale, out_scale):
        x = quantized_input(b, steps, dtype, scale)
        y = b.op(op, x, *map(b.constant, constants), quant=quant(dtype, out_scale))
        return y, function(real(steps, scale))

    return Subject(op.name, add_to, dtypes, 2)


def binary(op, function, dtypes=ALL_TYPES, steps=STEPS):
    def add_to(b, dtype, scale, other_scale, out_scale):
        x = quantized_input(b, steps, dtype, scale)
        other = quantized_constant(b, OTHER_STEPS, dtype, other_scale)
        y = b.op(op, x, other, quant=quant(dtype, out_scale))
        return y, function(real(steps, scale), real(OTHER_STEPS, other_scale))

    return Subject(op.name, add_to, dtypes, 3)


def weighted(op, weights, matrix, dtypes=ALL_TYPES, bias_dtype="int32"):
    """`weights` multiply the channels by `matrix`."""
    bias = np.array([0, -1, 400, 0]) if bias_dtype else 0

    def add_to(b, dtype, scale, weight_scale, out_scale):
        inputs = [quantized_input(b, STEPS, dtype, scale)]
        if dtype == "uint8":
            inputs.append(quantized_constant(b, weights, dtype, weight_scale))
        else:
            inputs.append(b.constant(weights, "int8", Quant.of(weight_scale)))
        if bias_dtype:
            inputs.append(b.constant(bias, bias_dtype))
        y = b.op(op, *inputs, quant=quant(dtype, out_scale))
        return y, real(real(STEPS @ matrix + bias, scale), weight_scale)

    return Subject(f"{op.name}-bias_{bias_dtype}", add_to, dtypes, 3)


def gelu(x):
    return x / (1 + np.exp(-np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)))


CONV = Conv2D(Padding.SAME, 1, 1)
DEPTHWISE = DepthwiseConv2D(Padding.SAME, 1, 1, depth_multiplier=1)
BYTES = ("uint8", "int8")
# The int16 forms of the tabulated functions interpolate between entries, so they are compared with LiteRT instead.
SUBJECTS = [
    unary(Relu(), lambda x: x.clip(0)),
    unary(Relu6(), lambda x: x.clip(0, 6)),
    unary(LeakyRelu(0.25), lambda x: np.maximum(x, x / 4)),
    unary(Abs(), np.abs, ("int8", "int16")),
    unary(Quantize(), lambda x: x),
    unary(HardSwish(), lambda x: x * (x + 3).clip(0, 6) / 6, BYTES),
    unary(Elu(), lambda x: np.where(x < 0, np.expm1(x), x), ["int8"]),
    unary(Gelu(approximate=True), gelu, BYTES, steps=np.abs(STEPS)),
    unary(Tanh(), np.tanh, BYTES),
    unary(Logistic(), lambda x: 1 / (1 + np.exp(-x)), BYTES, steps=np.abs(STEPS)),
    unary(Exp(), np.exp, ["int8"]),
    unary(Sqrt(), np.sqrt, ("int8", "int16"), steps=np.abs(STEPS)),
    unary(Rsqrt(), lambda x: 1 / np.sqrt(x), ["int8"], steps=np.abs(STEPS)),
    unary(Mean(), lambda x: x.mean(3), ALL_TYPES, [3]),
    unary(Sum(), lambda x: x.sum(3), ALL_TYPES, [3]),
    binary(Mul(), np.multiply),
    binary(Mul(Activation.RELU6), lambda x, y: (x * y).clip(0, 6), ["uint8"]),
    binary(Prelu(), lambda x, y: np.where(x < 0, x * y, x)),
    # No input is zero here. LiteRT's alignment drops the finer input, which would otherwise decide the sign.
    binary(Add(), np.add, steps=3 * OTHER_STEPS // 4 + 11),
    binary(Sub(), np.subtract, steps=3 * OTHER_STEPS // 4 + 11),
    binary(SquaredDifference(), lambda x, y: (x - y) ** 2, ["int8"], steps=3 * OTHER_STEPS // 4 + 11),
    binary(Div(), np.divide, steps=np.abs(OTHER_STEPS) + 20),
    weighted(CONV, WEIGHTS.reshape(4, 1, 1, 4), WEIGHTS.T),
    weighted(CONV, WEIGHTS.reshape(4, 1, 1, 4), WEIGHTS.T, ["int16"], "int64"),
    weighted(DEPTHWISE, WEIGHTS[2].reshape(1, 1, 1, 4), np.diag(WEIGHTS[2])),
    weighted(FullyConnected(), WEIGHTS, WEIGHTS.T),
    weighted(BatchMatMul(), WEIGHTS, WEIGHTS, ("int8", "int16"), None),
]


def scale_combinations(count, extremes):
    """Each extreme on each tensor alone, on the first and the output, and on all of them."""
    places = {(i,) for i in range(count)} | {(0, count - 1), tuple(range(count))}
    for extreme, chosen in itertools.product(extremes, sorted(places)):
        yield [extreme if i in chosen else 0.05 for i in range(count)]


def sweeps():
    for subject in SUBJECTS:
        for dtype, backend in itertools.product(subject.dtypes, ("CpuRef", "CpuAcc")):
            yield pytest.param(subject, dtype, backend, TINY + HUGE, id=f"{subject.name}-{dtype}-{backend}")
        # OpenCL kernels are slow to build, and come from the same formulas as CpuAcc's.
        widest = subject.dtypes[-1]
        yield pytest.param(subject, widest, "GpuAcc", (1e-44, 3e38), id=f"{subject.name}-{widest}-GpuAcc")


@pytest.mark.parametrize(("subject", "dtype", "backend", "extremes"), list(sweeps()))
def test_results_are_those_of_real_arithmetic(subject, dtype, backend, extremes):
    combinations = list(scale_combinations(subject.scale_count, extremes))
    b = Builder()
    with np.errstate(all="ignore"):
        outputs, values = zip(*(subject.add_to(b, dtype, *scales) for scales in combinations), strict=True)
        wanted = [stored(exact, y.type) for exact, y in zip(values, outputs, strict=True)]
    for scales, got, want in zip(combinations, run(b, outputs, backend), wanted, strict=True):
        np.testing.assert_allclose(got.astype(int), want, rtol=0, atol=1, err_msg=f"with the scales {scales}")


def dead_multiply(b, dtype):
    x = quantized_input(b, STEPS, dtype, 0.05)
    zeros = quantized_constant(b, 0 * STEPS, dtype, 7.8e-9)
    tiny = quantized_constant(b, OTHER_STEPS, dtype, 3e-35)
    return [b.op(Mul(), x, y, quant=quant(dtype, scale)) for y in (zeros, tiny) for scale in (3e-35, 0.05)]


def saturating_multiply(b, dtype):
    x = quantized_input(b, STEPS.clip(-1, 1), dtype, 0.05)
    return [b.op(Mul(), x, x, quant=quant(dtype, 7.8e-9))]


def dead_addend(b, dtype):
    x = quantized_input(b, STEPS, dtype, 0.05)
    return [b.op(op, x, quantized_constant(b, OTHER_STEPS, dtype, scale)) for op in (Add(), Sub()) for scale in TINY]


def dead_slopes(b, dtype):
    x = quantized_input(b, STEPS, dtype, 0.05)
    slope_type = "int8" if dtype == "int16" else dtype
    return [b.op(Prelu(), x, quantized_constant(b, OTHER_STEPS[0, 0, 0], slope_type, scale)) for scale in TINY]


def dead_pool(b, dtype):
    pool = AveragePool2D(Padding.VALID, 1, 1, 3, 1, Activation.RELU)
    return [b.op(pool, quantized_input(b, STEPS, dtype, scale)) for scale in TINY[:2]]


def dead_concatenation(b, dtype):
    live = quantized_input(b, STEPS, dtype, 0.05)
    outputs = [b.op(Concatenation(3), live, quantized_input(b, STEPS, dtype, scale)) for scale in TINY]
    return [*outputs, b.op(Concatenation(3), live, live, quant=quant(dtype, 7.8e-9))]


def dead_tables(b, dtype):
    unit = Quant.of(2**-15)
    return [b.op(op, quantized_input(b, STEPS, dtype, scale), quant=unit) for op in (Exp(), Gelu()) for scale in TINY]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("add_to", "dtype"),
    [
        *itertools.product([dead_multiply, dead_addend, dead_slopes, dead_pool], ALL_TYPES),
        (saturating_multiply, "int8"),  # For uint8, LiteRT's two kernels disagree.
        (saturating_multiply, "int16"),
        (dead_concatenation, "uint8"),
        (dead_tables, "int16"),
    ],
)
def test_dead_tensors_give_litert_answers(add_to, dtype, backend):
    b = Builder()
    outputs = add_to(b, dtype)
    got = run(b, outputs, backend)
    assert_close(got, litert(b.build(outputs))(b.feed), steps=0 if backend == "CpuRef" else 1)
    assert_close(got, litert(b.build(outputs), reference=False)(b.feed), steps=1)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_a_difference_that_cancels_is_zero_however_fine_the_output(dtype, backend):
    b = Builder()
    x = quantized_input(b, STEPS, dtype, 0.037)
    same = quantized_input(b, STEPS, dtype, 0.037)
    for got in run(b, [b.op(Sub(), x, same, quant=quant(dtype, scale)) for scale in TINY], backend):
        assert (got == ZERO_POINTS[dtype]).all()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("dtype", "bias_dtype"), [("uint8", "int32"), ("int8", "int32"), ("int16", "int64")])
def test_a_bias_in_the_tiny_steps_of_a_dead_input_does_not_overflow(dtype, bias_dtype, backend):
    largest = min(np.iinfo(bias_dtype).max, 2**43)
    bias = np.array([largest, -largest, largest, largest // 3])
    b = Builder()
    x = quantized_input(b, STEPS, dtype, 7.8e-9)
    weights = b.constant(WEIGHTS.clip(0).reshape(4, 1, 1, 4), "uint8" if dtype == "uint8" else "int8", Quant.of(0.01))
    out_scale = 7.8e-9 * 0.01 * largest / (np.iinfo(dtype).max // 2)
    y = b.op(CONV, x, weights, b.constant(bias, bias_dtype), quant=quant(dtype, out_scale))
    want = stored(real(real(STEPS @ WEIGHTS.clip(0).T + bias, 7.8e-9), 0.01), y.type)
    assert_close(run(b, [y], backend), [want], steps=1)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_product_saturates_with_its_sign(dtype, backend):
    b = Builder()
    x = quantized_input(b, STEPS, dtype, 0.05)
    outputs = [b.op(ReduceProd(), x, b.constant([3]), quant=quant(dtype, scale)) for scale in TINY[1:]]
    assert_close(run(b, outputs, backend), [stored(real(STEPS, 0.05).prod(3), y.type) for y in outputs])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("op", "dtype", "out_quant"),
    [
        (Softmax(1.0), "uint8", Quant.of(1 / 256)),
        (Softmax(1.0), "int8", Quant.of(1 / 256, -128)),
        (LogSoftmax(), "uint8", Quant.of(1 / 16, 255)),
        (LogSoftmax(), "int8", Quant.of(1 / 16, 127)),
    ],
)
def test_softmax_is_even_for_tiny_scales_and_picks_the_largest_for_huge_ones(op, dtype, out_quant, backend):
    b = Builder()
    outputs = [b.op(op, quantized_input(b, STEPS, dtype, scale), quant=out_quant) for scale in TINY + HUGE]
    for scale, y, got in zip(TINY + HUGE, outputs, run(b, outputs, backend), strict=True):
        below = real(STEPS - STEPS.max(3, keepdims=True), scale)
        logarithms = below - np.log(np.exp(below).sum(3, keepdims=True))
        want = stored(np.exp(logarithms) if isinstance(op, Softmax) else logarithms, y.type)
        assert_close([got], [want], steps=1)


@pytest.mark.parametrize("backend", BACKENDS)
def test_int16_softmax_gives_litert_answers(backend):
    def softmaxes(b, scales):
        return [b.op(Softmax(1.0), quantized_input(b, STEPS, "int16", s), quant=Quant.of(2**-15)) for s in scales]

    ours = Builder()
    theirs = Builder()
    # LiteRT overflows at the huge scales. At 20, any gap is already past the end of its table of exponentials.
    want = litert(theirs.build(softmaxes(theirs, (*TINY, 20, 20))))(theirs.feed)
    assert_close(run(ours, softmaxes(ours, TINY + HUGE), backend), want)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_conversion_from_floats_saturates(dtype, backend):
    values = np.array([0, -0.0, 1, -1, 3e-37, -3e-37, 3e38, -3e38], np.float32)
    b = Builder()
    x = b.input(values.shape, data=values)
    outputs = [b.op(Quantize(), x, dtype=dtype, quant=quant(dtype, scale)) for scale in TINY + HUGE]
    assert_close(run(b, outputs, backend), [stored(values.astype(np.float64), y.type) for y in outputs])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_conversion_to_floats_gives_litert_answers(dtype, backend):
    b = Builder()
    outputs = [b.op(Dequantize(), quantized_input(b, STEPS, dtype, scale), dtype="float32") for scale in TINY + HUGE]
    flushed = 0 if backend == "CpuRef" else np.finfo(np.float32).smallest_normal
    for got, want in zip(run(b, outputs, backend), litert(b.build(outputs))(b.feed), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6, atol=flushed)


@pytest.mark.parametrize("scale", HUGE)
def test_huge_values_compare_as_real_ones(scale):
    b = Builder()
    x = quantized_input(b, STEPS, "int8", scale)
    y = quantized_input(b, OTHER_STEPS, "int8", scale / 2)
    np.testing.assert_array_equal(run(b, [b.op(Less(), x, y, dtype="bool")], "CpuRef")[0], 2 * STEPS < OTHER_STEPS)


def integer_lstm_with(position, scale):
    """Return the output of an integer LSTM, one of whose inputs has this scale, and the output's zero point."""
    b = Builder()
    y = lstm(b, Lstm(Activation.TANH), b.input((2, 5), "int8"), 8, "int8")
    changed = altered(b.nodes[0].inputs[position], quant=Quant.of(scale))
    return load_with(b, {position: changed}).run(b.feed)[0], y.type.zero_point


def test_an_lstm_saturates_the_gates_of_a_huge_input():
    want, _ = integer_lstm_with(0, 100.0)
    for scale in HUGE:
        np.testing.assert_array_equal(integer_lstm_with(0, scale)[0], want)


@pytest.mark.parametrize("scale", [2.0**-34, *TINY])
def test_an_lstm_with_a_dead_cell_state_gives_zeros(scale):
    got, zero_point = integer_lstm_with(19, scale)
    assert (got == zero_point).all()
