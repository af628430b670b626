"""The synchronous interface: what `load` and `run` take, give and refuse."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import edgerun
from edgerun.formats.tflite import write_module
from edgerun.graph import Module, Quant, Signature
from edgerun.ops.activations import Relu
from edgerun.ops.arithmetic import Add, Mul, Sub
from edgerun.ops.control_flow import CallOnce
from edgerun.ops.indexing import Gather
from edgerun.ops.unary import Neg
from edgerun.options import ModelOptions
from tests.support.builder import Builder
from tests.support.engine import accumulator
from tests.support.layers import conv, dense
from tests.support.oracle import assert_close
from tests.support.single import single, typed
from tests.support.subgraphs import Subgraph, initializer, model_of

A, B = np.arange(6, dtype=np.float32).reshape(1, 2, 3), np.full((1, 2, 3), 2, np.float32)
ANSWER = [A - B, A * B]
PLANS = {
    "reference": {"backends": ["CpuRef"]},
    "compiled": {"backends": ["CpuAcc"]},
    "both": {"backends": ["CpuAcc", "CpuRef"], "force_unsupported": [1]},
}


def two_signatures():
    """`mix` gives t3 = t1 - t2 and t4 = t1 * t2, under names listed in the other order. `negate` has one input."""
    b, other = Builder(), Builder()
    x, y = b.input(A.shape), b.input(A.shape)
    graphs = b.graph([b.op(Sub(), x, y), b.op(Mul(), x, y)]), other.graph(other.op(Neg(), other.input((2,))))
    negate = Signature("negate", 1, {"value": 0}, {"negative": 0})
    return write_module(Module(graphs, (negate, Signature("mix", 0, {"b": 1, "a": 0}, {"product": 1, "gap": 0}))))


def layers():
    b = Builder()
    return b.build(conv(b, b.op(Relu(), conv(b, b.input((1, 48, 48, 16)), 32, size=3)), 16, size=3))


MIX, LAYERS = two_signatures(), layers()


@pytest.fixture(params=PLANS)
def plan(request):
    return PLANS[request.param]


@pytest.fixture
def model(plan):
    return edgerun.load(MIX, **plan)


def test_a_model_is_a_path_or_bytes(tmp_path):
    path = tmp_path / "mix.tflite"
    path.write_bytes(MIX)
    for source in (path, str(path), MIX, bytearray(MIX), memoryview(b"x" + MIX)[1:]):
        assert_close(edgerun.load(source).run([A, B]), ANSWER)


def test_a_loaded_model_does_not_depend_on_its_source(tmp_path, plan):
    x, path, data = np.ones((1, 48, 48, 16), np.float32), tmp_path / "layers.tflite", bytearray(LAYERS)
    path.write_bytes(data)
    models = edgerun.load(path, **plan), edgerun.load(data, **plan)
    want = models[0].run(x)
    path.write_bytes(b"")
    data[:] = bytes(len(data))
    for model in models:
        assert_close(model.run(x), want, relative=0)


def test_inputs_and_outputs_are_described():
    b = Builder()
    x = b.input((2, 5), "int8", Quant.of(0.5, -3))
    model = edgerun.load(b.build([b.op(Relu(), x, quant=Quant.of(0.25, -128)), b.op(Neg(), b.input(()))]))
    spec, int8, float32 = edgerun.TensorSpec, np.dtype("int8"), np.dtype("float32")
    assert model.inputs == (spec("t1", (2, 5), int8, 0.5, -3), spec("t3", (), float32, 0, 0))
    assert model.outputs == (spec("t2", (2, 5), int8, 0.25, -128), spec("t4", (), float32, 0, 0))
    assert model.run([b.feed[0], np.float32(2)])[1] == -2


def test_the_plan_says_where_each_operator_runs_and_why():
    stages = edgerun.load(LAYERS, backends=["CpuAcc", "CpuRef"], force_unsupported=["RELU"]).plan
    assert [(stage.backend, stage.operators, stage.replica) for stage in stages] == [
        ("CpuAcc", ("CONV_2D",), 0),
        ("CpuRef", ("RELU",), 0),
        ("CpuAcc", ("CONV_2D",), 0),
    ]
    assert "operator 1 (RELU) is not on CpuAcc: listed in force_unsupported" in stages[1].notes


def test_an_operator_without_a_backend_is_refused():
    with pytest.raises(edgerun.ModelError, match=r"add CpuRef.*\n  subgraph 0 operator 1 \(RELU\): CpuAcc"):
        edgerun.load(LAYERS, backends=["CpuAcc"], force_unsupported=[1])


@pytest.mark.parametrize(
    "inputs", [[A, B], (A, B), {"t2": B, "t1": A}, {"b": B, "a": A}, {"t2": B, "a": A}], ids=lambda x: type(x).__name__
)
def test_inputs_go_by_position_tensor_name_or_signature_name(model, inputs):
    assert_close(model.run(inputs), ANSWER)


def test_outputs_are_a_tuple_that_also_takes_names(model):
    out = model.run([A, B])
    gap, product = out
    assert isinstance(out, tuple)
    assert out[0] is out[-2] is out["t3"] is out["gap"] is gap
    assert out[1] is out["t4"] is out["product"] is out[1:][0] is product
    assert_close([pickle.loads(pickle.dumps(out))["product"]], [product])
    with pytest.raises(KeyError, match=r"no output is named 'prodcut'\. Did you mean 'product'\?"):
        out["prodcut"]


def test_outputs_are_the_callers_to_keep(model):
    first, second = model.run([A, B]), model.run([B, A])
    second[0][:] = second[1][:] = 7
    assert_close(model.run([A, B]), ANSWER)
    del model
    assert_close(first, ANSWER)


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        unaligned,
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        lambda x: x[..., ::-1].copy()[..., ::-1],
        lambda x: x.repeat(2, axis=2)[..., ::2],
        lambda x: x.astype(">f4"),
        lambda x: x.astype(np.float64),
        lambda x: pickle.loads(pickle.dumps(x)),
        np.ma.asarray,
    ],
    ids=["fortran", "unaligned", "read-only", "reversed", "strided", "big-endian", "float64", "unpickled", "subclass"],
)
def test_an_input_may_have_any_layout_and_is_not_written_to(model, form):
    x = form(A.copy())
    assert_close(model.run([x, np.broadcast_to(np.float32(2), A.shape)]), ANSWER)
    np.testing.assert_array_equal(x, A)


def test_an_input_is_free_to_reuse(model):
    x = A.copy()
    first = model.run([x, B])
    x += 1
    assert_close(model.run([x, B]), [A + 1 - B, (A + 1) * B])
    assert_close(first, ANSWER)


def test_an_input_buffer_stands_for_an_array(model):
    buffer = model.input_buffer("b")
    buffer.array[:] = B
    assert_close(model.run([A, buffer]), ANSWER)
    with pytest.raises(edgerun.InputError, match="there is no input 2"):
        model.input_buffer(2)


WANTED = "input 't2' must be float32[1, 2, 3]"


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([A, B.reshape(1, 3, 2)], f"{WANTED}, but got float32[1, 3, 2]"),
        ([A, B[0]], f"{WANTED}, but got float32[2, 3]; add the batch dimension with x[None]"),
        ([A, B.astype(np.uint8)], f"{WANTED}, but got uint8[1, 2, 3]"),
        ([A, B.astype(np.float16)], f"{WANTED}, but got float16[1, 2, 3]"),
        ([A, B.astype(object)], f"{WANTED}, but got object[1, 2, 3]"),
        ([A, B.tolist()], f"{WANTED} as a NumPy array, but got list"),
        ([A, None], f"{WANTED} as a NumPy array, but got NoneType"),
        (A, "the model takes 2 inputs ('t1', 't2'), but got 1"),
        ([A, B, B], "the model takes 2 inputs ('t1', 't2'), but got 3"),
        ({"a": A}, "no array was given for input 't2'"),
        ({"a": A, "bb": B}, "no input is named 'bb'. Did you mean 'b'? Choose from: a, b, t1, t2."),
        ({0: A, 1: B}, "no input is named 0. Choose from: a, b, t1, t2."),
        ({"a": A, "t1": A}, "input 't1' is given twice, under its tensor name and its signature name"),
        ("cat.png", "expected an array, a list of arrays or a dict of arrays, but got str"),
    ],
    ids=lambda value: "" if not isinstance(value, str) else value[-30:],
)
def test_a_wrong_input_is_named_and_fails_alone(inputs, message):
    model = edgerun.load(MIX)
    with pytest.raises(edgerun.InputError) as caught:
        model.run(inputs)
    assert str(caught.value) == message
    assert_close(model.run([A, B]), ANSWER)


@pytest.mark.parametrize(("wanted", "given"), [("int8", "float64"), ("int8", "uint8"), ("int32", "int64")])
def test_nothing_but_float64_to_float32_is_converted(wanted, given):
    x = typed(wanted, scale=0.5 if wanted == "int8" else None)
    with pytest.raises(edgerun.InputError, match=rf"must be {wanted}\[2, 3\], but got {given}\[2, 3\]"):
        edgerun.load(single(Add(), x, x)).run([np.zeros((2, 3), given)] * 2)


def test_an_index_out_of_range_is_refused_by_cpu_ref_and_clamped_by_cpu_acc():
    data, table = single(Gather(), typed(shape=[3]), typed("int32", [2])), np.float32([10, 20, 30])
    reference, compiled = (edgerun.load(data, backends=[name]) for name in ("CpuRef", "CpuAcc"))
    with pytest.raises(edgerun.InputError, match=r"operator 0 \(GATHER\): index -1 in tensor 'in1' is out of range"):
        reference.run([table, np.int32([-1, 99])])
    assert reference.run([table, np.int32([2, 1])])[0].tolist() == [30, 20]
    assert compiled.run([table, np.int32([-1, 99])])[0].tolist() == [10, 30]


@pytest.mark.parametrize("choice", ["negate", 1])
def test_a_subgraph_is_chosen_by_signature_or_index(choice):
    assert edgerun.load(MIX, subgraph=choice).run({"value": np.float32([1, -2])})["negative"].tolist() == [-1, 2]


@pytest.mark.parametrize("shapes", [[(4, 2, 3), (1, 2, 3)], {"a": [4, 2, 3]}, {"t1": np.array([4, 2, 3])}])
def test_input_shapes_decide_every_other_shape(shapes, plan):
    model, x = edgerun.load(MIX, input_shapes=shapes, **plan), A.repeat(4, axis=0)
    assert [spec.shape for spec in model.inputs + model.outputs] == [(4, 2, 3), (1, 2, 3), (4, 2, 3), (4, 2, 3)]
    assert_close(model.run([x, B]), [x - B, x * B])


def test_input_shapes_that_the_model_cannot_take():
    b = Builder()
    data = b.build(dense(b, b.input((1, 8)), 4))
    with pytest.raises(edgerun.ModelError, match=r"operator 0 \(FULLY_CONNECTED\): input 't1' float32\[1, 9\]"):
        edgerun.load(data, input_shapes=[(1, 9)])
    with pytest.raises(edgerun.ModelError, match="past the limit of 512 MiB"):
        edgerun.load(data, input_shapes=[(10**30, 8)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thread": 2}, "unknown option 'thread'. Did you mean 'threads'?"),
        ({"workers": {"CpuAcc": 2}}, "unknown option 'workers'."),
        ({"threads": 65}, "option threads: Expected `int` <= 64"),
        ({"threads": "2"}, "option threads: Expected `int`, got `str`"),
        ({"backends": []}, "option backends: Expected `array` of length >= 1"),
        ({"backends": ["cpuacc"]}, "unknown backend 'cpuacc'. Did you mean 'CpuAcc'?"),
        ({"placement": "split"}, "placement 'split' needs an engine"),
        ({"cpu_target": "pentium"}, "cpu_target: unknown CPU 'pentium'."),
        ({"subgraph": 2}, "subgraph: there is no subgraph 2; the model has 2"),
        ({"subgraph": "mixx"}, "subgraph: the model has no signature 'mixx'. Did you mean 'mix'?"),
        ({"input_shapes": [(1, 2, 3)]}, "input_shapes: 1 shapes were given for 2 inputs"),
        ({"input_shapes": {"c": (1,)}}, "input_shapes: no input is named 'c'."),
        ({"input_shapes": [(-1, 2, 3)] * 2}, "option input_shapes[0][0]: Expected `int` >= 1"),
        ({"force_unsupported": [2]}, "force_unsupported: there is no operator 2; the subgraph has 2"),
        ({"force_unsupported": ["mul"]}, "force_unsupported: unknown operator 'mul'. Did you mean 'MUL'?"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(edgerun.ConfigError) as caught:
        edgerun.load(MIX, **options)
    assert str(caught.value)[: len(message)] == message


def test_every_option_is_documented():
    page = (Path(__file__).parents[1] / "docs/models.md").read_text()
    assert [name for name in ModelOptions.__struct_fields__ if f"\n| `{name}` |" not in page] == []


def test_every_error_has_one_base():
    names = "ModelError InputError ConfigError BackendError DeadlineExceeded Overloaded"
    assert all(issubclass(getattr(edgerun, name), edgerun.EdgerunError) for name in names.split())


def at_once(function, count=4):
    """The results of `function(i)` on as many threads."""
    start = threading.Barrier(count)

    def work(i):
        start.wait()
        return function(i)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_that_run_at_once_get_their_own_answers_bit_for_bit(plan, threads):
    model, alone = (edgerun.load(LAYERS, threads=count, **plan) for count in (threads, 1))
    inputs = Builder().random((4, 1, 48, 48, 16), "float32")
    for x, results in zip(inputs, at_once(lambda i: [model.run(inputs[i]) for _ in range(10)]), strict=True):
        assert {out[0].tobytes() for out in results} == {alone.run(x)[0].tobytes()}


def test_threads_take_turns_with_a_models_state(plan):
    b = Subgraph()
    b.unchecked(CallOnce(1))
    step, handle = b.input((1,)), b.handle("total")
    total = b.op(Add(), b.read(handle, step.type), step)
    b.assign(handle, total)
    model = edgerun.load(model_of(b.graph(total), initializer(total=np.float32([0]))), **plan)
    totals = at_once(lambda _: [model.run(np.float32([1]))[0].item() for _ in range(50)])
    assert sorted(np.ravel(totals)) == list(range(1, 201))
    assert model.session().run(np.float32([1]))[0] == 1
    model.reset()
    assert model.run(np.float32([5]))[0] == 5


def python(program, folder, model=LAYERS):
    (folder / "layers.tflite").write_bytes(model)
    return subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, text=True, timeout=120)


def test_a_forked_child_runs_inherited_and_fresh_models(tmp_path):
    program = """
