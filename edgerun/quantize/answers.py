"""Running a model on a sample, in the form in which two models' answers are compared."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from edgerun.errors import ConfigError
from edgerun.graph import Array
from edgerun.model import Model, plan_without_engine
from edgerun.network.camera_state import CameraState
from edgerun.network.model_file import ModelFile, open_model
from edgerun.options import ModelOptions, from_keywords
from edgerun.quantize.samples import Sample, holds_arrays
from edgerun.tasks.processing import Processing, assemble_processing, open_processing
from edgerun.vision.decoders.base import DECODERS
from edgerun.vision.decoders.detector import DetectorConfig
from edgerun.vision.records import Details, Record

# A score near the threshold may fall on either side of it by chance. So an object counts only if it scores this much
# over the threshold in one model, and the other model has it too if it scores up to this much under.
SCORE_MARGIN = 0.1
_DECODED_KEYS = {"objects", "classes", "keypoints"}
_LEAST_THRESHOLD = 0.02  # Below this, a detector reports noise by the thousand.


@dataclass(frozen=True)
class Answer:
    """What a model made of a sample."""

    outputs: Sequence[Array]  # Real values. They are left out if the result says what they mean.
    result: Record  # The decoder's. It is empty if there is no decoder.
    details: Details
    seconds: float  # From the sample to the result.


class Answerer:
    """A model, with its task if it is given pictures."""

    def __init__(self, file: ModelFile, processing: Processing | None) -> None:
        self.clear_score = 0.0  # From which a detector's object counts.
        self._as_given = processing
        if processing is not None:
            decoder = processing.decoder
            if isinstance(config := decoder.config, DetectorConfig):
                self.clear_score = min(config.threshold + SCORE_MARGIN, (1 + config.threshold) / 2)
                lowered = max(config.threshold - SCORE_MARGIN, min(config.threshold, _LEAST_THRESHOLD))
                decoder = DECODERS.build(msgspec.structs.replace(config, threshold=lowered), decoder.model)
            processing = assemble_processing(processing.name, file, processing.preprocessor.config, decoder)
        self.processing = processing
        self.file = file if processing is None else processing.model
        self._network = file if processing is None else processing.network

    def with_file(self, file: ModelFile) -> "Answerer":
        """Return the same task around another form of the model, which has the same inputs and outputs."""
        return Answerer(file, self._as_given)

    def inputs_of(self, sample: Sample) -> tuple[Array, ...]:
        if isinstance(sample.data, tuple):
            return sample.data
        assert self.processing is not None
        [spec] = self._network.interface.inputs
        array = np.empty(spec.shape, spec.dtype)
        self.processing.preprocessor.fill(array, sample.data, self.processing.preprocessor.whole(sample.data))
        return (array,)

    def compile(self, camera: CameraState | None = None) -> Callable[[Sample], Answer]:
        """Return a function that runs the model, which starts from its initial state. `camera` is as for `Model`."""
        model = Model(self.file.name, self._network.interface, plan_without_engine(self._network), camera)
        return lambda sample: self.answer(sample, model.run)

    def answer(self, sample: Sample, run: Callable[[tuple[Array, ...]], Sequence[Array]]) -> Answer:
        start = time.perf_counter()
        outputs = run(self.inputs_of(sample))
        details = Details()
        result = None
        if self.processing is not None and not isinstance(sample.data, tuple):
            window = self.processing.whole(sample.data, details)
            result = self.processing.decoder.decode(outputs, window)
        seconds = time.perf_counter() - start
        specs = self.file.interface.outputs
        real = []
        if not _DECODED_KEYS.intersection(result or ()):
            for stored, spec in zip(outputs, specs, strict=True):
                real.append((stored.astype(np.float32) - spec.zero_point) * (spec.scale or 1))
        return Answer(real, result or {}, details, seconds)


def open_answerer(model: str, keywords: Mapping[str, Any], sources: Sequence[str]) -> Answerer:
    """Open a model by the keywords of `load_task`. It needs no task if the sources are arrays."""
    array_sources = [source for source in sources if holds_arrays(source)]
    if not array_sources:
        processing = open_processing(model, keywords)
        return Answerer(processing.model, processing)
    if len(array_sources) < len(sources):
        raise ConfigError(f"give either pictures and videos, or arrays such as {array_sources[0]}, but not both")
    options = dict(keywords)
    if any([options.pop("input"), options.pop("output")]):
        raise ConfigError("--input and --output are for pictures; arrays go to the model as they are")
    return Answerer(open_model(model, from_keywords(ModelOptions, options), options), None)
