"""The manual's steps for a board, followed in an emulated Arm system. `make test-board` runs these, in this order."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import edgerun
from tests.board.guest import Guest
from tests.support.command import command
from tests.support.vision import FACE_CLIP, MODULES

ROOT = Path(__file__).parents[2]
IMAGE = ROOT / ".qemu/board"
MOST_MEGABYTES = 200
PYTHON = "/opt/edgerun/bin/python"
RECORDS = "/var/lib/edgerun/records.jsonl"
# An event in every frame, so that the history is always being written.
STEP = "def note(frame, record):\n    record['events'] = [{'type': 'frame'}]\n"
DEPLOYMENT = f"""
models: {{face: {{path: face.edge, output: auto}}}}
pipelines:
  door:
    source: {{uri: /dev/video0, max_fps: 1, timeout: 30, options: {{video_size: 320x180, framerate: 2}}}}
    steps: [{{type: infer, model: face}}, {{type: track}}, {{type: python, call: "note.py:note"}}]
    sinks: [{{type: jsonl, path: {RECORDS}}}, {{type: snapshot, path: /var/lib/edgerun/latest.jpg}}]
history: {{path: /var/lib/edgerun/history.db, keep: {{days: 30}}}}
monitor: {{port: 8080}}
"""
# pip would take many minutes to make bytecode for every module here, so the first run makes it for those in use.
INSTALL = """
useradd --system --home-dir /var/lib/edgerun --groups video edgerun
python3 -m venv /opt/edgerun
/opt/edgerun/bin/pip install -q --no-compile --no-index --find-links /mnt/wheels 'edgerun[video,mqtt,web,onnx]'
install -D -m 600 /dev/null /etc/edgerun/secrets
cp /mnt/face.edge /mnt/cameras.yaml /mnt/note.py /etc/edgerun/
cp /mnt/edgerun.service /etc/systemd/system/
echo vivid >/etc/modules-load.d/vivid.conf
echo options vivid node_types=1 >/etc/modprobe.d/vivid.conf
modprobe vivid
sed 's|/var/lib/edgerun|/tmp|g; s|uri: .*|uri: /mnt/clip.mp4, max_fps: 0.5}|' /mnt/cameras.yaml >/etc/edgerun/once.yaml
/opt/edgerun/bin/edgerun run /etc/edgerun/once.yaml
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory, assets):
    folder = tmp_path_factory.mktemp("shared")
    shutil.copytree(IMAGE / "wheels", folder / "wheels")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder / "wheels", ROOT], check=True)
    model = assets / MODULES / "face_detection/face_detection_short_range.tflite"
    subprocess.run(command("compile", model, "-o", folder / "face.edge", "--cpu-target", "cortex-a76"), check=True)
    picture = np.random.default_rng(0).uniform(-1, 1, (1, 128, 128, 3)).astype(np.float32)
    np.savez(folder / "answers.npz", picture, *edgerun.load(model, backends=["CpuRef"]).run(picture))
    shutil.copy(assets / FACE_CLIP, folder / "clip.mp4")
    shutil.copy(ROOT / "configs/edgerun.service", folder)
    (folder / "cameras.yaml").write_text(DEPLOYMENT)
    (folder / "note.py").write_text(STEP)
    return folder


@pytest.fixture(scope="module")
def board(tmp_path_factory, shared):
    guest = Guest(IMAGE, tmp_path_factory.mktemp("guest"), shared)
    try:
        guest.boot()
        guest.run(INSTALL)
        yield guest
    finally:
        guest.cut_power()


def python(board, code, prefix=""):
    return board.run(f"{prefix} {PYTHON} - <<'END'\n{code}\nEND")


def wait_for_records(board):
    lines = f"$(cat {RECORDS} 2>/dev/null | wc -l)"
    board.until(f"[ {lines} -gt {int(board.run(f'echo {lines}')) + 2} ]")


def unit(board, key):
    return board.run(f"systemctl show --value -p {key} edgerun")


def events_in_history(board):
    code = """
import sqlite3
history = sqlite3.connect("file:/var/lib/edgerun/history.db?mode=ro", uri=True)
assert history.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
print(*history.execute("SELECT count(*) FROM events").fetchone())"""
    return int(python(board, code, "setpriv --reuid edgerun"))


def test_it_has_large_pages_and_no_compiler(board):
    assert board.run("getconf PAGESIZE; command -v cc gcc clang ld || true") == "16384"


@pytest.mark.parametrize(("limit", "cores"), [("", 4), ("systemd-run -q --scope -p CPUQuota=150%", 2)])
def test_four_threads_give_the_right_answers(board, limit, cores):
    code = """
import edgerun, numpy as np
from edgerun.cores import available_cores
picture, *expected = np.load("/mnt/answers.npz").values()
model = edgerun.load("/mnt/face.edge", threads=4, cache=False)
for _ in range(5):
    for found, right in zip(model.run(picture), expected, strict=True):
        np.testing.assert_allclose(found, right, atol=1e-4 * abs(right).max())
print(model.plan[0].backend, available_cores())"""
    assert python(board, code, limit) == f"CpuAcc {cores}"


