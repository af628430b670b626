"""edgerun delegate"""

from pathlib import Path

import click

from edgerun.cli.common import writing
from edgerun.compat.native.build import build_library
from edgerun.errors import ConfigError


@click.command("delegate")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path, readable=False), metavar="FILE.so")
def command(output: Path) -> None:
    """Build a delegate library for LiteRT's load_delegate, with the C compiler that CC names, or else cc.

    The library calls this installation of edgerun to compile models, so build it where it is to be used.
    """
    if ".so" not in output.suffixes:
        raise ConfigError(f"cannot write {output}: a library's name ends in .so")
    with writing(output) as draft:
        draft.write(build_library())
    click.echo(f"{output} is ready for LiteRT's load_delegate.")
