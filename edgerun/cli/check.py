"""edgerun check"""

import json
from contextlib import closing
from pathlib import Path

import click

from edgerun.cache import Cache
from edgerun.cli.common import printable
from edgerun.deployment.checked import CheckedDeployment
from edgerun.deployment.schema import json_schema
from edgerun.network.planner import Planner
from edgerun.pipeline.sources.base import Source, SourceSession
from edgerun.pipeline.steps.infer import InferConfig
from edgerun.tasks.fitting import better_fit
from edgerun.tasks.processing import Processing

_USUAL_CAMERA = (16, 9)  # Its proportions.


@click.command("check")
@click.argument("file", type=click.Path(path_type=Path, readable=False), required=False)
@click.option("--schema", is_flag=True, help="Print the JSON Schema of deployment files, for an editor.")
def command(file: Path | None, schema: bool) -> None:
    """Check a deployment, its models and its files, and run nothing."""
    if schema:
        click.echo(json.dumps(json_schema(), indent=1))
        return
    if file is None:
        raise click.UsageError("Missing argument 'FILE'.")
    checked = CheckedDeployment.read(file)
    for name, model in checked.models.items():
        with (checked.where / "models" / name).blamed():
            Planner(model.file, Cache(False))
    click.echo(f"{file} is valid. Models: {len(checked.models)}. Pipelines: {len(checked.pipelines)}.")
    for name in checked.models:
        _suggest_fit(checked, name)


def _suggest_fit(checked: CheckedDeployment, name: str) -> None:
    """Say so if a detector sees only whole frames, and all of them would do with the same smaller input."""
    sources = []
    for pipeline, config in zip(checked.pipelines, checked.config.pipelines.values(), strict=True):
        steps = [step for step in config.steps if isinstance(step, InferConfig) and step.model == name]
        if any(step.each is not None or step.tiles is not None for step in steps):
            return
        if steps:
            sources.append(pipeline.reader.source)
    sizes = {_frame_size(source) for source in sources}
    if not isinstance(processing := checked.models[name].processing, Processing):
        return
    fits = [better_fit(processing, *size or _USUAL_CAMERA) for size in sizes]
    if fits and (fit := fits[0]) is not None and fits.count(fit) == len(fits):
        condition = "If its frames are 16:9, model" if None in sizes else "Model"
        advice = f"{condition} {name} needs {fit.saving:.0%} less work with `input_shapes: [{fit.shape}]`"
        click.echo(printable(advice), err=True)


def _frame_size(source: Source) -> tuple[int, int] | None:
    """Return the size of a file's first frame. A check does not contact a camera."""
    if source.live or not source.reads:
        return None
    with closing(source.frames(SourceSession())) as frames:
        return next(((frame.width, frame.height) for frame in frames), None)
