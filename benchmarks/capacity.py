"""How many 1080p cameras this machine carries at 5 detections a second with clips on, beside a plain script.

python -m benchmarks.capacity YOLO.tflite [--b-frames] [--soak MINUTES --cameras N]

The model is an int8 export of Ultralytics. The RTSP server runs on the same cores as both contestants.
"""

import argparse
import contextlib
import itertools
import os
import random
import statistics
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from ai_edge_litert.interpreter import Interpreter

import edgerun
from benchmarks.rtsp import RATE, Server, rtsp_server
from edgerun.vision.decoders.detector import corners
from edgerun.vision.geometry.shapes import suppress

DETECTIONS = 5  # A second, for each camera.
LEAST_SHARE = 0.95  # Of those, which every camera must get.
THRESHOLD = 0.5
SETTLING_SECONDS = 4
SECONDS = 10
KEPT_GIGABYTES = 0.2  # For each camera.
OUTAGE_SECONDS = 20

Contestant = Callable[[Server, Path, int], contextlib.AbstractContextManager[Callable[[], list[int]]]]


def document(server: Server, model: Path, cameras: int, paths: int = 1) -> dict[str, Any]:
    """Every frame counts as an event, so a clip is always being written."""
    pipelines = {}
    for i in range(cameras):
        clip = {"type": "clip", "path": f"{server.folder}/clips/{i}-{{time}}.mp4", "emit": "frames"}
        pipelines[f"cam{i}"] = {
            "source": {"uri": server.url(f"cam{i % paths}"), "max_fps": DETECTIONS},
            "steps": [{"type": "infer", "model": "yolo"}],
            "sinks": [clip | {"keep": {"gigabytes": KEPT_GIGABYTES}}],
        }
    return {"models": {"yolo": {"path": model, "output": {"threshold": THRESHOLD}}}, "pipelines": pipelines}


@contextlib.contextmanager
def with_edgerun(server: Server, model: Path, cameras: int) -> Iterator[Callable[[], list[int]]]:
    with edgerun.start_deployment(document(server, model, cameras)) as deployment:
        yield lambda: [pipeline.frames for pipeline in deployment.status().pipelines.values()]


def script_camera(url: str, model: Path, clip: Path, count: Callable[[], None], done: threading.Event) -> None:
    """The same job as one would write it with PyAV and LiteRT, on a thread for each camera."""
    interpreter = Interpreter(str(model), num_threads=1)
    interpreter.allocate_tensors()
    [given], [taken] = interpreter.get_input_details(), interpreter.get_output_details()
    is_planar = given["shape"][1] == 3
    side = given["shape"][2]
    with (
        av.open(url, options={"rtsp_transport": "tcp", "analyzeduration": "300000"}) as camera,
        av.open(clip, "w") as output,
    ):
        video = camera.streams.video[0]
        video.codec_context.thread_count = 1
        copy = output.add_stream_from_template(video)
        numbers = itertools.count()
        for packet in itertools.takewhile(lambda _: not done.is_set(), camera.demux(video)):
            for frame in packet.decode():
                if next(numbers) % (RATE // DETECTIONS) == 0:
                    pixels = frame.to_ndarray(width=side, height=side, format="rgb24")[None].astype(np.float32) / 255
                    interpreter.set_tensor(given["index"], pixels.transpose(0, 3, 1, 2) if is_planar else pixels)
                    interpreter.invoke()
                    table = interpreter.get_tensor(taken["index"])[0].T
                    rows = table[table[:, 4:].max(axis=1) > THRESHOLD]
                    suppress(corners(rows), rows[:, 4:].argmax(axis=1), 0.45, 100)
                    count()
            if packet.dts is not None:
                packet.stream = copy
                with contextlib.suppress(ValueError):  # The first timestamps may be out of order.
                    output.mux(packet)


@contextlib.contextmanager
def with_a_script(server: Server, model: Path, cameras: int) -> Iterator[Callable[[], list[int]]]:
    counts: Counter[int] = Counter()
    done = threading.Event()
    threads = []
    for i in range(cameras):
        arguments = server.url("cam0"), model, server.folder / f"script{i}.mp4", lambda i=i: counts.update([i]), done
        threads.append(threading.Thread(target=script_camera, args=arguments))
        threads[-1].start()
    yield lambda: [counts[i] for i in range(cameras)]
    done.set()
    for thread in threads:
        thread.join()


def trial(contestant: Contestant, server: Server, model: Path, cameras: int) -> tuple[bool, float]:
    """Return whether every camera got its detections, and how many cores the process used."""
    with contestant(server, model, cameras) as counts:
        time.sleep(SETTLING_SECONDS)
        before, start = counts(), time.process_time()
        time.sleep(SECONDS)
        least = min(np.subtract(counts(), before)) / SECONDS
        cores = (time.process_time() - start) / SECONDS
    print(f"  {cameras} cameras: the slowest gets {least:.1f} a second, on {cores:.2f} cores", flush=True)
    return least >= LEAST_SHARE * DETECTIONS, cores


def capacity(contestant: Contestant, server: Server, model: Path) -> int:
    """Guess from what three cameras cost, and then step up or down."""
    cameras = max(int(3 * len(os.sched_getaffinity(0)) / trial(contestant, server, model, 3)[1]), 1)
    if trial(contestant, server, model, cameras)[0]:
        return next(n for n in itertools.count(cameras) if not trial(contestant, server, model, n + 1)[0])
    return next((n for n in range(cameras - 1, 0, -1) if trial(contestant, server, model, n)[0]), 0)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def soak(server: Server, clip: Path, model: Path, cameras: int, minutes: float) -> None:
    """Each minute, the publisher of half of the cameras is killed and comes back. History and the monitor are on."""
    publishers = [server.publish(clip, f"cam{i}") for i in range(2)]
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
            publishers[victim] = server.publish(clip, f"cam{victim}")
        pipelines = deployment.status().pipelines.values()
    quarters = (f"{statistics.median(part):.0f}" for part in np.array_split(np.array(memory), 4))
    print(f"{sum(one.frames for one in pipelines)} frames, {sum(one.reconnects for one in pipelines)} retries")
    print(f"resident MB by quarter: {', '.join(quarters)}; at most {most_threads} threads")
    print(f"one camera's clips took at most {most_bytes / 1e9:.3f} of {KEPT_GIGABYTES} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--b-frames", action="store_true", help="encode the stream as x264 does by default")
    parser.add_argument("--soak", type=float, metavar="MINUTES")
    parser.add_argument("--cameras", type=int, default=6, help="for the soak")
    args = parser.parse_args()
    with rtsp_server() as server:
        clip = server.encode(options="-preset veryfast") if args.b_frames else server.encode()
        if args.soak:
            soak(server, clip, args.model, args.cameras, args.soak)
            return
        server.publish(clip, "cam0")
        for contestant in (with_edgerun, with_a_script):
            print(f"{contestant.__name__.replace('_', ' ')}: {capacity(contestant, server, args.model)} cameras")


if __name__ == "__main__":
    main()
