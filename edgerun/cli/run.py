"""edgerun run"""

import atexit
import contextlib
import gc
import os
import signal
import sys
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
from edgerun.pipeline.deployment import Deployment, open_deployment
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.sinks.jsonl import STANDARD_OUTPUT
from edgerun.pipeline.sources.reader import still_reading
from edgerun.scheduler.statistics import Statistics

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@click.command("run")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def command(file: Path) -> None:
    """Run a deployment.

    Ctrl-C or SIGTERM finishes the sinks' files and exits; a second one exits at once.
    """
    for number in _SIGNALS:  # While loading, there is nothing to finish.
        signal.signal(number, signal.SIG_DFL)
    status = 1
    atexit.register(lambda: _leave_hung_cameras(status))  # After the handlers of users' steps, which are yet to come.
    trio.run(_run, file, console(stderr=True))
    status = 0


def _leave_hung_cameras(status: int) -> None:
    """An orderly exit would wait for their timeouts, and everything else is finished."""
    if still_reading():
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)


async def _run(file: Path, errors: Console) -> None:
    with Live(
        "Loading the models...", console=errors, auto_refresh=False, transient=True, redirect_stdout=False
    ) as live:
        errors.show_cursor()  # A signal that kills would leave it hidden.
        live.refresh()
        async with open_deployment(file) as deployment, bare_nursery() as nursery:
            gc.freeze()  # What loading left alive stays alive, and full collections need not pause for it.
            _stop_on_signal(deployment)
            if deployment.monitor_url:
                errors.print(f"Monitor: {deployment.monitor_url}")
            # Standard output is kept for the records if a sink has it.
            taken = any(o.sink.target == STANDARD_OUTPUT for p in deployment._pipelines for o in p.outlets)
            if taken and sys.stdout.isatty():
                live.stop()
            elif errors.is_terminal:
                nursery.start_soon(_show_progress, live, deployment._pipelines)
            try:
                await deployment.wait()
            finally:
                nursery.cancel_scope.cancel()
                live.stop()
                if deployment._done.is_set():  # Not if a sink failed: that gives its one message alone.
                    _summarize(errors if taken else console(), deployment._pipelines, deployment.engine.statistics())


def _stop_on_signal(deployment: Deployment) -> None:
    token = trio.lowlevel.current_trio_token()

    def handle(*_: object) -> None:
        for number in _SIGNALS:  # So the second one needs nothing of this process, which may be stuck.
            signal.signal(number, signal.SIG_DFL)
        with contextlib.suppress(trio.RunFinishedError):
            token.run_sync_soon(deployment.stop)

    for number in _SIGNALS:
        signal.signal(number, handle)


async def _show_progress(live: Live, pipelines: Sequence[Pipeline]) -> None:
    while True:
        grid = Table.grid(padding=(0, 2))
        for pipeline in pipelines:
            total, dropped = pipeline.reader.length, pipeline.reader.dropped
            bar = ProgressBar(total, pipeline.frames + dropped, width=30) if total else pipeline.state
            counts = f"{pipeline.frames} frames" + (f", {dropped} dropped" if dropped else "")
            grid.add_row(pipeline.name, bar, counts, f"{pipeline.fps:.1f} fps")
        live.update(grid, refresh=True)
        await trio.sleep(0.2)


def _summarize(out: Console, pipelines: Sequence[Pipeline], statistics: Statistics) -> None:
    for pipeline in pipelines:
        seconds = (pipeline.ended or time.monotonic()) - pipeline.started
        dropped = f", {pipeline.reader.dropped} dropped" if pipeline.reader.drops else ""
        rate = f"{seconds:.1f} s ({pipeline.frames / seconds:.1f} frames per second)"
        out.print(
            f"{pipeline.name}: {pipeline.frames} frames in {rate}, {pipeline.objects} objects{dropped}",
            style="bold",
        )
        stages = [("source", pipeline.reader.read, pipeline.reader.seconds, pipeline.reader.source.name)]
        stages += [
            (step.name, t.calls, t.seconds, "") for step, t in zip(pipeline.steps, pipeline.timings, strict=True)
        ]
        for outlet in pipeline.outlets:
            missed = f" ({outlet.sink.dropped} missed)" if outlet.sink.dropped else ""
            stages.append(
                (type(outlet.sink).__name__.lower(), outlet.written, outlet.seconds, outlet.sink.target + missed)
            )
        rows = ((name, calls, f"{1e3 * total / max(calls, 1):.2f}", place) for name, calls, total, place in stages)
        out.print(table("stage|>frames|>ms each|where", rows))
        out.print()
    if statistics.models:
        models = statistics.models.items()
        times = ((name, m.completed, f"{1e3 * m.run.p50:.2f}", f"{1e3 * m.queue.p50:.2f}") for name, m in models)
        out.print(table("model|>requests|>ms running|>ms waiting", times))
