"""From a float model and samples to an int8 model.

1. Measure the range of each channel that a layer reads (`statistics.py`).
2. Choose scales and round the weights (`rounding.py`).
3. If the answers are then not close to the float model's, find the layers to blame (`sensitivity.py`), and leave as
   few of them in float as will do.
4. Compare the two models on samples that played no part in this (`comparison.py`).
"""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edgerun.errors import InputError, ModelError
from edgerun.network.model_file import ModelFile, with_integer_layers
from edgerun.passes.float_layers import FloatLayer, LayerKey, find_float_layers, with_float_weights
from edgerun.progress import Progress
from edgerun.quantize.agreement import Agreement
from edgerun.quantize.answers import Answer, Answerer
from edgerun.quantize.comparison import Comparison, compare
from edgerun.quantize.rounding import choose_roundings
from edgerun.quantize.sample_files import SampleFile, gather
from edgerun.quantize.samples import Sample, spread
from edgerun.quantize.sensitivity import Simulation
from edgerun.quantize.statistics import Inputs, measure

_TRIAL_SAMPLES = 32  # Of those for calibration, on which each mix of float and int8 layers is judged.
# Each key is a share of the model's work that may be left in float. It is tried only if a figure still misses a bar.
# The value places that bar between the figure's aim (0) and its limit (1). It stops short of the limit, since other
# samples may give somewhat worse figures.
_BUDGETS = {0.02: 0, 0.05: 0.15, 0.1: 0.3, 0.2: 0.6, 0.35: 0.6, 0.5: 0.6}
_WORK_PER_INPUT = 10  # Reading a value costs about as much as this many multiplications.


@dataclass(frozen=True)
class Quantized:
    """A model with int8 layers, and how it did on the samples that were kept aside."""

    file: ModelFile
    layer_count: int  # Of those that could be int8.
    integer_share: float  # Of their multiplications.
    calibration_count: int
    comparison: Comparison
    picture_sizes: list[tuple[int, int]]  # The width and height of each picture that was kept aside.


def quantize(model: Answerer, sources: Sequence[str]) -> Quantized:
    """Quantise a model. Whether it has kept its answers is for the caller to see from the comparison."""
    file = model.file
    if file.integer_layers:
        raise ModelError(f"{file.name}: this bundle is quantised already; give the float model")
    # A dynamic-range model rounds its activations too, and that noise is no part of what has to be kept.
    if (widened := with_float_weights(file.graph)) is not file.graph:
        widened = replace(widened, origin=widened.origin + b" widened")
        model = model.with_file(replace(file, graph=widened, data_hash=file.data_hash + b" widened"))
    graph, layers = find_float_layers(widened)
    if not layers:
        raise ModelError(f"{file.name}: it has no float convolution or fully connected layer; is it quantised already?")

    with tempfile.TemporaryDirectory(prefix="edgerun-") as folder:
        calibration, held_out = gather(sources, model, Path(folder))
        seen = measure(file, graph, (layer.x for layer in layers.values()), _inputs(model, calibration))
        rounded = choose_roundings(graph, layers, seen)
        run_float = model.compile()
        quantized = with_integer_layers(file, list(rounded.values()))

        trials = [calibration[i] for i in spread(len(calibration), _TRIAL_SAMPLES)]
        judge = partial(_judge, model, trials, [run_float(trial.read()) for trial in trials])
        integer = list(layers)
        if (agreement := judge(model.with_file(quantized).compile())).failures(leniency=0):
            simulation = Simulation(file, graph, layers, rounded)
            integer = _without_sensitive(model, layers, simulation, trials, judge, agreement)
            quantized = with_integer_layers(file, [rounded[key] for key in integer])

        # Both start afresh, in case they have state.
        runs = model.compile(), model.with_file(quantized).compile()
        comparison = compare(model, *runs, map(SampleFile.read, held_out), len(held_out))
    if not comparison.agreement.figures():
        raise InputError(
            f"{file.name} finds nothing clearly in the {len(held_out)} samples that were kept aside, so there is no "
            "telling what int8 would lose; give samples that show what it is meant to find"
        )
    multiplications = {key: layer.multiplications for key, layer in layers.items()}
    share = sum(multiplications[key] for key in integer) / sum(multiplications.values())
    sizes = [sample.picture_size for sample in held_out if sample.picture_size is not None]
    return Quantized(quantized, len(layers), share, len(calibration), comparison, sizes)


def _inputs(model: Answerer, files: Sequence[SampleFile]) -> Iterator[Inputs]:
    with Progress("Measuring ranges", len(files)) as progress:
        for file in files:
            yield model.inputs_of(file.read())
            progress.advance(1)


Judge = Callable[[Callable[[Sample], Answer]], Agreement]


def _judge(
    model: Answerer, trials: Sequence[SampleFile], expected: Sequence[Answer], run: Callable[[Sample], Answer]
) -> Agreement:
    agreement = Agreement(model)
    with Progress("Checking the answers", len(trials)) as progress:
        for trial, answer in zip(trials, expected, strict=True):
            agreement.add(answer, run(trial.read()))
            progress.advance(1)
    return agreement


def _without_sensitive(
    model: Answerer,
    layers: Mapping[LayerKey, FloatLayer],
    simulation: Simulation,
    trials: Sequence[SampleFile],
    judge: Judge,
    agreement: Agreement,
) -> list[LayerKey]:
    """Return the layers to keep in int8. `agreement` is that with all of them."""
    probes = [model.inputs_of(trials[i].read()) for i in spread(len(trials), simulation.probes_wanted())]
    errors = simulation.errors(probes)
    work = {key: layer.multiplications + _WORK_PER_INPUT * layer.x.type.size for key, layer in layers.items()}
    integer = list(layers)
    for budget, leniency in _BUDGETS.items():
        if not agreement.failures(leniency):
            break
        floats = _most_harmful(errors, work, budget)
        integer = [key for key in layers if key not in floats]
        agreement = judge(partial(model.answer, run=partial(simulation.run, integer=set(integer))))
    return integer


def _most_harmful(errors: Mapping[LayerKey, float], work: Mapping[LayerKey, int], budget: float) -> set[LayerKey]:
    """Choose the layers that cause the most error for their work, up to this share of all the work."""
    left = budget * sum(work.values())
    chosen = set()
    for key in sorted(errors, key=lambda key: errors[key] / work[key], reverse=True):
        if work[key] <= left:
            chosen.add(key)
            left -= work[key]
    return chosen
