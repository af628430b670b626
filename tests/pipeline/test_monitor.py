"""The monitor's routes. Its page is in test_page.py."""

import base64
import errno
import gzip
import io
import json
import os
import socket
import struct
import subprocess
import time
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
import trio
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

import edgerun
from edgerun.deployment.checked import CheckedDeployment
from edgerun.deployment.monitor import access, server
from edgerun.deployment.monitor.report import StatusReport
from edgerun.pipeline.frame import Item
from edgerun.pipeline.scene import Deliveries, Delivery
from tests.support.footage import (
    PATIENCE,
    pipeline,
    python_step,
    states,
    status_of,
    until,
    write_clip,
    write_deployment,
)
from tests.support.servers import HOST, dead_port, fetch

NAME = '<b id="markup">door</b> "é" \\'


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "clip.mp4")


@pytest.fixture
def face(assets):
    path = assets / "mediapipe/modules/face_detection/face_detection_short_range.tflite"
    return {"path": path, "input": {"range": [-1, 1], "resize": "letterbox"}, "output": {"type": "blazeface"}}


def monitored(folder, cam=None, **top):
    return edgerun.open_deployment(write_deployment(folder, cam, monitor={"port": 0}, **top))


def dead_camera():
    return pipeline(f"rtsp://{HOST}:{dead_port()}/")


async def test_metrics_count_what_happened(tmp_path, clip, face, program):
    pipelines = {NAME: pipeline(clip, steps=[{"type": "infer", "model": "face"}]), "off": dead_camera()}
    async with monitored(tmp_path, models={"face": face}, pipelines=pipelines) as deployment:
        await until(lambda: states(deployment) == ["finished", "reconnecting"])
        text = (await fetch(deployment.monitor_url + "metrics")).text
    subprocess.run([program("promtool"), "check", "metrics"], input=text.encode(), check=True)
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    found = {(s.name.removeprefix("edgerun_"), *map(s.labels.get, sorted(s.labels))): s.value for s in samples}
    assert found["frames_total", NAME] == found["requests_total", "face", "completed"] == 10
    assert found["up", "off"] == found["dropped_frames_total", NAME] == found["dropped_records_total", NAME] == 0
    assert found["reconnects_total", "off"] >= 1
    assert found["latency_seconds", NAME, "0.99"] >= found["latency_seconds", NAME, "0.5"] > 0
    assert found["device_busy_seconds_total", "CpuAcc"] > 0


@pytest.mark.parametrize(("state", "status"), [("finished", 200), ("reconnecting", 503), ("failed", 503)])
async def test_healthz_is_good_only_if_every_pipeline_is(tmp_path, clip, state, status):
    failing = pipeline(clip, steps=[python_step(tmp_path, "1 / 0")])
    other = {"finished": pipeline(clip), "reconnecting": dead_camera(), "failed": failing}[state]
    page = None
    with trio.CancelScope() as scope:
        async with monitored(
            tmp_path, pipelines={"cam": pipeline(clip, loop=True, realtime=True), "other": other}
        ) as d:
            await until(lambda: states(d) == ["running", state])
            page = await fetch(d.monitor_url + "healthz")
            scope.cancel()
    assert (page.status, json.loads(page.body)) == (status, {"cam": "running", "other": state})


async def test_a_picture_is_drawn_only_when_asked_for_and_only_once(tmp_path, monkeypatch):
    drawn, draw = [], Item.draw
    monkeypatch.setattr(Item, "draw", lambda item: drawn.append(item.record["frame"]) or draw(item))
    pipelines = {"cam": pipeline(write_clip(tmp_path / "clip.mp4", 2, (1920, 1080))), "off": dead_camera()}
    async with monitored(tmp_path, pipelines=pipelines) as deployment:
        await until(lambda: states(deployment)[0] in ("finished", "failed"))
        assert drawn == []
        pages = [await fetch(f"{deployment.monitor_url}picture/{index}") for index in (0, 0, 1, 2)]
    assert [page.status for page in pages] == [200, 200, 404, 404]
    assert Image.open(io.BytesIO(pages[0].body)).size == (960, 540)
    assert drawn == [1]


async def test_it_listens_on_loopback_and_outlives_clients_that_break_off(tmp_path, clip, caplog):
    async with monitored(tmp_path, pipeline(clip)) as deployment:
        await deployment.wait()
        url = urlsplit(deployment.monitor_url)
        assert url.hostname == HOST
        with socket.create_connection((HOST, url.port)):  # An idle client must not keep the deployment open either.
            for request in (b"", b"not HTTP\r\n\r\n", b"GET /pic", b"GET /picture/0 HTTP/1.1\r\nHost: a\r\n\r\n"):
                with socket.create_connection((HOST, url.port)) as client:
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    client.sendall(request)
                    assert (await fetch(deployment.monitor_url + "healthz")).status == 200
            assert (await fetch(deployment.monitor_url + "healthz")).status == 200
    assert caplog.messages == []
    with pytest.raises(ConnectionRefusedError):
        await fetch(deployment.monitor_url)


