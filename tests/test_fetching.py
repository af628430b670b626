"""Models that are named by an address, by Hugging Face or by the catalogue, and models inside archives."""

import hashlib
import json
import socket
import subprocess
import zipfile

import numpy as np
import pytest

import edgerun
from edgerun import ModelError
from edgerun.network.catalogue import CATALOGUE
from edgerun.network.fetching import stored_path
from tests.onnx.models import convolutional, parse
from tests.support.command import command
from tests.support.footage import pipeline, write_deployment
from tests.support.servers import HOST, dead_port, make_identity, web_server
from tests.support.vision import write_echo_model

MODEL = convolutional().SerializeToString()
SHA256 = hashlib.sha256(MODEL).hexdigest()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGERUN_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("no_proxy", HOST)
    return tmp_path / "models"


def sending(data, requests=None, length=None):
    def respond(handler):
        if requests is not None:
            requests.append(handler.path)
        handler.head(Content_Length=length or len(data))
        handler.wfile.write(data)

    return respond


def load(address, sha256=SHA256):
    return edgerun.load(address, sha256=sha256, backends=["CpuRef"])


def test_a_file_is_downloaded_once_and_again_only_if_it_is_damaged(folder, tmp_path, monkeypatch):
    identity = make_identity(tmp_path / "tls")
    requests = []
    with web_server(sending(MODEL, requests), identity) as url:
        with pytest.raises(ModelError, match="CERTIFICATE_VERIFY_FAILED"):
            load(f"{url}/net.onnx")
        monkeypatch.setenv("SSL_CERT_FILE", str(identity.ca_file))
        load(f"{url}/net.onnx")
        [kept] = folder.iterdir()
        kept.write_bytes(MODEL[:-1])
        load(f"{url}/net.onnx")
    assert load(f"{url}/net.onnx").outputs[0].shape == (1, 10)
    assert len(requests) == 2


@pytest.mark.parametrize(
    ("respond", "problem"),
    [(sending(b"<html>"), "was not kept"), (sending(MODEL[:100], length=len(MODEL)), "closed before the end")],
    ids=["other", "cut"],
)
def test_a_wrong_download_is_not_kept(folder, respond, problem):
    with web_server(respond) as url, pytest.raises(ModelError, match=problem):
        load(f"{url}/net.onnx")
    assert list(folder.iterdir()) == []


def test_an_address_needs_a_hash_and_shows_no_secret():
    address = f"https://{HOST}:{dead_port()}/net.onnx?token=secret"
    with pytest.raises(ModelError, match="needs the file's `sha256`"):
        edgerun.load(address)
    with pytest.raises(ModelError, match="copy the file to") as raised:
        load(address)
    assert "secret" not in str(raised.value)


def test_a_download_is_never_a_bundle(pytestconfig):
    bundle = (pytestconfig.rootpath / "tests/stored/bundle-v1.edge").read_bytes()
    with web_server(sending(bundle)) as url, pytest.raises(ModelError, match="machine code"):
        load(f"{url}/net.onnx", hashlib.sha256(bundle).hexdigest())


def test_a_person_is_found_by_name_while_offline(corpus, folder):
    entry = CATALOGUE["person"]
    folder.mkdir()
    stored_path(entry.address, entry.sha256).write_bytes((corpus / "onnx/yolox_nano_416.onnx").read_bytes())
    for picture, expected in [("astronaut.png", ["person"]), ("chelsea.png", [])]:
        printed = subprocess.check_output(command("predict", "person", corpus / "images" / picture, "--json"))
        assert [one["label"] for one in json.loads(printed)["objects"]] == expected


def test_a_missing_file_is_not_taken_for_the_name_that_it_ends_in(tmp_path):
    with pytest.raises(ModelError, match="No such file"):
        edgerun.load(str(tmp_path / "face"))
    graph = "net (float[1, 3, 8, 8] x) => (float[1, 3] y) { y = ReduceMean <axes = [2, 3], keepdims = 0> (x) }"
    (tmp_path / "face").write_bytes(parse(graph).SerializeToString())
    for keys in [{"path": "nowhere/face"}, {"path": "face", "output": {"type": "classify", "labels": "nowhere/coco"}}]:
        document = write_deployment(
            tmp_path, pipeline("push:", steps=[{"type": "infer", "model": "m"}]), models={"m": keys}
        )
        refusal = subprocess.run(command("check", document), capture_output=True, text=True, check=False)
        assert "nowhere" in refusal.stderr and refusal.returncode == 2


def test_a_file_on_the_hub(monkeypatch):
    monkeypatch.undo()
    try:
        socket.getaddrinfo("huggingface.co", 443)
    except OSError:
        pytest.skip("the model hub cannot be reached")
    model = edgerun.load("hf://Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx", backends=["CpuRef"])
    tokens = np.array([[101, 7592, 102]])
    assert model.run([tokens, np.ones_like(tokens), np.zeros_like(tokens)])[0].shape == (1, 3, 384)


def test_an_archive_gives_its_detector_or_the_model_that_is_named(tmp_path):
    archive = tmp_path / "faces.task"
    with zipfile.ZipFile(archive, "w") as members:
        for name, side in [("face_detector.tflite", 8), ("face_landmarks_detector.tflite", 6)]:
            members.write(write_echo_model(tmp_path / name, (1, side, side, 3)), name)
    paths = archive, archive / "face_landmarks_detector.tflite"
    assert [edgerun.load(path, backends=["CpuRef"]).inputs[0].shape[1] for path in paths] == [8, 6]
    with pytest.raises(ModelError, match=r"Did you mean 'face_detector\.tflite'"):
        edgerun.load(archive / "face_detecter.tflite")
    archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(ModelError, match="not a whole zip archive"):
        edgerun.load(archive)
