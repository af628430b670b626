"""The library that `edgerun delegate` builds, in LiteRT's own interpreter and in a C program."""

import ctypes
import gc
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate
from click.testing import CliRunner

import edgerun
from edgerun.cli import main
from edgerun.compat.native.build import build_library
from edgerun.formats.tflite.attributes import attribute_types
from edgerun.formats.tflite.reader import read_module
from edgerun.graph import Node
from edgerun.ops import OPERATORS
from edgerun.ops.shape import Reshape
from edgerun.ops.window import Padding
from tests.ops.cases import CASES
from tests.passes.test_control_flow import nested_loops
from tests.support.builder import Builder
from tests.support.footage import PATIENCE
from tests.support.oracle import assert_close
from tests.support.vision import FACE, MODULES

STRICT = "-Wall -Wextra -Werror"
SANITIZED = "-g -fsanitize=address,undefined -fno-sanitize-recover=all"
WHOLLY = {"disable-tflite-runtime-fallback": "true"}


def build(path, flags):
    with mock.patch.dict(os.environ, CFLAGS=flags):
        path.write_bytes(build_library())
    return str(path)


@pytest.fixture(scope="module")
def library(program, tmp_path_factory):
    program("cc")
    return build(tmp_path_factory.mktemp("native") / "libedgerun_delegate.so", STRICT)


@pytest.fixture(scope="module")
def delegate(library):
    return load_delegate(library)


