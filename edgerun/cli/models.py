"""edgerun models"""

import click

from edgerun.cli.common import console, table
from edgerun.errors import ConfigError, suggest
from edgerun.network.catalogue import CATALOGUE
from edgerun.network.content import blaming
from edgerun.network.fetching import fetch, models_folder, stored_path


@click.command("models")
@click.argument("names", nargs=-1)
def command(names: tuple[str, ...]) -> None:
    """List the models that can be asked for by name. With NAMES, download those now."""
    for name in names:
        if name not in CATALOGUE:
            raise ConfigError(f"unknown model {name!r}. {suggest(name, CATALOGUE)}")
        with blaming(name):
            fetch(CATALOGUE[name].address, CATALOGUE[name].sha256)
    rows = [
        (name, one.job, one.title, one.licence, "yes" if stored_path(one.address, one.sha256).is_file() else "no")
        for name, one in CATALOGUE.items()
    ]
    console().print(table("name|finds|model|licence|downloaded", rows))
    click.echo(f"Downloads are kept in {models_folder()}")
