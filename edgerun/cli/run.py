"""edgerun run"""

import contextlib
import gc
import signal
import threading
from pathlib import Path

import click
import trio
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from edgerun.actors.concurrency import bare_nursery
from edgerun.cli.common import console, table
from edgerun.cli.memory import avoid_giant_pages, release_unused_memory
from edgerun.cli.reloading import ReloadSignals
from edgerun.cli.service import report_to_systemd
from edgerun.cli.stopping import SIGNALS, bounded_exit, stop_on_signal
from edgerun.config.syntax import PUSH
from edgerun.deployment.checked import CheckedDeployment
from edgerun.deployment.running import Deployment, deploy
from edgerun.deployment.status import DeploymentStatus, PartStatus
from edgerun.errors import BackendError
from edgerun.pipeline.sinks.jsonl import STANDARD_OUTPUT

_REFRESH_SECONDS = 0.2


@click.command("run")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def command(file: Path) -> None:
    """Run a deployment.

    Ctrl-C or SIGTERM finishes the sinks' files and exits; a second one exits at once. SIGHUP applies the file again.
    """
    for number in SIGNALS:  # While loading, there is nothing to finish.
        signal.signal(number, signal.SIG_DFL)
    avoid_giant_pages()
    reloads = ReloadSignals()
    with bounded_exit() as signalled:
        live = Live(console=console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
        try:
            trio.run(_run, CheckedDeployment.read(file), live, signalled, reloads)
        finally:
            live.stop()


async def _run(checked: CheckedDeployment, live: Live, signalled: threading.Event, reloads: ReloadSignals) -> None:
    for pipeline in checked.pipelines:
        if pipeline.config.source.uri == PUSH:
            where = checked.where / "pipelines" / pipeline.name / "source" / "uri"
            raise where.error("only a program can push pictures; open this file with edgerun.start_deployment")
    errors = live.console
    async with deploy(checked) as deployment, bare_nursery() as nursery:
        nursery.start_soon(reloads.reload, deployment, checked.where.file)
        release_unused_memory()
        gc.freeze()  # What loading left alive stays alive, and full collections need not pause for it.
        stop_on_signal(deployment, signalled)
        nursery.start_soon(report_to_systemd, deployment)
        if deployment.monitor_url:
            errors.print(f"Monitor: {deployment.monitor_url}")
        if errors.is_terminal and not (_prints_records(deployment.status()) and console().is_terminal):
            live.start()
            errors.show_cursor()  # A signal that kills would leave it hidden.
            nursery.start_soon(_show_progress, live, deployment)
        failure = None
        try:
            await deployment.wait()
        except BackendError as error:
            failure = error
        nursery.cancel_scope.cancel()
        live.stop()
        status = deployment.status()
        with contextlib.suppress(ValueError):  # A step may have closed the stream.
            _summarize(errors if _prints_records(status) else console(), status)
    if failure is not None:
        raise failure


def _prints_records(status: DeploymentStatus) -> bool:
    return any(part.place == STANDARD_OUTPUT for pipeline in status.pipelines.values() for part in pipeline.parts)


async def _show_progress(live: Live, deployment: Deployment) -> None:
    while True:
        grid = Table.grid(padding=(0, 2))
        for pipeline in deployment.status().pipelines.values():
            dropped = pipeline.dropped
            bar = (
                ProgressBar(pipeline.length, pipeline.frames + dropped, width=30) if pipeline.length else pipeline.state
            )
            counts = f"{pipeline.frames} frames" + (f", {dropped} dropped" if dropped else "")
            grid.add_row(pipeline.name, bar, counts, f"{pipeline.fps:.1f} fps")
        live.update(grid, refresh=True)
        await trio.sleep(_REFRESH_SECONDS)


def _summarize(out: Console, status: DeploymentStatus) -> None:
    for pipeline in status.pipelines.values():
        rate = f"{pipeline.seconds:.1f} s ({pipeline.frames / pipeline.seconds:.1f} frames per second)"
        dropped = f", {pipeline.dropped} dropped" if pipeline.dropped else ""
        out.print(
            f"{pipeline.name}: {pipeline.frames} frames in {rate}, {pipeline.objects} objects{dropped}", style="bold"
        )
        out.print(table("stage|>frames|>ms each|where", map(_row_for, pipeline.parts)))
        out.print()
    if status.engine.models:
        rows = (
            (name, model.completed, f"{1e3 * model.run.p50:.2f}", f"{1e3 * model.queue.p50:.2f}")
            for name, model in status.engine.models.items()
        )
        out.print(table("model|>requests|>ms running|>ms waiting", rows))


def _row_for(part: PartStatus) -> tuple[str, int, str, str]:
    losses = {"step": f"{part.lost} late", "sink": f" ({part.lost} missed)"}.get(part.kind, "") if part.lost else ""
    name = "source" if part.kind == "decode" else part.name
    return name, part.frames, f"{1e3 * part.seconds / max(part.frames, 1):.2f}", part.place + losses
