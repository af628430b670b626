"""The effect of each of ExecuteNetwork's flags."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

import edgerun
from edgerun.backends import cpu_acc
from edgerun.backends.gpu_acc import programs
from edgerun.backends.gpu_acc.device import open_device
from edgerun.backends.gpu_acc.devices import choose_device
from edgerun.cli import main
from edgerun.cli.exec import command
from edgerun.formats.tflite import write_module
from edgerun.graph import Module, Tensor
from edgerun.ops.arithmetic import Sub
from edgerun.ops.unary import Abs, Neg
from tests.support.builder import Builder
from tests.support.compat import misdeclared, two_layers
from tests.support.foreign import DOCS, ReverseSequence, around, write_demo_plugin
from tests.support.gpu import MLGO
from tests.support.oracle import assert_close, litert


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(flags, model=None, status=0):
    Path("m.tflite").write_bytes(model or two_layers()[0])
    result = CliRunner().invoke(main, ["exec", "-m", "m.tflite", *flags.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def write(path, array):
    Path(path).write_text("\n".join(map(str, np.ravel(array))))


def written(path, dtype):
    return np.array(Path(path).read_text().split(": ")[1].split(), dtype)


def difference():
    """t3 = t1 - t2 and t4 = |t1|; a second subgraph negates."""
    b, other = Builder(), Builder()
    x, y = b.input((2,)), b.input((2,))
    graphs = b.graph([b.op(Sub(), x, y), b.op(Abs(), x)]), other.graph(other.op(Neg(), other.input((2,))))
    return write_module(Module(graphs))


def test_a_command_line_of_arm_nn_21_02_gives_the_top_class_of_litert(corpus):
    from PIL import Image

    path = corpus / "models/mobilenet_v1_025_224_uint8.tflite"
    image = np.asarray(Image.open(corpus / "images/grace_hopper.bmp").resize((224, 224)))[None]
    write("in.txt", image)
    model = edgerun.load(path)
    flags = f"-c CpuAcc,CpuRef -f tflite-binary -i {model.inputs[0].name} -o {model.outputs[0].name} -y qasymm8"
    flags += " -z qasymm8 -s 1,224,224,3 -d in.txt -w out.txt --iterations 2"
    done = subprocess.run(
        [Path(sys.executable).with_name("edgerun"), "exec", "-m", path, *flags.split()], capture_output=True
    )
    assert len(re.findall(rb"Inference time: \d+\.\d\d ms", done.stderr)) == 2
    assert written("out.txt", int).argmax() == litert(path.read_bytes())([image])[0].argmax()


def test_names_order_the_files_and_the_formats_are_arm_nns():
    write("a", [5, 7]), write("b", [-1, 0.5])
    result = run("-i t2,t1 -o t4,t3 -d a,b -y float,float -z float -w abs,sub.npy", difference())
    assert result.stdout == "t4: 1.000000 0.500000 \nt3: -6.000000 -6.500000 \n"
    assert Path("abs").read_text() == "t4: 1.0 0.5 "
    assert np.load("sub.npy").tolist() == [-6, -6.5]
    assert run("-d abs,sub.npy -o t3", difference()).stdout == "t3: 7.000000 7.000000 \n"


def test_sets_rotate_through_the_iterations():
    write("a", [1, 2]), write("b", [3, 4])
    assert run("-x 1 -d a,b -I 3", difference()).stdout.split()[1::3] == ["-1.000000", "-3.000000", "-1.000000"]
    assert run("-x 1 -d a -d b -N -w c,d", difference()).stdout == "t2: \nt2: \n"
    assert [written(name, float).tolist() for name in "cd"] == [[-1, -2], [-3, -4]]
    assert "only 1 iterations" in run("-x 1 -d a,b -I 1", difference()).stderr


def test_without_files_the_inputs_are_zeros():
    result = run("-x 1", difference())
    assert result.stdout == "t2: -0.000000 -0.000000 \n"
    assert "warning: no input files" in result.stderr


@pytest.mark.parametrize(("dtype", "name"), [("uint8", "qasymm8"), ("int8", "qasymms8")])
def test_real_numbers_in_and_out(dtype, name):
    model, x = two_layers(dtype)
    (source,), (target,) = (loaded := edgerun.load(model)).inputs, loaded.outputs
    write("stored", x), write("real", (x.astype(float) - source.zero_point + 0.3) * source.scale)
    want = litert(model)([x])[0].ravel()
    assert run(f"-c CpuRef -d stored -y {name} -z {name}", model).stdout == f"t7: {' '.join(map(str, want))} \n"
    run(f"-c CpuRef -d real -q -l -y {name} -w out", model)
    np.testing.assert_allclose(written("out", float), (want.astype(int) - target.zero_point) * target.scale, rtol=1e-6)


def test_shapes():
    write("a", [1, 2, 3])
    result = run("-x 1 -s 3 -d a", difference())
    assert len(result.stdout.split()) == 4
    assert "has the shape [3]" in result.stderr
    assert "has the shape" not in run("-x 1 -s 3 -d a --infer-output-shape", difference()).stderr
    assert "must have 4 dimensions" in run("-s 4,4,3", status=2).stderr
    assert "has the shape" not in run("-s 3 --allow-expanded-dims -d a", misdeclared((3,))).stderr


def test_the_threshold_fails_a_slow_run():
    run("-r 600000")
    assert "past the threshold of 1e-06 ms" in run("-r 0.000001", status=1).stderr


@pytest.mark.parametrize("flags", ["-n", "-P 3"])
def test_the_engine_gives_the_same_lines_in_order(flags):
    write("a", [1, 2]), write("b", [3, 4])
    result = run(f"-x 1 -d a,b -I 9 {flags}", difference())
    assert result.stdout == run("-x 1 -d a,b -I 9", difference()).stdout
    assert ("3 workers" if "3" in flags else "workers run") in result.stderr


@pytest.mark.parametrize("flags", ["-D", "-T delegate", "-T tflite"])
def test_executors_reach_litert(flags):
    model, feed = around(ReverseSequence(2, 0), [3, 5])
    np.save("in.npy", feed[0])
    assert "REVERSE_SEQUENCE" in run("-T parser", model, status=2).stderr
    result = run(f"-c CpuAcc -d in.npy -w out.npy {flags}", model)
    assert_close([np.load("out.npy")], litert(model)(feed))
    assert ("CpuAcc, then LiteRt, then CpuAcc" in result.stderr) == (flags != "-T tflite")


def test_comparisons():
    model, x = two_layers()
    write("in", x)
    run("-d in -w exact")
    lines = run("-N -d in --bf16-turbo-mode -A -B CpuRef -C exact").stdout
    errors = dict(re.findall(r"Error of t7 against (.*): RMS (.*),", lines))
    assert list(errors) == ["LiteRT", "CpuRef", "the files"]
    rounded = edgerun.load(model, bf16=True).run(x)[0].ravel()
    expected = np.sqrt(np.mean((rounded - written("exact", np.float32)) ** 2))
    assert [float(error) for error in errors.values()] == pytest.approx([expected] * 3, rel=1e-2)
    assert expected > 1e-4


def test_intermediate_layers(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    write("in", two_layers()[1])
    *layers, _ = run("-d in -p -F -w out.npy").stdout.splitlines()
    files = sorted(tmp_path.glob("ArmNNIntermediateLayerOutputs*/*.npy"))
    assert [json.loads(line)["layerName"] for line in layers] == ["CONV_2D:t4", "CONV_2D:t7"]
    assert [json.loads(line)["data"] for line in layers] == [np.load(path).tolist() for path in files]
    assert (np.load(files[1]) == np.load("out.npy")).all()


def test_the_drawing_is_coloured_by_backend_and_names_stay_text(program):
    def drawn():
        svg = subprocess.run([program("dot"), "-Tsvg", "m.dot"], capture_output=True, check=True).stdout
        items = list(ElementTree.fromstring(svg).iter())
        return {item.text for item in items}, {
            item.get("fill") for item in items if item.get("fill", "").startswith("#")
        }

    run("-v -D", around(ReverseSequence(2, 0), [3, 5])[0])
    texts, colours = drawn()
    assert {"CpuAcc", "LiteRt", "1 REVERSE_SEQUENCE"} <= texts
    assert len(colours) == 2
    assert "no listed backend" in run("-v --parse-unsupported", around("Cube")[0], status=2).stderr
    assert {"1 Cube", "no backend"} <= drawn()[0]
    b, name = Builder(), '"]; evil [label="\\N &lt;\\'
    b.inputs.append(x := Tensor(name, b.constant([1.0]).type))
    run("-v", b.build(b.op(Abs(), x)))
    assert name in drawn()[0]


def test_a_plugin_takes_a_stand_in(tmp_path):
    write_demo_plugin(tmp_path / "plugins")
    result = run("-b plugins -c Demo -c CpuAcc,Demo --parse-unsupported", around("Cube")[0])
    assert "CpuAcc, then Demo, then CpuAcc" in result.stderr


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--number-of-threads 6", {"thread_counts": (1, 2, 3, 4, 6)}),
        ("--fp16-turbo-mode", {"weight_format": "float16"}),
        ("--bf16-turbo-mode", {"weight_format": "bfloat16"}),
    ],
)
def test_flags_that_shape_the_code(flags, options, monkeypatch, tmp_path):
    seen, build = [], cpu_acc._compile
    monkeypatch.setenv("EDGERUN_CACHE", str(tmp_path))
    monkeypatch.setattr(cpu_acc, "_compile", lambda graph, settings: seen.append(settings) or build(graph, settings))
    run("--number-of-threads 1"), run(f"--number-of-threads 1 {flags}")
    assert dict(vars(seen[1]).items() - vars(seen[0]).items()) == options


@pytest.mark.usefixtures("gpu")
def test_fast_math_reaches_the_gpus_compiler(monkeypatch):
    seen, finish = [], programs.Builder._finish
    monkeypatch.setattr(programs.Builder, "_finish", lambda self, p: seen.append(self._options) or finish(self, p))
    run("-c GpuAcc"), run("-c GpuAcc --enable-fast-math")
    assert ["-cl-unsafe-math-optimizations" in options for options in seen] == [False, True]


def test_a_cached_network_is_saved_and_then_loaded(monkeypatch):
    first = run("--save-cached-network --cached-network-filepath net.bin")
    monkeypatch.setattr("edgerun.backends.cpu_acc._compile", None)
    assert run("--cached-network-filepath net.bin").stdout == first.stdout


@pytest.mark.usefixtures("gpu")
def test_gpu_files():
    run("-c GpuAcc --tuning-level 1 --tuning-path tuning.csv", two_layers(size=2)[0])
    assert Path("tuning.csv").read_text().startswith("lws\nedgerun_conv_")
    Path("trees").write_text(MLGO.replace("var, m", "var, q"))
    assert "trees:13:" in run("-c GpuAcc --MLGOTuningFilePath trees", status=2).stderr


@pytest.mark.parametrize(("flags", "imported"), [("", 0), ("-R", 192), ("--import-inputs-if-aligned", 192)])
@pytest.mark.usefixtures("gpu")
def test_reused_buffers_are_imported(flags, imported):
    device = open_device(choose_device(None))
    before = device.imported_bytes
    run(f"-c GpuAcc {flags}")
    assert device.imported_bytes - before == (0 if device.why_copies else imported)


def test_the_profilers_json():
    text = run("-N -e -I 3").stdout
    ((key, whole),) = json.loads(text[text.index("{") :])["ArmNN"].items()
    assert (key, whole["type"]) == ("inference_measurements_#1", "Event")
    layers = [event for name, event in whole["Execute_#3"].items() if name.startswith("CpuAcc_CONV_2D_#")]
    assert len(layers) == 2
    for event in (whole, *layers):
        (clock,) = (value for name, value in event.items() if re.fullmatch(r"Wall clock time_#\d+", name))
        assert (clock["type"], clock["unit"], len(clock["raw"])) == ("Measurement", "us", 3)


@pytest.mark.parametrize(("flags", "spans"), [("", 0), ("--timeline-profiling", 9), ("--timeline-profiling -n", 3)])
def test_external_profiling_writes_a_trace(flags, spans):
    run(f"-a -g -j capture.json -u 1000000000 --file-format json -I 3 {flags}")
    events = json.loads(Path("capture.json").read_text())
    counts = [event["args"]["value"] for event in events if event["name"] == "inferences run"]
    assert (len(counts), counts[-1]) == (2, 3)  # With this period, the first sample and the last.
    assert sum(event["ph"] == "X" for event in events) == spans


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-f armnn-binary", "only tflite-binary and onnx-binary can be read"),
        ("-c CpuAc", "Did you mean 'CpuAcc'"),
        ("-i t11", "-i: the model has no tensor 't11' there. Did you mean 't1'"),
        ("-i t1", "name each input once: t1, t2"),
        ("-d a", "-d: 1 files were given, but each set needs 2"),
        ("-d a,nothing", "nothing: cannot read the file"),
        ("-d a,long", "long: it has 3 values"),
        ("-w x/y,z", "there is no folder x"),
        ("-s 2", "1 shapes were given for 2 inputs"),
        ("-s 2x2", "put , between dimensions"),
        ("-y qasymm8", "-y qasymm8 does not fit the model's tensor 't1' float32[2]"),
        ("-z double", "unknown type 'double'"),
        ("-q", "no quantised input"),
        ("-x 2", "there is no subgraph 2"),
        ("-x 1 -A -w kept", "only for subgraph 0"),
        ("-D -T tflite", "-T asks for tflite"),
        ("-T tflite --fp16-turbo-mode", "cannot honour fp16"),
        ("-T tflite -e", "--event-based-profiling is about edgerun's own backends"),
        ("-n -p", "not with -n or -P"),
        ("--tuning-level 1", "needs a --tuning-path"),
        ("-c CpuAcc --tuning-level 1 --tuning-path kept", "--tuning-path is for GpuAcc"),
        ("-c CpuAcc --MLGOTuningFilePath none", "--MLGOTuningFilePath is for GpuAcc"),
        ("-c CpuRef --save-cached-network --cached-network-filepath kept", "is for CpuAcc and GpuAcc"),
        ("-m kept", "kept is the model"),
        ("--save-cached-network", "needs a cached-network-filepath"),
        ("--cached-network-filepath none", "there is no file none"),
        ("--timeline-profiling", "needs -a"),
        ("-a", "cannot connect to Streamline"),
        ("-a -j kept -k requests", "Streamline's requests"),
        ("-a -j kept --file-format binary", "a Perfetto trace"),
    ],
)
def test_what_cannot_be_honoured_is_refused_and_nothing_is_lost(flags, message):
    write("a", [1, 2]), write("long", [1, 2, 3]), Path("kept").write_text("precious")
    assert message in run(flags + " -w kept,kept" * ("-w" not in flags), difference(), status=2).stderr
    assert Path("kept").read_text() == "precious"


def test_the_guide_has_every_flag():
    guide = set(re.findall(r"--?[\w-]+", (DOCS / "migrating.md").read_text()))
    assert {name for parameter in command.params for name in parameter.opts} <= guide
