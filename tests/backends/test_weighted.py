"""What CpuAcc promises of the weighted operators beyond the common tolerance."""

import numpy as np
import pytest

import edgerun
from edgerun.graph import Quant
from edgerun.lowering.rules.recurrent import MAX_STEPS
from edgerun.ops.base import Activation
from edgerun.ops.convolution import Conv2D, DepthwiseConv2D
from edgerun.ops.matmul import FullyConnected
from edgerun.ops.recurrent import UnidirectionalSequenceLstm
from edgerun.ops.spectral import ComplexAbs
from edgerun.ops.window import Padding
from tests.ops.cases import CASES
from tests.support import layers
from tests.support.arm import targets_under_test
from tests.support.builder import Builder
from tests.support.lstm import lstm
from tests.support.oracle import assert_close

pytestmark = pytest.mark.usefixtures("emulators")

TARGETS = targets_under_test()
INT16X8 = [
    case
    for case in CASES
    if case.name.startswith(("conv_", "depthwise_", "transpose_conv", "fully_connected"))
    and case.name.endswith(("-int16", "-int16_bias32"))
]


def assert_matches(model, feed, target=None):
    """On CpuAcc alone, and exactly if the outputs are integers."""
    got = edgerun.load(model, backends=["CpuAcc"], cpu_target=target, cache=False).run(feed)
    assert_close(got, edgerun.load(model, backends=["CpuRef"]).run(feed))


@pytest.mark.parametrize("case", INT16X8, ids=lambda case: case.name)
def test_int16x8_is_exact(case):
    for seed, target in enumerate(TARGETS):
        assert_matches(*case.build(seed), target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("depth", [500, 516, 517, 4000])
def test_int16x8_sums_do_not_overflow_at_full_scale(depth, target):
    b = Builder()
    x = b.input((1, 1, 2, depth), "int16", Quant.of(1.0), np.repeat([-32768, 32767], depth))
    weights = b.constant(np.repeat([-127, 127], depth).reshape(2, 1, 1, depth), "int8", Quant.of(1.0))
    bias = b.constant([12345, -12345], "int64", Quant.of(1.0))
    y = b.op(Conv2D(Padding.VALID, 1, 1), x, weights, bias, quant=Quant.of(130.0 * depth))
    assert_matches(b.build(y), b.feed, target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("lowest_weights", [1, 2, 32])
def test_products_of_the_lowest_bytes_do_not_overflow(lowest_weights, target):
    """Two products of -128 and -128 do not fit the 16 bits in which Arm without `sdot` adds pairs."""
    b = Builder()
    x = b.input((1, 4, 4, 32), "int8", Quant.of(1.0), np.full(16 * 32, -128))
    weights = np.full((32, 32), -127)
    for output, row in enumerate(weights):  # Each output has them at another distance from one another.
        row[np.arange(lowest_weights) * (output | 1 if lowest_weights > 2 else output) % 32] = -128
    dense = b.constant(weights.reshape(32, 1, 1, 32), "int8", Quant.of(1.0))
    by_channel = b.constant(np.full((1, 3, 3, 32), -128), "int8", Quant.of(1.0))
    bias = b.constant(np.zeros(32), "int32", Quant.of(1.0))
    y = b.op(Conv2D(Padding.VALID, 1, 1), x, dense, bias, quant=Quant.of(8192.0))
    z = b.op(DepthwiseConv2D(Padding.VALID, 1, 1), x, by_channel, bias, quant=Quant.of(2048.0))
    assert_matches(b.build([y, z]), b.feed, target)


@pytest.mark.parametrize("bias_type", ["int32", "int64"])
@pytest.mark.parametrize("op", [Conv2D(Padding.VALID, 1, 1), FullyConnected()], ids=lambda op: op.name)
@pytest.mark.parametrize("scale", [0.25, 1.0, 2.0, 4.0, 6.0, 10.0])
def test_int16x8_rounds_ties_as_the_reference_does(scale, op, bias_type):
    b = Builder()
    x = b.input((1, 1, 2**16, 1), "int16", Quant.of(1.0), np.arange(-(2**15), 2**15))
    weights = b.constant(np.ones((1, 1, 1, 1) if isinstance(op, Conv2D) else (1, 1)), "int8", Quant.of(1.0))
    y = b.op(op, x, weights, b.constant([1], bias_type, Quant.of(1.0)), quant=Quant.of(scale))
    assert_matches(b.build(y), b.feed)


@pytest.mark.parametrize("scheme", [layers.HYBRID, layers.HYBRID_PER_TENSOR], ids=lambda scheme: scheme.name)
@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 6), (-6, 0), (-1, 1), (0.5, 0.7)])
def test_hybrid_inputs_with_special_ranges(low, high, scheme):
    b, shape = Builder(), (2, 6, 7, 8)
    x = b.input(shape, data=(4 * b.random(shape, "float32")).clip(low, high))
    assert_matches(b.build(layers.conv(b, x, 5, size=3, scheme=scheme)), b.feed)


@pytest.mark.parametrize("size", [1e-30, 1e-13, 1.0, 1e13, 1e30])
def test_complex_abs_needs_no_room_for_squares(size):
    b = Builder()
    x = b.input((50,), "complex64", data=b.random((50,), "complex64") * size)
    assert_matches(b.build(b.op(ComplexAbs(), x, dtype="float32")), b.feed)


@pytest.mark.parametrize(("steps", "backend"), [(20, "CpuAcc"), (MAX_STEPS + 1, "CpuRef")])
def test_lstm_is_unrolled_up_to_a_limit_and_keeps_its_state(steps, backend):
    b = Builder()
    model = b.build(lstm(b, UnidirectionalSequenceLstm(Activation.TANH), b.input((2, steps, 5)), 9, "float32"))
    ours, reference = (edgerun.load(model, backends=names, cache=False) for names in (["CpuAcc", "CpuRef"], ["CpuRef"]))
    assert [stage.backend for stage in ours.plan] == [backend]
    for _ in range(2):
        assert_close(ours.run(b.feed), reference.run(b.feed))
