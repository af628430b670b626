"""What one 1080p RTSP camera costs: by how much of it is decoded, and with a clip always being written."""

import time
from typing import Any

import edgerun
from benchmarks.rtsp import rtsp_server

SETTLING_SECONDS = 3
SECONDS = 10


def share_of_a_core(source: dict[str, Any], *sinks: dict[str, Any]) -> float:
    with edgerun.start_deployment({"pipelines": {"cam": {"source": source, "sinks": sinks}}}):
        time.sleep(SETTLING_SECONDS)
        start = time.process_time()
        time.sleep(SECONDS)
        return (time.process_time() - start) / SECONDS


def main() -> None:
    with rtsp_server() as server:
        server.publish(server.encode(), "plain")
        server.publish(server.encode(options="-preset veryfast"), "b")
        for name, max_fps in (("plain", 1), ("b", 5)):
            source = {"uri": server.url(name), "max_fps": max_fps}
            everything, thinned = (share_of_a_core(source | {"decode": decode}) for decode in ("all", "auto"))
            kind = "with" if name == "b" else "without"
            print(
                f"{max_fps} fps, {kind} B-frames: all {everything:.1%}, auto {thinned:.1%} ({thinned / everything:.2f})"
            )
        source = {"uri": server.url("plain"), "max_fps": 1}
        clip = {"type": "clip", "path": str(server.folder / "{time}.mp4"), "emit": "frames"}
        alone = share_of_a_core(source)
        print(f"recording adds {share_of_a_core(source, clip) - alone:.1%} of a core")
        print(f"from record_uri, {share_of_a_core(source | {'record_uri': source['uri']}, clip) - alone:.1%}")


if __name__ == "__main__":
    main()
