"""CpuAcc on whole graphs: fusion, bands, threads and stopping must not change the answer."""

import platform
from functools import cache

import numpy as np
import pytest

import edgerun
from edgerun.backends import Control
from tests.support import networks
from tests.support.arm import targets_under_test
from tests.support.oracle import assert_close, litert

pytestmark = pytest.mark.usefixtures("emulators")

# None is this machine.
TARGETS = [None, *(name for name in targets_under_test() if name in ("cortex-a72", "cortex-a720"))]
FLOATS = [(name, "float32") for name in ("yolo", "resnet", "mobilenet", "transformer")]
INTEGERS = [(name, "int8") for name in ("yolo", "resnet", "mobilenet")]


@cache
def network(name, dtype):
    return getattr(networks, name)(dtype, size=96 if name == "mobilenet" else 64)


def load(name, dtype, **options):
    return edgerun.load(network(name, dtype)[0], backends=["CpuAcc"], **options)


@pytest.mark.parametrize("target", TARGETS[:2])
@pytest.mark.parametrize(("name", "dtype"), FLOATS)
def test_float_networks_give_the_answers_of_litert(name, dtype, target):
    model, feed = network(name, dtype)
    assert_close(load(name, dtype, threads=1, cpu_target=target).run(feed), litert(model)(feed))


@pytest.mark.parametrize(("name", "dtype"), INTEGERS)
def test_integer_networks_stray_no_further_than_litert_does_from_its_own_reference(name, dtype):
    model, feed = network(name, dtype)
    exact = litert(model)(feed)[0].astype(float)
    ours, theirs = (
        np.sqrt(np.mean((run(feed)[0] - exact) ** 2))
        for run in (load(name, dtype, threads=1).run, litert(model, False))
    )
    assert ours <= 2 * theirs + 0.5


@pytest.mark.parametrize(("name", "dtype"), [("mobilenet", "float32"), ("yolo", "int8"), ("transformer", "float32")])
def test_the_bits_do_not_depend_on_threads_or_on_stopping(name, dtype):
    feed = network(name, dtype)[1]
    (want,) = load(name, dtype, threads=1).run(feed)
    model = load(name, dtype, threads=5)
    context = model._plan.stages[0].executable.new_context()
    for control in (None, Control(cores=2), Control(stop=1), Control(stop=1, cores=1)):
        got, calls = np.zeros_like(want), 1
        while not context.run((*feed, got), control):
            calls += 1
        assert got.tobytes() == want.tobytes()
        assert (calls > 5) == bool(control and control.stop)


@pytest.mark.parametrize(("name", "dtype"), [("mobilenet", "float32"), ("yolo", "int8")])
def test_nor_do_they_on_arm(name, dtype):
    if platform.machine() != "x86_64":
        pytest.skip("the test above runs on this Arm")
    feed = network(name, dtype)[1]
    (want,) = load(name, dtype, threads=1, cpu_target="cortex-a72").run(feed)
    context = load(name, dtype, threads=4, cpu_target="cortex-a72")._plan.stages[0].executable.new_context()
    for control in (Control(), Control(cores=2), Control(stop=1), Control(stop=1, cores=1)):
        got = np.zeros_like(want)
        context.run((*feed, got), control)
        assert got.tobytes() == want.tobytes()
        assert (context.stops > 4) == bool(control.stop)


@pytest.mark.parametrize(
    ("name", "target"), [*(("mobilenet", t) for t in targets_under_test()), *(("resnet", t) for t in TARGETS[1:])]
)
def test_integer_bits_do_not_depend_on_the_target(name, target):
    feed = network(name, "int8")[1]
    assert_close(load(name, "int8", cpu_target=target, threads=1).run(feed), load(name, "int8", threads=1).run(feed))


@pytest.mark.parametrize(("option", "error"), [("fp16", 2e-3), ("bf16", 2e-2)])
def test_narrow_weights_cost_a_little_precision_and_the_plan_says_so(option, error):
    feed = network("transformer", "float32")[1]
    narrow, exact = (
        load("transformer", "float32", threads=1, **{option: True}),
        load("transformer", "float32", threads=1),
    )
    assert "float16" in narrow.plan[0].notes[0]
    assert_close(narrow.run(feed), exact.run(feed), relative=error)
    assert (narrow.run(feed)[0] != exact.run(feed)[0]).any()