def test_the_kernels_camera_in_its_raw_formats(board):
    """Its picture is eight bars: white, yellow, cyan, green, magenta, red, blue and black, at 75%."""
    code = """
import json, edgerun
bars = {}
for name in "yuyv422 uyvy422 yuv420p yuv422p nv12 rgb24 bgr24 bgr0 rgb565le gray".split():
    source = {"uri": "/dev/video0", "timeout": 60, "options": {"input_format": name, "video_size": "320x180"}}
    steps = [{"type": "python", "call": "/tmp/bars.py:bars"}]
    with edgerun.start_deployment({"pipelines": {"cam": {"source": source, "steps": steps}}}) as deployment:
        bars[name] = next(iter(deployment.records()))["bars"]
print(json.dumps(bars))"""
    board.run("""printf 'def bars(frame, record):\\n    record["bars"] = frame.rgb()[170, 20::40]\\n' >/tmp/bars.py""")
    bars = json.loads(python(board, code).splitlines()[-1])
    expected = 191 * np.array([[1, 1, 1], [1, 1, 0], [0, 1, 1], [0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1], [0, 0, 0]])
    assert (np.diff(np.array(bars.pop("gray"))[:, 0]) < 0).all()
    assert {name: found for name, found in bars.items() if np.abs(found - expected).max() > 8} == {}


def test_the_unit_starts_and_says_that_it_is_ready(board):
    board.run("systemctl enable --now edgerun")
    wait_for_records(board)
    board.until("systemctl show -p StatusText edgerun | grep -q 'door: running'")
    assert "compiled on this machine" not in board.run("journalctl -u edgerun")


def test_a_reload_keeps_the_process(board):
    process = unit(board, "MainPID")
    board.run("sed -i 's/{type: track}/{type: track, max_age: 2}/' /etc/edgerun/cameras.yaml; systemctl reload edgerun")
    board.until("journalctl -u edgerun | grep -q 'has been applied'")
    wait_for_records(board)
    assert unit(board, "MainPID") == process


def test_the_camera_is_unplugged_and_comes_back(board):
    board.run("v4l2-ctl -c disconnect=1 || true")
    board.until("journalctl -u edgerun | grep -q 'is back'")
    wait_for_records(board)
    assert unit(board, "NRestarts") == "0"


def test_a_full_disk(board):
    board.run("fallocate -l $(($(df -B1 --output=avail / | tail -1) - 65536)) /filler; cat /dev/zero >/rest || true")
    board.until("systemctl show -p StatusText edgerun | grep -q degraded")
    board.run("rm /filler /rest")
    wait_for_records(board)
    assert unit(board, "NRestarts") == "0"


def test_a_cut_of_power_and_a_clock_that_starts_in_1970(board):
    before = events_in_history(board)
    board.run("sync")  # For the installation's sake.
    wait_for_records(board)
    board.cut_power()
    board.boot(clock="1970-01-01T00:00:00")
    board.run("date -s @100")  # systemd moves a clock on to its own release.
    wait_for_records(board)
    board.run('date -s "$(date -r /mnt/face.edge)"')
    wait_for_records(board)
    assert events_in_history(board) > before > 0
    assert json.loads(board.run(f"tail -1 {RECORDS}"))["time"] > 1e9


def test_a_hung_process_is_restarted(board):
    board.run(f"kill -STOP {unit(board, 'MainPID')}")
    board.until("[ $(systemctl show --value -p NRestarts edgerun) = 1 ]")
    wait_for_records(board)


def test_a_reboot(board):
    board.shut_down()
    board.boot()
    wait_for_records(board)
    assert unit(board, "Result") == "success"


def test_the_driveway_example_fits_a_small_board(board, shared, corpus):
    """A Pi Zero 2 has 512 MB. The detector is an int8 bundle, and the camera's pictures are 768 by 432."""
    clip = shutil.copy(corpus / "video/person_432p.mp4", shared / "drive.mp4")
    flags = "--input-shapes", "1,3,256,416", "--cpu-target", "cortex-a76", "-o", shared / "objects.edge"
    subprocess.run(command("quantize", corpus / "onnx/yolox_nano_416.onnx", clip, *flags), check=True)
    example = (ROOT / "configs/driveway.yaml").read_text().replace("../out", "/tmp")
    example = example.replace("path: objects", "path: objects.edge").replace("output: {", "output: {labels: coco, ")
    (shared / "driveway.yaml").write_text(example)
    code = """
import http.server, os, resource, subprocess, threading
class Phone(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
phone = http.server.HTTPServer(("127.0.0.1", 0), Phone)
threading.Thread(target=phone.serve_forever, daemon=True).start()
os.environ |= {"VIDEO": "/mnt/drive.mp4", "NTFY": f"http://127.0.0.1:{phone.server_port}/topic"}
subprocess.run(["/opt/edgerun/bin/edgerun", "run", "/mnt/driveway.yaml"], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)"""
    board.run("systemctl stop edgerun || true")
    python(board, code)  # This makes the bytecode, which takes memory of its own.
    printed = python(board, code, "MALLOC_ARENA_MAX=2")  # As the unit has it.
    print(printed)
    assert "POST /topic" in printed
    assert float(printed.split()[-1]) < MOST_MEGABYTES
