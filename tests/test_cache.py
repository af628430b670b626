"""Compiled code on disk saves a compilation, and no state of the disk ever costs more than one."""

import hashlib
import os
import pwd
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import edgerun
from edgerun import cache
from edgerun.backends.cpu_acc import CpuAcc, compiler
from edgerun.cache import Cache
from edgerun.codegen.targets import runnable_targets
from edgerun.ops.activations import Relu
from edgerun.ops.normalization import Softmax
from tests.support.builder import Builder
from tests.support.layers import conv
from tests.support.oracle import assert_close
from tests.support.single import single, typed


def network(seed=0, stride=1, dtype="float32"):
    b = Builder(seed)
    return b.build(conv(b, b.op(Relu(), conv(b, b.input((1, 6, 6, 4), dtype), 8, size=3, stride=stride)), 4))


MODEL = network()


@pytest.fixture(autouse=True, scope="module")
def _driver_is_loaded():
    """Its code is shared by all models in a process, so with one alive the entries below are networks alone."""
    model = edgerun.load(MODEL, backends=["CpuAcc"], cache=False)
    yield model


@pytest.fixture
def compilations(monkeypatch):
    """A function that loads a model, checks its answer and returns how many stages it had to compile."""
    calls, compile_program = [], compiler.compile_program
    monkeypatch.setattr(compiler, "compile_program", lambda *args: calls.append(1) or compile_program(*args))

    def load(data=MODEL, **options):
        calls.clear()
        model = edgerun.load(data, backends=["CpuAcc", "CpuRef"], **options)
        feed = [Builder().random(spec.shape, spec.dtype) for spec in model.inputs]
        exact = edgerun.load(data, backends=["CpuRef"], input_shapes=options.get("input_shapes")).run(feed)
        if not options.get("bf16"):
            assert_close(model.run(feed), exact, steps=1)
        return len(calls)

    return load


@pytest.fixture(params=["cache", "cached_network"])
def place(request, tmp_path):
    """Options that keep code in either way, under a folder that does not exist yet."""
    return {request.param: tmp_path / "new" / "code"}


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_a_cached_network_is_enough_for_another_process(tmp_path):
    (tmp_path / "m.tflite").write_bytes(MODEL)
    edgerun.load(MODEL, cached_network=tmp_path / "code")
    script = (
        "import sys, edgerun; sys.modules['llvmlite.binding'] = None\nedgerun.load('m.tflite', cached_network='code')"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_the_second_load_compiles_and_writes_nothing(compilations, place, tmp_path):
    def stamps():
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files(tmp_path)}

    assert compilations(**place) == 1
    before = stamps()
    assert compilations(**place) == 0
    assert stamps() == before != {}


def test_what_a_backend_declines_is_remembered_for_each_shape(place, monkeypatch):
    def plan(length):
        return edgerun.load(model, backends=["CpuAcc", "CpuRef"], input_shapes=[(1, length)], **place).plan

    model = single(Softmax(1.0), typed("int16", (1, 4), 2**-15))
    assert [stage.backend for stage in plan(4)] == ["CpuAcc"]
    declined = plan(70_000)
    assert "is not on CpuAcc: int16 rows of more than" in declined[0].notes[0]
    monkeypatch.delattr(CpuAcc, "why_unsupported")
    assert plan(70_000) == declined


def test_another_process_needs_no_code_generator(place, tmp_path):
    (tmp_path / "model.tflite").write_bytes(MODEL)
    program = f"""
import sys, numpy, edgerun
model = edgerun.load("model.tflite", backends=["CpuAcc"], **{ {name: str(path) for name, path in place.items()} })
print("edgerun.lowering" in sys.modules, model.run(numpy.ones((1, 6, 6, 4)))[0].tobytes().hex())
"""
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split() for _ in range(2)
    )
    assert (cold[0], warm[0]) == ("True", "False")
    assert cold[1] == warm[1]


def with_checksum(body):
    return cache._MAGIC + hashlib.sha256(body).digest() + body


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:30],
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: bytes(len(data)),
        lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:],
        lambda data: with_checksum(b"\x93\x01\x02\x03"),
    ],
    ids=["empty", "header only", "short", "long", "zeros", "one bit", "another format"],
)
def test_a_damaged_file_is_rebuilt(compilations, place, tmp_path, damage):
    compilations(**place)
    for path in files(tmp_path):
        path.write_bytes(damage(path.read_bytes()))
    assert [compilations(**place), compilations(**place)] == [1, 0]


@pytest.mark.parametrize(
    "changed",
    [
        {"data": network(seed=1)},
        {"data": network(stride=2)},
        {"input_shapes": [(1, 7, 6, 4)]},
        {"threads": 5},
        {"bf16": True},
        {"cpu_target": runnable_targets()[0].name},
    ],
    ids=["weights", "attribute", "shape", "threads", "bf16", "cpu_target"],
)
def test_whatever_shapes_the_code_is_in_the_key(compilations, place, changed):
    if changed.get("cpu_target") == runnable_targets()[-1].name:
        pytest.skip("this machine can run code for only one CPU")
    compilations(threads=1, **place)
    assert compilations(**{"threads": 1} | changed, **place) == 1


