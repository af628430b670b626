"""IF and WHILE give LiteRT's answers, and a model cannot use them to hang the loader or a request."""

from dataclasses import replace

import numpy as np
import pytest

import edgerun
from edgerun.graph import Module, TensorType
from edgerun.ops import Unknown, control_flow
from edgerun.ops.arithmetic import Add, Mul
from edgerun.ops.control_flow import CallOnce, If, While
from edgerun.ops.joining import Concatenation
from edgerun.ops.layout import Slice
from edgerun.ops.logic import Less
from edgerun.ops.shape import Reshape
from edgerun.passes.resolve import MAX_DEPTH, resolve
from tests.support.oracle import assert_close, litert
from tests.support.subgraphs import Subgraph, initializer, model_of
from tests.tflite.editing import File

X = np.array([1, -2, 0.5], np.float32)
VECTOR = TensorType(X.shape, X.dtype)


def load(model, **options):
    return edgerun.load(model, backends=["CpuRef"], **options)


def assert_follows_litert(data, feeds):
    model, oracle = load(data), litert(data)
    for feed in feeds:
        feed = [np.asarray(x) for x in feed]
        assert_close(model.run(feed), oracle(feed))


def function(like, body):
    """The subgraph `body(builder, *parameters)`, whose parameters have the types of the tensors in `like`."""
    b = Subgraph()
    return b.graph(body(b, *b.parameters(*like)))


def call(b, op, *operands):
    """An IF or WHILE whose results have its operands' types."""
    return b.unchecked(op, operands, [x.type for x in operands[isinstance(op, If) :]])


def double(b, x):
    return b.op(Add(), x, x)


def square(b, x):
    return b.op(Mul(), x, x)


def below(b, i, limit, *_):
    return b.op(Less(), i, limit, dtype="bool")


def increment(b, i):
    return b.op(Add(), i, b.constant(1))


def branching(then, otherwise, condition=None):
    b = Subgraph()
    flag, x = b.input((), "bool") if condition is None else b.constant(condition), b.input(X.shape)
    return model_of(b.graph(call(b, If(1, 2), flag, x)), function([x], then), function([x], otherwise))


def looping(step, *more):
    """Applies `step(builder, x)` as many times as the first input says."""
    b = Subgraph()
    operands = b.constant(0), b.input((), "int32"), b.input(X.shape)
    body = function(operands, lambda b, i, limit, x: [increment(b, i), limit, step(b, x)])
    return model_of(b.graph(call(b, While(1, 2), *operands)), function(operands, below), body, *more)


@pytest.mark.parametrize("otherwise", [square, lambda b, x: x, lambda b, x: b.constant(X * 7)])
def test_if_runs_the_chosen_branch(otherwise):
    assert_follows_litert(branching(double, otherwise), [(True, X), (False, X), (True, -X)])


@pytest.mark.parametrize(("condition", "operator"), [(True, "ADD"), (False, "MUL")])
def test_a_constant_condition_leaves_only_its_branch(condition, operator):
    data = branching(double, square, condition)
    assert set(load(data).plan[0].operators) & {"IF", "ADD", "MUL"} == {operator}
    assert_follows_litert(data, [(X,)])


def test_input_shapes_reach_into_subgraphs():
    x = np.arange(5, dtype=np.float32)
    assert_close(load(branching(double, square), input_shapes=[(), (5,)]).run([np.False_, x]), [x * x])
    assert_close(load(looping(double), input_shapes=[(), (5,)]).run([np.int32(3), x])[2:], [x * 8])


def test_while_runs_any_number_of_times():
    assert_follows_litert(looping(double), [(np.int32(n), X) for n in (3, 0, 1, 10)])


def test_constants_that_a_loop_passes_on_can_decide_shapes_inside_it():
    b = Subgraph()
    operands = b.constant(0), b.constant(3), b.input(X.shape), b.constant([3])

    def body(b, i, limit, x, shape):
        return [increment(b, i), limit, *b.unchecked(Reshape(), [double(b, x), shape], [VECTOR]), shape]

    graphs = b.graph(call(b, While(1, 2), *operands)), function(operands, below), function(operands, body)
    assert_follows_litert(model_of(*graphs), [(X,)])


