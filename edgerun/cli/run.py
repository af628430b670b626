"""edgerun run"""

import contextlib
import gc
import signal
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import click
import trio
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from edgerun.actors.concurrency import bare_nursery
from edgerun.cli.common import console, table
from edgerun.cli.hangups import ReloadSignals
from edgerun.cli.stopping import SIGNALS, bounded_exit, stop_on_signal
from edgerun.config.syntax import PUSH
from edgerun.deployment.checked import CheckedDeployment
from edgerun.deployment.running import deploy
from edgerun.errors import BackendError
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.sinks.jsonl import STANDARD_OUTPUT
from edgerun.scheduler.statistics import Statistics

_REFRESH_SECONDS = 0.2


@click.command("run")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def command(file: Path) -> None:
    """Run a deployment.

    Ctrl-C or SIGTERM finishes the sinks' files and exits; a second one exits at once. SIGHUP applies the file again.
    """
    for number in SIGNALS:  # While loading, there is nothing to finish.
        signal.signal(number, signal.SIG_DFL)
    hangups = ReloadSignals()
    with bounded_exit() as signalled:
        live = Live(console=console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
        try:
            trio.run(_run, CheckedDeployment.read(file), live, signalled, hangups)
        finally:
            live.stop()


async def _run(blueprint: CheckedDeployment, live: Live, signalled: threading.Event, hangups: ReloadSignals) -> None:
    for pipeline in blueprint.pipelines:
        if pipeline.config.source.uri == PUSH:
            where = blueprint.where / "pipelines" / pipeline.name / "source" / "uri"
            raise where.error("only a program can push pictures; open this file with edgerun.start_deployment")
    errors = live.console
    async with deploy(blueprint) as deployment, bare_nursery() as nursery:
        pipelines = deployment._pipelines
        nursery.start_soon(hangups.reload, deployment, blueprint.where.file)
        gc.freeze()  # What loading left alive stays alive, and full collections need not pause for it.
        stop_on_signal(deployment, signalled)
        if deployment.monitor_url:
            errors.print(f"Monitor: {deployment.monitor_url}")
        if errors.is_terminal and not (_prints_records(pipelines) and console().is_terminal):
            live.start()
            errors.show_cursor()  # A signal that kills would leave it hidden.
            nursery.start_soon(_show_progress, live, pipelines)
        failure = None
        try:
            await deployment.wait()  # A sink that cannot write cancels this, and gives its one message alone.
        except BackendError as error:
            failure = error
        nursery.cancel_scope.cancel()
        live.stop()
        statistics = deployment.engine.statistics()
    with contextlib.suppress(ValueError):  # A step may have closed the stream.
        _summarize(errors if _prints_records(pipelines) else console(), pipelines, statistics)
    if failure is not None:
        raise failure


def _prints_records(pipelines: Sequence[Pipeline]) -> bool:
    return any(outlet.sink.target == STANDARD_OUTPUT for pipeline in pipelines for outlet in pipeline.outlets)


async def _show_progress(live: Live, pipelines: Sequence[Pipeline]) -> None:
    while True:
        grid = Table.grid(padding=(0, 2))
        for pipeline in pipelines:
            total = pipeline.reader.length
            dropped = pipeline.reader.queue.dropped
            bar = ProgressBar(total, pipeline.frames + dropped, width=30) if total else pipeline.state
            counts = f"{pipeline.frames} frames" + (f", {dropped} dropped" if dropped else "")
            grid.add_row(pipeline.name, bar, counts, f"{pipeline.fps:.1f} fps")
        live.update(grid, refresh=True)
        await trio.sleep(_REFRESH_SECONDS)


def _summarize(out: Console, pipelines: Sequence[Pipeline], statistics: Statistics) -> None:
    for pipeline in pipelines:
        seconds = (pipeline.ended or time.monotonic()) - pipeline.started
        rate = f"{seconds:.1f} s ({pipeline.frames / seconds:.1f} frames per second)"
        dropped = f", {pipeline.reader.queue.dropped} dropped" if pipeline.reader.drops else ""
        headline = f"{pipeline.name}: {pipeline.frames} frames in {rate}, {pipeline.objects} objects{dropped}"
        out.print(headline, style="bold")
        out.print(table("stage|>frames|>ms each|where", _stage_rows(pipeline)))
        out.print()
    if statistics.models:
        rows = (
            (name, model.completed, f"{1e3 * model.run.p50:.2f}", f"{1e3 * model.queue.p50:.2f}")
            for name, model in statistics.models.items()
        )
        out.print(table("model|>requests|>ms running|>ms waiting", rows))


def _stage_rows(pipeline: Pipeline) -> list[tuple[str, int, str, str]]:
    reader = pipeline.reader
    stages = [("source", reader.frames_read, reader.cpu_seconds, reader.source.name)]
    for station in pipeline.chain.stations:
        timing = station.timing
        stages.append((station.step.name, timing.calls, timing.seconds, f"{timing.late} late" if timing.late else ""))
    for outlet in pipeline.outlets:
        missed = f" ({outlet.sink.dropped} missed)" if outlet.sink.dropped else ""
        stages.append((type(outlet.sink).__name__.lower(), outlet.written, outlet.seconds, outlet.sink.target + missed))
    return [(name, count, f"{1e3 * seconds / max(count, 1):.2f}", place) for name, count, seconds, place in stages]
