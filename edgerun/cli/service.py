"""Telling systemd that a deployment has started, and that it is still alive. The messages are those of sd_notify(3)."""

import contextlib
import os
import socket

import trio

from edgerun.deployment.running import Deployment

_SIGNS_A_PERIOD = 4  # Of the watchdog.
_LONGEST_STALL = 900.0  # Seconds. A frame may be held for minutes while a board compiles a model for a new size.


async def report_to_systemd(deployment: Deployment) -> None:
    """Signs of life come from the event loop, so they stop if that hangs. They also stop after a very long stall."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    _send(address, "READY=1")
    period = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6
    last_unstalled: dict[str, float] = {}
    while period:
        now = trio.current_time()
        states = {name: pipeline.state for name, pipeline in deployment.status().pipelines.items()}
        last_unstalled = {name: last_unstalled.get(name, now) for name, state in states.items() if state == "stalled"}
        if now - min(last_unstalled.values(), default=now) < _LONGEST_STALL:
            summary = ", ".join(f"{name}: {state}" for name, state in states.items())
            _send(address, f"WATCHDOG=1\nSTATUS={' '.join(summary.split())}")
        await trio.sleep(period / _SIGNS_A_PERIOD)


def _send(address: str, message: str) -> None:
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.setblocking(False)
        sender.sendto(message.encode(errors="replace"), "\0" + address[1:] if address[0] == "@" else address)
