"""edgerun batch"""

import signal
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click
import trio
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from edgerun.actors.concurrency import bare_nursery
from edgerun.batch.batch import Batch
from edgerun.batch.recordings import find_recordings
from edgerun.batch.runners import Runner, ThisMachine
from edgerun.batch.spec import BatchSpec
from edgerun.batch.time_format import TimeFormat
from edgerun.cli.common import console
from edgerun.errors import ConfigError, missing_extra

_REFRESH_SECONDS = 0.25
_BASES = {
    "name": "their names",
    "metadata": "their metadata",
    "modification": "their files' modification times less their lengths, since nothing else said (see --time-format)",
}


@click.command("batch")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.argument("inputs", nargs=-1, required=True)
@click.option(
    "--out", "folder", required=True, metavar="FOLDER", type=Path, help="Gets a .jsonl file for each recording."
)
@click.option("--pipeline", metavar="NAME", help="Whose steps to run, if the file has several.")
@click.option("--time-format", metavar="FORMAT", help="How a recording's name gives its start, as in %Y%m%d-%H%M%S.")
@click.option("--history", is_flag=True, help="Also fill the file's history, for `edgerun events`.")
@click.option("--ray", "address", metavar="ADDRESS", help="Spread the work over this Ray cluster, such as auto.")
def command(
    file: Path,
    inputs: Sequence[str],
    folder: Path,
    pipeline: str | None,
    time_format: str | None,
    history: bool,
    address: str | None,
) -> None:
    """Run a pipeline's steps over recordings: files, folders and patterns such as 'video/**/*.mp4'.

    Stop it at any time. Run again, it does only what is missing or out of date.
    """
    for number in (signal.SIGINT, signal.SIGTERM):  # No output is ever half there, so there is nothing to finish.
        signal.signal(number, signal.SIG_DFL)
    named_times = None if time_format is None else TimeFormat(time_format)
    spec = BatchSpec(file, pipeline)
    runner = ThisMachine(spec) if address is None else _cluster(spec, address)
    start = time.monotonic()
    with closing(Batch(spec, find_recordings(inputs), folder, named_times, history)) as batch:
        trio.run(_run, batch, runner)
    _summarize(batch, runner.frames, time.monotonic() - start, folder)
    if batch.failed:
        sys.exit(1)


def _cluster(spec: BatchSpec, address: str) -> Runner:
    try:
        from edgerun.batch.cluster import Cluster
    except ModuleNotFoundError:
        raise ConfigError(missing_extra("--ray", "ray")) from None
    return Cluster(spec, address)


async def _run(batch: Batch, runner: Runner) -> None:
    async with bare_nursery() as nursery:
        if sys.stderr.isatty():
            nursery.start_soon(_show_progress, batch, runner)
        await batch.run(runner)
        nursery.cancel_scope.cancel()


async def _show_progress(batch: Batch, runner: Runner) -> None:
    """The bar and the time left go by the recordings' bytes, since a length is known only once a file is open."""
    columns = BarColumn(), TextColumn("{task.description}"), TimeRemainingColumn(), TextColumn("left")
    start = None
    with Progress(
        *columns, console=console(stderr=True), auto_refresh=False, transient=True, speed_estimate_period=3600
    ) as bar:
        bar.console.show_cursor()  # A signal that kills would leave it hidden.
        task = bar.add_task("", total=sum(recording.size for recording in batch.to_do))
        while True:
            start = start or (time.monotonic() - _REFRESH_SECONDS if runner.frames else None)
            rate = runner.frames / (time.monotonic() - start) if start else 0
            text = f"{batch.done + batch.failed} of {len(batch.to_do)} files, {rate:.0f} frames a second,"
            bar.update(task, completed=batch.bytes_through, description=text, refresh=True)
            await trio.sleep(_REFRESH_SECONDS)


def _summarize(batch: Batch, frames: int, seconds: float, folder: Path) -> None:
    click.echo(
        f"{batch.done} done, {batch.up_to_date} up to date already, {batch.failed} failed. The records are in {folder}."
    )
    if frames:
        click.echo(f"{frames} frames in {seconds:.1f} s ({frames / seconds:.1f} frames per second).")
    for basis, count in batch.bases.items():
        click.echo(f"The times of {count} are from {_BASES[str(basis)]}.")
