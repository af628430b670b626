"""edgerun compare"""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np

from edgerun.cli.common import flags, given
from edgerun.cli.usual_shapes import open_at_usual_shapes
from edgerun.errors import BackendError, InputError
from edgerun.graph import Array
from edgerun.network.compare import Comparison, Difference
from edgerun.network.samples import sample_inputs


@click.command("compare")
@click.argument("model")
@click.argument("first", default="CpuAcc")
@click.argument("second", default="CpuRef")
@click.option("--input", "files", multiple=True, metavar="FILE.npy", help="Once for each input; noise by default.")
@click.option("--exact", is_flag=True, help="Allow no difference at all.")
@flags(
    but=("backends", "placement", "memory_import", "cache", "cached_network", "parse_unsupported", "force_unsupported")
)
def command(model: str, first: str, second: str, files: Sequence[str], exact: bool, **values: Any) -> None:
    """Name the first operator at which two backends, or one and LiteRT, differ.

    FIRST and SECOND are backends (CpuAcc and CpuRef by default), or LiteRtRef for LiteRT's reference kernels.

    Each operator gets the same inputs on both sides. They differ if they are more than one step apart on quantised
    values, or 1e-5 of the tensor's scale on floats. The exit status is then 1. If none does, the whole model runs on
    both sides, to show how far rounding carries its outputs apart.
    """
    options = given(values)
    model_file = open_at_usual_shapes(model, options)
    comparison = Comparison(model_file, first, second)
    if files:
        inputs = model_file.interface.accept([_read(path) for path in files]) + model_file.graph.state
    else:
        inputs = sample_inputs(model_file.graph)

    compared = 0
    total = len(model_file.graph.nodes)
    for node, differences in comparison.by_operator(inputs):
        compared += 1
        for found in differences:
            if found.error and (exact or not found.is_rounding):
                click.echo(f"{first} and {second} first differ at {node}: {_describe(found)}")
                raise click.exceptions.Exit(1)
    outputs = comparison.end_to_end(inputs)
    if total and not compared:
        click.echo(f"no operator can run alone on both {first} and {second}")
    else:
        skipped = f"; {total - compared} could not run on both" if compared < total else ""
        click.echo(f"{first} and {second} agree on {compared} of {total} operators{skipped}")
    for found in outputs:
        click.echo(f"whole model: {_describe(found)}")
    if exact and any(found.error for found in outputs):
        raise click.exceptions.Exit(1)
    if not compared and not outputs:
        raise BackendError(f"nothing could be compared, since {first} or {second} runs no part of this model")


def _describe(found: Difference) -> str:
    if not found.error:
        return f"tensor {found.tensor} is identical"
    unit = "of its scale" if found.tensor.dtype.kind in "fc" else "step" if found.error == 1 else "steps"
    return f"{100 * found.share:.3g}% of tensor {found.tensor} differs, by up to {found.error:.3g} {unit}"


def _read(path: str) -> Array:
    try:
        with open(path, "rb") as file:
            return np.lib.format.read_array(file)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"cannot read {path}: it is not a .npy file of numbers") from None