def test_code_from_another_version_of_edgerun_is_not_used(compilations, place, monkeypatch):
    compilations(**place)
    monkeypatch.setattr(cache, "fingerprint", lambda: "another version")
    assert [compilations(**place), compilations(**place)] == [1, 0]


def test_an_entry_under_anothers_name_is_not_used(compilations, tmp_path):
    compilations(cache=tmp_path)
    compilations(network(seed=1), cache=tmp_path)
    contents = [path.read_bytes() for path in files(tmp_path)]
    for i, path in enumerate(files(tmp_path)):
        path.write_bytes(contents[i - 1])
    assert compilations(cache=tmp_path) == 1


def test_an_unwritable_place_costs_one_warning(compilations, place, tmp_path, caplog):
    (tmp_path / "new").write_text("a file where a folder should be, which stops even root")
    assert compilations(force_unsupported=["RELU"], **place) == 2
    (warning,) = caplog.messages
    assert warning.startswith(f"compiled code cannot be saved to {tmp_path}/new/code")


def test_a_failed_write_leaves_the_old_file_and_no_draft(compilations, tmp_path, monkeypatch, caplog):
    def full(*_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "code"
    compilations(cached_network=path)
    monkeypatch.setattr(cache.Path, "replace", full)
    assert compilations(network(seed=1), cached_network=path) == 1
    assert caplog.messages == [f"compiled code cannot be saved to {path}: No space left on device"]
    assert files(tmp_path) == [path]
    assert compilations(cached_network=path) == 0


def test_the_environment_is_read_at_each_load_and_options_override_it(compilations, tmp_path, monkeypatch):
    for name in ("a", "b"):
        monkeypatch.setenv("EDGERUN_CACHE", str(tmp_path / name))
        assert compilations() == 1
    monkeypatch.setenv("EDGERUN_CACHE", str(tmp_path / "unused"))
    assert compilations(cache=tmp_path / "a") == 0
    assert [compilations(cache=False), compilations(cache=False)] == [1, 1]
    assert compilations(cached_network=tmp_path / "c") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c"]


def test_the_default_is_a_private_folder_in_the_users_cache(compilations, tmp_path, monkeypatch):
    monkeypatch.delenv("EDGERUN_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compilations()
    assert {path.parent for path in files(tmp_path)} == {tmp_path / "edgerun"}
    assert (tmp_path / "edgerun").stat().st_mode & 0o777 == 0o700


def test_a_user_without_a_home_has_no_cache(compilations, tmp_path, monkeypatch, caplog):
    for name in ("EDGERUN_CACHE", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: {}[uid])
    monkeypatch.chdir(tmp_path)
    assert compilations() == 1
    assert "this user has no home folder" in caplog.text
    assert not files(tmp_path)


def test_one_file_holds_every_stage_of_one_network(compilations, tmp_path):
    options = {"cached_network": tmp_path / "code", "force_unsupported": ["RELU"]}
    assert [compilations(**options), compilations(**options)] == [2, 0]
    assert [compilations(network(seed=1), **options), compilations(**options)] == [2, 2]


def test_cached_network_replaces_nothing_but_compiled_code(compilations, tmp_path, caplog):
    files = {
        "model.tflite": MODEL,
        "model.onnx": b"\x08\x08\x12\x02tf",
        "weights": bytes(99) + b"\1",
        "notes": b"a",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    for name in (*files, "folder", "pipe"):
        assert compilations(cached_network=tmp_path / name) == 1
    reasons = [message.rpartition(": ")[2] for message in caplog.messages]
    assert reasons == ["that file holds something else, such as a model"] * 4 + ["that is a folder or a device"] * 2
    assert {name: (tmp_path / name).read_bytes() for name in files} == files
    assert (tmp_path / "pipe").is_fifo()


def read_without_atime(path):
    """As on a card that is mounted with noatime."""
    before = path.stat()
    with path.open("rb") as file:
        data = file.read()
    if path.suffix == ".edgerun":
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return data


def test_a_full_folder_loses_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_FOLDER_BYTES", 3500)
    monkeypatch.setattr(cache.Path, "read_bytes", read_without_atime)
    (tmp_path / "notes.txt").write_bytes(bytes(9000))
    store, built = Cache(str(tmp_path)), []

    def use(names):
        for name in names:
            store.remember(name.encode(), lambda name=name: built.append(name) or bytes(1000))
            for path in files(tmp_path):  # A second passes.
                os.utime(path, (path.stat().st_atime - 1, 0))

    use("abcad")
    use("acd")
    assert built == list("abcd")
    assert len(files(tmp_path)) == 4
    assert (tmp_path / "notes.txt").exists()


def test_writers_at_once_leave_one_whole_entry(tmp_path, caplog):
    together = threading.Barrier(4)

    def build():
        together.wait()
        return bytes(range(256)) * 4000

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: Cache(str(tmp_path)).remember(b"recipe", build), range(4)))
    assert results == [Cache(str(tmp_path)).remember(b"recipe", lambda: b"rebuilt")] * 4
    assert len(files(tmp_path)) == 1
    assert not caplog.messages
