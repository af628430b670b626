"""An RTSP camera beside a busy Python thread, and how soon its silence is reported.

Needs the ffmpeg and mediamtx programs. The camera is FFmpeg, sending 720p H.264 at 25 frames a second over loopback.
"""

import json
import logging
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import trio

import edgerun

RATE = 25  # Frames a second.
SECONDS = 8  # For which frames are counted.
TIMEOUT = 2  # Seconds.
FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]


@contextmanager
def running(*command: str | Path, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(1)
            yield process
        finally:
            process.kill()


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


async def measure(path: Path, camera: subprocess.Popen[bytes]) -> None:
    warned = threading.Event()
    logging.getLogger("edgerun").addFilter(lambda _: warned.set() or False)
    async with edgerun.open_deployment(path) as deployment:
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
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    url = f"rtsp://{address}/cam"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        settings = {**server, "rtspAddress": address, "rtspTransports": ["tcp"], "paths": {"all_others": {}}}
        (folder / "mediamtx.yml").write_text(json.dumps(settings))
        (folder / "d.yaml").write_text(json.dumps({"pipelines": {"cam": {"source": {"uri": url, "timeout": TIMEOUT}}}}))
        encode = f"-f lavfi -i testsrc2=s=1280x720:r={RATE}:d=4 -preset ultrafast -b:v 4M -g {RATE} clip.mp4"
        subprocess.run([*FFMPEG, *encode.split()], cwd=folder, check=True)
        mediamtx = shutil.which("mediamtx") or Path(".tools/bin/mediamtx").absolute()
        stack.enter_context(running(mediamtx, folder=folder))
        publish = f"-re -stream_loop -1 -i clip.mp4 -c copy -f rtsp -rtsp_transport tcp {url}"
        camera = stack.enter_context(running(*FFMPEG, *publish.split(), folder=folder))
        trio.run(measure, folder / "d.yaml", camera)


if __name__ == "__main__":
    main()
