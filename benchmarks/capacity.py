"""How many cameras this machine carries at 5 detections a second with clips on, beside a plain script.

python -m benchmarks.capacity YOLO.tflite FOOTAGE [--bundle YOLO.edge] [--no-incremental] [--soak MINUTES --cameras N]

Each camera is watched on a small stream, and recorded from a large one. Both are made from FOOTAGE, which should be
from a fixed camera. The script runs the file as Ultralytics exported it. edgerun runs the bundle, if one is given.
The RTSP server runs on the same cores as both contestants.
"""

import argparse
import bisect
import contextlib
import itertools
import math
import os
import random
import statistics
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from ai_edge_litert.interpreter import Interpreter

import edgerun
from benchmarks.rtsp import Server, rtsp_server
from edgerun.vision.decoders.detector import corners
from edgerun.vision.geometry.shapes import suppress

DETECTIONS = 5  # A second, for each camera.
LEAST_SHARE = 0.95  # Of those, which every camera must get.
THRESHOLD = 0.5
SETTLING_SECONDS = 4
SECONDS = 10
FIRST_CAMERAS = 2
KEPT_GIGABYTES = 0.2  # For each camera.
OUTAGE_SECONDS = 20

SMALL_RATE = 10  # Frames a second of the stream that is watched, with a key frame in every other second.
_WIDE_FOOTAGE = "-t 60 -vf crop=iw:iw*9/16:0:0 -preset veryfast -bf 0"
_SMALL_STREAM = f"{_WIDE_FOOTAGE} -r {SMALL_RATE} -g {2 * SMALL_RATE} -b:v 500k"
_RTSP_OPTIONS = {"rtsp_transport": "tcp", "analyzeduration": "300000"}

Counts = Callable[[], list[int]]  # Gives how many detections each camera has had.
Contestant = Callable[[int], contextlib.AbstractContextManager[Counts]]  # Takes the number of cameras.


def document(server: Server, model: dict[str, Any], cameras: int, paths: int = 1) -> dict[str, Any]:
    """Every frame counts as an event, so a clip is always being written."""
    pipelines = {}
    for i in range(cameras):
        clip = {"type": "clip", "path": f"{server.folder}/clips/{i}-{{time}}.mp4", "emit": "frames"}
        streams = {"uri": server.url(f"small{i % paths}"), "record_uri": server.url("large")}
        pipelines[f"cam{i}"] = {
            "source": streams | {"max_fps": DETECTIONS},
            "steps": [{"type": "infer", "model": "yolo"}],
            "sinks": [clip | {"keep": {"gigabytes": KEPT_GIGABYTES}}],
        }
    return {"models": {"yolo": model | {"output": {"threshold": THRESHOLD}}}, "pipelines": pipelines}


@contextlib.contextmanager
def with_edgerun(server: Server, model: dict[str, Any], cameras: int) -> Iterator[Counts]:
    with edgerun.start_deployment(document(server, model, cameras)) as deployment:
        yield lambda: [pipeline.frames for pipeline in deployment.status().pipelines.values()]