def nested_loops():
    """Each turn of the outer loop has an inner one of 4 turns."""
    b = Subgraph()
    like = b.constant(0), b.constant(4), b.input(X.shape)
    inner = function(like, lambda b, i, limit, x: [increment(b, i), limit, b.op(Add(), x, b.constant(X))])
    return looping(lambda b, x: call(b, While(3, 4), b.constant(0), b.constant(4), x)[2], function(like, below), inner)


def test_loops_nest():
    assert_follows_litert(nested_loops(), [(np.int32(n), X) for n in (2, 0, 5)])


def test_nested_loops_share_one_iteration_limit_per_request(monkeypatch):
    monkeypatch.setattr(control_flow, "MAX_ITERATIONS", 20)
    model = load(nested_loops())
    with pytest.raises(edgerun.InputError, match=r"\(WHILE\): the loop has not ended within the limit of 20"):
        model.run([np.int32(5), X])
    for _ in range(2):
        assert model.run([np.int32(4), X])[0] == 4


def test_a_loop_over_constants_is_not_run_at_load():
    b = Subgraph()
    x = b.constant(X)
    graphs = b.graph(call(b, While(1, 2), x)), function([x], lambda b, x: b.constant(True)), function([x], double)
    assert load(model_of(*graphs)).plan[0].operators == ("WHILE",)


def accumulate(b, handle, x):
    b.assign(handle, b.op(Add(), b.read(handle, VECTOR), x))


def test_a_variable_assigned_in_one_branch_survives_the_other():
    b = Subgraph()
    b.unchecked(CallOnce(3))
    flag, x = b.input((), "bool"), b.input(X.shape)
    (y,) = call(b, If(1, 2), flag, x)

    def add(b, x):
        accumulate(b, b.handle("total"), x)
        return double(b, x)

    scale = function([x], lambda b, x: b.op(Mul(), x, b.read(b.handle("total"), VECTOR)))
    main = b.graph([y, b.read(b.handle("total"), VECTOR)])
    data = model_of(main, function([x], add), scale, initializer(total=X))
    assert_follows_litert(data, [(flag, X) for flag in (False, True, True, False, True)])


@pytest.mark.parametrize("passed", [False, True], ids=["named inside", "handle passed in"])
def test_a_loop_updates_a_variable(passed):
    b = Subgraph()
    b.unchecked(CallOnce(3))
    operands = [b.constant(0), b.input((), "int32"), b.input(X.shape)] + [b.handle("total")] * passed
    call(b, While(1, 2), *operands)

    def body(b, i, limit, x, *handle):
        accumulate(b, handle[0] if passed else b.handle("total"), x)
        return [increment(b, i), limit, x, *handle]

    main = b.graph(b.read(b.handle("total"), VECTOR))
    data = model_of(main, function(operands, below), function(operands, body), initializer(total=X))
    assert_follows_litert(data, [(np.int32(n), X) for n in (0, 2, 0, 3)])


def grow(b, x):
    return b.op(Concatenation(), x, x)


def test_shapes_that_depend_on_the_path_taken_are_refused_by_name():
    with pytest.raises(edgerun.ModelError, match=r"WHILE \(its body turns 't3' float32\[3\] into 't\d' float32\[6\]"):
        load(looping(grow))
    with pytest.raises(edgerun.ModelError, match=r"IF \(one branch gives 't2' float32\[3\] where the other gives"):
        load(branching(double, grow))


def collecting(turns, limit=None):
    """As Keras's GRU and SimpleRNN convert: each turn splices its result into a list, at the counter."""
    b = Subgraph()
    x, rows = b.input(X.shape), b.constant(np.zeros((turns, 3), np.float32))
    operands = b.constant(0), b.input((), "int32") if limit == "input" else b.constant(turns), x, rows

    def body(b, i, limit, x, rows):
        def pair(first, second):
            return b.op(Concatenation(), b.op(Reshape(), first, b.constant([1])), b.constant([second]))

        following, x, some = increment(b, i), b.op(Add(), x, b.constant(X)), replace(rows.type, shape=(1, 3))
        (before,) = b.unchecked(Slice(), [rows, b.constant([0, 0]), pair(i, -1)], [some])
        (after,) = b.unchecked(Slice(), [rows, pair(following, 0), b.constant([-1, -1])], [some])
        row = b.op(Reshape(), x, b.constant([1, 3]))
        return [following, limit, x, *b.unchecked(Concatenation(), [before, row, after], [rows.type])]

    main = b.graph(call(b, While(1, 2), *operands)[2:])
    file = File(model_of(main, function(operands, below), function(operands, body)))
    for x in file.root.subgraphs[2].tensors:
        if list(x.shape) == [1, 3]:
            x.shapeSignature = [-1, 3]
    return file.pack()


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
@pytest.mark.parametrize("turns", [1, 2, 9])
def test_a_counted_loop_that_collects_its_steps_is_unrolled(turns, backend):
    last, rows = edgerun.load(collecting(turns), backends=[backend]).run(X)
    assert_close([last, rows], [X * (turns + 1), X * np.arange(2, turns + 2, dtype=np.float32)[:, None]])
    assert_close([last, rows], litert(collecting(turns))([X]))


