"""Live cameras, through a real RTSP server."""

import re
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from itertools import pairwise
from types import ModuleType

import pytest
import trio

import edgerun
from edgerun.cores import available_cores
from edgerun.deployment.checked import CheckedDeployment
from edgerun.pipeline import back_off
from edgerun.pipeline.sinks.jsonl import Jsonl
from edgerun.pipeline.sources import network
from edgerun.pipeline.sources.sessions import SessionLoop
from tests.support.footage import (
    PATIENCE,
    jsonl,
    pipeline,
    read_lines,
    run,
    source_of,
    states,
    status_of,
    take,
    until,
    write_clip,
    write_deployment,
)
from tests.support.servers import HOST, Camera, RtspServer, dead_port, fetch

PASSWORD = "s3cret@/#?&%+ é!"  # mediamtx refuses any with a colon; the MJPEG camera's has one.


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(back_off, "FIRST_SECONDS", 0.05)
    monkeypatch.setattr(back_off, "LONGEST_SECONDS", 0.2)


@pytest.fixture
def server(program, tmp_path):
    with closing(RtspServer(program, tmp_path)) as server:
        yield server.start()


@pytest.fixture
def camera(server):
    with closing(Camera(server.url())) as camera:
        yield camera


def opened(folder, cam=None, **top):
    return edgerun.open_deployment(write_deployment(folder, cam, **top))


async def more_frames(deployment, count=5):
    target = status_of(deployment).frames + count
    await until(lambda: status_of(deployment).frames >= target)


async def test_a_camera_that_is_off_at_the_start_or_restarts_is_picked_up(program, tmp_path, caplog):
    with closing(RtspServer(program, tmp_path)) as server, closing(Camera(server.url())) as camera:
        async with opened(tmp_path, pipeline(server.url(), jsonl())) as deployment:
            await until(lambda: status_of(deployment).reconnects >= 3)
            assert status_of(deployment).state == "reconnecting"
            assert caplog.messages == [
                f"cam: cannot read rtsp://{HOST}:{server.port}: Connection refused; trying again"
            ]
            server.start()
            await more_frames(deployment)
            assert status_of(deployment).state == "running"

            camera.size = (96, 32)
            server.close()
            await until(lambda: status_of(deployment).state == "reconnecting")
            assert status_of(deployment).fps == 0
            server.start()
            await more_frames(deployment)
    records = read_lines(tmp_path / "out.jsonl")
    assert [record["frame"] for record in records] == list(range(len(records)))
    assert (records[0]["width"], records[-1]["width"]) == (64, 96)
    assert sum(message.endswith("is back") for message in caplog.messages) == 2


@pytest.mark.parametrize("fault", ["stalled", "corrupt"])
async def test_a_camera_that_gives_no_pictures_is_opened_again(tmp_path, server, camera, fault):
    async with opened(tmp_path, pipeline(server.url(), timeout=1)) as deployment:
        await more_frames(deployment)
        setattr(camera, fault, True)
        assert "for 1 s" in await until(lambda: status_of(deployment).problem)
        setattr(camera, fault, False)
        await more_frames(deployment)
        assert status_of(deployment).state == "running"


async def test_corrupt_packets_and_a_timestamp_reset_need_no_new_connection(tmp_path, server, camera, caplog):
    async with opened(tmp_path, pipeline(server.url(), jsonl())) as deployment:
        await more_frames(deployment)
        reconnects, camera.corrupt = status_of(deployment).reconnects, True
        await until(lambda: "has damaged packets" in caplog.text)
        camera.corrupt = False
        await more_frames(deployment)
        camera.set_clock_back(1000)
        await more_frames(deployment, 20)
        assert status_of(deployment).reconnects == reconnects
    records = read_lines(tmp_path / "out.jsonl")
    assert [record["frame"] for record in records] == list(range(len(records)))
    assert all(0 <= a["media_time"] < b["media_time"] < 1000 for a, b in pairwise(records))


