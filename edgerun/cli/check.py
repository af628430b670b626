"""edgerun check"""

import json
from pathlib import Path

import click

from edgerun.cache import Cache
from edgerun.deployment.checked import CheckedDeployment
from edgerun.deployment.schema import json_schema
from edgerun.network.planner import Planner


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
