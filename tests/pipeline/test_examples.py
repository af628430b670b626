"""The deployments in configs/, and the manual of their keys."""

import json
import re
import shutil
from pathlib import Path

import av
import jsonschema
import numpy as np
import pytest
from ruamel.yaml import YAML

from edgerun.config.document import read_document
from edgerun.deployment.checked import CheckedDeployment
from edgerun.deployment.schema import DeploymentConfig, json_schema
from edgerun.network.catalogue import CATALOGUE
from edgerun.network.fetching import stored_path
from edgerun.options import ModelOptions
from tests.support.servers import web_server
from tests.support.vision import FACE_CLIP, records_of

ROOT = Path(__file__).parents[2]
MANUAL = ROOT / "docs/deployments.md"


@pytest.fixture
def configs(tmp_path, assets):
    """A copy, so that the outputs land beside it."""
    (tmp_path / "assets").symlink_to(assets)
    return shutil.copytree(ROOT / "configs", tmp_path / "configs")


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_an_editor_finds_no_fault(path):
    assert jsonschema.Draft202012Validator(json_schema()).is_valid(YAML(typ="safe").load(path))


def test_faces(configs):
    records = records_of(configs / "faces.yaml")
    assert [record["frame"] for record in records] == list(range(120))
    for [face] in (record["objects"] for record in records):
        mesh, width = face["results"]["mesh"], face["box"][2] - face["box"][0]
        assert mesh["score"] > 0.9 and len(mesh["keypoints"]) == 468
        # Both models mark the tip of the nose.
        assert mesh["keypoints"][1][:2] == pytest.approx(face["keypoints"][2], abs=0.15 * width)
    out = configs.parent / "out"
    assert list(map(json.loads, (out / "faces.jsonl").read_text().splitlines())) == records
    with av.open(out / "faces.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == 120


def test_hands_finds_none_in_a_portrait(configs, assets, monkeypatch):
    with av.open(assets / FACE_CLIP) as clip:
        next(clip.decode(video=0)).to_image().save(configs / "portrait.png")
    monkeypatch.setenv("VIDEO", "portrait.png")
    [record] = records_of(configs / "hands.yaml")
    assert not any("results" in palm for palm in record["objects"])


def test_hands_finds_both(configs, corpus, monkeypatch):
    monkeypatch.setenv("VIDEO", str(corpus / "images/signer.png"))
    [record] = records_of(configs / "hands.yaml")
    assert [palm["track_id"] for palm in record["objects"]] == [1, 2]
    for palm in record["objects"]:
        joints, width = np.array(palm["results"]["joints"]["keypoints"]), palm["box"][2] - palm["box"][0]
        # Both models mark the wrist and the four knuckles.
        np.testing.assert_allclose(joints[[0, 5, 9, 13, 17], :2], palm["keypoints"][:5], atol=0.25 * width)


def test_cameras(configs, monkeypatch):
    """Checking connects to nothing."""
    monkeypatch.setenv("CAMERA_PASSWORD", "p@ss:w/rd#1")
    monkeypatch.setenv("MQTT_PASSWORD", "*sesame")
    pipelines = CheckedDeployment.read(configs / "cameras.yaml").pipelines
    assert [one.reader.source.name for one in pipelines] == [f"rtsp://{one.name}.example" for one in pipelines]
    for one in pipelines:
        assert [step.name for step in one.chain.steps] == ["face", "track", "zones"]
        assert one.chain.sinks[0].sink.target.endswith(f"edgerun/{one.name}")
    assert len(pipelines) == 3


@pytest.fixture
def catalogue(corpus, assets, tmp_path, monkeypatch):
    """The models that have names, as if they had been downloaded."""
    monkeypatch.setenv("EDGERUN_MODELS", str(tmp_path))
    for name, file in {
        "objects": corpus / "onnx/yolox_nano_416.onnx",
        "sound": corpus / "models/yamnet_int8.tflite",
        "text-boxes": assets / "rapidocr/models/PP-OCRv6_det_small.onnx",
        "text": assets / "rapidocr/models/PP-OCRv6_rec_small.onnx",
    }.items():
        stored_path(CATALOGUE[name].address, CATALOGUE[name].sha256).symlink_to(file)


@pytest.mark.usefixtures("catalogue")
def test_plates(configs, corpus, monkeypatch):
    monkeypatch.setenv("VIDEO", str(corpus / "video/cars_432p.mp4"))
    [gate] = CheckedDeployment.read(configs / "plates.yaml").pipelines
    assert [step.model.decoder.kind for step in gate.chain.steps if step.name != "track"] == [
        "yolox",
        "text_boxes",
        "text",
    ]


@pytest.mark.usefixtures("catalogue")
def test_sound(configs, corpus, monkeypatch):
    monkeypatch.setenv("VIDEO", str(corpus / "audio/yes_16k.wav"))
    events = [one for record in records_of(configs / "sound.yaml") for one in record.get("events", [])]
    assert [(one["type"], one["label"]) for one in events] == [("sound", "Speech")]


@pytest.mark.usefixtures("catalogue")
def test_driveway(configs, corpus, monkeypatch):
    posts = []
    with web_server(lambda handler: posts.append(handler.body) or handler.head(Content_Length=0)) as url:
        monkeypatch.setenv("VIDEO", str(corpus / "video/person_432p.mp4"))
        monkeypatch.setenv("NTFY", url)
        path = configs / "driveway.yaml"
        path.write_text(path.read_text().replace("8080", "0"))
        events = [one for record in records_of(path) for one in record.get("events", [])]
    assert [one["label"] for one in events if one["type"] == "alert"] == ["person"]
    assert (len(posts), len(list(configs.parent.glob("out/arrivals/*.mp4")))) == (1, 1)


def test_gpu_is_faces_on_two_devices(configs):
    gpu, faces = (CheckedDeployment.read(configs / name).config for name in ("gpu.yaml", "faces.yaml"))
    assert gpu.pipelines["faces"].steps == faces.pipelines["faces"].steps
    for name, model in gpu.models.items():
        twin = faces.models[name]
        assert (model.path, model.input, model.output) == (twin.path, twin.input, twin.output)
        assert model.backends == ("GpuAcc", "CpuAcc") and model.placement != "preference"


def test_the_manual_names_every_key_and_type():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"(?<!`)`([^`\n]+)`(?!`)", MANUAL.read_text()))))
    structs = [struct["properties"] for struct in json_schema()["$defs"].values()]
    names = {key for struct in structs for key in struct} - set(ModelOptions.__struct_fields__)
    names |= {name for struct in structs for name in struct.get("type", {}).get("enum", [])}
    assert names - words == set()


def test_the_manuals_files_load(tmp_path, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "sesame")
    blocks = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    whole = [block for block in blocks if "pipelines:" in block]
    assert whole
    for block in whole:
        (tmp_path / "example.yaml").write_text(block)
        assert read_document(tmp_path / "example.yaml", DeploymentConfig)[0].pipelines
