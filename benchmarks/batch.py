"""`edgerun batch`: its speed beside `edgerun run`, its memory over many files, and what a second Ray node adds.

python -m benchmarks.batch [--files N] [speed] [memory] [cluster]

The pipeline finds and tracks palms in street footage of 640 by 272. Times are of whole processes, with a warm cache.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.rtsp import FOOTAGE
from tests.support.cluster import ray_cluster
from tests.support.command import command

MODEL = FOOTAGE.parents[3] / "mediapipe/modules/palm_detection/palm_detection_lite.tflite"
FRAMES = 50  # In a file.
FEW_FRAMES = 2  # In a file, where the number of files is what is measured.


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    threads: int


def measure(*arguments: object) -> Usage:
    """Run a command of edgerun's, and return its time and its peaks."""
    megabytes = threads = 0
    start = time.monotonic()
    with subprocess.Popen(command(*arguments), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
            megabytes = max(megabytes, int(status.get("VmHWM", "0").split()[0]) // 1000)
            threads = max(threads, int(status["Threads"]))
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(process.returncode)
    return Usage(time.monotonic() - start, megabytes, threads)


def ffmpeg(arguments: str) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *arguments.split()], check=True)


def batch(files: int, frames: int, *flags: str) -> Usage:
    for folder in ("video", "out"):
        shutil.rmtree(folder, ignore_errors=True)
    Path("video").mkdir()
    ffmpeg(f"-i bikes.mp4 -an -frames:v {frames} -c:v libx264 -preset veryfast short.mp4")
    for i in range(files):
        shutil.copy("short.mp4", f"video/{i}.mp4")
    return measure("batch", "deployment.yaml", "video", "--out", "out", *flags)


def speed(files: int) -> None:
    many = batch(files, FRAMES)
    ffmpeg(f"-stream_loop {files - 1} -i short.mp4 -c copy long.mp4")
    one = measure("run", "deployment.yaml")
    print(f"{files} files of {FRAMES} frames: {files * FRAMES / many.seconds:.0f} frames a second")
    print(f"one long file: {files * FRAMES / one.seconds:.0f}, so batch has {one.seconds / many.seconds:.2f} of it")


def memory(files: int) -> None:
    for count in (files, 10 * files):
        usage = batch(count, FEW_FRAMES)
        print(f"{count} files: at most {usage.megabytes} MB and {usage.threads} threads")


def cluster(files: int) -> None:
    cores = [{core} for core in sorted(os.sched_getaffinity(0))]
    seconds = []
    for nodes in (1, 2):
        with ray_cluster(cores[:nodes]) as started:
            seconds.append(batch(files, FRAMES, "--ray", started.address).seconds)
        print(f"{nodes} one-core nodes: {files * FRAMES / seconds[-1]:.0f} frames a second")
    print(f"two nodes are {seconds[0] / seconds[1]:.2f} times as fast")


def main() -> None:
    measures = {function.__name__: function for function in (speed, memory, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(measures))
    parser.add_argument("--files", type=int, default=200)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("bikes.mp4").symlink_to(FOOTAGE)
        steps = [{"type": "infer", "model": "palm"}, {"type": "track"}]
        pipeline = {"source": {"uri": "long.mp4"}, "steps": steps, "sinks": [{"type": "jsonl", "path": "long.jsonl"}]}
        model = {"path": str(MODEL), "input": {"range": [0, 1]}, "output": "palm"}
        Path("deployment.yaml").write_text(json.dumps({"models": {"palm": model}, "pipelines": {"street": pipeline}}))
        batch(1, FEW_FRAMES)  # Fills the cache.
        for name in args.names:
            measures[name](args.files)


if __name__ == "__main__":
    main()