async def test_a_step_that_hangs_shows_as_stalled_until_it_returns(tmp_path, clip):
    hold = f"record['frame'] != 3 or open({str(tmp_path / 'pipe')!r}).close()"
    os.mkfifo(tmp_path / "pipe")
    cam = pipeline(clip, steps=[python_step(tmp_path, hold)], timeout=0.2)
    async with monitored(tmp_path, cam) as deployment:
        await until(lambda: status_of(deployment).state == "stalled" and status_of(deployment).frames == 3)
        health, status = [await fetch(deployment.monitor_url + page) for page in ("healthz", "status")]
        (tmp_path / "pipe").open("w").close()
        await deployment.wait()
        assert (await fetch(deployment.monitor_url + "healthz")).status == 200
    assert (health.status, json.loads(health.body)) == (503, {"cam": "stalled"})
    assert json.loads(status.body)["pipelines"][0]["problem"] == "step 'step' has held a frame for over 0.2 s"


@pytest.mark.parametrize(
    "error", [OSError(errno.EADDRNOTAVAIL, "Not yet"), socket.gaierror(socket.EAI_AGAIN, "Not yet")], ids=repr
)
async def test_an_address_that_is_not_up_yet_holds_up_no_camera(tmp_path, clip, monkeypatch, caplog, error):
    def not_up(host, port):
        raise error

    listen = server.listen
    monkeypatch.setattr(server, "listen", not_up)
    monkeypatch.setattr(server, "_RETRY_SECONDS", 0.01)
    async with monitored(tmp_path, pipeline(clip)) as deployment:
        await deployment.wait()
        monkeypatch.setattr(server, "listen", listen)
        await until(lambda: len(caplog.messages) == 2)
        assert (await fetch(deployment.monitor_url + "healthz")).status == 200
    assert caplog.messages == [
        f"the monitor cannot listen on {HOST} port 0: Not yet; trying again",
        f"the monitor is now at {deployment.monitor_url}",
    ]


ROUTES = ("", "page/main.js", "status", "metrics", "picture/0", "frame?camera=cam", "events", "events/hours")


def login(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


async def test_the_password_covers_every_route_but_healthz(tmp_path, clip):
    document = {"pipelines": {"cam": pipeline(clip)}, "monitor": {"port": 0, "password": "sés:ame"}}
    async with edgerun.open_deployment(document) as deployment:
        await deployment.wait()

        async def statuses(routes, headers):
            return {(await fetch(deployment.monitor_url + route, headers)).status for route in routes}

        every = (*ROUTES, "events/1/clip", "tracks/1/thumbnail", "healthz/../status", "nothing")
        for headers in ({}, login("sés"), {"Authorization": "Basic é"}):
            assert await statuses(every, headers) == {401}
        assert await statuses(ROUTES, login("sés:ame")) == await statuses(["healthz"], {}) == {200}
        await statuses(["status"] * access.MOST_WRONG_GUESSES, login("guess"))
        assert await statuses(["status"], login("sés:ame")) == {429}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "board.example"])
def test_listening_beyond_loopback_needs_a_word_on_the_password(clip, host):
    def check(**keys):
        monitor = {"port": 8080, "host": host, **keys}
        return CheckedDeployment.read(
            {"pipelines": {"cam": pipeline(clip)}, "monitor": monitor}
        ).config.monitor.password

    with pytest.raises(edgerun.ConfigError, match=r"monitor\.host: anybody .* `password: false`"):
        check()
    assert [check(password=given) for given in (False, "off", "false", 1234)] == [False, "off", "false", "1234"]


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:80", 200), ("[::1]:80", 200), ("127.0.0.1", 200), ("localhost.example", 421)]
)
async def test_without_a_password_it_answers_only_to_its_own_names(clip, host, status):
    async with edgerun.open_deployment({"pipelines": {"cam": pipeline(clip)}, "monitor": {"port": 0}}) as deployment:
        assert (await fetch(deployment.monitor_url + "status", {"Host": host})).status == status


async def test_only_a_rows_own_clip_is_served(tmp_path, clip):
    planted = python_step(tmp_path, f"record.update(clip={str(clip)!r}, events=[{{'type': 'ring'}}])")
    async with monitored(tmp_path, pipeline(clip, steps=[planted])) as deployment:
        await deployment.wait()
        with trio.fail_after(PATIENCE):  # Rows are written in batches, and a thumbnail may follow its row.
            while (await fetch(deployment.monitor_url + "events/1/thumbnail")).status != 200:
                await trio.sleep(0.1)
        routes = ("events/1/clip", "events/99/clip", f"events/{'9' * 30}/clip", "totals/1/clip")
        routes += ("page/..%2Fapp.py", "events?limit=0", "events?table=totals", "events?label=%27")
        statuses = [(await fetch(deployment.monitor_url + route)).status for route in routes]
    assert statuses == [404, 404, 404, 404, 404, 400, 400, 200]


