"""edgerun diff"""

import statistics
from itertools import chain
from pathlib import Path
from typing import Any

import click
import msgspec

from edgerun.cli.common import flags, printable, writing
from edgerun.cli.report import print_comparison
from edgerun.cli.task_flags import task_flags, task_keywords
from edgerun.errors import ConfigError, InputError
from edgerun.network.camera_state import CameraState
from edgerun.quantize.answers import open_answerer
from edgerun.quantize.comparison import Comparison, compare
from edgerun.quantize.samples import holds_arrays, read_in_turn, read_samples


@click.command("diff")
@click.argument("model")
@click.argument("other")
@click.argument("source")
@click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
@click.option(
    "--save", type=click.Path(path_type=Path), metavar="FOLDER", help="Draw both answers for the worst frames."
)
@click.option(
    "--frames", type=click.IntRange(1), default=200, show_default=True, help="The most to take, spread over SOURCE."
)
@click.option("--incremental", is_flag=True, help="Have OTHER compute only what changes, on SOURCE's first frames.")
@click.option(
    "--fps", type=click.FloatRange(0.01, 1000), default=5, show_default=True, help="Their rate, with --incremental."
)
@task_flags
@flags()
def command(
    model: str,
    other: str,
    source: str,
    as_json: bool,
    save: Path | None,
    frames: int,
    incremental: bool,
    fps: float,
    **values: Any,
) -> None:
    """Show what OTHER loses, gains and moves beside MODEL, and how long each takes.

    SOURCE is a picture, a folder of pictures, a video, a camera, or a .npy or .npz file.
    The task's and the model's flags apply to both models. To see what `incremental` costs, give one model twice.
    """
    if incremental and holds_arrays(source):
        raise ConfigError("--incremental is for a camera's pictures, and the samples are arrays")
    keywords = task_keywords(values)
    first = open_answerer(model, keywords, [source])
    second = open_answerer(other, keywords | {"incremental": True} if incremental else keywords, [source])
    if save is not None and first.processing is None:
        raise ConfigError("--save draws pictures, and the samples are arrays")
    samples = read_in_turn(source, fps, frames) if incremental else read_samples(source, first.file.interface, frames)
    if (first_sample := next(samples, None)) is None:
        raise InputError(f"{source} holds no sample")
    runs = first.compile(), second.compile(CameraState() if incremental else None)
    average = statistics.fmean if incremental else statistics.median  # A median would pass over the busy frames.
    comparison = compare(first, *runs, chain([first_sample], samples), frames, average)
    if as_json:
        click.echo(msgspec.json.encode(comparison.to_dict()))
    else:
        click.echo(printable(f"{other} beside {model}, on {comparison.agreement.samples} samples:"))
        print_comparison(comparison, (Path(model).name, Path(other).name + " with incremental" * incremental))
    if save is not None:
        _save_worst(comparison, save)
        click.echo(printable(f"{save} has {len(comparison.worst)} pictures, with {model} on the left"), err=True)


def _save_worst(comparison: Comparison, folder: Path) -> None:
    for rank, difference in enumerate(comparison.worst, 1):
        with writing(folder / f"worst-{rank}.jpg") as draft:
            difference.draw().save(draft, "JPEG", quality=90)