import os, signal, numpy, edgerun
load = lambda: edgerun.load("layers.tflite", backends=["CpuAcc"], threads=2)
x, model = numpy.ones((1, 48, 48, 16)), load()
want = model.run(x)[0]
if os.fork() == 0:
    signal.alarm(100)
    print("child", (model.run(x)[0] == want).all(), (load().run(x)[0] == want).all())
    del model
else:
    print("parent", os.wait()[1], (model.run(x)[0] == want).all())
"""
    assert python(program, tmp_path).stdout == "child True True\nparent 0 True\n"


def test_a_fork_during_a_stateful_run_leaves_the_child_the_state_from_before_it(tmp_path):
    program = """
import os, signal, numpy, edgerun
x, model = numpy.ones((1, 4)), edgerun.load("layers.tflite", backends=["CpuRef"])
model.run(x)
model._state_lock.acquire()  # As a thread that is inside `run` has.
if os.fork() == 0:
    signal.alarm(30)
    print(model.run(x)[0].max())
else:
    os.wait()
"""
    assert python(program, tmp_path, accumulator()).stdout == "2.0\n"


def test_a_helper_thread_that_wakes_while_the_process_exits_does_not_crash_it(tmp_path):
    """C's exit handlers run, last first, after Python has freed its objects. Resuming a process wakes its threads."""
    program = """
import ctypes, signal, numpy, edgerun
model = edgerun.load("layers.tflite", backends=["CpuAcc"], threads=2)
model.run(numpy.ones((1, 48, 48, 16)))
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(200_000), None)
libc.__cxa_atexit(libc["raise"], ctypes.c_void_p(signal.SIGSTOP), None)
"""
    (tmp_path / "layers.tflite").write_bytes(LAYERS)
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as child:
        _, status = os.waitpid(child.pid, os.WUNTRACED)
        assert os.WIFSTOPPED(status)
        child.send_signal(signal.SIGCONT)
    assert child.returncode == 0


def test_importing_and_running_start_no_thread_and_import_nothing_heavy(tmp_path):
    program = """
import sys, threading, edgerun
heavy = "ai_edge_litert av click llvmlite numba PIL pyopencl rich ruamel.yaml trio".split()
report = lambda: print(threading.active_count(), *filter(sys.modules.__contains__, heavy))
report()
for name in ("CpuRef", "CpuAcc"):
    model = edgerun.load("layers.tflite", backends=[name], threads=1)
    model.run(model.input_buffer())
    report()
"""
    edgerun.load(LAYERS, backends=["CpuAcc"], threads=1)  # Only code that is not in the cache needs llvmlite.
    assert python(program, tmp_path).stdout == "1\n1\n1\n"


def test_every_public_name_is_there():
    assert [name for name in edgerun.__all__ if not hasattr(edgerun, name)] == []
