"""edgerun run, as a process of its own."""

import json
import os
import pty
import signal
import socket
import subprocess
from contextlib import closing, suppress

import av
import pytest

from tests.support.command import command, finish, run, started, with_a_full_disk
from tests.support.footage import (
    PATIENCE,
    jsonl,
    pipeline,
    python_step,
    read_lines,
    read_video,
    until,
    write_clip,
    write_deployment,
)
from tests.support.servers import HOST, Camera, RtspServer
from tests.support.vision import write_echo_model


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "clip.mp4")


def video(path):
    return {"type": "video", "path": path}


def test_a_run_ends_with_a_summary(tmp_path, clip):
    status, out, errors = run(write_deployment(tmp_path, pipelines={"[bold]door": pipeline(clip, jsonl())}))
    assert (status, errors) == (0, "")
    assert out.startswith("[bold]door: 10 frames in ")
    rows = [line.split() for line in out.splitlines()[2:4]]
    assert [(row[0], row[1], row[3]) for row in rows] == [
        ("source", "10", str(clip)),
        ("jsonl", "10", str(tmp_path / "out.jsonl")),
    ]


def test_records_on_standard_output_have_it_to_themselves(tmp_path, clip):
    status, out, errors = run(write_deployment(tmp_path, pipelines=dict.fromkeys("ab", pipeline(clip, jsonl("-")))))
    assert status == 0
    assert sorted(json.loads(line)["frame"] for line in out.splitlines()) == sorted([*range(10)] * 2)
    assert "a: 10 frames in " in errors


def test_a_reader_that_leaves_ends_the_run_with_one_message(tmp_path, clip):
    with started(write_deployment(tmp_path, pipeline(clip, jsonl("-"), loop=True))) as process:
        assert json.loads(process.stdout.readline())["frame"] == 0
        process.stdout.close()
        assert process.wait(PATIENCE) == 1
        assert process.stderr.read().endswith("\nerror: cannot write standard output: Broken pipe\n")


