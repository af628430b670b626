"""edgerun check"""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from edgerun.cli import main
from edgerun.deployment.schema import json_schema
from tests.support.vision import FACE, FACE_CLIP

GOOD = """\
models:
  face:
    path: face.tflite
    input: {range: [-1, 1]}
    output: {type: blazeface}
pipelines:
  door:
    source: {uri: clip.mp4}
    steps: [{type: infer, model: face}]
    sinks: [{type: jsonl, path: old.jsonl}, {type: video, path: out/door.mp4}]
"""


@pytest.fixture
def check(tmp_path, assets, monkeypatch):
    """Runs the command, and makes sure that it writes nothing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGERUN_CACHE", str(tmp_path / "cache"))
    Path("face.tflite").symlink_to(assets / FACE)
    Path("clip.mp4").symlink_to(assets / FACE_CLIP)
    Path("old.jsonl").write_text("{}\n")
    Path("two.txt").write_text("cat\ndog\n")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(text=GOOD, arguments=("door.yaml",)):
        Path("door.yaml").write_text(text)
        before = files()
        result = CliRunner().invoke(main, ["check", *arguments], catch_exceptions=False)
        assert files() == before
        return result

    return run


def test_a_good_file(check):
    result = check()
    assert (result.exit_code, result.stdout) == (0, "door.yaml is valid. Models: 1. Pipelines: 1.\n")


MISTAKES = [
    ("input", "inptu", "4: models.face.inptu", "Did you mean 'input'?"),
    ("face.tflite", "absent.tflite", "3: models.face.path", "absent.tflite: cannot read the file: No such file"),
    ("face.tflite", "clip.mp4", "3: models.face.path", "clip.mp4: "),
    ("[-1, 1]", "[1, 1]", "4: models.face.input", "must differ"),
    ("blazeface", "yolo", "5: models.face.output", "the model's outputs are [1, 896, 16], [1, 896, 1]"),
    ("blazeface", "palm", "5: models.face.output", "palm needs boxes of shape [1, "),
    ("blazeface", "blazeface, labels: absent.txt", "5: models.face.output", "cannot read absent.txt"),
    ("blazeface", "blazeface, labels: two.txt", "5: models.face.output", "goes from class 0 to 1"),
    ("    input", "    backends: [GpuAc]\n    input", "4: models.face.backends", "Did you mean 'GpuAcc'?"),
    ("    input", "    cpu_target: z80\n    input", "4: models.face.cpu_target", "haswell"),
    ("    input", "    backends: [CpuRef]\n    force_unsupported: [ADD]\n    input", "2: models.face", "ADD"),
    ("models:", "engine: {workers: {CpuAc: 2}}\nmodels:", "1: engine.workers.CpuAc", "Did you mean 'CpuAcc'?"),
    ("clip.mp4", "absent.mp4", "8: pipelines.door.source.uri", "No such file"),
    ("clip.mp4", "two.txt", "8: pipelines.door.source.uri", "two.txt"),
    ("model: face", "model: faces", "9: pipelines.door.steps[0].model", "Did you mean 'face'?"),
    ("out/door.mp4", "clip.mp4", "10: pipelines.door.sinks[1].path", "an input of this deployment"),
]


@pytest.mark.parametrize(("old", "new", "place", "advice"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_a_mistake_gives_one_message_and_status_2(check, old, new, place, advice):
    result = check(GOOD.replace(old, new))
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"error: door.yaml:{place}: ")
    assert advice in result.stderr
    assert result.stderr.count("door.yaml") == 1


@pytest.mark.parametrize(("arguments", "problem"), [([], "Missing argument"), (["absent.yaml"], "No such file")])
def test_without_a_file(check, arguments, problem):
    result = check(arguments=arguments)
    assert result.exit_code == 2 and problem in result.stderr


def test_schema(check):
    assert json.loads(check(arguments=["--schema"]).stdout) == json.loads(json.dumps(json_schema()))
