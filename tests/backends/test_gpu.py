"""GpuAcc beyond the operator suite, on whichever OpenCL device is there."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

import edgerun
from edgerun.backends.gpu_acc import GpuAcc, compiler, programs
from edgerun.backends.gpu_acc.device import open_device
from edgerun.backends.gpu_acc.devices import choose_device
from edgerun.backends.gpu_acc.kernel import Kernel
from edgerun.cache import Cache
from edgerun.graph import Quant, TensorType
from edgerun.network.model_file import open_model
from edgerun.ops.arithmetic import Add
from edgerun.ops.base import Activation
from edgerun.ops.convolution import Conv2D
from edgerun.ops.matmul import BatchMatMul
from edgerun.ops.normalization import Softmax
from edgerun.ops.reduction import Mean
from edgerun.ops.window import Padding
from edgerun.options import ModelOptions
from tests.ops.cases import CASES
from tests.support import layers, networks
from tests.support.builder import Builder
from tests.support.gpu import MLGO
from tests.support.oracle import assert_close

pytestmark = pytest.mark.usefixtures("gpu")
GPU = ["GpuAcc"]
BOTH = ["GpuAcc", "CpuAcc"]


def block(dtype="float32", scheme=None):
    """Build a convolution, a depthwise one and a pointwise one in a row, and return the model and its inputs."""
    b = Builder()
    x = layers.conv(b, b.input((1, 9, 10, 3), dtype), 24, size=3, activation=Activation.RELU6, scheme=scheme)
    return b.build(layers.conv(b, layers.depthwise(b, x, stride=2, scheme=scheme), 17, scheme=scheme)), b.feed


def reference(model, feed):
    return edgerun.load(model, backends=["CpuRef"]).run(feed)


def steps(model):
    return model._plan.stages[0].executable.steps


@pytest.fixture
def device():
    opened = open_device(choose_device(None))
    opened.copied_bytes = 0
    opened.imported_bytes = 0
    return opened


@pytest.fixture
def builds(monkeypatch):
    """Collect the sources that the driver is asked to build."""
    sources = []
    build = programs.Builder._from_source

    def recording_build(builder, source):
        sources.append(source)
        return build(builder, source)

    monkeypatch.setattr(programs.Builder, "_from_source", recording_build)
    return sources


@pytest.mark.parametrize("scheme", [layers.INT8, layers.UINT8], ids=lambda scheme: scheme.name)
def test_integer_convolutions_give_the_bits_of_cpu_acc(scheme):
    model, feed = block(scheme.dtype, scheme)
    assert_close(edgerun.load(model, backends=GPU).run(feed), edgerun.load(model, backends=["CpuAcc"]).run(feed))


@pytest.mark.parametrize("depth", [518, 519, 2000])
def test_integer_sums_are_exact_on_both_sides_of_what_a_float_holds(depth):
    b = Builder()
    x = b.input((1, 1, 1, 2 * depth), "int8", Quant.of(1.0, -128), np.full(2 * depth, 127))
    weights = b.constant(np.repeat([127, -127], depth).reshape(1, 1, 1, -1), "int8", Quant.of(1.0))
    model = b.build(
        b.op(Conv2D(Padding.VALID, 1, 1), x, weights, b.constant([5], quant=Quant.of(1.0)), quant=Quant.of(1.0))
    )
    assert edgerun.load(model, backends=GPU).run(b.feed)[0].item() == 5


def test_a_yolo_stays_on_the_device():
    options = ModelOptions(backends=("GpuAcc",))
    source = open_model(networks.yolo("int8", 64)[0], options)
    gpu = GpuAcc(options, Cache(False))
    assert {gpu.why_unsupported(node) for node in source.graph.nodes} == {None}


@pytest.mark.parametrize("case", CASES[::29], ids=lambda case: case.name)
def test_the_tiles_and_groups_of_a_real_gpu(case, monkeypatch):
    monkeypatch.setattr("edgerun.backends.gpu_acc.choose_device", lambda _: replace(choose_device(None), is_gpu=True))
    model, feed = case.build(1)
    assert_close(edgerun.load(model, backends=[*GPU, "CpuRef"], cache=False).run(feed), reference(model, feed), steps=1)


# As the extension's specification defines it.
DOT = """int dot_acc(char4 a, char4 b, int sum) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
#define arm_dot_acc dot_acc
"""


@pytest.fixture
def mali(monkeypatch, builds):
    """Generate the kernels of a Mali, and give this device its dot product. The value is the sources that are built."""
    traits = compiler._traits
    of_mali = {"width": 4, "is_gpu": True, "packs_narrow_types": True, "dots_bytes": True}
    monkeypatch.setattr(compiler, "_traits", lambda *given: replace(traits(*given), **of_mali))
    build = programs.Builder._from_source
    monkeypatch.setattr(programs.Builder, "_from_source", lambda builder, source: build(builder, DOT + source))
    return builds


@pytest.mark.parametrize("case", [c for c in CASES if "int8" in c.name][::11], ids=lambda case: case.name)
def test_the_vectors_of_a_mali(case, mali):
    model, feed = case.build(2)
    assert_close(edgerun.load(model, backends=[*GPU, "CpuRef"], cache=False).run(feed), reference(model, feed), steps=1)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(("inputs", "outputs", "size"), [(4, 1, 3), (28, 7, 1), (48, 34, 3)])
def test_dot_products_give_the_bits_of_cpu_acc(inputs, outputs, size, dtype, mali):
    b = Builder()
    x = b.input((1, 48, 45, inputs), dtype)
    zero_point = 128 if dtype == "uint8" else 0
    weights = b.constant(b.random((outputs, size, size, inputs), dtype), dtype, Quant.of(0.001, zero_point))
    bias = b.constant(np.arange(outputs) * 100, "int32", Quant.of(0.001 * x.type.scale))
    y = b.op(Conv2D(Padding.SAME, 1, 1), x, weights, bias, quant=layers.output_quant(b, x))
    model = b.build(layers.depthwise(b, y))
    got = edgerun.load(model, backends=GPU, cache=False).run(b.feed)
    assert_close(got, edgerun.load(model, backends=["CpuAcc"]).run(b.feed))
    assert "= arm_dot_acc(" in mali[0]
    assert ("vload16(0, v" in mali[0]) == (inputs >= 16)


@pytest.fixture
def rivals(monkeypatch, tmp_path):
    """Let this OpenCL device pass for a GPU. The value is what timing will find, and then how often it was asked."""
    found = {"GpuAcc": 0.002, "CpuAcc": 0.001, "trials": 0}

    def measure(runs, *_):
        found["trials"] += 1
        return {name: found[name] for name in runs}

    monkeypatch.setenv("EDGERUN_CACHE", str(tmp_path))
    monkeypatch.setattr("edgerun.backends.gpu_acc.devices.has_real_gpu", lambda: True)
    monkeypatch.setattr("edgerun.network.default_device.median_seconds", measure)
    return found


@pytest.mark.parametrize(("gpu_seconds", "faster"), [(0.002, "CpuAcc"), (0.0005, "GpuAcc")])
async def test_without_backends_the_faster_device_is_found_once(rivals, gpu_seconds, faster):
    rivals["GpuAcc"] = gpu_seconds
    model, feed = block()
    assert_close(edgerun.load(model).run(feed), reference(model, feed))
    async with edgerun.open_engine() as engine:
        [stage] = (await engine.load(model)).plan
    assert (stage.backend, rivals["trials"]) == (faster, 1)
    assert stage.notes[0].startswith(f"{faster} was chosen, since a request took {1e3 * gpu_seconds:.2f} ms on GpuAcc")


@pytest.mark.parametrize("options", [{"backends": BOTH}, {"gpu_device": 0}, {"force_unsupported": [2]}], ids=str)
def test_a_gpu_that_is_asked_for_is_not_measured(rivals, options):
    assert (edgerun.load(block()[0], **options).plan[0].backend, rivals["trials"]) == ("GpuAcc", 0)


def test_the_devices_are_really_timed(monkeypatch):
    monkeypatch.setattr("edgerun.backends.gpu_acc.devices.has_real_gpu", lambda: True)
    [stage] = edgerun.load(block()[0], cache=False).plan
    times = {name: float(ms) for ms, name in re.findall(r"([\d.]+) ms on (\w+)", stage.notes[0])}
    assert set(times) == set(BOTH) and times[stage.backend] == min(times.values())


def test_a_device_that_claims_to_share_memory_maps_the_buffer_itself(device):
    if device.why_copies:
        pytest.skip(device.why_copies)
    shared = device.allocate(TensorType((256,), np.dtype(np.int32)))
    shared.array[...] = 1
    if device.found.is_gpu:
        pytest.skip("a GPU's writes need not reach the CPU's caches while the buffer is mapped")
    cl.enqueue_fill_buffer(device.queue(), shared.handle, np.int32(7), 0, 1024).wait()
    assert set(shared.array) == {7}


def test_no_byte_is_copied_at_a_boundary_on_shared_memory(device):
    if device.why_copies:
        pytest.skip(device.why_copies)
    model, feed = block()
    ours = edgerun.load(model, backends=BOTH, force_unsupported=[1, 2])
    buffer = ours.input_buffer()
    buffer.array[...] = feed[0]
    assert_close(ours.run(buffer), reference(model, feed))
    assert (device.copied_bytes, device.imported_bytes) == (0, 4 * 90 * (3 + 24))
    assert "8640 bytes from stage 0 (GpuAcc) are imported: the device shares the CPU's memory" in ours.plan[1].notes


async def test_an_engine_imports_in_both_directions(device):
    if device.why_copies:
        pytest.skip(device.why_copies)
    model, feed = block()
    async with edgerun.open_engine() as engine:
        network = await engine.load(model, backends=BOTH, force_unsupported=[0, 2])
        async with network.stream([feed] * 10) as results:
            async for outputs in results:
                assert_close(outputs, reference(model, feed))
    assert (device.copied_bytes, device.imported_bytes) == (0, 10 * 4 * 24 * (90 + 25))


@pytest.mark.parametrize("discrete", [False, True])
def test_a_discrete_gpu_and_memory_import_false_copy(device, discrete, monkeypatch):
    monkeypatch.setattr(device, "why_copies", "it has memory of its own" if discrete else None)
    model, feed = block()
    ours = edgerun.load(model, backends=BOTH, force_unsupported=[1, 2], memory_import=discrete)
    assert_close(ours.run(feed), reference(model, feed))
    assert (device.copied_bytes, device.imported_bytes) == (4 * 90 * (3 + 24), 0)
    assert ours.plan[1].notes[0].endswith("memory of its own" if discrete else "copied: memory_import is off")


@pytest.mark.parametrize(("option", "note", "error"), [("fp16", "float16", 1e-2), ("fast_math", "approximate", 1e-4)])
def test_precision_is_traded_where_asked_and_the_plan_says_so(option, note, error):
    model, feed = block()
    ours = edgerun.load(model, backends=GPU, **{option: True})
    exact = reference(model, feed)
    assert note in ours.plan[0].notes[0]
    assert_close(ours.run(feed), exact, relative=error)
    if option == "fp16":
        assert np.abs(ours.run(feed)[0] - exact[0]).max() > 1e-5 * np.abs(exact[0]).max()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_fp16_leaves_quantised_operators_exact(dtype):
    b = Builder()
    x = layers.conv(b, b.input((1, 4, 6, 16), dtype), 16, size=3)
    shares = Quant.of(2**-15) if dtype == "int16" else Quant.of(2**-8, np.iinfo(dtype).min)
    model = b.build([b.op(Softmax(1.0), x, quant=shares), b.op(Mean(True), x, b.constant([1]))])
    halved = edgerun.load(model, backends=GPU, fp16=True).run(b.feed)
    whole = edgerun.load(model, backends=GPU, fp16=False).run(b.feed)
    assert_close(halved, whole)


def test_fp16_leaves_an_attention_mask_its_range():
    b = Builder()
    x = b.input((1, 2, 8, 16))
    mask = b.constant(np.float32(-1e9 * np.tri(8).T))
    model = b.build(b.op(Softmax(1.0), b.op(Add(), b.op(BatchMatMul(adj_y=True), x, x), mask)))
    assert_close(edgerun.load(model, backends=GPU, fp16=True).run(b.feed), reference(model, b.feed))


@pytest.mark.parametrize("option", ["cache", "cached_network"])
def test_binaries_are_cached(option, builds, tmp_path):
    model, feed = block()
    for _ in range(2):
        assert_close(edgerun.load(model, backends=GPU, **{option: tmp_path / "code"}).run(feed), reference(model, feed))
    assert len(builds) == 1


def test_a_cached_binary_that_the_driver_rejects_is_built_again(builds, monkeypatch, tmp_path):
    model, feed = block()
    edgerun.load(model, backends=GPU, cache=tmp_path)
    load_binary = programs.Builder._from_binary
    monkeypatch.setattr(programs.Builder, "_from_binary", lambda builder, _: load_binary(builder, bytes(4096)))
    assert_close(edgerun.load(model, backends=GPU, cache=tmp_path).run(feed), reference(model, feed))
    assert len(builds) == 2


def test_kernel_times_come_from_events():
    model, feed = block()
    context = edgerun.load(model, backends=GPU)._plan.stages[0].executable.new_context()
    times = context.profile((*feed, np.empty((1, 5, 5, 17), np.float32)))
    assert [layer.operators for layer in times] == [(0,), (1,), (2,)]
    assert all(layer.seconds > 0 for layer in times)


def test_tuning_fills_a_file_that_later_loads_follow(tmp_path, monkeypatch):
    b = Builder()
    path = tmp_path / "tuning.csv"
    model = b.build(layers.conv(b, b.input((1, 8, 8, 8)), 32))
    path.write_bytes(b"\xef\xbb\xbflws\r\ngemm_of_another_library;4;2;1\r\n\r\n")
    tuned = edgerun.load(model, backends=GPU, gpu_tuning_level=1, gpu_tuning_file=path)
    assert_close(tuned.run(b.feed), reference(model, b.feed))
    header, foreign, ours, *_ = path.read_text().splitlines()
    assert (header, foreign) == ("lws", "gemm_of_another_library;4;2;1")

    key = ours.partition(";")[0]
    path.write_text(f"{key};2;3;1\n{key}_tile;3;8;2\n")
    monkeypatch.setattr(compiler, "tune", None)  # Nothing is left to search for.
    edited = edgerun.load(model, backends=GPU, gpu_tuning_level=3, gpu_tuning_file=path)
    assert [(step.group, step.kernel.tile) for step in steps(edited)] == [((2, 3, 1), (3, 8, 2))]
    assert_close(edited.run(b.feed), reference(model, b.feed))


def test_a_damaged_tuning_file_is_named_and_kept(tmp_path):
    path = tmp_path / "tuning.csv"
    text = "lws\na;1;2;3\nb;1;two;3\n"
    path.write_text(text)
    with pytest.raises(edgerun.ConfigError, match=r"tuning\.csv:3: expected ID;X;Y;Z"):
        edgerun.load(block()[0], backends=BOTH, gpu_tuning_level=1, gpu_tuning_file=path)
    assert path.read_text() == text


def test_an_mlgo_file_chooses_tiles(tmp_path):
    path = tmp_path / "trees.mlgo"
    path.write_text(MLGO, newline="\r\n")
    model, feed = block()
    ours = edgerun.load(model, backends=GPU, gpu_mlgo_file=path)
    assert [step.kernel.tile for step in steps(ours)] == [(4, 8, 2), None, (1, 4, 4)]
    assert_close(ours.run(feed), reference(model, feed))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("50., 1, 2", "50., 1, 3", ":13: node 3 is missing"),
        ("50., 1, 2", "50., 1, 0", ":13: node 0 is reached twice"),
        ("l, 2,", "l, 1,", ":15: node 1 is defined twice"),
        ("b, 0, var, m, >, num, 50., 1, 2", "l, 0, gemm-config-native, [1,1,1]", ":14: node 1 cannot be reached"),
        ("var, m", "var, q", ":13: expected m or n"),
        ("[4,8,2]", "[4,8]", ":14: a configuration starts with the tile"),
        ("[1,4,4]\n</heuristic>", "[1,4,4]", ":15: the file ends too soon"),
    ],
)
def test_a_damaged_mlgo_file_is_named_with_its_line(tmp_path, old, new, message):
    path = tmp_path / "trees.mlgo"
    path.write_text(MLGO.replace(old, new))
    with pytest.raises(edgerun.ConfigError, match=r"trees\.mlgo" + message):
        edgerun.load(block()[0], backends=BOTH, gpu_mlgo_file=path)


def test_a_kernel_that_does_not_build_falls_back(monkeypatch, caplog):
    body = Kernel.body

    def body_with_a_broken_depthwise(kernel, output):
        source = body(kernel, output)
        return source + "nonsense" if output.shape == (1, 5, 5, 24) else source

    monkeypatch.setattr(Kernel, "body", body_with_a_broken_depthwise)
    model, feed = block()
    ours = edgerun.load(model, backends=BOTH, cache=False)
    assert [stage.backend for stage in ours.plan] == ["GpuAcc", "CpuAcc", "GpuAcc"]
    assert "its kernel did not build" in ours.plan[1].notes[1]
    assert len(caplog.records) == 1
    assert_close(ours.run(feed), reference(model, feed))
    with pytest.raises(edgerun.BackendError, match=r"operator 1 \(DEPTHWISE_CONV_2D\).*did not build"):
        edgerun.load(model, backends=GPU, cache=False)


@pytest.mark.parametrize(
    ("prelude", "reason"),
    [
        ("sys.modules['pyopencl'] = None", "pip install '.[gpu]'"),
        ("import pyopencl; pyopencl.get_platforms = list", "offer no device"),
        ("import pyopencl as cl; cl.get_platforms = lambda: cl.Context([])", "no OpenCL driver"),
    ],
)
def test_without_a_device_the_next_backend_takes_over(tmp_path, prelude, reason):
    (tmp_path / "m.tflite").write_bytes(block()[0])
    script = f"""import sys, edgerun; {prelude}
print(edgerun.load("m.tflite", backends=["GpuAcc", "CpuRef"]).plan[0].backend)
try: edgerun.load("m.tflite", backends=["GpuAcc"])
except edgerun.BackendError as error: print(error)"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, env=os.environ)
    backend, error = done.stdout.splitlines()
    (warning,) = done.stderr.splitlines()
    assert backend == "CpuRef"
    assert reason in error
    assert reason in warning