async def test_status_tells_which_step_limits_a_camera_and_keeps_what_a_skipped_one_found(tmp_path, clip):
    finds = python_step(tmp_path, "record['objects'].append({'label': 'cat', 'box': [1, 1, 9, 9]})", "finds")
    steps = [finds | {"every": 1000}, python_step(tmp_path, "import time; time.sleep(0.1)", "slow")]
    async with monitored(tmp_path, pipeline(clip, steps=steps, loop=True, realtime=True)) as deployment:
        await until(lambda: status_of(deployment).frames > 5)
        [cam] = json.loads((await fetch(deployment.monitor_url + "status")).body)["pipelines"]
    assert (cam["limit"], cam["labels"], cam["decoder"]) == ({"kind": "step", "name": "slow"}, ["cat"], "h264")
    assert [stage["name"] for stage in cam["stages"]] == ["decoding", "finds", "slow"]


async def limit_of(deployment):
    [cam] = json.loads((await fetch(deployment.monitor_url + "status")).body)["pipelines"]
    return cam["limit"]["name"]


@pytest.mark.parametrize(("max_fps", "limit"), [(5, "max_fps"), (100, "the camera")])
async def test_max_fps_is_the_limit_only_if_it_is_reached(tmp_path, clip, max_fps, limit):
    async with monitored(tmp_path, pipeline(clip, loop=True, realtime=True, max_fps=max_fps)) as deployment:
        await until(lambda: status_of(deployment).seconds > 2)
        with trio.fail_after(PATIENCE):  # While this machine is busy, frames are dropped, and that is the limit.
            while (found := await limit_of(deployment)) == "decoding":
                await trio.sleep(0.1)
    assert found == limit


async def test_a_full_device_is_the_limit_of_the_camera_that_takes_little_of_it(tmp_path, face):
    """The two share a model, and one's tiles make nearly all of its runs."""
    infer = {"type": "infer", "model": "face"}
    cameras = {
        "plain": pipeline("push:", steps=[infer]),
        "tiled": pipeline("push:", steps=[infer | {"tiles": {"size": 32}}]),
    }
    async with edgerun.open_deployment(
        {"models": {"face": face}, "pipelines": cameras, "monitor": {"port": 0}}
    ) as deployment:
        for name in cameras:
            await deployment.push(name, np.zeros((128, 128, 3), np.uint8))
        status = deployment.status()
        seconds, model = 1e6, status.engine.models["face"]
        [backend] = {one.backend for one in deployment._pipelines[0].chain.steps[0].model.network.plan}
        device = status.engine.devices[backend]
        device = replace(device, busy_seconds=seconds * device.workers)
        run = replace(model.run, p50=device.busy_seconds / model.completed)
        model = replace(model, run=run, queue=replace(run, p50=2 * run.p50))
        status = replace(status, engine=replace(status.engine, models={"face": model}, devices={backend: device}))
        report = StatusReport(deployment._pipelines, deployment._recorder)
        report._readings[0] = time.monotonic() - seconds, {}
        stages = [camera["stages"][1] for camera in report.describe(status)["pipelines"]]
        limits = [report._stage_or_device(*pair, status) for pair in zip(deployment._pipelines, stages, strict=True)]
    assert [limit["kind"] for limit in limits] == ["device", "step"]


async def test_a_step_that_misses_its_timeout_is_the_limit(tmp_path, clip, face):
    steps = [{"type": "infer", "model": "face", "timeout": 1e-9}]
    cam = pipeline(clip, steps=steps, loop=True, realtime=True, max_fps=5)
    async with monitored(tmp_path, cam, models={"face": face}) as deployment:
        await until(lambda: status_of(deployment).state == "degraded")
        compressed = await fetch(deployment.monitor_url + "status", {"Accept-Encoding": "gzip"})
    assert json.loads(gzip.decompress(compressed.body))["pipelines"][0]["limit"] == {"kind": "step", "name": "face"}


async def test_old_boxes_go_from_the_picture(tmp_path):
    gate = python_step(tmp_path, "return record['frame'] == 1", "gate")
    finds = python_step(tmp_path, "record['objects'].append({'label': 'cat', 'box': [1, 1, 9, 9]})", "finds")
    seen = []
    steps = [gate, finds | {"when": "gate"}]
    async with monitored(tmp_path, pipeline("push:", steps=steps)) as deployment:
        for seconds in (0, 1, 1.5, 3):
            await deployment.push("cam", np.zeros((16, 16), np.uint8), media_time=seconds)
            seen.append(len(json.loads((await fetch(deployment.monitor_url + "frame?camera=cam")).body)["objects"]))
    assert seen == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("ago", "rate"),
    [
        ([n / 5 for n in range(90)], 5),
        ([0, 0.2, 0.4, *(30 + n / 5 for n in range(90))], 5),
        ([0, 10, 20], 0.1),
        ([5.2 + n / 5 for n in range(90)], 2.5),
        ([1.7 + n // 10 * 2 + n % 10 / 1000 for n in range(90)], 5),
        ([n // 10 * 2 + n % 10 / 1000 for n in range(7, 90)], 5),
    ],
    ids=["steady", "after an outage", "slow", "overdue", "between bursts", "in a burst"],
)
def test_the_rate(ago, rate):
    deliveries = Deliveries()
    deliveries.extend(Delivery(time.monotonic() - seconds, 0) for seconds in ago[::-1])
    assert deliveries.rate() == pytest.approx(rate, rel=0.05)
