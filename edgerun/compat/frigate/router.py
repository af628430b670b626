"""A ZeroMQ socket that answers many clients at once, under trio."""

import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import trio
import zmq

from edgerun.errors import ConfigError
from edgerun.notices import log

_WAITING_REQUESTS = 4  # Of each client. Frigate sends one at a time.


class Request(NamedTuple):
    """One message from a client."""

    envelope: list[bytes]  # The client's identity, and whatever else a reply must start with.
    frames: list[bytes]


class Router:
    """The socket on which Frigate's clients are served."""

    def __init__(self, bound: zmq.Socket[bytes]) -> None:
        self._socket = bound
        self._waiting = trio.CancelScope()
        self.endpoint = bound.getsockopt_string(zmq.LAST_ENDPOINT)

    async def receive(self) -> Request:
        await trio.lowlevel.checkpoint()
        while not self._socket.poll(0):
            with trio.CancelScope() as self._waiting:
                await trio.lowlevel.wait_readable(self._socket.fileno())
        identity, *frames = self._socket.recv_multipart()
        end = frames.index(b"") + 1 if b"" in frames[:2] else 0  # A REQ socket ends its envelope with an empty frame.
        return Request([identity, *frames[:end]], frames[end:])

    def reply(self, request: Request, frames: list[bytes]) -> None:
        """This never waits. What a client is not there for, or does not read, is dropped."""
        self._socket.send_multipart(request.envelope + frames)
        self._waiting.cancel()  # Sending may have used up the signal that a request has come.


@contextmanager
def open_router(endpoint: str, largest_frame: int) -> Iterator[Router]:
    """A client that sends a frame of more than `largest_frame` bytes is disconnected."""
    if not endpoint.startswith(("ipc://", "tcp://")):
        raise ConfigError(f"--frigate: write the endpoint as ipc:///PATH or tcp://ADDRESS:PORT, and not as {endpoint}")
    with zmq.Context() as context, context.socket(zmq.ROUTER) as bound:
        bound.linger = 0
        bound.maxmsgsize = largest_frame
        bound.rcvhwm = _WAITING_REQUESTS
        bound.ipv6 = "[" in endpoint
        try:
            if endpoint.startswith("ipc://") and not endpoint.startswith("ipc://@"):
                _make_way_for(Path(endpoint.removeprefix("ipc://")))
            bound.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
        except (zmq.ZMQError, OSError) as error:
            raise ConfigError(f"--frigate: cannot listen on {endpoint}: {error.strerror}") from None
        router = Router(bound)
        if not router.endpoint.startswith(("ipc://", "tcp://127.", "tcp://[::1]")):
            log.warning("anybody who can reach %s can run models here; Frigate's protocol has no password", endpoint)
        yield router


def _make_way_for(path: Path) -> None:
    """ZeroMQ deletes whatever is at the path, which is right only for a socket that nothing listens on."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        return
    if not stat.S_ISSOCK(path.stat().st_mode):
        raise OSError(0, "there is a file or a folder of that name")
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(str(path)) == 0:
            raise OSError(0, "another program is listening there")