def test_a_terminal_shows_progress(tmp_path, clip, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    shown = b""
    with started(write_deployment(tmp_path, pipeline(clip, loop=True, realtime=True)), stderr=theirs) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            while b"running" not in shown:
                shown += terminal.read(4096)
            process.terminate()
            with suppress(OSError):  # The way a terminal ends.
                while True:
                    shown += terminal.read(4096)
        assert finish(process)[0] == 0
    assert b" fps" in shown
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # The cursor is left showing.


def test_a_mistake_gives_one_message_and_status_2_and_leaves_outputs_alone(tmp_path):
    (tmp_path / "out.jsonl").write_text("old")
    status, out, errors = run(write_deployment(tmp_path, pipeline("gone.mp4", jsonl())))
    assert (status, out, (tmp_path / "out.jsonl").read_text()) == (2, "", "old")
    place = f"{tmp_path}/deployment.yaml:5: pipelines.cam.source.uri"
    assert errors == f"error: {place}: cannot read {tmp_path}/gone.mp4: No such file or directory\n"


def test_a_failing_step_gives_the_summary_one_message_and_status_1(tmp_path, clip):
    step = python_step(tmp_path, "1 / (record['frame'] - 3)")
    status, out, errors = run(write_deployment(tmp_path, pipeline(clip, steps=[step])))
    [message] = errors.splitlines()
    assert (status, out[:13]) == (1, "cam: 3 frames")
    assert message.startswith("error: pipeline 'cam', step 'step', frame 3: ZeroDivisionError")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
async def test_a_signal_leaves_every_file_whole_even_beside_a_hung_camera(tmp_path, clip, number):
    with socket.create_server((HOST, 0)) as silent:
        pipelines = {
            "cam": pipeline(clip, jsonl(), video("out.mp4"), loop=True),
            "hung": pipeline(f"rtsp://{HOST}:{silent.getsockname()[1]}/", timeout=600),
        }
        with started(write_deployment(tmp_path, pipelines=pipelines)) as process:
            await until(lambda: len(read_lines(tmp_path / "out.jsonl")) > 20)
            process.send_signal(number)
            status, out, errors = finish(process)
    count = len(read_lines(tmp_path / "out.jsonl"))
    assert (status, errors) == (0, "")
    assert out.startswith(f"cam: {count} frames")
    assert len(read_video(tmp_path / "out.mp4")) == count


def test_beside_a_hung_camera_a_failure_keeps_its_status_and_a_steps_exit_handler_runs(tmp_path, clip):
    step = python_step(tmp_path, "record['frame'] or __import__('atexit').register(print, 'goodbye') and None")
    with socket.create_server((HOST, 0)) as silent:
        hung = pipeline(f"rtsp://{HOST}:{silent.getsockname()[1]}/", timeout=600)
        cam = pipeline(clip, jsonl("/dev/full"), steps=[step])
        with started(write_deployment(tmp_path, pipelines={"hung": hung, "cam": cam})) as process:
            assert "the other pipelines go on" in process.stderr.readline()
            process.terminate()
            status, out, _ = finish(process)
    assert (status, out.splitlines()[-1]) == (1, "goodbye")


async def test_a_second_signal_ends_a_run_that_is_stuck(tmp_path, clip):
    def catches_sigterm():
        with open(f"/proc/{process.pid}/status") as status:
            mask = next(line.split()[1] for line in status if line.startswith("SigCgt"))
        return int(mask, 16) >> (signal.SIGTERM - 1) & 1

    step = python_step(tmp_path, "print('stuck', flush=True); __import__('threading').Event().wait()")
    with started(write_deployment(tmp_path, pipeline(clip, steps=[step]))) as process:
        assert process.stdout.readline() == "stuck\n"
        process.terminate()
        await until(lambda: not catches_sigterm())
        assert process.poll() is None
        process.terminate()
        assert finish(process)[0] == -signal.SIGTERM


def count_pictures(path):
    """Up to the point at which the file was cut off."""
    count = 0
    with suppress(av.InvalidDataError), av.open(str(path)) as container:
        for _ in container.decode(video=0):
            count += 1
    return count


async def test_after_sigkill_the_lines_and_the_video_so_far_can_be_read(tmp_path, clip):
    names = ["out.mp4", "out.mkv", "out.ts"]
    with started(write_deployment(tmp_path, pipeline(clip, *map(video, names), jsonl(), loop=True))) as process:
        await until(lambda: len(read_lines(tmp_path / "out.jsonl")) > 100)
        process.kill()
        finish(process)
    frames = [record["frame"] for record in read_lines(tmp_path / "out.jsonl")]
    assert frames == list(range(len(frames)))
    for name in names:  # All but the sink's queue and the last second.
        assert count_pictures(tmp_path / name) >= len(frames) - (2 * 8 + 1) - 26


async def test_a_restart_keeps_a_cameras_records_and_video(program, tmp_path):
    lines = tmp_path / "out.jsonl"
    with closing(RtspServer(program, tmp_path)) as server, closing(Camera(server.start().url())):
        path = write_deployment(tmp_path, pipeline(server.url(), jsonl(), video("out.mp4")))
        with started(path) as process:
            await until(lambda: len(read_lines(lines)) > 5 and (tmp_path / "out.mp4").exists())
            process.kill()
            finish(process)
        first, footage = read_lines(lines), (tmp_path / "out.mp4").read_bytes()
        with started(path) as process:
            await until(lambda: len(read_lines(lines)) > len(first) + 5)
            process.terminate()
            assert finish(process)[0] == 0
    records, [later] = read_lines(lines), tmp_path.glob("out-*.mp4")
    assert records[: len(first)] == first
    assert [record["frame"] for record in records[len(first) :]] == list(range(len(records) - len(first)))
    assert (tmp_path / "out.mp4").read_bytes() == footage
    assert read_video(later)


@pytest.mark.parametrize(
    "sink", [jsonl(), video("out.mp4"), {"type": "snapshot", "path": "out.png"}], ids=lambda s: s["type"]
)
def test_a_full_disk_gives_one_message_and_status_1(tmp_path, sink):
    limit = 50 if sink["type"] == "snapshot" else 3000
    path = write_deployment(tmp_path, pipeline(write_clip(tmp_path / "clip.mp4"), sink, loop=True))
    output = tmp_path / sink["path"]
    assert run(path, with_a_full_disk(limit))[::2] == (1, f"error: cannot write {output}: File too large\n")
    if sink["type"] == "jsonl":
        assert output.read_text().endswith("}\n")
    if sink["type"] == "snapshot":
        assert sorted(file.name for file in tmp_path.iterdir()) == ["clip.mp4", "deployment.yaml"]


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.ts"])
@pytest.mark.parametrize("limit", [100, 20_000])
def test_on_a_full_disk_a_video_plays_to_its_end_or_is_not_there(tmp_path, clip, name, limit):
    status, _, errors = run(write_deployment(tmp_path, pipeline(clip, video(name), loop=True)), with_a_full_disk(limit))
    assert (status, errors) == (1, f"error: cannot write {tmp_path / name}: File too large\n")
    assert len(read_video(tmp_path / name)) >= 25 if limit > 100 else not (tmp_path / name).exists()


def test_on_a_full_disk_dumps_the_cache_and_the_trace_each_warn_once_and_leave_nothing_broken(tmp_path, clip):
    models = {
        name: {
            "path": write_echo_model(tmp_path / f"{name}.tflite", shape),
            "input": {"range": [0, 1]},
            "cache": "code",
        }
        for name, shape in {"a": (1, 32, 32, 3), "b": (1, 24, 24, 3)}.items()
    }
    cam = pipeline(clip, steps=[{"type": "infer", "model": name} for name in models])
    path = write_deployment(tmp_path, cam, models=models, engine={"dump_dir": "dumps", "trace": "trace.json"})
    status, _, errors = run(path, with_a_full_disk(1000))
    assert status == 0
    assert sorted(line.split()[1] for line in errors.splitlines()) == ["compiled", "dump_dir:", "the"]
    assert list((tmp_path / "dumps").iterdir()) == list((tmp_path / "code").glob(".*")) == []
    assert json.loads((tmp_path / "trace.json").read_text())


@pytest.mark.parametrize(
    ("arguments", "sink", "redirect", "expected"),
    [
        ("run", "out.jsonl", ">&-", (0, "")),
        ("check", "out.jsonl", ">&-", (0, "")),
        ("run", "-", ">&-", (1, "error: cannot write standard output: it is closed\n")),
        ("run", "out.jsonl", ">/dev/full", (1, "error: cannot use standard output: No space left on device\n")),
        ("check", "out.jsonl", ">/dev/full", (1, "error: cannot use standard output: No space left on device\n")),
        ("run", "out.jsonl", ">&- 2>&-", (0, "")),
    ],
)
def test_a_closed_or_full_standard_output_gives_no_traceback(tmp_path, clip, arguments, sink, redirect, expected):
    path = write_deployment(tmp_path, pipeline(clip, jsonl(sink)))
    shell = ["sh", "-c", f'"$@" {redirect}', "sh", *command(arguments, path)]
    done = subprocess.run(shell, stderr=subprocess.PIPE, text=True, timeout=PATIENCE)
    assert (done.returncode, "".join(done.stderr.splitlines(keepends=True)[-1:])) == expected
    assert "Traceback" not in done.stderr
    assert len(read_lines(tmp_path / "out.jsonl")) == (10 if (arguments, sink) == ("run", "out.jsonl") else 0)


@pytest.mark.parametrize("hang", ["__import__('threading').Event().wait()", "all(True for _ in iter(int, 1))"])
async def test_one_signal_ends_a_run_whose_step_hangs_and_leaves_whole_files(tmp_path, clip, hang):
    step = python_step(tmp_path, f"record['frame'] < 5 or {hang}")
    with started(
        write_deployment(tmp_path, pipeline(clip, jsonl(), video("out.mp4"), steps=[step], timeout=1))
    ) as process:
        assert process.stderr.readline() == "warning: cam: step 'step' has held a frame for over 1 s\n"
        process.terminate()
        status, _, errors = finish(process)
    assert (status, errors) == (0, "warning: cam: stopped without waiting any longer for step 'step'\n")
    assert len(read_lines(tmp_path / "out.jsonl")) == len(read_video(tmp_path / "out.mp4")) == 5


def test_systemd_is_told_of_the_start_and_given_signs_of_life(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path.name}{os.getpid()}")
        systemd.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{tmp_path.name}{os.getpid()}")
        monkeypatch.setenv("WATCHDOG_USEC", "400000")
        path = write_deployment(tmp_path, pipeline(write_clip(tmp_path / "a.mp4"), loop=True, realtime=True))
        with subprocess.Popen(command("run", path), stdout=subprocess.DEVNULL) as process:
            try:
                assert systemd.recv(999) == b"READY=1"
                while systemd.recv(999) != b"WATCHDOG=1\nSTATUS=cam: running":
                    pass
            finally:
                process.terminate()
