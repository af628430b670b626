"""`edgerun quantize` and `edgerun diff`, on a trained detector and on small networks."""

import json
import shutil
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import edgerun
from edgerun.cli import main
from edgerun.network.bundle import decode_bundle
from edgerun.ops.arithmetic import Add
from edgerun.ops.convolution import Conv2D
from edgerun.ops.window import Padding
from edgerun.quantize.samples import read_samples
from edgerun.vision.geometry.shapes import iou
from tests.support import layers
from tests.support.exports import blotches, detector
from tests.support.footage import write_clip
from tests.support.networks import Network
from tests.support.oracle import litert
from tests.support.vision import FACE, FACE_CLIP


@pytest.fixture
def edgerun_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    return run


def write_blotches(folder, count, height=72, width=128):
    Path(folder).mkdir()
    for seed in range(count):
        Image.fromarray(blotches(height, width, seed)).save(Path(folder, f"{seed}.png"))


def small_network(inputs=1, sensitive_layers=0):
    """A sensitive layer reads a small signal on top of a large constant, and takes that constant away."""
    b = Network()
    x = layers.conv(
        b, b.join(*(b.input((1, 6, 6, 4)) for _ in range(inputs))) if inputs > 1 else b.input((1, 6, 6, 4)), 4
    )
    for _ in range(sensitive_layers):
        identity = b.constant(np.eye(4, dtype=np.float32).reshape(4, 1, 1, 4))
        x = b.op(Conv2D(Padding.SAME, 1, 1), b.op(Add(), x, b.constant(500.0)), identity, b.constant([-500.0] * 4))
    width = 4 if sensitive_layers > 1 else 32
    Path("m.tflite").write_bytes(b.build(layers.conv(b, b.silu(b.silu(x, width, 1), width, 3 if width > 4 else 1), 4)))
    return [x.name for x in b.inputs]


def noise(count):
    return np.random.default_rng(count).normal(size=(count, 6, 6, 4))


def test_a_trained_detector_keeps_its_faces_and_its_interface(edgerun_command, assets, caplog):
    shutil.copy(assets / FACE, "face.tflite")
    report = edgerun_command("quantize", "face.tflite", assets / FACE_CLIP, "-o", "face.edge")
    assert "Objects that both find" in report and "kept aside" in report
    plain, bundled = edgerun.load("face.tflite"), edgerun.load("face.edge")
    assert (bundled.inputs, bundled.outputs) == (plain.inputs, plain.outputs)
    assert "layers in int8" in edgerun_command("inspect", "face.edge")

    Path("face.tflite").rename("elsewhere.tflite")
    edgerun_command("compile", "face.edge", "-o", "again.edge")
    tasks = [edgerun.load_task(path, cache=False) for path in ("face.edge", "again.edge")]
    assert tasks[0].model.inputs[0].dtype == np.int8, "the warp rounds the picture"
    assert not caplog.messages, "a bundle has the code for a task too"
    reference = edgerun.load_task("elsewhere.tflite")
    with av.open(str(assets / FACE_CLIP)) as clip:
        for frame in islice(clip.decode(video=0), 1, None, 20):
            picture = frame.to_ndarray(format="rgb24")[:, ::-1]
            [face], [found], again = reference(picture).objects, tasks[0](picture).objects, tasks[1](picture).objects
            assert iou(face.box, found.box) > 0.9 and abs(face.score - found.score) < 0.05
            assert again == (found,)

    figures = json.loads(
        edgerun_command("diff", "elsewhere.tflite", "face.edge", assets / FACE_CLIP, "--json", "--frames", 12)
    )
    assert (figures["samples"], figures["objects_agree"], figures["lost"]) == (12, 1, {})
    assert 0.9 < figures["overlap"] < 1


def test_a_wide_picture_brings_the_flag_that_fits_it_and_that_flag_works(edgerun_command):
    Path("d.tflite").write_bytes(detector(128, 128))
    write_blotches("pictures", 24)
    report = edgerun_command("quantize", "d.tflite", "pictures", "-o", "d.edge")
    assert "Pictures of 16:9 need 25% less work if you add --input-shapes 1,96,128,3" in report
    assert "less work" not in edgerun_command(
        "quantize", "d.tflite", "pictures", "-o", "e.edge", "--input-shapes", "1,96,128,3"
    )
    assert edgerun.load("e.edge").inputs[0].shape == (1, 96, 128, 3)
    assert edgerun.load_task("d.edge", input_shapes=[(1, 96, 128, 3)])("pictures/0.png").objects


