"""edgerun compile"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from edgerun.bundling import compile_bundle
from edgerun.cli.common import flags, given
from edgerun.codegen.targets import TARGETS, choose_target, named_target
from edgerun.errors import ConfigError
from edgerun.files import replacing
from edgerun.network.bundle import STORED_OPTIONS, encode_bundle
from edgerun.network.model_file import open_model
from edgerun.options import ModelOptions, from_keywords

_USED_WHILE_COMPILING = ("cache", "backend_path")


@click.command("compile")
@click.argument("model")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path, readable=False), metavar="FILE.edge")
@click.option(
    "--cpu-target",
    "cpus",
    multiple=True,
    metavar="CPU",
    help=f"Once for each CPU to compile for; this machine's by default. Choose from: {', '.join(TARGETS)}.",
)
@flags(but=("cpu_target",))
def command(model: str, output: Path, cpus: Sequence[str], **values: Any) -> None:
    """Compile a model into a bundle, so that a board starts it without compiling.

    The bundle goes wherever a model's path does. It holds the model too, for CPUs that it has no code for.
    """
    if output.suffix != ".edge":
        raise ConfigError(f"cannot write {output}: a bundle's name ends in .edge")
    if output.exists() and not output.is_file():
        raise ConfigError(f"cannot write {output}: that is a folder or a device")
    names = dict.fromkeys(name.strip() for cpu in cpus for name in cpu.split(","))
    targets = [named_target(name) for name in names] or [choose_target()]
    options = given(values)
    file = open_model(model, from_keywords(ModelOptions, options), options)
    for name in options:
        if name not in (*STORED_OPTIONS, *_USED_WHILE_COMPILING):
            click.echo(f"warning: a bundle does not keep {name}; give it where the bundle is loaded", err=True)

    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with replacing(output.resolve()) as draft:  # Opened first, so that a bad place is found before the long wait.
            size = draft.write(encode_bundle(compile_bundle(file, targets)))
    except OSError as error:
        raise ConfigError(f"cannot write {output}: {error.strerror}") from None
    click.echo(f"{output}: {size / 1e6:.1f} MB, with code for {', '.join(target.name for target in targets)}")
