"""The live page, `/metrics` and `/healthz`. Nothing is drawn or counted for them until somebody asks."""

import importlib.util
import logging
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.errors import missing_extra
from edgerun.pipeline.config.where import Where
from edgerun.pipeline.pipeline import Pipeline
from edgerun.scheduler.engine import Engine


def check_monitor(host: str, where: Where) -> None:
    if "/" in host or host.count(":") == 1:
        raise (where / "host").error("give the address alone, such as 0.0.0.0, and the port as `port`")
    if not all(map(importlib.util.find_spec, ("hypercorn", "prometheus_client", "starlette"))):
        raise where.error(missing_extra("the monitor", "web"))


def listen(host: str, port: int, where: Where) -> socket.socket:
    """Apart from serving, so that a port in use is found before any model is compiled."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise where.error(f"cannot listen on {host} port {port}: {reason}") from None


@asynccontextmanager
async def serving(listener: socket.socket, engine: Engine, pipelines: Sequence[Pipeline]) -> AsyncIterator[str]:
    """Serve for the length of the block, which is given the page's URL."""
    from hypercorn.config import Config
    from hypercorn.trio import serve

    from edgerun.pipeline.monitor.app import application

    host, port, *_ = listener.getsockname()
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    config, stopping = Config(), trio.Event()
    config.bind, config.graceful_timeout = [f"fd://{listener.detach()}"], 0.2
    config.errorlog = logging.getLogger("edgerun.monitor")
    async with bare_nursery() as nursery:
        await nursery.start(partial(serve, application(engine, pipelines), config, shutdown_trigger=stopping.wait))  # type: ignore[arg-type]
        yield url
        stopping.set()
