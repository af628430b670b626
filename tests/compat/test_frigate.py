"""`edgerun serve --frigate`, spoken to over real ZeroMQ sockets as Frigate's plug-in does."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import trio
import zmq
from click.testing import CliRunner
from PIL import Image

import edgerun
from edgerun.cli import main
from edgerun.compat.frigate import models, server
from edgerun.compat.frigate.detections import InputFitter
from edgerun.compat.frigate.router import open_router
from edgerun.engine.asynchronous import Engine
from edgerun.formats.metadata import Metadata, Ultralytics
from edgerun.network.interface import TensorSpec
from edgerun.options import ModelOptions
from tests.onnx.models import parse
from tests.support.command import command
from tests.support.footage import PATIENCE
from tests.support.servers import HOST
from tests.support.vision import write_echo_model

PICTURE = np.zeros((1, 64, 64, 3), np.float32)


class Client:
    def __init__(self, endpoint):
        self.socket = zmq.Context.instance().socket(zmq.REQ)
        self.socket.rcvtimeo = 1000 * PATIENCE
        self.socket.linger = 0
        self.socket.connect(endpoint)

    def ask(self, header, *frames):
        self.socket.send_multipart([header if isinstance(header, bytes) else json.dumps(header).encode(), *frames])
        return self.socket.recv_multipart()

    def has(self, name):
        answer = json.loads(*self.ask({"model_request": True, "model_name": name}))
        return answer["model_available"] and answer["model_loaded"]

    def upload(self, name, data):
        return json.loads(*self.ask({"model_data": True, "model_name": name}, data))

    def request(self, tensor, model_type="ssd"):
        return self.ask({"shape": tensor.shape, "dtype": tensor.dtype.name, "model_type": model_type}, tensor.tobytes())

    def detect(self, tensor, model_type="ssd"):
        [table] = self.request(tensor, model_type)
        return np.frombuffer(table, np.float32).reshape(20, 6)


@contextmanager
def serving(endpoint):
    with subprocess.Popen(command("serve", "--frigate", endpoint), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def endpoint():
    with serving(f"tcp://{HOST}:*") as (_, endpoint):
        yield endpoint


@pytest.fixture
def constant_model(tmp_path):
    return lambda *outputs: write_echo_model(tmp_path / "model.tflite", PICTURE.shape, outputs).read_bytes()


@pytest.fixture
def ssd(constant_model):
    """A function that gives a model which always finds an object of that class."""
    boxes = [[[0.1, 0.2, 0.3, 1.4], [0, 0, 1, 1]]]
    return lambda number: constant_model(boxes, [[number, 1]], [[0.9, 0.3]], [2])


@pytest.mark.parametrize(
    ("path", "model_type", "color"),
    [("models/ssd_mobilenet_v1_coco_300_uint8.tflite", "ssd", "RGB"), ("onnx/yolox_nano_416.onnx", "yolox", "BGR")],
)
def test_trained_models_find_what_a_task_finds(corpus, endpoint, path, model_type, color):
    task = edgerun.load_task(corpus / path, output={"threshold": 0.4})
    side = 300 if model_type == "ssd" else 416
    picture = np.asarray(Image.open(corpus / "images/astronaut.png").convert("RGB").resize((side, side)))
    client = Client(endpoint)
    assert client.upload("model", (corpus / path).read_bytes())["model_loaded"]
    tensor = picture[None] if color == "RGB" else picture[None, ..., ::-1].transpose(0, 3, 1, 2).astype(np.float32)
    number, score, top, left, bottom, right = client.detect(tensor, model_type)[0]
    best = task(picture).objects[0]
    assert (number, score) == (0, pytest.approx(best.score, abs=0.01))
    assert np.array([left, top, right, bottom]) * side == pytest.approx(best.box, abs=1)


def test_yolox_finds_the_same_whatever_input_dtype_says(corpus, endpoint):
    picture = np.asarray(Image.open(corpus / "images/astronaut.png").convert("RGB").resize((416, 416)))[None]
    client = Client(endpoint)
    assert client.upload("model", (corpus / "onnx/yolox_nano_416.onnx").read_bytes())["model_loaded"]
    tensors = picture / np.float32(255), picture, picture.astype(np.float32)
    *others, expected = (client.detect(tensor, "yolox")[0] for tensor in tensors)
    assert expected[1] > 0.5
    assert others == [pytest.approx(expected, abs=1e-3)] * 2


def test_a_detr_is_not_read_as_frigates_default_type(corpus, endpoint):
    client = Client(endpoint)
    assert client.upload("model", (corpus / "trained/deimv2_atto.onnx").read_bytes())["model_loaded"]
    assert b"set model_type" in client.request(np.zeros((1, 3, 320, 320), np.float32), "ssd")[0]


def test_a_yolo_of_one_output_and_one_of_three(endpoint, constant_model):
    table = np.zeros((1, 7, 84))
    table[0, :, 5] = [32, 16, 16, 8, 0, 0, 0.8]
    table[0, :, 6] = [33, 16, 16, 8, 0, 0, 0.7]
    heads = [np.zeros((1, 3, 8, cells, cells)) for cells in (8, 4, 2)]
    heads[0][0, 0, :, 2, 3] = [0.75, 0.25, 0.5, 0.25, 1, 0, 0.9, 0]
    client = Client(endpoint)
    for outputs, row in [
        ([table], [2, 0.8, 12 / 64, 24 / 64, 20 / 64, 40 / 64]),
        ([head.reshape(1, 24, *head.shape[3:]) for head in heads], [1, 0.9, 14 / 64, 26 / 64, 18 / 64, 38 / 64]),
    ]:
        client.upload("yolo.tflite", constant_model(*outputs))
        found = client.detect(PICTURE.transpose(0, 3, 1, 2), "yologeneric")
        assert found[0] == pytest.approx(row)
        assert not found[1:].any()


def test_clients_keep_their_own_models_and_a_name_is_no_path(endpoint, ssd, tmp_path):
    names = [str(tmp_path / "written"), "../../x\0\n"]
    clients = [Client(endpoint) for _ in range(4)]
    for number, name in enumerate(names):
        assert not clients[number].has(name)
        assert clients[number].upload(name, ssd(number))["model_saved"]
        assert clients[2 + number].has(name)
    with ThreadPoolExecutor(4) as threads:
        tables = threads.map(lambda client: [client.detect(PICTURE) for _ in range(50)], clients)
    for number, fifty in enumerate(tables):
        assert all(table[:2].ravel() == pytest.approx([number % 2, 0.9, 0.1, 0.2, 0.3, 1, *[0] * 6]) for table in fifty)
    assert not (tmp_path / "written").exists()


def test_malformed_requests_get_replies(endpoint, ssd):
    client = Client(endpoint)
    client.upload("ssd", ssd(3))
    fine = {"shape": PICTURE.shape, "dtype": "float32"}
    for request, problem in [
        ([b""], "cannot be read"),
        ([b"\xff{"], "cannot be read"),
        ([b"[" * 4000], "cannot be read"),
        ([b" " * 5000], "at most 4096 bytes"),
        ([{"model_request": True, "model_name": 7}], "model_name"),
        ([fine], "needs one more frame"),
        ([fine, b"short"], "of 49152 bytes"),
        ([fine | {"dtype": "object"}, b""], "dtype"),
        ([fine | {"shape": [-1]}, b""], "shape"),
        ([fine | {"shape": [1, 2, 2, 3]}, bytes(48)], "correct the model's width and height"),
        ([fine | {"dtype": "uint8"}, bytes(PICTURE.size)], "set input_dtype"),
        ([fine | {"model_type": "other"}, PICTURE.tobytes()], "'other' is not supported"),
        ([fine | {"model_type": "yolox"}, PICTURE.tobytes()], "yolox needs"),
    ]:
        header, table = client.ask(*request)
        assert problem in json.loads(header)["error"]
        assert table == bytes(20 * 6 * 4)
    assert client.detect(PICTURE)[0, 0] == 3


def test_what_is_no_model_or_is_a_bundle_is_refused(endpoint, pytestconfig):
    bundle = (pytestconfig.rootpath / "tests/stored/bundle-v1.edge").read_bytes()
    for data, problem in [(b"", "empty"), (b"<html>", "an HTML page"), (bundle, "machine code")]:
        answer = Client(endpoint).upload("model.tflite", data)
        assert (answer["model_saved"], answer["model_loaded"], problem in answer["error"]) == (False, False, True)


async def test_a_long_compile_old_names_and_the_limits(ssd, monkeypatch):
    may_finish = trio.Event()
    load = Engine.load

    async def slow_load(*arguments, **keywords):
        await may_finish.wait()
        return await load(*arguments, **keywords)

    monkeypatch.setattr(Engine, "load", slow_load)
    monkeypatch.setattr(server, "LOAD_SECONDS", 0)
    monkeypatch.setattr(server, "_DELAYS", (0, 0))
    call = trio.to_thread.run_sync
    with open_router(f"tcp://{HOST}:*", 1 << 20) as router:
        async with edgerun.open_engine() as engine, trio.open_nursery() as nursery:
            uploads = models.Models(engine, nursery, ModelOptions())
            nursery.start_soon(server.Server(router, uploads).run, nursery)
            client = Client(router.endpoint)
            assert b"has not been sent yet" in (await call(client.request, PICTURE))[0]
            assert (await call(client.upload, "ssd", ssd(5)))["model_loaded"]
            assert not (await call(client.detect, PICTURE)).any()
            may_finish.set()
            await uploads.named("ssd").is_settled.wait()
            assert (await call(client.detect, PICTURE))[0, 0] == 5

            monkeypatch.setattr(server, "LOAD_SECONDS", PATIENCE)
            idle = Client(router.endpoint)
            assert await call(idle.has, "ssd")
            for number in range(2 * models.MOST_MODELS):
                await call(client.upload, "ssd", ssd(10 + number))
                assert (await call(client.detect, PICTURE))[0, 0] == 10 + number
            assert len(engine.statistics().models) == models.MOST_MODELS
            assert b"made way for other models" in (await call(idle.request, PICTURE))[0]

            monkeypatch.setattr(models, "NAME_TRUSTED_SECONDS", 0)
            assert not await call(client.has, "ssd")
            monkeypatch.setattr(models, "MOST_MODEL_BYTES", 100)
            assert "past the limit" in (await call(client.upload, "ssd", ssd(1)))["error"]
            nursery.cancel_scope.cancel()


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point", "metadata", "expected"),
    [
        ("int8", 1 / 255, -128, Metadata(), [-128, -77, 127]),
        ("uint8", 1 / 128, 128, Metadata(), [0, 51, 255]),
        ("float32", 0, 0, Metadata(ultralytics=Ultralytics({})), [0, 0.2, 1]),
        ("float32", 0, 0, Metadata(mean=(127.5,), std=(127.5,)), [-1, -0.6, 1]),
    ],
)
def test_a_model_gets_its_own_values_whatever_input_dtype_says(dtype, scale, zero_point, metadata, expected):
    fitter = InputFitter(TensorSpec("x", (1, 2, 2, 3), np.dtype(dtype), scale, zero_point), metadata)
    pixels = np.tile(np.uint8([0, 51, 255]), (1, 2, 2, 1))
    planes = pixels.transpose(0, 3, 1, 2).astype(np.float32)
    for tensor, white in [(pixels, 255), (planes, 255), (planes / 255, 1)]:
        given = fitter.fit(tensor, white)
        assert (given.dtype, given[0, 1, 1].tolist()) == (dtype, pytest.approx(expected, abs=1e-6))


def test_a_client_from_before_a_restart_gets_no_other_clients_model(endpoint, ssd):
    Client(endpoint).upload("theirs", ssd(7))
    header, table = Client(endpoint).request(PICTURE)
    assert (b"has not been sent yet" in header, any(table)) == (True, False)


def test_a_model_that_cannot_be_decoded_is_not_called_loaded(endpoint, constant_model):
    answer = Client(endpoint).upload("classifier", constant_model(np.zeros((1, 1000))))
    assert (answer["model_loaded"], "cannot be decoded" in answer["error"]) == (False, True)


def test_a_socket_file_is_taken_only_from_the_dead(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("mine")
    with serving("ipc://run/detector") as (process, endpoint):
        for taken, problem in [
            (endpoint, "another program"),
            ("ipc://notes", "there is a file"),
            ("5555", "write the"),
        ]:
            result = CliRunner().invoke(main, ["serve", "--frigate", taken])
            assert (result.exit_code, problem in result.stderr) == (2, True)
    with serving(endpoint) as (process, _):
        assert not Client(endpoint).has("model")
        process.terminate()
        assert process.wait(PATIENCE) == 0
    assert (tmp_path / "notes").read_text() == "mine"


def test_the_detrs_and_yolo_nas(endpoint, constant_model):
    box = [0.125, 0.25, 0.5, 0.75]  # Top, left, bottom and right.
    logits = np.full((1, 3, 91), -9.0)
    logits[0, 1, 3] = 0
    client = Client(endpoint)
    for model_type, outputs in {
        "dfine": [[[2, 5]], [[[16, 8, 48, 32], [0, 0, 9, 9]]], [[0.5, 0.1]]],
        "rfdetr": [[[[0.5, 0.3125, 0.5, 0.375]] * 3], logits],
        "yolonas": [[[0, 16, 8, 48, 32, 0.5, 2]]],
    }.items():
        assert client.upload(model_type, constant_model(*outputs))["model_loaded"]
        found = client.detect(PICTURE, model_type)
        assert (found[0].tolist(), found[1:].any()) == (pytest.approx([2, 0.5, *box]), False), model_type


def test_a_model_with_open_dimensions_is_sized_to_the_frames(endpoint):
    """Its one box is as wide and as high as half of the picture that it is given."""
    graph = """net (float[n, 3, h, w] x) => (float[1, 7] rows) {
        sides = Shape <start = 2> (x)
        real = Cast <to = 1> (sides)
        half = Mul(real, factor)
        score = ReduceMax <keepdims = 0, axes = [1, 2, 3]> (x)
        row = Concat <axis = 0> (start, half, score, number)
        rows = Unsqueeze(row, zero)
    }"""
    numbers = {"factor": np.float32(0.5), "start": np.zeros(3, np.float32), "number": np.float32([4]), "zero": [0]}
    client = Client(endpoint)
    assert client.upload("open", parse(graph, **numbers).SerializeToString())["model_loaded"]
    for side in (64, 96):
        picture = np.full((1, 3, side, side), 0.75, np.float32)
        deadline = time.monotonic() + PATIENCE
        while not client.detect(picture, "yolonas").any():  # It finds nothing until it has been compiled.
            assert time.monotonic() < deadline
        assert client.detect(picture, "yolonas")[0] == pytest.approx([4, 0.75, 0, 0, 0.5, 0.5])