def interpreter_for(data, delegate):
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(
        model_content=data, experimental_delegates=[delegate], experimental_op_resolver_type=resolver
    )
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, feed):
    for details, array in zip(interpreter.get_input_details(), feed, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def partitions(interpreter):
    return sum(node["op_name"] == "DELEGATE" for node in interpreter._get_ops_details())


def assert_same(got, wanted):
    for one, other in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def convolution(builder, x, channels=8):
    weights = builder.constant(builder.random((channels, 3, 3, x.shape[3]), np.float32))
    return builder.op(OPERATORS["CONV_2D"](Padding.SAME, 1, 1), x, weights, builder.constant([0.5] * channels))


def small_network(side=32):
    builder = Builder()
    return builder.build(convolution(builder, convolution(builder, builder.input((1, side, side, 3))))), builder.feed


def helpers():
    children = " ".join(path.read_text() for path in Path("/proc/self/task").glob("*/children")).split()
    return {int(child) for child in children if b"native.helper" in Path(f"/proc/{child}/cmdline").read_bytes()}


@pytest.mark.parametrize("name", [FACE, f"{MODULES}/selfie_segmentation/selfie_segmentation.tflite"])
def test_a_real_model_is_one_partition_with_the_answers_of_a_run(assets, delegate, name):
    """The second has an operator that LiteRT's own kernels lack."""
    model = edgerun.load(assets / name, backends=["CpuAcc"])
    feed = [np.random.default_rng(0).random(model.inputs[0].shape, np.float32)]
    interpreter = interpreter_for((assets / name).read_bytes(), delegate)
    assert partitions(interpreter) == 1
    assert_same(invoke(interpreter, feed), model.run(feed))


@pytest.mark.parametrize("name", ["face_detection_full_range_sparse_float16", "mnist_lstm_float32", "tiny_kws_hybrid"])
def test_sparse_weights_state_and_hybrid_weights(corpus, delegate, name):
    data = (corpus / "models" / f"{name}.tflite").read_bytes()
    model = edgerun.load(data, backends=["CpuAcc"])
    feed = [np.random.default_rng(0).random(model.inputs[0].shape, np.float32)]
    interpreter = interpreter_for(data, delegate)
    for _ in range(2):
        for _ in range(2):
            assert_same(invoke(interpreter, feed), model.run(feed))
        interpreter.reset_all_variables()
        model.reset()


def test_every_operators_attributes_are_read_from_litert(library):
    """On CpuRef, which compiles nothing. Each kind of options must turn up in some model that is claimed whole."""
    delegate = load_delegate(library, {"backends": "CpuRef", **WHOLLY})
    seen = set()
    for case in CASES:
        data, feed = case.build(0)
        kinds = {node.op.name for node in read_module(data).subgraphs[0].nodes if attribute_types(type(node.op))}
        if not kinds:
            continue
        try:
            interpreter = interpreter_for(data, delegate)
        except (RuntimeError, ValueError):
            continue
        seen |= kinds
        assert_same(invoke(interpreter, feed), edgerun.load(data, backends=["CpuRef"]).run(feed))
    with_attributes = {name for name, cls in OPERATORS.items() if attribute_types(cls)}
    assert with_attributes - seen == {"IF", "WHILE", "STABLEHLO_COMPOSITE", "CALL_ONCE", "VAR_HANDLE"}


def with_an_operator_for_litert():
    """The last layer takes its shape from before the operator, and so from another partition."""
    builder = Builder()
    first = convolution(builder, builder.input((1, 8, 8, 3)))
    shape = builder.op(OPERATORS["SHAPE"](), first, dtype=np.int32)
    wide = builder.op(OPERATORS["CAST"](), convolution(builder, first), dtype=np.complex64)
    narrow = builder.op(OPERATORS["CAST"](), wide, dtype=np.float32)
    result = builder.tensor(narrow.type)
    builder.nodes.append(Node(Reshape(), (narrow, shape), (result,)))
    return builder.build([convolution(builder, result), shape]), builder.feed


def test_litert_keeps_what_cpu_acc_declines_and_inputs_can_be_resized(library, delegate):
    data, _ = with_an_operator_for_litert()
    interpreter = interpreter_for(data, delegate)
    assert partitions(interpreter) == 2
    for shape in [(1, 8, 8, 3), (2, 5, 11, 3), (1, 8, 8, 3)]:
        interpreter.resize_tensor_input(0, shape)
        interpreter.allocate_tensors()
        feed = [np.random.default_rng(0).random(shape, np.float32)]
        assert_close(invoke(interpreter, feed), edgerun.load(data, input_shapes=[shape], backends=["CpuRef"]).run(feed))
    with pytest.raises((RuntimeError, ValueError), match=r"would have to run operator 3 \(CAST\)"):
        interpreter_for(data, load_delegate(library, WHOLLY))


def test_litert_keeps_the_loops_and_the_delegate_gets_their_bodies(delegate):
    data = nested_loops()
    interpreter = interpreter_for(data, delegate)
    model = edgerun.load(data, backends=["CpuRef"])
    for turns in (2, 0, 5):
        feed = [np.int32(turns), np.ones(model.inputs[1].shape, np.float32)]
        assert_same(invoke(interpreter, feed), model.run(feed))


def test_a_shape_that_cannot_be_prepared_is_an_error_and_the_host_goes_on(delegate):
    data, feed = small_network()
    interpreter = interpreter_for(data, delegate)
    wanted = invoke(interpreter, feed)
    interpreter.resize_tensor_input(0, (1, 32, 32, 5))
    with pytest.raises(RuntimeError, match=r"edgerun: operator 0 \(CONV_2D\)"):
        interpreter.allocate_tensors()
    interpreter.resize_tensor_input(0, feed[0].shape)
    interpreter.allocate_tensors()
    assert_same(invoke(interpreter, feed), wanted)


def test_cpu_acc_runs_without_the_helper_which_is_started_again_when_needed(library):
    others = helpers()
    delegate = load_delegate(library, {"number-of-threads": "2"})
    data, feed = small_network(128)
    interpreters = [interpreter_for(data, delegate) for _ in range(3)]
    [helper] = helpers() - others
    os.kill(helper, signal.SIGKILL)
    with ThreadPoolExecutor(3) as threads:
        for got in threads.map(lambda one: [invoke(one, feed) for _ in range(20)][-1], interpreters):
            assert_same(got, edgerun.load(data, backends=["CpuAcc"]).run(feed))
    assert partitions(interpreter_for(data, delegate)) == 1


@pytest.mark.usefixtures("gpu")
def test_the_gpu_runs_in_the_helper_and_its_loss_is_an_error(library, tmp_path):
    others = helpers()
    tuning = {"gpu-tuning-level": "1", "gpu-tuning-file": str(tmp_path / "tuning.csv")}
    data, feed = small_network(8)
    interpreter = interpreter_for(data, load_delegate(library, {"backends": "GpuAcc", **tuning}))
    assert_close(invoke(interpreter, feed), edgerun.load(data, backends=["CpuRef"]).run(feed))
    assert (tmp_path / "tuning.csv").read_text()
    os.kill(*helpers() - others, signal.SIGKILL)
    with pytest.raises(RuntimeError, match="the helper process that ran this model is gone"):
        interpreter.invoke()


def test_arm_nns_ways_to_watch_and_to_cache(library, tmp_path, capfd):
    options = {"debug-data": "1", "enable-internal-profiling": "true", "serialize-to-dot": str(tmp_path / "graph.dot")}
    options |= {"save-cached-network": "1", "cached-network-filepath": str(tmp_path / "network.bin")}
    data, feed = small_network(4)
    invoke(interpreter_for(data, load_delegate(library, options)), feed)
    gc.collect()
    printed = capfd.readouterr().out
    assert '"layerName": "CONV_2D:' in printed
    assert '"ArmNN"' in printed
    assert "CONV_2D" in (tmp_path / "graph.dot").read_text()
    assert (tmp_path / "network.bin").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"backend": "CpuAcc"}, "Did you mean 'backends'"), ({"enable-fast-math": "%s"}, "'%s' is not one of true")],
)
def test_a_bad_option_is_reported(library, options, message):
    with pytest.raises(ValueError, match=message):
        load_delegate(library, options)