def test_a_collecting_loop_that_cannot_be_unrolled_is_refused_for_its_true_cause(monkeypatch):
    with pytest.raises(edgerun.ModelError, match=r"cannot run:(\n  SLICE [^\n]*)+$"):
        load(collecting(3, limit="input"))
    monkeypatch.setattr("edgerun.passes.control_flow.MAX_UNROLLED", 3)
    assert load(collecting(3)).outputs[1].shape == (3, 3)
    with pytest.raises(edgerun.ModelError, match=r"WHILE .* limit of 3 times"):
        load(collecting(4))


def test_missing_operators_are_listed_for_all_subgraphs_at_once():
    def using(name):
        return lambda b, x: b.unchecked(Unknown(name), [x], [x.type])

    with pytest.raises(edgerun.ModelError, match="First at subgraph 1 operator 0\n  Second at subgraph 2 operator 0"):
        load(branching(using("First"), using("Second")))


def chain(depth, callees):
    """Each subgraph but the last calls `callees(its index)`."""
    b = Subgraph()
    like = b.input((), "bool"), b.input(X.shape)
    graphs = [
        function(like, lambda b, flag, x, i=i: b.unchecked(If(*callees(i)), [flag, flag, x], [x.type]))
        for i in range(depth - 1)
    ]
    return model_of(*graphs, function(like, lambda b, flag, x: double(b, x)))


@pytest.mark.parametrize(
    ("depth", "callees", "message"),
    [
        (2, lambda i: (1, 0), "subgraph 0 calls itself"),
        (4, lambda i: (i + 1, 1), "subgraph 1 calls itself"),
        (2, lambda i: (1, 2), "subgraph index 2 is out of range"),
        (2, lambda i: (-1, 1), "subgraph index -1 is out of range"),
        (MAX_DEPTH + 1, lambda i: (i + 1, MAX_DEPTH), f"nest past the limit of {MAX_DEPTH}"),
        (MAX_DEPTH, lambda i: (i + 1, i + 1), "expand past the limit"),
    ],
)
def test_impossible_calls_are_refused(depth, callees, message, monkeypatch):
    monkeypatch.setattr("edgerun.passes.resolve.MAX_EXPANDED", 5000)
    with pytest.raises(edgerun.ModelError, match=message):
        load(chain(depth, callees))


def test_the_deepest_nesting_allowed_runs():
    assert_follows_litert(chain(MAX_DEPTH, lambda i: (i + 1, MAX_DEPTH - 1)), [(True, X)])


@pytest.mark.parametrize(
    ("branch", "message"),
    [
        (lambda b, x: [x, x], "subgraph 2 has 1 inputs and 2 outputs, not 1 and 1"),
        (lambda b, x: b.unchecked(Add(), [x, b.constant([1.0, 2.0])], [x.type]), r"subgraph 2: operator 0 \(ADD\)"),
    ],
)
def test_a_damaged_subgraph_is_named(branch, message):
    with pytest.raises(edgerun.ModelError, match=rf"subgraph 0: operator 0 \(IF\): {message}"):
        load(branching(double, branch))


def test_a_condition_must_be_one_bool():
    with pytest.raises(edgerun.ModelError, match="must be one bool value"):
        load(branching(double, square, [True, False]))


def test_branches_take_only_the_variables_that_they_use():
    """Otherwise the work at load would grow with the number of variables times the number of calls."""
    b = Subgraph()
    flag, x = b.input((), "bool"), b.input(X.shape)
    for i in range(50):
        b.assign(b.handle(f"v{i}"), x)
        (x,) = call(b, If(1, 1), flag, x)
    graph = resolve(Module((b.graph(x), function([x], double))), 0, [(), X.shape])
    assert [len(node.inputs) for node in graph.nodes] == [2] * 50
    assert graph.state == ()
