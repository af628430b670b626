"""`edgerun batch --ray` on a real cluster of two nodes."""

import fcntl
import importlib.util
import os
import subprocess
import time
from pathlib import Path

import pytest
import trio

from tests.support import command
from tests.support.cluster import ray_cluster
from tests.support.footage import PATIENCE, pipeline, python_step, until, write_clip, write_deployment
from tests.support.vision import write_echo_model

RECORDINGS = 10
# The second node stops in the middle of a recording, and holds a lock until it dies. The first waits for the test.
STEP = """
import fcntl, os, pathlib, time

STUCK = pathlib.Path(__file__).with_name("stuck")

def step(frame, record):
    if os.environ.get("NODE_NUMBER") == "1" and record["frame"] == 5:
        with STUCK.open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            time.sleep(999)
    while os.environ.get("NODE_NUMBER") == "0" and not STUCK.with_name("resume").exists():
        time.sleep(0.1)
    record["objects"].append({"label": "cat", "box": [record["frame"], 9, 40, 40]})
"""


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).glob("*/*")}


# Ray is looked for and not imported, since it reads the environment as it is imported.
@pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="the dev extra has no Ray on this Python")
def test_a_node_that_dies_midway_changes_no_record(tmp_path, batch):
    (tmp_path / "video").mkdir()
    for i in range(RECORDINGS):
        write_clip(tmp_path / "video" / f"{i}.mp4", frames=10 + i)
    (tmp_path / "video" / "empty.mp4").touch()
    model = {"path": write_echo_model(tmp_path / "echo.tflite", (1, 4, 4, 3)), "input": {"range": [0, 1]}}
    steps = [{"type": "infer", "model": "echo"}, python_step(tmp_path, "pass"), {"type": "track"}]
    (tmp_path / "step.py").write_text(STEP)
    path = write_deployment(tmp_path, pipeline("unused", steps=steps), models={"echo": model})

    with ray_cluster([os.sched_getaffinity(0)] * 2) as cluster:
        arguments = command.command("batch", path, "video", "--out", "shared", "--ray", cluster.address)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(arguments, text=True, **pipes) as process:
            try:
                trio.run(until, lambda: (tmp_path / "stuck").exists() or process.poll() is not None)
                cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
                with (tmp_path / "stuck").open("a") as file:
                    fcntl.flock(file, fcntl.LOCK_EX)  # The node's process outlives the node for a moment.
                time.sleep(1.1)  # An empty draft is deleted only once it is a second old.
                (tmp_path / "resume").touch()
                out, errors = process.communicate(timeout=2 * PATIENCE)
            finally:
                process.kill()

    assert f"{RECORDINGS} done, 0 up to date already, 1 failed" in out, errors
    assert "empty.mp4" in errors
    batch("video")
    assert len(contents("out")) == RECORDINGS
    assert contents("shared") == contents("out")
