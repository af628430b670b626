"""edgerun bench"""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import click
import trio

from edgerun.actors.concurrency import bare_nursery
from edgerun.cli.against import report_against_litert
from edgerun.cli.common import console, flags, given, table
from edgerun.cli.usual_shapes import open_at_usual_shapes
from edgerun.engine.asynchronous import open_engine
from edgerun.errors import ConfigError
from edgerun.graph import Array
from edgerun.model import Model, plan_without_engine
from edgerun.network.samples import sample_inputs
from edgerun.options import EngineOptions
from edgerun.scheduler.network import Network
from edgerun.scheduler.statistics import percentiles

_HEADINGS = "model|>requests|>per second|>p50 ms|>p95 ms|>p99 ms"
_PROFILE_RUNS = 15


@click.command("bench")
@click.argument("models", nargs=-1)
@click.option(
    "--report", is_flag=True, help="With no model: check this board's answers, and print a table of its speed."
)
@click.option("--seconds", type=click.FloatRange(0, 86400, min_open=True), default=2.0, help="How long to measure.")
@click.option(
    "--concurrency", type=click.IntRange(1, 1024), help="Requests in flight for each model, through the engine."
)
@click.option(
    "--against",
    type=click.Choice(["litert"], case_sensitive=False),
    help="Time each model beside that engine, and print a table in Markdown.",
)
@flags()
@flags(EngineOptions)
def command(
    models: Sequence[str], report: bool, seconds: float, concurrency: int | None, against: str | None, **values: Any
) -> None:
    """Measure latency and throughput on made-up inputs.

    One model is called directly, and its layers are timed too. Several models, a concurrency, a placement or an engine
    option run everything at once through the engine.
    """
    options = given(values)
    engine_options = given(values, EngineOptions)
    needs_engine = concurrency or engine_options or "placement" in options
    if report == bool(models) or (report and (against or needs_engine)):
        raise click.UsageError("Give a model, or --report alone.")
    if against and needs_engine:
        raise ConfigError("--against times one request at a time: leave out concurrency, placement and engine options")
    if report:
        from edgerun.cli.board_report import report_on_board  # It imports the quantiser.

        report_on_board(seconds, options)
    elif against:
        report_against_litert(models, seconds, options)
    elif len(models) > 1 or needs_engine:
        trio.run(partial(_through_engine, models, seconds, concurrency or 1, options, engine_options))
    else:
        _directly(models[0], seconds, options)


def _row(name: str, times: Sequence[float], seconds: float) -> tuple[object, ...]:
    found = percentiles(times)
    return (
        name,
        len(times),
        f"{len(times) / seconds:.1f}",
        *(f"{1e3 * t:.3f}" for t in (found.p50, found.p95, found.p99)),
    )


def _directly(path: str, seconds: float, options: dict[str, Any]) -> None:
    file = open_at_usual_shapes(path, options)
    plan = plan_without_engine(file)
    inputs = sample_inputs(file.graph)
    layers = plan.profile(inputs, _PROFILE_RUNS)
    total = sum(layer.seconds for _, layer in layers)
    names = file.operator_names()
    rows = []
    for stage, layer in layers:
        operators = ", ".join(f"{i} {names[i]}" for i in dict.fromkeys(layer.operators) if i in names)
        share = f"{layer.seconds / total:.1%}"
        rows.append((stage.backend, layer.description, f"{1e3 * layer.seconds:.3f}", share, operators))
    out = console()
    out.print(table("backend|layer|>ms on one core|>share|operators", rows))

    model = Model(file.name, file.interface, plan)
    arguments = inputs[: len(model.inputs)]
    model.run(arguments)
    times: list[float] = []
    start = time.perf_counter()
    while (before := time.perf_counter()) < start + seconds or not times:
        model.run(arguments)
        times.append(time.perf_counter() - before)
    out.print()
    out.print(table(_HEADINGS, [_row(path, times, time.perf_counter() - start)]))


async def _through_engine(
    paths: Sequence[str], seconds: float, concurrency: int, options: dict[str, Any], engine_options: dict[str, Any]
) -> None:
    async def keep_busy(network: Network, inputs: Sequence[Array]) -> None:
        while (before := time.perf_counter()) < start + seconds or not times[network]:
            await network.infer(inputs)
            times[network].append(time.perf_counter() - before)

    async with open_engine(**engine_options) as engine:
        samples = {}
        for path in paths:
            file = open_at_usual_shapes(path, options)
            samples[await engine.load(file)] = sample_inputs(file.graph)[: len(file.interface.inputs)]
        networks = list(samples)
        for network, inputs in samples.items():
            await network.infer(inputs)
        times: dict[Network, list[float]] = {network: [] for network in networks}
        idle = engine.statistics().devices
        start = time.perf_counter()
        async with bare_nursery() as nursery:
            for network in networks * concurrency:
                nursery.start_soon(keep_busy, network, samples[network])
        elapsed = time.perf_counter() - start
        devices = engine.statistics().devices
    out = console()
    out.print(table(_HEADINGS, (_row(network.name, times[network], elapsed) for network in networks)))
    loads = (
        (name, d.workers, (d.busy_seconds - idle[name].busy_seconds) / d.workers / elapsed)
        for name, d in devices.items()
    )
    out.print()
    out.print(table("device|>workers|>busy", ((name, workers, f"{load:.0%}") for name, workers, load in loads)))
