"""An RTSP camera beside a busy Python thread, and how soon its silence is reported.

Needs the ffmpeg and mediamtx programs. The camera is FFmpeg, sending 720p H.264 at 25 frames a second over loopback.
"""

import logging
import signal
import subprocess
import threading
import time
from typing import Any

import trio

import edgerun
from benchmarks.rtsp import RATE, rtsp_server

SECONDS = 8  # For which frames are counted.
TIMEOUT = 2  # Seconds.


def spin(done: threading.Event) -> None:
    while not done.is_set():
        sum(range(100))


async def frames_a_second(deployment: edgerun.Deployment) -> float:
    """Count the frames that are decoded, whether or not the pipeline has time for them."""
    records = deployment.records()
    with trio.move_on_after(2):  # Past what was buffered while it connected.
        async for _ in records:
            pass
    count = 0
    with trio.move_on_after(SECONDS):
        async for record in records:
            count += 1 + record.get("dropped", 0)
    return count / SECONDS


async def measure(document: dict[str, Any], camera: subprocess.Popen[bytes]) -> None:
    warned = threading.Event()
    logging.getLogger("edgerun").addFilter(lambda _: warned.set() or False)
    async with edgerun.open_deployment(document) as deployment:
        await anext(deployment.records())
        print(f"alone: {await frames_a_second(deployment):.1f} of {RATE} frames a second")
        done = threading.Event()
        threading.Thread(target=spin, args=[done]).start()
        print(f"beside a busy thread: {await frames_a_second(deployment):.1f} of {RATE} frames a second")
        done.set()
        await frames_a_second(deployment)  # To catch up.
        warned.clear()
        camera.send_signal(signal.SIGSTOP)
        stopped = time.monotonic()
        await trio.to_thread.run_sync(warned.wait)
        print(f"silence is reported after {time.monotonic() - stopped:.1f} s, with a timeout of {TIMEOUT} s")


def main() -> None:
    with rtsp_server() as server:
        camera = server.publish(server.encode("1280x720", "-preset ultrafast"), "cam")
        source = {"uri": server.url("cam"), "timeout": TIMEOUT}
        trio.run(measure, {"pipelines": {"cam": {"source": source}}}, camera)


if __name__ == "__main__":
    main()
