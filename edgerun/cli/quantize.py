"""edgerun quantize"""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from edgerun.cli.common import flags, given, writing
from edgerun.cli.compile import cpu_targets, targets_named, write_bundle
from edgerun.cli.report import print_comparison
from edgerun.cli.task_flags import task_flags, task_keywords
from edgerun.errors import ConfigError, EdgerunError
from edgerun.quantize.answers import open_answerer
from edgerun.quantize.quantizer import quantize
from edgerun.tasks.fitting import better_fit
from edgerun.tasks.processing import Processing


@click.command("quantize")
@click.argument("model")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("-o", "bundle", required=True, type=click.Path(path_type=Path, readable=False), metavar="OUT.edge")
@task_flags
@cpu_targets
@flags(but=("cpu_target",))
def command(model: str, sources: Sequence[str], bundle: Path, cpus: Sequence[str], **values: Any) -> None:
    """Turn a float model into an int8 bundle, using samples of what it will see.

    A SOURCE is a picture, a folder of pictures, a video or a camera. For a model that takes no picture, it is a .npy or
    .npz file. A quarter of the samples are kept aside, to measure what was lost. If that is too much, nothing is
    written.
    """
    if bundle.suffix != ".edge":
        raise ConfigError(f"cannot write {bundle}: a bundle's name ends in .edge")
    targets = targets_named(cpus)
    answerer = open_answerer(model, task_keywords(values), sources)
    with writing(bundle) as draft:  # Opened first, so that a bad place is found before the long wait.
        result = quantize(answerer, sources)
        agreement = result.comparison.agreement
        click.echo(
            f"{len(result.file.integer_layers)} of {result.layer_count} layers are int8, with "
            f"{result.integer_share:.1%} of the multiplications. Calibrated on {result.calibration_count} samples."
        )
        click.echo(f"On the {agreement.samples} samples that were kept aside:")
        print_comparison(result.comparison, ("float", "int8"))
        if agreement.failures():
            raise EdgerunError(
                f"in int8, {model} does not keep its answers, so {bundle} was not written. Check that the samples are "
                "of what the model is meant for, and that --input is right; or else run it with fp16"
            )
        write_bundle(result.file, targets, bundle, draft, given(values))
    if answerer.processing is not None:
        _suggest_fit(answerer.processing, result.picture_sizes)


def _suggest_fit(processing: Processing, sizes: Sequence[tuple[int, int]]) -> None:
    """Say so if most of the pictures have one shape, which would do with a smaller input."""
    proportions = Counter(Fraction(width, height).limit_denominator(16) for width, height in sizes)
    [(usual, count)] = proportions.most_common(1)
    if usual and 2 * count > len(sizes) and (fit := better_fit(processing, usual.numerator, usual.denominator)):
        click.echo(
            f"Pictures of {usual.numerator}:{usual.denominator} need {fit.saving:.0%} less work if you add "
            f"--input-shapes {','.join(map(str, fit.shape))}"
        )