@pytest.mark.parametrize(
    ("source", "step", "advice"),
    [
        ("pictures", "", "Model d needs 25% less work with `input_shapes: [[1, 96, 128, 3]]`"),
        ("rtsp://127.0.0.1:9/a", "", "If its frames are 16:9, model d needs 25% less"),
        ("pictures", ", tiles: {}", None),
    ],
)
def test_check_says_when_a_smaller_input_would_pay(edgerun_command, source, step, advice):
    Path("d.tflite").write_bytes(detector(128, 128))
    write_blotches("pictures", 1)
    pipeline = f"{{source: {{uri: '{source}'}}, steps: [{{type: infer, model: d{step}}}]}}"
    Path("a.yaml").write_text(
        f"models: {{d: {{path: d.tflite, output: {{type: yolo}}}}}}\npipelines: {{p: {pipeline}}}"
    )
    printed = edgerun_command("check", "a.yaml")
    assert advice in printed if advice else "less work" not in printed


def test_diff_names_what_is_lost_and_draws_the_worst_frames(edgerun_command):
    Path("a.tflite").write_bytes(detector(96, 128))
    Path("b.tflite").write_bytes(detector(96, 128, seed=1))
    write_blotches("pictures", 7)
    same = json.loads(edgerun_command("diff", "a.tflite", "a.tflite", "pictures", "--json"))
    assert (same["samples"], same["objects_agree"], same["score_error"], same["worst"]) == (7, 1, 0, [])
    printed = edgerun_command("diff", "a.tflite", "b.tflite", "pictures", "--save", "worst")
    assert "past the limit of 93.0%" in printed and "Lost: " in printed
    assert [Image.open(path).size for path in Path("worst").iterdir()] == [(256, 72)] * 5


def test_a_sensitive_layer_is_left_in_float(edgerun_command):
    small_network(sensitive_layers=1)
    np.save("samples.npy", noise(80))
    edgerun_command("quantize", "m.tflite", "samples.npy", "-o", "m.edge")
    integer = {layer.operator for layer in decode_bundle(Path("m.edge").read_bytes()).integer_layers}
    assert 2 not in integer and 6 in integer, "the sensitive layer is float, and the largest int8"
    feed = [np.float32(noise(1))]
    [found], [expected] = edgerun.load("m.edge").run(feed), litert(Path("m.tflite").read_bytes())(feed)
    assert 0 < np.square(found - expected).sum() < 0.003 * np.square(expected).sum()


def test_a_model_that_cannot_keep_its_answers_leaves_the_old_bundle(edgerun_command):
    small_network(sensitive_layers=12)
    np.save("samples.npy", noise(40))
    Path("m.edge").write_text("older")
    printed = edgerun_command("quantize", "m.tflite", "samples.npy", "-o", "m.edge", status=1)
    assert "past the limit of 20.0" in printed and "m.edge was not written" in printed
    assert Path("m.edge").read_text() == "older"


def test_several_inputs_come_from_npz_files(edgerun_command):
    first, second = small_network(inputs=2)
    Path("samples").mkdir()
    for number in (5, 6):
        np.savez(f"samples/{number}.npz", **{second: noise(number), first: noise(number)[:, None] * 2})
    assert "Calibrated on 9 samples" in edgerun_command("quantize", "m.tflite", "samples", "-o", "m.edge")
    np.save("one.npy", noise(9))
    assert f"each of its inputs: {first}, {second}" in edgerun_command(
        "diff", "m.tflite", "m.edge", "one.npy", status=2
    )
    assert "quantised already" in edgerun_command("quantize", "m.edge", "samples", "-o", "n.edge", status=2)


@pytest.mark.parametrize(
    ("samples", "problem"),
    [
        (noise(3), "at least 4 samples"),
        (noise(8)[..., :3], "is [1, 6, 6, 4], but the array is [8, 6, 6, 3]"),
        (noise(8).astype(np.uint8), "must be float32"),
        (noise(8) * np.inf, "infinite or not a number"),
        (np.array([{}]), "not a file of plain arrays"),
    ],
)
def test_bad_samples_are_refused(edgerun_command, samples, problem):
    small_network()
    np.save("samples.npy", samples)
    assert problem in edgerun_command("quantize", "m.tflite", "samples.npy", "-o", "m.edge", status=2)
    assert not Path("m.edge").exists()


def test_footage_in_which_nothing_is_found_proves_nothing(edgerun_command, assets):
    write_clip(Path("grey.mp4"), frames=12)
    assert "finds nothing clearly" in edgerun_command("quantize", assets / FACE, "grey.mp4", "-o", "m.edge", status=2)


def test_samples_are_spread_over_long_footage(edgerun_command):
    Path("a.tflite").write_bytes(detector(64, 64))
    write_clip(Path("long.mp4"), frames=250)
    write_blotches("pictures", 30, 8, 8)
    interface = edgerun.load("a.tflite")._interface
    seconds = [float(sample.place.split()[-2]) for sample in read_samples("long.mp4", interface, 5)]
    np.testing.assert_allclose(seconds, [0, 2, 4, 6, 8], atol=0.5)
    assert [Path(sample.place).stem for sample in read_samples("pictures", interface, 3)] == ["0", "10", "20"]
