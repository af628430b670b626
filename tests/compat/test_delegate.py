"""The effect of each of the Arm NN delegate's keys."""

import json
import re

import pytest

from edgerun.compat import Interpreter, load_delegate
from edgerun.compat.armnn.delegate import KEYS
from tests.support.compat import misdeclared, two_layers
from tests.support.foreign import DOCS, ReverseSequence, around, write_demo_plugin
from tests.support.gpu import MLGO


def invoked(options, model=None):
    delegate = load_delegate("/usr/lib/libarmnnDelegate.so.33", options)
    interpreter = Interpreter(model_content=model or two_layers()[0], experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    interpreter.invoke()
    return interpreter


def parts(options, model=None):
    return invoked(options, model)._main.loaded._plan.stages


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_backends():
    assert [part.backend for part in parts({"backends": "CpuRef, CpuAcc,CpuRef"})] == ["CpuRef"]


def test_logging_severity(caplog):
    for severity, levels in [("error", set()), ("info", {"INFO"}), ("trace", {"INFO", "DEBUG"})]:
        caplog.clear()
        invoked({"logging-severity": severity})
        assert {record.levelname for record in caplog.records} == levels


@pytest.mark.parametrize(
    ("key", "backend", "note"),
    [
        ("reduce-fp32-to-fp16", "GpuAcc", "in float16"),
        ("reduce-fp32-to-bf16", "CpuAcc", "bfloat16"),
        ("enable-fast-math", "GpuAcc", "approximate"),
    ],
)
def test_precision(key, backend, note):
    for value, on in [("true", True), ("1", True), (True, True), ("false", False), ("0", False)]:
        assert (note in " ".join(parts({"backends": backend, key: value})[0].description.notes)) == on


def test_memory_import_and_the_fallback():
    model = around(ReverseSequence(2, 0), [3, 5])[0]
    assert "are imported" in parts({"memory-import": "1"}, model)[1].description.notes[0]
    assert "are copied" in parts({"memory-import": "0"}, model)[1].description.notes[0]
    with pytest.raises(RuntimeError, match="REVERSE_SEQUENCE"):
        invoked({"disable-tflite-runtime-fallback": "true"}, model)


def test_number_of_threads():
    model = two_layers(size=96)[0]
    assert [hasattr(parts({"number-of-threads": n}, model)[0].executable, "_parallel") for n in "12"] == [False, True]


@pytest.mark.usefixtures("gpu")
def test_gpu_tuning_and_mlgo(tmp_path):
    invoked({"backends": "GpuAcc", "gpu-tuning-level": "1", "gpu-tuning-file": "tuning.csv"}, two_layers(size=2)[0])
    assert (tmp_path / "tuning.csv").read_text().startswith("lws\nedgerun_conv_")
    (tmp_path / "trees").write_text(MLGO)
    (part,) = parts({"backends": "GpuAcc", "gpu-mlgo-tuning-file": "trees", "gpu-tuning-file": ""})
    assert part.executable.steps[0].kernel.tile == (1, 4, 4)


@pytest.mark.parametrize("key", ["enable-internal-profiling", "gpu-kernel-profiling-enabled"])
@pytest.mark.usefixtures("gpu")
def test_the_profile_is_printed_when_the_interpreter_goes(key, capsys):
    interpreter = invoked({"backends": "GpuAcc", key: "true"})
    assert not capsys.readouterr().out
    del interpreter
    report = capsys.readouterr().out
    assert list(json.loads(report)) == ["ArmNN"]
    assert report.count("OpenClKernelTimer") == 2


def test_debug_data(capsys):
    invoked({"debug-data": "true"})
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(line["layerGuid"], line["shape"]) for line in lines] == [(0, [1, 4, 4, 8]), (1, [1, 4, 4, 2])]


def test_cached_network(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="add save-cached-network"):
        invoked({"cached-network-filepath": "net.bin"})
    with pytest.raises(ValueError, match="needs a cached-network-filepath"):
        invoked({"save-cached-network": "1"})
    invoked({"save-cached-network": "1", "cached-network-filepath": "net.bin"})
    monkeypatch.setattr("edgerun.backends.cpu_acc._compile", None)
    assert parts({"cached-network-filepath": "net.bin"})[0].backend == "CpuAcc"


def test_dynamic_backends_path(tmp_path):
    options = {"backends": "Demo", "dynamic-backends-path": write_demo_plugin(tmp_path / "plugins")}
    assert [part.backend for part in parts(options, around("Cube")[0])] == ["CpuRef", "Demo", "CpuRef"]


@pytest.mark.parametrize(
    ("declared", "key", "warns"),
    [
        ((3,), "debug-data", True),
        ((3,), "allow-expanded-dims", False),
        ((7,), "allow-expanded-dims", True),
        ((7,), "infer-output-shape", False),
    ],
)
def test_shape_checks(declared, key, warns, caplog):
    assert invoked({key: "true"}, misdeclared(declared)).get_output_details()[0]["shape"].tolist() == [1, 3]
    assert ("has the shape [1, 3]" in caplog.text) == warns


def test_serialize_to_dot(tmp_path):
    invoked({"serialize-to-dot": "graph.dot"})
    assert r"0 CONV_2D\nCpuAcc" in (tmp_path / "graph.dot").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "CpuAcc"}, "unknown option 'backend'. Did you mean 'backends'"),
        ({"backends": "GpuAc"}, "Did you mean 'GpuAcc'"),
        ({"debug-data": "yes"}, "debug-data: 'yes' is not one of true, false, 1, 0"),
        ({"number-of-threads": "65"}, "threads: Expected `int` <= 64"),
        ({"enable-external-profiling": "true"}, "cannot connect to Arm Streamline"),
        ({"gpu-tuning-level": "fast"}, "gpu-tuning-level: "),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        load_delegate("libarmnnDelegate.so", options)


def test_profiling_keys_that_are_off_change_nothing():
    off = dict.fromkeys(["enable-external-profiling", "timeline-profiling", "file-only-external-profiling"], "false")
    off |= {"internal-profiling-detail": "1", "counter-capture-period": "10000u", "profiling-file-format": "binary"}
    assert load_delegate("libarmnnDelegate.so", off) == load_delegate("libarmnnDelegate.so")


def test_the_guide_has_every_key():
    assert [key for key in KEYS if f"`{key}`" not in (DOCS / "migrating.md").read_text()] == []
