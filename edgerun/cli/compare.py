"""edgerun compare"""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np

from edgerun.backends import BACKEND_NAMES
from edgerun.cli.common import flags, given
from edgerun.errors import ConfigError, InputError, suggest
from edgerun.graph import Array
from edgerun.network.compare import LITERT, Difference, compare
from edgerun.network.samples import sample_inputs
from edgerun.network.source import open_source
from edgerun.options import ModelOptions, from_keywords


@click.command("compare")
@click.argument("model")
@click.argument("first", default="CpuAcc")
@click.argument("second", default="CpuRef")
@click.option("--input", "files", multiple=True, metavar="FILE.npy", help="Once for each input; noise by default.")
@click.option("--exact", is_flag=True, help="Allow no difference at all.")
@flags(but=("backends", "placement", "memory_import", "cache", "cached_network"))
def command(model: str, first: str, second: str, files: Sequence[str], exact: bool, **values: Any) -> None:
    """Name the first operator at which two backends, or one and LiteRT, differ.

    Each operator gets the same inputs on both sides. They differ if they are more than one step apart on quantised
    values, or 1e-5 of the tensor's scale on floats. The exit status is then 1.
    """
    for name in (first, second):
        if name not in (*BACKEND_NAMES, LITERT):
            raise ConfigError(f"unknown backend {name!r}. {suggest(name, (*BACKEND_NAMES, LITERT))}")
    options = from_keywords(ModelOptions, given(values))
    source = open_source(model, options)
    inputs = sample_inputs(source.graph)
    if files:
        inputs = source.interface.accept([_read(path) for path in files]) + source.graph.state
    compared = set()
    for found in compare(source, options, inputs, (first, second)):
        compared.add(found.node)
        if found.error > (0 if exact else found.allowed):
            click.echo(f"{first} and {second} first differ at {found.node}: {_describe(found)}")
            raise click.exceptions.Exit(1)
    skipped = len(source.graph.nodes) - len(compared)
    click.echo(
        f"{first} and {second} agree on {len(compared)} operators"
        + f"; {skipped} could not run on both" * bool(skipped)
    )


def _describe(found: Difference) -> str:
    unit = "of its scale" if found.tensor.dtype.kind in "fc" else "steps"
    return f"{found.share:.1%} of tensor {found.tensor} differs, by up to {found.error:.3g} {unit}"


def _read(path: str) -> Array:
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or 'it is not a .npy file'}") from None