def test_nothing_is_left_behind(library):
    def resources():
        code = [line for line in Path("/proc/self/maps").read_text().splitlines() if "r-xp 00000000 00:00 0" in line]
        return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")), len(code)

    data, feed = small_network(128)
    gc.collect()
    before = resources()
    earlier_helpers = helpers()  # These may end at any time, since they are idle.
    invoke(interpreter_for(data, load_delegate(library, {"number-of-threads": "3"})), feed)
    gc.collect()
    assert resources() == before
    assert helpers() <= earlier_helpers


def test_a_c_program_under_address_sanitizer(program, c_litert, tmp_path):
    library = build(tmp_path / "libsanitized.so", f"{STRICT} {SANITIZED}")
    source = Path(__file__).parents[1] / "support/c/host.c"
    linking = [f"-I{c_litert}/include", f"-L{c_litert}/lib", f"-Wl,-rpath,{c_litert}/lib", "-ltensorflowlite_c"]
    subprocess.run([program("cc"), *SANITIZED.split(), source, *linking, "-o", tmp_path / "host"], check=True)

    def host(data, *options):
        (tmp_path / "model.tflite").write_bytes(data)
        (tmp_path / "output").unlink(missing_ok=True)
        command = ["./host", library, "model.tflite", "input", "output", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)

    for (data, feed), backend in [(small_network(128), "CpuAcc"), (small_network(8), "CpuRef")]:
        feed[0].tofile(tmp_path / "input")
        done = host(data, "backends", backend, "number-of-threads", "2", "disable-tflite-runtime-fallback", "1")
        assert done.returncode == 0, done.stderr
        assert (tmp_path / "output").read_bytes() == 4 * edgerun.load(data, backends=[backend]).run(feed)[0].tobytes()
    refused = host(data, "threads", "2")
    assert refused.returncode == 3
    assert "reported: unknown option 'threads'" in refused.stderr


def test_the_command_and_a_python_that_has_gone(program, tmp_path, monkeypatch):
    program("cc")
    monkeypatch.setattr("sys.executable", str(tmp_path / 'gone "é" ??/python'))
    assert CliRunner().invoke(main, ["delegate", "-o", str(tmp_path / "new/lib.so")]).exit_code == 0
    with pytest.raises(ValueError, match='gone "é" \\?\\?/python, which this library was built for'):
        load_delegate(str(tmp_path / "new/lib.so"))
    monkeypatch.setenv("CC", "no-such-compiler")
    result = CliRunner().invoke(main, ["delegate", "-o", str(tmp_path / "new/lib.so")])
    assert (result.exit_code, "cannot run no-such-compiler" in result.stderr) == (2, True)
    assert (tmp_path / "new/lib.so").stat().st_size


def test_without_a_callback_an_error_goes_to_standard_error(library, capfd):
    create = ctypes.CDLL(library).tflite_plugin_create_delegate
    create.restype = ctypes.c_void_p
    keys, values = ((ctypes.c_char_p * 1)(text) for text in (b"backend", b"CpuAcc"))
    assert create(keys, values, ctypes.c_size_t(1), None) is None
    assert "edgerun: unknown option 'backend'" in capfd.readouterr().err
