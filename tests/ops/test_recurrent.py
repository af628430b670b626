"""LSTMs: their state from call to call, and what is refused."""

import pytest

import edgerun
from edgerun.graph import FLOAT32, Quant
from edgerun.ops.base import Activation
from edgerun.ops.recurrent import Lstm
from tests.support.builder import Builder
from tests.support.lstm import lstm
from tests.support.oracle import assert_close, litert
from tests.support.refusals import altered, load_with


def full_lstm(b, dtype="int8"):
    return lstm(b, Lstm(Activation.TANH), b.input((2, 5), dtype), 8, dtype, peephole=True, norm=True, projection=8)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_state_carries_over_to_the_next_call(dtype):
    b = Builder()
    data = b.build(full_lstm(b, dtype))
    model, oracle = edgerun.load(data, backends=["CpuRef"]), litert(data)
    for _ in range(4):
        feed = [b.random((2, 5), dtype)]
        assert_close(model.run(feed), oracle(feed))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"cell_clip": -1.0}, "must not be negative"),
        ({"kernel_type": 1}, r"LSTM \(the basic kernel\)"),
        ({"intermediates": ()}, "has 0 intermediate tensors, not 5"),
    ],
)
def test_bad_attributes_are_refused(attributes, message):
    full_lstm(b := Builder())
    with pytest.raises(edgerun.ModelError, match=message):
        load_with(b, **attributes)


@pytest.mark.parametrize(
    ("position", "changes", "message"),
    [
        (1, None, "lacks input 1"),
        (10, None, "only some of its gates have peephole weights"),
        (22, None, "only some of its gates have layer normalisation"),
        (0, {"shape": (2, 6)}, r"must have the shape \[8, 6\]"),
        (0, {"shape": (3, 5)}, "must hold 24 values"),
        (13, {"dtype": FLOAT32, "quant": None}, "must be int32"),
        (19, {"quant": Quant.of(0.001)}, "must be a power of two"),
    ],
)
def test_bad_inputs_are_refused(position, changes, message):
    full_lstm(b := Builder())
    with pytest.raises(edgerun.ModelError, match=message):
        load_with(b, {position: changes and altered(b.nodes[0].inputs[position], **changes)})
