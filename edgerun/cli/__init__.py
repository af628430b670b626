"""The `edgerun` command: a module for each subcommand, which parses, calls the library and prints."""

import contextlib
import gc
import importlib
import io
import logging
import sys
from typing import Any

import click

from edgerun.errors import ConfigError, EdgerunError, InputError, ModelError
from edgerun.options import SEVERITIES

_COMMANDS = (
    *("predict", "models", "run", "batch", "check", "events"),
    *("compile", "quantize", "diff", "delegate", "serve"),
    *("exec", "inspect", "bench", "compare", "devices"),
)
_YOUNG_OBJECTS = 20_000  # Between collections. The default of 700 is less than one record of landmarks and its frame.
_SWITCH_INTERVAL = 0.0005  # A worker back from native code waits this long for a busy thread; 5 ms by default.


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        gc.set_threshold(_YOUNG_OBJECTS)
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Whatever is wrong with standard output, say so in one line. click itself is silent about a broken pipe."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # A file's name need not be text in this encoding.
        try:
            return super().main(*args, **kwargs)
        except OSError as error:
            click.echo(f"error: cannot use {error.filename or 'standard output'}: {error.strerror}", err=True)
            sys.stdout = None  # Python would try to flush it again at exit.
            sys.exit(1)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgerunError as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(2 if isinstance(error, ConfigError | InputError | ModelError) else 1)


class _StandardError(logging.Handler):
    """Looks the stream up each time, since the progress display redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError, AttributeError, ValueError):  # Having nowhere to warn is no reason to stop.
            sys.stderr.write(f"{record.levelname.lower()}: {record.getMessage().rstrip()}\n")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="edgerun")
@click.option("--log-level", type=click.Choice(list(SEVERITIES)), help="Show messages of this severity and above.")
def main(log_level: str | None) -> None:
    """Run TFLite and ONNX models on cameras, on every processor that the board has."""
    sys.setswitchinterval(_SWITCH_INTERVAL)
    log = logging.getLogger("edgerun")
    log.handlers = [_StandardError()]
    log.setLevel(SEVERITIES[log_level] if log_level else logging.NOTSET)
