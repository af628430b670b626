"""Listening for the monitor's visitors, on an address that may not be up yet."""

import contextlib
import errno
import logging
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.deployment.history.recorder import Recorder
from edgerun.deployment.monitor.config import MonitorConfig, listen
from edgerun.deployment.status import DeploymentStatus
from edgerun.errors import ConfigError
from edgerun.notices import log
from edgerun.pipeline.pipeline import Pipeline

_RETRY_SECONDS = 2.0
_CLOSING_SECONDS = 0.2  # For the requests that are under way.


class MonitorServer:
    """The monitor's socket. It listens from the start, so that a port in use is found before any model is compiled."""

    def __init__(self, host: str, port: int) -> None:
        self._host = host
        self._port = port
        self._listener: socket.socket | None = None
        try:
            self._listener = listen(host, port)
        except OSError as error:
            problem = f"cannot listen on {host} port {port}: {str(error.strerror).partition(' (while')[0]}"
            # At boot, a service may start before the network has its address, or its name.
            if error.errno != errno.EADDRNOTAVAIL and not isinstance(error, socket.gaierror):
                raise ConfigError(problem) from None
            log.warning("the monitor %s; trying again", problem)
        else:
            self._host, self._port = self._listener.getsockname()[:2]

    @property
    def url(self) -> str:
        host = f"[{self._host}]" if ":" in self._host else self._host
        return f"http://{host}:{self._port}/"

    def close(self) -> None:
        if self._listener is not None:
            self._listener.close()

    @asynccontextmanager
    async def serving(
        self,
        settings: MonitorConfig,
        status: Callable[[], DeploymentStatus],
        pipelines: Sequence[Pipeline],
        recorder: Recorder,
    ) -> AsyncIterator[None]:
        """Serve for the length of the block, or from when the address comes up."""
        from hypercorn.config import Config
        from hypercorn.trio import serve

        from edgerun.deployment.monitor.app import Monitor

        monitor = Monitor(settings, status, pipelines, recorder)
        stopping = trio.Event()
        waiting = trio.CancelScope()

        async def start(listener: socket.socket) -> None:
            config = Config()
            config.bind = [f"fd://{listener.detach()}"]
            config.graceful_timeout = _CLOSING_SECONDS
            config.errorlog = logging.getLogger("edgerun.monitor")
            await nursery.start(partial(serve, monitor, config, shutdown_trigger=stopping.wait))  # type: ignore[arg-type]

        async def start_later() -> None:
            with waiting:
                await start(await self._await_address())

        async with bare_nursery() as nursery:
            if self._listener is None:
                nursery.start_soon(start_later)
            else:
                await start(self._listener)
            yield
            await monitor.show_the_end()
            waiting.cancel()
            stopping.set()

    async def _await_address(self) -> socket.socket:
        while self._listener is None:
            await trio.sleep(_RETRY_SECONDS)
            with contextlib.suppress(OSError):  # On a thread, since looking a name up can take seconds.
                self._listener = await trio.to_thread.run_sync(listen, self._host, self._port, abandon_on_cancel=True)
        self._host, self._port = self._listener.getsockname()[:2]
        log.warning("the monitor is now at %s", self.url)
        return self._listener
