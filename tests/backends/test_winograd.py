"""Winograd's algorithm in CpuAcc: every form on odd shapes, wherever the cost model would use it or not."""

import numpy as np
import pytest

import edgerun
from edgerun.backends.cpu_acc.kernels.parts import winograd_forms
from edgerun.backends.cpu_acc.rewrites import winograd_choice
from edgerun.graph import Quant
from edgerun.ops.arithmetic import Add
from edgerun.ops.convolution import Conv2D
from edgerun.ops.padding import Pad
from edgerun.ops.window import Padding
from tests.support import layers
from tests.support.arm import targets_under_test
from tests.support.builder import Builder
from tests.support.oracle import assert_close, litert

pytestmark = pytest.mark.usefixtures("emulators")

TARGETS = targets_under_test()
WITHOUT_BYTE_DOTS = [name for name in TARGETS if name in ("nehalem", "haswell", "skylake-avx512", "cortex-a72")]


def run(model, feed, target, form, threads=1):
    """Run with `form` on every convolution for which it is allowed, or with none. Also count those that used it."""
    allowed = winograd_choice._forms
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(winograd_choice, "_LEAST_GAIN", 0)
        patch.setattr(winograd_choice, "_forms", lambda *about: [one for one in allowed(*about) if one == form])
        options = {"cpu_target": target, "threads": threads, "fast_math": True, "cache": False}
        loaded = edgerun.load(model, backends=["CpuAcc"], **options)
    [stage] = loaded._plan.stages
    return loaded.run(feed), sum(name.startswith("Winograd") for name, _ in stage.executable.layers)


def odd_network(seed, dtype):
    """Two convolutions of random sizes and paddings, the second with a residual."""
    b = Builder(seed)
    x = b.input((1, b.integer(3, 19), b.integer(3, 19), b.integer(1, 40)), dtype)
    if b.choice(False, True):
        x = b.op(Pad(), x, b.constant([[0, 0], [b.integer(0, 4), 1], [2, b.integer(0, 4)], [0, 0]]))
    channels = b.integer(1, 70)
    x = layers.conv(b, x, channels, 3, 1, layers.random_activation(b), b.choice(*Padding))
    y = b.op(Add(), x, layers.conv(b, x, channels, 3), quant=layers.output_quant(b, x))
    return b.build(y), b.feed


@pytest.mark.parametrize("form", ["FLOAT_2", "FLOAT_4"])
@pytest.mark.parametrize("target", TARGETS)
def test_floats_stay_within_the_usual_tolerance(target, form):
    for seed in range(3):
        model, feed = odd_network(sum(map(ord, target + form)) + seed, "float32")
        got, used = run(model, feed, target, getattr(winograd_forms, form))
        assert used == 2
        assert_close(got, litert(model)(feed))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("form", ["INTEGER_2", "INTEGER_4"])
@pytest.mark.parametrize("target", WITHOUT_BYTE_DOTS)
def test_integers_get_the_bits_of_the_direct_convolution(target, form, dtype):
    for seed in range(2):
        model, feed = odd_network(sum(map(ord, target + form + dtype)) + seed, dtype)
        got, used = run(model, feed, target, getattr(winograd_forms, form))
        assert used == 2
        assert_close(got, run(model, feed, None, None)[0])


@pytest.mark.parametrize(("channels", "is_allowed"), [(115, True), (116, False)])
@pytest.mark.parametrize("target", WITHOUT_BYTE_DOTS[-2:])
def test_integers_at_full_scale_are_exact_or_left_to_another_form(target, channels, is_allowed):
    b = Builder()
    x = b.input((1, 8, 8, channels), "int8", Quant.of(1.0, -128), np.full(64 * channels, 127))
    weights = b.constant(np.repeat([-127, 127], 9 * channels).reshape(2, 3, 3, channels), "int8", Quant.of(1.0))
    bias = b.constant([0, 0], "int32", Quant.of(1.0))
    model = b.build(b.op(Conv2D(Padding.SAME, 1, 1), x, weights, bias, quant=Quant.of(2400.0 * channels)))
    got, used = run(model, b.feed, target, winograd_forms.INTEGER_4)
    assert used == is_allowed
    assert_close(got, litert(model)(b.feed))


@pytest.mark.parametrize("form", ["FLOAT_2", "FLOAT_4"])
@pytest.mark.parametrize("height", [67, 90])
def test_the_bits_do_not_depend_on_how_the_rows_are_divided(height, form):
    b = Builder()
    x = b.input((1, height, 75, 16))
    for stride in (1, 1, 2, 1):
        x = layers.conv(b, layers.depthwise(b, x, stride=stride), 24, 3)
    model = b.build(x)
    results = [run(model, b.feed, TARGETS[0], getattr(winograd_forms, form), threads) for threads in (1, 2, 3, 4)]
    assert {(got[0].tobytes(), used) for got, used in results} == {(results[0][0][0].tobytes(), 4)}
    assert_close(results[0][0], litert(model)(b.feed))