async def test_bad_cameras_hold_up_no_other(tmp_path, server, camera):
    with socket.create_server((HOST, 0)) as silent:  # The kernel accepts for it, and nothing ever answers.
        pipelines = {
            "silent": pipeline(f"rtsp://{HOST}:{silent.getsockname()[1]}/", timeout=600),
            "off": pipeline(f"rtsp://{HOST}:{dead_port()}/"),
            "unplugged": pipeline("/dev/v4l/by-id/none"),
            "good": pipeline(server.url()),
        }
        async with opened(tmp_path, pipelines=pipelines) as deployment:
            assert {record["pipeline"] for record in await take(deployment.records(), 10)} == {"good"}
            assert states(deployment) == ["starting", "reconnecting", "reconnecting", "running"]


async def test_a_server_that_accepts_and_says_nothing_times_out(tmp_path):
    with socket.create_server((HOST, 0)) as silent, pytest.raises(edgerun.BackendError, match=r"no data for 0\.2 s"):
        await run(tmp_path, pipeline(f"rtsp://{HOST}:{silent.getsockname()[1]}/", timeout=0.2, reconnect=False))


def test_a_program_does_not_end_under_a_blocked_read(tmp_path):
    """The handler that is registered first runs last, just before the interpreter goes."""
    program = """
import atexit, sys, threading, trio
atexit.register(lambda: print([t.name for t in threading.enumerate() if t.name.startswith("edgerun")]))
import edgerun

async def main():
    async with edgerun.open_deployment(sys.argv[1]):
        await trio.to_thread.run_sync(input)

trio.run(main)
"""
    with socket.create_server((HOST, 0)) as silent:
        silent.settimeout(PATIENCE)
        path = write_deployment(tmp_path, pipeline(f"rtsp://{HOST}:{silent.getsockname()[1]}/", timeout=3))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", program, path], **pipes) as process, silent.accept()[0]:
            assert (process.communicate("\n", PATIENCE)[0], process.returncode) == ("[]\n", 0)


async def test_without_reconnect_a_stall_is_a_failure(tmp_path, server, camera):
    await until(lambda: camera.sent)
    async with opened(tmp_path, pipeline(server.url(), timeout=1, reconnect=False)) as deployment:
        await take(deployment.records(), 1)
        camera.stalled = True
        with pytest.raises(edgerun.BackendError, match="for 1 s"):
            await deployment.wait()


async def test_retries_back_off_to_a_limit(monkeypatch, autojump_clock):
    async def fail():
        times.append(trio.current_time())
        if len(times) == 8:
            scope.cancel()
        return "it is off"

    monkeypatch.undo()
    times, dead = [], SessionLoop("cam", source_of(f"rtsp://{HOST}:{dead_port()}/"), None, None)
    dead._try_session = fail
    with trio.CancelScope() as scope:
        await dead.run()
    assert [b - a for a, b in pairwise(times)] == [0.5, 1, 2, 4, 8, 15, 15]


async def test_under_overload_the_newest_frame_is_kept_and_the_rest_are_counted(tmp_path, server, camera, monkeypatch):
    gate, module = threading.Lock(), ModuleType("gated")
    module.step = lambda frame, record: gate.acquire() and gate.release()
    monkeypatch.setitem(sys.modules, "gated", module)
    async with opened(tmp_path, pipeline(server.url(), steps=[{"type": "python", "call": "gated:step"}])) as deployment:
        [cam], stream = deployment._pipelines, deployment.records()
        records = await take(stream, 3)
        with gate:
            await until(
                lambda: cam.reader.queue._dropped_since_taken >= 30
            )  # In a row, whatever bursts the frames came in.
            assert len(cam.reader.queue._frames) <= 1
        await more_frames(deployment, available_cores() + 3)
        deployment.stop()
        records += [record async for record in stream]
    assert max(record.get("dropped", 0) for record in records) >= 30
    # The camera's own timestamps tell how many frames passed between two records.
    gaps = [round((b["media_time"] - a["media_time"]) * Camera.RATE) - 1 for a, b in pairwise(records[2:])]
    assert [record.get("dropped", 0) for record in records[3:]] == gaps


