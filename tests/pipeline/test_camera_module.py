"""`picamera:0`, against a script that writes what the source of `rpicam-vid` says that it does."""

import json
import os
import sys

import numpy as np
import pytest

import edgerun
from tests.support.footage import pipeline, python_step, read_video, status_of, take, until, write_deployment

# It pads its rows as a Pi 5 does. Its colour is (200, 60, 30) in BT.601 with the full range.
PROGRAM = """
import json, pathlib, sys, time
folder = pathlib.Path(sys.argv[0]).parent
options = dict(word[2:].partition("=")[::2] for word in sys.argv[1:])
(folder / "options.json").write_text(json.dumps(options))
luma = -(-int(options["width"]) // 128) * 128 * int(options["height"])
while not (folder / "unplugged").exists():
    if not (folder / "silent").exists():
        sys.stdout.buffer.write(bytes([98]) * luma + bytes([89]) * (luma // 4) + bytes([200]) * (luma // 4))
        sys.stdout.flush()
    time.sleep(1 / float(options["framerate"]))
sys.exit("ERROR: *** no cameras available ***")
"""


@pytest.fixture(autouse=True)
def _program(tmp_path, monkeypatch):
    (tmp_path / "rpicam-vid").write_text(f"#!{sys.executable}{PROGRAM}")
    (tmp_path / "rpicam-vid").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


async def test_colours_controls_and_clips(tmp_path):
    colour = python_step(tmp_path, "record['colour'] = frame.rgb()[-1, -1]")
    clip = {"type": "clip", "path": "clips/{time}.mp4", "emit": "frames"}
    cam = pipeline("picamera:1", clip, steps=[colour], options={"awb": "daylight", "lens_position": 0.5})
    async with edgerun.open_deployment(write_deployment(tmp_path, cam)) as deployment:
        record = (await take(deployment.records(), 5))[-1]
    assert (record["width"], record["height"], record["colour"]) == (640, 360, pytest.approx([200, 60, 30], abs=3))
    given = json.loads((tmp_path / "options.json").read_text())
    assert given.items() >= {"camera": "1", "codec": "yuv420", "awb": "daylight", "lens-position": "0.5"}.items()
    np.testing.assert_allclose(read_video(*tmp_path.glob("clips/*.mp4"))[0][0, 0], [200, 60, 30], atol=6)


@pytest.mark.parametrize(("fault", "problem"), [("unplugged", "no cameras available"), ("silent", "no picture for")])
async def test_it_reconnects(tmp_path, fault, problem):
    async with edgerun.open_deployment(write_deployment(tmp_path, pipeline("picamera:0", timeout=2))) as deployment:
        await until(lambda: status_of(deployment).frames)
        (tmp_path / fault).touch()
        await until(lambda: problem in status_of(deployment).problem)
        (tmp_path / fault).unlink()
        await until(lambda: status_of(deployment).state == "running")


@pytest.mark.parametrize(("options", "problem"), [({"width": 1000}, "multiple of 128"), ({"output": "x"}, "'output'")])
def test_options_that_would_spoil_the_frames_are_refused(tmp_path, options, problem):
    path = write_deployment(tmp_path, pipeline("picamera:0", options=options))
    with pytest.raises(edgerun.ConfigError, match=problem), edgerun.start_deployment(path):
        pass
