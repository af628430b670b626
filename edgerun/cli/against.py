"""edgerun bench --against: a report on this board, in Markdown."""

import platform
import re
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click

from edgerun.backends.cpu_acc.settings import threads_per_request
from edgerun.backends.litert import runtime
from edgerun.board import board_name, describe_cores
from edgerun.errors import BackendError, ModelError
from edgerun.model import Model, plan_without_engine
from edgerun.network.model_file import ModelFile, open_model
from edgerun.network.samples import sample_inputs
from edgerun.network.timing import median_seconds
from edgerun.options import ModelOptions, from_keywords

_ROUNDS = 5
_HEADINGS = ("Model", "Backends", "Threads", "edgerun ms", "LiteRT ms", "Speed-up")


def report_against_litert(
    paths: Sequence[str], seconds: float, options: dict[str, Any], names_board: bool = True
) -> None:
    """Time one model after another on both engines, and print each row as it is measured."""
    runtime.require()
    files = [open_model(path, from_keywords(ModelOptions, options), options) for path in paths]

    if names_board:
        print_board()
    settings = ", ".join(f"{name}={value}" for name, value in options.items()) or "default options"
    click.echo(f"edgerun {version('edgerun')} with {settings}; LiteRT {version('ai-edge-litert')} as installed.")
    click.echo("Median time of one request, on made-up inputs.")
    click.echo()
    print_row(_HEADINGS)
    print_row(["---"] * 2 + ["---:"] * 4)
    gains = [gain for file in files if (gain := _compare(file, seconds)) is not None]
    if len(gains) > 1:
        print_row(["Geometric mean", "", "", "", "", f"{statistics.geometric_mean(gains):.2f}x"])


def _compare(file: ModelFile, seconds: float) -> float | None:
    """Print a model's row. Return how many times faster edgerun is, or None if LiteRT cannot run the model."""
    model = Model(file.name, file.interface, plan_without_engine(file))
    inputs = sample_inputs(file.graph)[: len(model.inputs)]
    threads = threads_per_request(file.options)
    backends = ", ".join(dict.fromkeys(stage.backend for stage in model.plan))
    start = [Path(file.name).name, backends, str(threads)]
    runs: dict[str, Callable[[], object]] = {"edgerun": partial(model.run, inputs)}
    try:
        if file.subgraph:
            raise ModelError("only a file's first subgraph is timed on LiteRT")
        interpreter = runtime.open_interpreter(file.data, threads, shapes=[x.shape for x in inputs])
        runs["LiteRT"] = partial(runtime.runner(interpreter), inputs)
        runs["LiteRT"]()
    except (ModelError, BackendError) as error:
        runs.pop("LiteRT", None)
        click.echo(f"{file.name}: {error}", err=True)

    times = median_seconds(runs, seconds, _ROUNDS)
    ours = f"{1e3 * times['edgerun']:.3f}"
    if "LiteRT" not in times:
        print_row([*start, ours, "fails", ""])
        return None
    gain = times["LiteRT"] / times["edgerun"]
    print_row([*start, ours, f"{1e3 * times['LiteRT']:.3f}", f"{gain:.2f}x"])
    return gain


def print_board() -> None:
    click.echo(f"**{board_name()}**: {describe_cores()}, Linux {platform.release()}")
    click.echo()


def print_row(cells: Sequence[str]) -> None:
    escaped = (re.sub(r"([\\|`*<\[])", r"\\\1", " ".join(cell.split())) for cell in cells)
    click.echo(f"| {' | '.join(escaped)} |")