async def test_a_stuck_sink_does_not_stall_a_camera(tmp_path, server, camera, monkeypatch, caplog):
    free, write = threading.Event(), Jsonl.write
    monkeypatch.setattr(Jsonl, "backlog", 4)
    monkeypatch.setattr(Jsonl, "write", lambda *arguments: free.wait() and write(*arguments))
    async with opened(tmp_path, pipeline(server.url(), jsonl())) as deployment:
        with ExitStack() as stack:
            stack.callback(free.set)
            await take(deployment.records(), 30)
    missed = status_of(deployment).parts[-1].lost
    assert missed >= 30 - (2 * 4 + 1)
    assert len(read_lines(tmp_path / "out.jsonl")) + missed == status_of(deployment).frames
    assert caplog.text.count("cannot keep up") == 1


async def test_a_password_with_punctuation_works_and_is_never_shown(program, tmp_path, caplog, capfd, monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    with closing(RtspServer(program, tmp_path, ("admin", PASSWORD))) as server, closing(Camera(server.url())):
        logins = {"right": "admin:${PASSWORD}", "wrong": "admin:${PASSWORD}x"}
        pipelines = {name: pipeline(server.url(login=login)) for name, login in logins.items()}
        async with opened(tmp_path, pipelines=pipelines, monitor={"port": 0}) as deployment:
            await until(lambda: "wrong: " in caplog.text)
            server.start()
            records = await take(deployment.records(), 3, "right")
            await until(lambda: "(401)" in caplog.text)  # A new reason in the same outage is logged.
            pages = [await fetch(deployment.monitor_url + page) for page in ("status", "metrics", "healthz")]
    assert "(401)" in pages[0].text
    assert "s3cret" not in str([records, pages, caplog.text, capfd.readouterr()])


async def test_silence_is_reported_by_the_clock_without_waiting_for_the_read(tmp_path, server, camera, monkeypatch):
    """The socket never times out here, as when a camera goes on sending reports but no pictures."""
    monkeypatch.setattr(network, "_SOCKET_MARGIN_SECONDS", 10 * PATIENCE)
    async with opened(tmp_path, pipeline(server.url(), timeout=1)) as deployment:
        await more_frames(deployment)
        reconnects, camera.stalled = status_of(deployment).reconnects, True
        assert (await until(lambda: status_of(deployment).problem)).endswith("no picture for 1 s")
        await until(lambda: status_of(deployment).reconnects >= reconnects + 2)
        assert (
            len(deployment._pipelines[0].reader._sessions._unfinished) <= 2
        )  # The one that is lost, and the one being tried.
        camera.stalled = False
        await more_frames(deployment)
        await until(lambda: len(deployment._pipelines[0].reader._sessions._unfinished) == 1)


@pytest.mark.parametrize(
    ("uri", "options", "unknown"),
    [
        ("rtsp://127.0.0.1/", {"rtsp_transport": "udp", "timeout": 1, "fflags": "nobuffer", "flags": "low_delay"}, {}),
        (
            "rtsp://127.0.0.1/",
            {"rtsp_transprot": "udp", "stimeout": 1},
            {"rtsp_transprot": "rtsp_transport", "stimeout": "timeout"},
        ),
        (
            "http://127.0.0.1/",
            {"user_agent": "a", "reconnect": 1, "rw_timeout": 1, "header": "a"},
            {"header": "headers"},
        ),
        ("/dev/video0", {"input_format": "mjpeg", "video_size": "vga", "framrate": 5}, {"framrate": "framerate"}),
        ("clip.mp4", {"ignore_editlist": 1, "probe_size": 99}, {"probe_size": "probesize"}),
    ],
)
def test_an_option_that_ffmpeg_would_ignore_is_reported(tmp_path, caplog, uri, options, unknown):
    write_clip(tmp_path / "clip.mp4")
    CheckedDeployment.read(write_deployment(tmp_path, pipeline(uri, options=options)))
    pattern = r"deployment.yaml:\d+: pipelines.cam.source.options.(\w+): FFmpeg has no option .* Did you mean '(\w+)'"
    assert dict(re.search(pattern, message).groups() for message in caplog.messages) == unknown