def script_watch(url: str, model: Path, count: Callable[[], None], done: threading.Event) -> None:
    """Detect as one would with PyAV and LiteRT."""
    interpreter = Interpreter(str(model), num_threads=1)
    interpreter.allocate_tensors()
    [given], [taken] = interpreter.get_input_details(), interpreter.get_output_details()
    is_planar = given["shape"][1] == 3
    side = given["shape"][2]
    with av.open(url, options=_RTSP_OPTIONS) as camera:
        camera.streams.video[0].codec_context.thread_count = 1
        frames = itertools.takewhile(lambda _: not done.is_set(), camera.decode(video=0))
        for frame in itertools.islice(frames, 0, None, SMALL_RATE // DETECTIONS):
            pixels = frame.to_ndarray(width=side, height=side, format="rgb24")[None].astype(np.float32) / 255
            interpreter.set_tensor(given["index"], pixels.transpose(0, 3, 1, 2) if is_planar else pixels)
            interpreter.invoke()
            table = interpreter.get_tensor(taken["index"])[0]
            if len(table) < table.shape[1]:  # An end-to-end model's rows need no more work.
                rows = table.T[table[4:].max(axis=0) > THRESHOLD]
                suppress(corners(rows), rows[:, 4:].argmax(axis=1), 0.45, 100)
            count()


def script_record(url: str, clip: Path, done: threading.Event) -> None:
    """Copy a stream's packets to a file."""
    with av.open(url, options=_RTSP_OPTIONS) as camera, av.open(clip, "w") as output:
        copy = output.add_stream_from_template(camera.streams.video[0])
        for packet in itertools.takewhile(lambda _: not done.is_set(), camera.demux(video=0)):
            if packet.dts is not None:
                packet.stream = copy
                with contextlib.suppress(ValueError):  # The first timestamps may be out of order.
                    output.mux(packet)


@contextlib.contextmanager
def with_a_script(server: Server, model: Path, cameras: int) -> Iterator[Counts]:
    """It has two threads for each camera."""
    counts: Counter[int] = Counter()
    done = threading.Event()
    with ThreadPoolExecutor(2 * cameras) as threads:
        jobs = []
        for i in range(cameras):
            jobs.append(threads.submit(script_watch, server.url("small0"), model, partial(counts.update, [i]), done))
            jobs.append(threads.submit(script_record, server.url("large"), server.folder / f"script{i}.mkv", done))
        try:
            yield lambda: [counts[i] for i in range(cameras)]
        finally:
            done.set()
    for job in jobs:
        job.result()


def trial(contestant: Contestant, cameras: int) -> tuple[bool, float]:
    """Return whether every camera got its detections, and how many cores the process used."""
    with contestant(cameras) as counts:
        time.sleep(SETTLING_SECONDS)
        before, start = counts(), time.process_time()
        time.sleep(SECONDS)
        least = min(np.subtract(counts(), before)) / SECONDS
        cores = (time.process_time() - start) / SECONDS
        memory = resident_megabytes()
    print(
        f"  {cameras} cameras: the slowest gets {least:.1f} a second, on {cores:.2f} cores, in {memory:.0f} MB",
        flush=True,
    )
    return least >= LEAST_SHARE * DETECTIONS, cores


def capacity(contestant: Contestant) -> int:
    """Guess from what a few cameras cost, and then search by halves."""
    guess = FIRST_CAMERAS * len(os.sched_getaffinity(0)) / trial(contestant, FIRST_CAMERAS)[1]
    counts = range(1, math.ceil(2 * guess))
    return bisect.bisect_left(counts, True, key=lambda cameras: not trial(contestant, cameras)[0])


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def soak(server: Server, clip: Path, model: dict[str, Any], cameras: int, minutes: float) -> None:
    """Each minute, the publisher of half of the cameras is killed and comes back. History and the monitor are on."""
    publishers = [server.publish(clip, f"small{i}") for i in range(2)]
    extras = {"history": {"path": server.folder / "history.db"}, "monitor": {"port": 0}}
    memory: deque[float] = deque()
    most_bytes = most_threads = 0
    end = time.monotonic() + 60 * minutes
    with edgerun.start_deployment(document(server, model, cameras, len(publishers)) | extras) as deployment:
        while time.monotonic() < end:
            victim = random.randrange(len(publishers))
            for second in range(60):
                if second == 60 - OUTAGE_SECONDS:
                    publishers[victim].kill()
                time.sleep(1)
                memory.append(resident_megabytes())
                with contextlib.suppress(FileNotFoundError):
                    most_bytes = max(most_bytes, sum(file.stat().st_size for file in server.folder.glob("clips/0-*")))
                most_threads = max(most_threads, threading.active_count())
            publishers[victim] = server.publish(clip, f"small{victim}")
        pipelines = deployment.status().pipelines.values()
    quarters = (f"{statistics.median(part):.0f}" for part in np.array_split(np.array(memory), 4))
    print(f"{sum(one.frames for one in pipelines)} frames, {sum(one.reconnects for one in pipelines)} retries")
    print(f"resident MB by quarter: {', '.join(quarters)}; at most {most_threads} threads")
    print(f"one camera's clips took at most {most_bytes / 1e9:.3f} of {KEPT_GIGABYTES} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--incremental", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--soak", type=float, metavar="MINUTES")
    parser.add_argument("--cameras", type=int, default=6, help="for the soak")
    args = parser.parse_args()
    model = {"path": args.bundle or args.model, "incremental": args.incremental}
    with rtsp_server() as server:
        small = server.encode("640x360", _SMALL_STREAM, args.footage)
        server.publish(server.encode("1920x1080", _WIDE_FOOTAGE, args.footage), "large")
        if args.soak:
            soak(server, small, model, args.cameras, args.soak)
            return
        server.publish(small, "small0")
        print(f"edgerun: {capacity(partial(with_edgerun, server, model))} cameras")
        print(f"the script: {capacity(partial(with_a_script, server, args.model))} cameras")


if __name__ == "__main__":
    main()
