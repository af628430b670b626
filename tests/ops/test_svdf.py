"""SVDF over a stream, which the table of cases runs for one step only, and the forms that are refused."""

import numpy as np
import pytest

import edgerun
from edgerun.graph import Quant
from edgerun.ops.base import Activation
from tests.ops.cases.svdf import FORMS, svdf
from tests.support.builder import Builder
from tests.support.oracle import assert_close, litert
from tests.support.refusals import altered, load_with

STEPS = 12  # More than the longest memory.


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(4))
def test_a_stream_follows_litert(seed, form, backend):
    b = Builder(seed)
    data = b.build(svdf(b, form))
    model = edgerun.load(data, backends=list(dict.fromkeys([backend, "CpuRef"])))
    (x,) = b.inputs
    feeds = [[b.random(x.shape, x.dtype)] for _ in range(STEPS)]
    oracle = litert(data)
    want = np.stack([oracle(feed)[0] for feed in feeds])
    for _ in range(2):
        assert_close([np.stack([model.run(feed)[0] for feed in feeds])], [want])
        model.reset()


@pytest.mark.parametrize(
    ("form", "position", "changes", "message"),
    [
        ("float32", 1, {"shape": (1, 500)}, "weights .* must be"),
        ("float32", 2, {"shape": (6, 0)}, "its weights must not be empty"),
        ("float32", 4, {"shape": (1, 1000)}, "state .* must be"),
        ("hybrid", 2, {"dtype": np.dtype("float32")}, "must be int8"),
        ("hybrid", 1, {"quant": None}, "needs exactly one scale"),
        ("int8", 4, {"quant": Quant.of(0.1, 3)}, "must have the zero point 0"),
        ("int8", 4, {"dtype": np.dtype("int8")}, r"SVDF \(int8 state\)"),
    ],
)
def test_refuses_inputs(form, position, changes, message):
    b = Builder()
    svdf(b, form)
    with pytest.raises(edgerun.ModelError, match=message):
        load_with(b, {position: altered(b.nodes[0].inputs[position], **changes)})


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"rank": 0}, "rank 0 does not divide"),
        ({"rank": 11}, "rank 11 does not divide"),
        ({"fused_activation_function": Activation.TANH}, "int8 input with the activation TANH"),
    ],
)
def test_refuses_attributes(attributes, message):
    b = Builder()
    svdf(b, "int8")
    with pytest.raises(edgerun.ModelError, match=message):
        load_with(b, **attributes)
