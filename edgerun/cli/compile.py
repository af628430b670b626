"""edgerun compile"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import click

from edgerun.bundling import compile_bundle
from edgerun.cli.common import flags, given, printable, writing
from edgerun.codegen.targets import TARGETS, Target, choose_target, named_target
from edgerun.errors import ConfigError
from edgerun.network.bundle import STORED_OPTIONS, encode_bundle
from edgerun.network.model_file import ModelFile, open_model
from edgerun.options import ModelOptions, from_keywords

_USED_WHILE_COMPILING = ("cache", "backend_path")


cpu_targets = click.option(
    "--cpu-target",
    "cpus",
    multiple=True,
    metavar="CPU",
    help=f"Once for each CPU to compile for; this machine's by default. Choose from: {', '.join(TARGETS)}.",
)


def targets_named(cpus: Sequence[str]) -> list[Target]:
    names = dict.fromkeys(name.strip() for cpu in cpus for name in cpu.split(","))
    return [named_target(name) for name in names] or [choose_target()]


@click.command("compile")
@click.argument("model")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path, readable=False), metavar="FILE")
@cpu_targets
@flags(but=("cpu_target",))
def command(model: str, output: Path, cpus: Sequence[str], **values: Any) -> None:
    """Compile a model into a bundle (.edge), or into an object file and a header for C (.o).

    A bundle goes wherever a model's path does, so that a board starts it without compiling. It holds the model too, for
    CPUs that it has no code for.
    """
    if output.suffix not in _WRITERS:
        raise ConfigError(f"cannot write {output}: a bundle's name ends in .edge, and an object file's in .o")
    targets = targets_named(cpus)
    options = given(values)
    file = open_model(model, from_keywords(ModelOptions, options), options)
    _WRITERS[output.suffix](file, targets, output, options)


def _write_bundle(file: ModelFile, targets: Sequence[Target], output: Path, options: Collection[str]) -> None:
    with writing(output) as draft:  # Opened first, so that a bad place is found before the long wait.
        write_bundle(file, targets, output, draft, options)


def write_bundle(
    file: ModelFile, targets: Sequence[Target], output: Path, draft: BinaryIO, options: Collection[str]
) -> None:
    """Compile a bundle into the draft of `output`. `options` are those that the user gave."""
    for name in options:
        if name not in (*STORED_OPTIONS, *_USED_WHILE_COMPILING):
            click.echo(f"warning: a bundle does not keep {name}; give it where the bundle is loaded", err=True)
    size = draft.write(encode_bundle(compile_bundle(file, targets)))
    click.echo(f"{output}: {size / 1e6:.1f} MB, with code for {', '.join(target.name for target in targets)}")


def _write_object(file: ModelFile, targets: Sequence[Target], output: Path, options: Collection[str]) -> None:
    # It loads LLVM, which a bundle does without if the cache is warm.
    from edgerun.compat.native.c_export import HEADER_START, export, prefix_for

    if len(targets) > 1:
        raise ConfigError("an object file is for one CPU; give --cpu-target once")
    if "threads" in options:
        click.echo("warning: an object file runs on the one thread that calls it", err=True)
    header = output.with_suffix(".h")
    prefix = prefix_for(output)
    with writing(output) as object_draft, writing(header) as header_draft:
        if header.exists() and not header.read_bytes().startswith(HEADER_START.encode()):
            raise ConfigError(f"cannot write {header}: there is another header of that name")
        exported = export(file, targets[0], prefix)
        size = object_draft.write(exported.object_file)
        header_draft.write(exported.header.encode())
    click.echo(f"{output}: {size / 1e6:.1f} MB, with code for {targets[0].name}. {header} declares {prefix}_run, for:")
    for kind, specs in (("input", file.interface.inputs), ("output", file.interface.outputs)):
        for i, spec in enumerate(specs):
            click.echo(f"  {kind}{i}  {spec.dtype}{list(spec.shape)}  {printable(spec.name)}")


_WRITERS = {".edge": _write_bundle, ".o": _write_object}
