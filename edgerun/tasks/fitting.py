"""Telling when a detector spends its work on a letterbox's bars, and which `input_shapes` would spare that."""

from dataclasses import replace
from typing import NamedTuple

from edgerun.errors import EdgerunError
from edgerun.integers import round_up
from edgerun.network.content import with_shapes
from edgerun.network.model_file import parse
from edgerun.tasks.processing import Processing, model_facts
from edgerun.vision.decoders.base import DECODERS
from edgerun.vision.decoders.detector import Detector

_COARSEST_STRIDES = (32, 64)  # Pixels. Each side of a detector's input must be a multiple of its own.
_LEAST_SAVING = 0.15  # Of the work. Less is not worth a message.


class Fit(NamedTuple):
    """An input shape that shows the model the same pixels with narrower bars."""

    shape: list[int]
    saving: float  # The share of the work that it spares.


def better_fit(processing: Processing, width: int, height: int) -> Fit | None:
    """Return a fit for pictures of these proportions, if there is one that pays and that the model takes."""
    preprocessor = processing.preprocessor
    [spec] = processing.model.interface.inputs
    if (
        preprocessor.config.resize != "letterbox"
        or not isinstance(processing.decoder, Detector)
        or len(spec.shape) != 4
    ):
        return None
    old_width, old_height = preprocessor.size
    scale = min(old_width / width, old_height / height)
    for stride in _COARSEST_STRIDES:
        sides = [
            min(round_up(round(side * scale), stride), old) for side, old in ((height, old_height), (width, old_width))
        ]
        saving = 1 - sides[0] * sides[1] / (old_width * old_height)
        shape = [1, spec.shape[1], *sides] if spec.shape[2:] == (old_height, old_width) else [1, *sides, spec.shape[3]]
        if saving >= _LEAST_SAVING and _takes(processing, shape):
            return Fit(shape, saving)
    return None


def _takes(processing: Processing, shape: list[int]) -> bool:
    file = processing.model
    try:
        refitted = parse(replace(with_shapes(file, [tuple(shape)]), integer_layers=()))
        DECODERS.build(processing.decoder.config, model_facts(refitted, processing.name))
    except EdgerunError:
        return False
    return True
