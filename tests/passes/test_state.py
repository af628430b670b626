"""Resource variables and variable tensors keep their values from call to call, as in LiteRT."""

import numpy as np
import pytest

import edgerun
from edgerun.formats.tflite import read_module
from edgerun.graph import FLOAT32, INT8, Quant, TensorType
from edgerun.ops import OPERATORS, Operator
from edgerun.ops.arithmetic import Add, Mul
from edgerun.ops.control_flow import CallOnce
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import Slice
from edgerun.ops.shape import Reshape
from tests.support.oracle import assert_close, litert
from tests.support.subgraphs import Subgraph, initializer, model_of

ROW = TensorType((1, 4), FLOAT32)
ONES = np.ones(ROW.shape, np.float32)


def load(model):
    return edgerun.load(model, backends=["CpuRef"])


def frames(count, seed=0):
    return [[frame] for frame in np.random.default_rng(seed).normal(size=(count, *ROW.shape)).astype(np.float32)]


def started():
    """A main graph that calls subgraph 1 once, and its input."""
    b = Subgraph()
    b.unchecked(CallOnce(1))
    return b, b.input(ROW.shape)


def streaming_model():
    """The last four frames, as streaming audio models keep them, and a running total before and after this one."""
    b, x = started()
    history, total = b.handle("history"), b.handle("total")
    window = b.op(Concatenation(0), b.read(history, ROW.with_shape((3, 4))), x)
    b.assign(history, b.op(Slice(), window, b.constant([1, 0]), b.constant([3, 4])))
    before = b.read(total, ROW)
    b.assign(total, b.op(Add(), before, x))
    graph = b.graph([window, before, b.read(b.handle("total"), ROW)])
    return model_of(graph, initializer(history=np.zeros((3, 4), np.float32), total=ONES))


def assert_follows_litert(model, data, feeds):
    oracle = litert(data)
    for feed in feeds:
        assert_close(model.run(feed), oracle(feed))


def test_state_carries_over_and_reset_starts_again():
    data = streaming_model()
    model = load(data)
    assert_follows_litert(model, data, frames(6))
    model.reset()
    assert_follows_litert(model, data, frames(6, seed=1))


def test_sessions_start_afresh_and_do_not_disturb_each_other():
    data = streaming_model()
    model, oracle = load(data), litert(data)
    for feed in frames(3):
        assert_close(model.run(feed), oracle(feed))
        assert_follows_litert(model.session(), data, frames(2, seed=1))


def test_writing_to_results_or_inputs_leaves_the_state_alone():
    b, x = started()
    previous = b.read(b.handle("v"), ROW)
    b.assign(b.handle("v"), x)
    data = model_of(b.graph([previous, b.read(b.handle("v"), ROW)]), initializer(v=ONES))
    model, oracle = load(data), litert(data)
    for feed in frames(3):
        results = model.run(feed)
        assert_close(results, oracle(feed))
        for array in (*feed, *results):
            array.fill(np.nan)


def test_state_is_hidden_from_the_interface_and_the_plan():
    data = streaming_model()
    model, written = load(data), read_module(data).subgraphs[0]
    assert [spec.name for spec in model.inputs + model.outputs] == [x.name for x in written.inputs + written.outputs]
    assert not {"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"} & set(model.plan[0].operators)


def test_a_variable_that_is_only_read_is_a_constant():
    b, x = started()
    shape = b.read(b.handle("shape"), b.constant([0, 0]).type)
    (y,) = b.unchecked(Reshape(), [x, shape], [ROW.with_shape((2, 2))])
    data = model_of(b.graph(y), initializer(shape=[2, 2]))
    assert_follows_litert(load(data), data, frames(2))


def test_containers_tell_variables_apart():
    b = Subgraph()
    x = b.input(ROW.shape)
    b.assign(b.handle("v", "first"), x)
    b.assign(b.handle("v", "second"), b.op(Mul(), x, x))
    data = b.build([b.read(b.handle("v", container), ROW) for container in ("first", "second")])
    assert_follows_litert(load(data), data, frames(2))


def test_a_read_has_its_own_scale():
    b = Subgraph()
    x = b.input((8,), "int8", Quant.of(0.1, 3))
    b.assign(b.handle("v"), x)
    data = b.build(b.op(Add(), x, b.read(b.handle("v"), TensorType((8,), INT8, Quant.of(0.02, -9)))))
    assert_follows_litert(load(data), data, [b.feed])


def test_a_read_before_any_assignment_is_refused():
    b = Subgraph()
    data = b.build(b.op(Add(), b.input(ROW.shape), b.read(b.handle("weights"), ROW)))
    with pytest.raises(edgerun.ModelError, match=r"operator 1 \(READ_VARIABLE\): variable 'weights' is read before"):
        load(data)


def test_a_variable_that_changes_shape_is_refused_by_name():
    b, x = started()
    b.assign(b.handle("log"), b.op(Concatenation(0), b.read(b.handle("log"), ROW), x))
    with pytest.raises(edgerun.ModelError, match=r"variable 'log' changes from float32\[1, 4\] to float32\[2, 4\]"):
        load(model_of(b.graph(x), initializer(log=ONES)))


def test_initialising_a_variable_in_use_is_refused():
    b = Subgraph()
    x = b.input(ROW.shape)
    b.assign(b.handle("v"), x)
    b.unchecked(CallOnce(1))
    with pytest.raises(edgerun.ModelError, match="in use already"):
        load(model_of(b.graph(x), initializer(v=ONES)))


class Delay(Operator):
    """Gives its previous input, which it keeps in a variable tensor."""

    name, custom, multiple_outputs, state_inputs = "Delay", True, True, (1,)

    def infer(self, outs, x, held):
        return [held.type, x.type]

    def reference(self, outs, x, held):
        return [held.array, x.array]


@pytest.fixture
def delay(monkeypatch):
    monkeypatch.setitem(OPERATORS, Delay.name, Delay)
    return Delay()


def test_variable_tensors_start_at_real_zero_and_are_updated_in_place(delay):
    b = Subgraph()
    y = b.input((), "int8", Quant.of(0.5, -7))
    for _ in range(2):
        (y,) = b.op(delay, y, b.tensor(y.type, variable=True))
    model = load(b.build(y))
    for _ in range(2):
        assert [model.run(np.int8(i))[0] for i in range(1, 5)] == [-7, -7, 1, 2]
        model.reset()


def test_a_later_reader_sees_the_updated_variable_tensor(delay):
    b = Subgraph()
    x = b.input(())
    held = b.tensor(x.type, variable=True)
    model = load(b.build([*b.op(delay, x, held), b.op(Add(), held, held)]))
    assert [tuple(model.run(np.float32(i))) for i in (1, 5)] == [(0, 2), (1, 10)]


def test_a_state_input_must_be_a_variable_tensor(delay):
    b = Subgraph()
    with pytest.raises(edgerun.ModelError, match="input 1 must be a variable tensor"):
        load(b.build(b.op(delay, b.input(()), b.constant(0.0))))
