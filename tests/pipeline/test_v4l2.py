"""USB cameras, through a library that answers FFmpeg's ioctls as a driver would."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import trio

from tests.support.command import finish, started
from tests.support.footage import PATIENCE, jsonl, pipeline, python_step, read_lines, until, write_deployment
from tests.support.servers import HOST, fetch, free_port

GREY = 130.4  # The camera's 128, from limited range to full.


@pytest.fixture(scope="module")
def library(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("v4l2") / "fake.so"
    source = Path(__file__).parents[1] / "support/fake_v4l2.c"
    subprocess.run([program("cc"), "-shared", "-fPIC", "-Wall", "-Werror", "-o", path, source, "-ldl"], check=True)
    return path


class Rig:
    def __init__(self, folder, library):
        self.folder, self.port = folder, free_port()
        self.environment = os.environ | {"LD_PRELOAD": str(library), "FAKE_CAMERA": str(folder / "behaviour")}
        self.set("works")

    def set(self, behaviour):
        (self.folder / "next").write_text(behaviour)
        (self.folder / "next").replace(self.folder / "behaviour")

    def records(self):
        return read_lines(self.folder / "out.jsonl")

    async def more_records(self):
        count = len(self.records()) + 5
        await until(lambda: len(self.records()) >= count or self.process.poll() is not None)
        assert self.process.poll() is None

    async def until_unhealthy(self):
        with trio.fail_after(PATIENCE):
            while (await fetch(f"http://{HOST}:{self.port}/healthz")).status == 200:
                await trio.sleep(0.02)
        [status] = json.loads((await fetch(f"http://{HOST}:{self.port}/status")).body)["pipelines"]
        return status

    @contextmanager
    def running(self, body="return frame.rgb().mean()", **source):
        cam = pipeline("/dev/video99", jsonl(), steps=[python_step(self.folder, body)], **source)
        path = write_deployment(self.folder, cam, monitor={"port": self.port})
        with started(path, env=self.environment) as self.process:
            yield
            self.process.terminate()
            self.status, _, self.errors = finish(self.process)
        assert self.status == 0
        assert max(abs(record["results"]["step"] - GREY) for record in self.records()) < 2


@pytest.fixture
def rig(tmp_path, library):
    return Rig(tmp_path, library)


async def test_frames_outlive_a_camera_that_is_unplugged(rig):
    """The step is slow, so it reads its pixels only after the driver's memory has gone."""
    with rig.running("__import__('time').sleep(0.1); return frame.rgb().mean()"):
        await rig.more_records()
        rig.set("unplugged")
        assert "No such" in (await rig.until_unhealthy())["problem"]
        rig.set("works")
        await rig.more_records()
    assert "/dev/video99 is back" in rig.errors


async def test_a_camera_that_stalls_is_reported_and_opened_again(rig):
    with rig.running(timeout=0.5):
        await rig.more_records()
        rig.set("stalled")
        status = await rig.until_unhealthy()
        assert (status["state"], status["problem"][-9:]) == ("reconnecting", "for 0.5 s")
        rig.set("works")
        await rig.more_records()
    assert "busy" not in rig.errors


async def test_damaged_frames_do_not_end_the_stream(rig):
    with rig.running():
        await rig.more_records()
        rig.set("damaged")
        await trio.sleep(0.2)
        rig.set("works")
        await rig.more_records()
    assert "warning" not in rig.errors
