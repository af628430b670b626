"""edgerun serve"""

import importlib.util
import logging
import signal
from typing import Any

import click
import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.backends import check_backend_name
from edgerun.cli.common import flags, given
from edgerun.engine.asynchronous import open_engine
from edgerun.errors import ConfigError, missing_extra
from edgerun.notices import log
from edgerun.options import ModelOptions, from_keywords

FRIGATES_DEFAULT = "ipc:///tmp/cache/zmq_detector"


@click.command("serve")
@click.option(
    "--frigate",
    "endpoint",
    required=True,
    is_flag=False,
    flag_value=FRIGATES_DEFAULT,
    metavar="[ENDPOINT]",
    help=f"Be a detector of Frigate's zmq type, at ipc:///PATH or tcp://ADDRESS:PORT. By default, {FRIGATES_DEFAULT}.",
)
@flags(but=("cached_network",))
def command(endpoint: str, **values: Any) -> None:
    """Run models for another program, until it is stopped. The options apply to each model that is sent."""
    if importlib.util.find_spec("zmq") is None:
        raise ConfigError(missing_extra("--frigate", "zmq"))
    options = from_keywords(ModelOptions, given(values))
    for name in options.backends or ():
        check_backend_name(name, options.backend_path)
    if log.level == logging.NOTSET:
        log.setLevel(logging.INFO)
    trio.run(_serve, endpoint, options)


async def _serve(endpoint: str, options: ModelOptions) -> None:
    from edgerun.compat.frigate.models import MOST_MODEL_BYTES, Models
    from edgerun.compat.frigate.router import open_router
    from edgerun.compat.frigate.server import Server

    # A model that is somewhat too large is let in, so that its sender can be told.
    with (
        open_router(endpoint, 2 * MOST_MODEL_BYTES) as router,
        trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals,
    ):
        async with open_engine() as engine, bare_nursery() as nursery:
            nursery.start_soon(Server(router, Models(engine, nursery, options)).run, nursery)
            click.echo(f"Waiting for Frigate at {router.endpoint}")
            await anext(signals)
            nursery.cancel_scope.cancel()
