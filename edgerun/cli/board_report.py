"""edgerun bench --report: whether this board gives the right answers and how fast it is, in Markdown."""

import importlib.util
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import click
import numpy as np

from edgerun.backends import default_backends
from edgerun.backends.cpu_acc.settings import threads_per_request
from edgerun.cli.against import print_board, print_row, report_against_litert
from edgerun.errors import BackendError, ConfigError, missing_extra
from edgerun.graph import Array
from edgerun.network.model_file import ModelFile, with_integer_layers
from edgerun.passes.float_layers import find_float_layers
from edgerun.quantize.answers import Answerer, open_answerer
from edgerun.quantize.rounding import choose_roundings
from edgerun.quantize.samples import Sample
from edgerun.quantize.statistics import measure
from edgerun.tasks.processing import Processing, assemble_processing, made_incremental
from edgerun.tasks.task import Task
from edgerun.vision.pictures.given_picture import to_picture

_DETECTOR = "objects"
_TFLITE_MODEL = "pose"  # LiteRT cannot read the detector, which is an ONNX file.
_SIZE = (640, 360)
_FRAMES = 24
_CALIBRATION_STEP = 3  # Every third frame.
# The error of the whole model's outputs, as a share of their spread. In int8, roundings add up along the network.
_MOST_ERROR = {"float32": 1e-3, "int8": 0.2}


def report_on_board(seconds: float, options: dict[str, Any]) -> None:
    if importlib.util.find_spec("PIL") is None:
        raise ConfigError(missing_extra("the report", "video"))
    frames = _scene()
    exact = open_answerer(_DETECTOR, {**options, "backends": ["CpuAcc", "CpuRef"]}, sources=())
    forms = {"float32": exact, "int8": exact.with_file(_quantized(exact, frames))}
    print_board()
    click.echo(f"YOLOX-Nano on a made-up scene of {_SIZE[0]} by {_SIZE[1]}, in which a twentieth of the picture moves.")
    click.echo(f"Mean time from picture to objects, with {threads_per_request(exact.file.options)} threads.")
    click.echo()
    print_row(["Form", "Backend", "Error against CpuRef", "ms"])
    print_row(["---", "---", "---", "---:"])
    are_right = []
    for name, form in forms.items():
        inputs = _inputs(form, frames[0])
        expected = _task(form, "CpuRef").model.run(inputs)
        for backend in (one for one in default_backends() if one != "CpuRef"):
            task = _task(form, backend)
            error = _error(task.model.run(inputs), expected)
            are_right.append(error <= _MOST_ERROR[name])
            verdict = f"{error:.1e}, {'right' if are_right[-1] else 'WRONG'}"
            print_row([name, backend, verdict, _milliseconds(task, frames, seconds)])
        incremental = Task(_with_file(form, made_incremental(form.file)))
        print_row([f"{name}, incremental", "CpuAcc", "", _milliseconds(incremental, frames, seconds)])
    if importlib.util.find_spec("ai_edge_litert") is not None:
        click.echo()
        report_against_litert([_TFLITE_MODEL], seconds, options, names_board=False)
    if not all(are_right):
        raise BackendError("a backend gives wrong answers on this board; `edgerun compare objects BACKEND` says where")


def _scene() -> list[Array]:
    """Return frames in which two patches cross a fixed background."""
    from PIL import Image

    rng = np.random.default_rng(0)

    def texture(size: tuple[int, int]) -> Image.Image:
        return Image.fromarray(rng.integers(0, 256, (size[1] // 12, size[0] // 12, 3), np.uint8)).resize(size)

    background, walker = texture(_SIZE), texture((48, 120))
    frames = []
    for number in range(_FRAMES):
        frame = background.copy()
        frame.paste(walker, (40 + 10 * number, 60))
        frame.paste(walker, (560 - 10 * number, 200))
        frames.append(np.asarray(frame))
    return frames


def _quantized(exact: Answerer, frames: Sequence[Array]) -> ModelFile:
    """Return the model with every layer in int8. It is for timing, so what that does to its objects is not judged."""
    graph, layers = find_float_layers(exact.file.graph)
    samples = (_inputs(exact, frame) for frame in frames[::_CALIBRATION_STEP])
    seen = measure(exact.file, graph, (layer.x for layer in layers.values()), samples)
    return with_integer_layers(exact.file, list(choose_roundings(graph, layers, seen).values()))


def _inputs(form: Answerer, frame: Array) -> tuple[Array, ...]:
    return form.inputs_of(Sample("", to_picture(frame, "rgb")))


def _with_file(form: Answerer, file: ModelFile) -> Processing:
    assert form.processing is not None
    return assemble_processing(_DETECTOR, file, form.processing.preprocessor.config, form.processing.decoder)


def _task(form: Answerer, backend: str) -> Task:
    return Task(_with_file(form, form.file.with_options(backends=tuple(dict.fromkeys([backend, "CpuRef"])))))


def _error(found: Sequence[Array], expected: Sequence[Array]) -> float:
    return max(
        float(np.sqrt(np.mean((one - other) ** 2)) / other.std()) for one, other in zip(found, expected, strict=True)
    )


def _milliseconds(task: Callable[[Array], object], frames: list[Array], seconds: float) -> str:
    """The frames go forwards and then backwards, so that nothing jumps."""
    task(frames[0])
    times: list[float] = []
    for frame in itertools.cycle([*frames[1:], *frames[-2::-1]]):
        start = time.perf_counter()
        task(frame)
        times.append(time.perf_counter() - start)
        if sum(times) >= seconds:
            break
    return f"{1e3 * statistics.fmean(times):.1f}"
