"""A model that takes a window of samples, checked against its keys before anything is compiled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from edgerun.errors import ConfigError
from edgerun.graph import Array, Shape
from edgerun.network.content import with_shapes
from edgerun.network.interface import OPEN, TensorSpec
from edgerun.network.model_file import ModelFile, parse
from edgerun.options import Options, Positive, from_keywords
from edgerun.sound.given_sound import HIGHEST_RATE, LOWEST_RATE
from edgerun.sound.windows import Windows
from edgerun.tasks.processing import Description, Processing, build_processing, decoder_config
from edgerun.tasks.result import Result
from edgerun.vision.decoders.base import DECODERS, Decoder, ModelFacts, Window
from edgerun.vision.decoders.origins import Ancestry
from edgerun.vision.geometry.shapes import Affine
from edgerun.vision.recognition import AUTO
from edgerun.vision.records import Details, Record

Rate = Annotated[int, Meta(ge=LOWEST_RATE, le=HIGHEST_RATE)]
_SHORTEST_WINDOW = 128  # Samples.
_BEFORE_A_ROW = ((), (1,), (OPEN,), (1, 1), (OPEN, 1))  # An input may have an axis for its batch, and for its channel.
# Silero's voice detector takes 32 ms at a time, after the last 4 ms that it has had. It is also told the rate, as `sr`.
_SILERO_HOP = 0.032
_SILERO_WINDOW = 0.036
_SILERO_RATE_INPUT = "sr"


class SoundConfig(Options, frozen=True, kw_only=True):
    """The keys of the `input` of a model that takes sound."""

    rate: Rate = 16_000
    hop: Positive | None = None


@dataclass(frozen=True)
class SoundProcessing:
    """All of a task for sound but the compiled network."""

    name: str
    network: ModelFile
    config: SoundConfig
    decoder: Decoder
    hop: int  # Samples.
    fed_back: dict[int, int]  # For each input that is a state, the output that gives its next value.


class Hearing:
    """One stream's windows on their way through a model, with any state that the model takes as an input."""

    def __init__(self, processing: SoundProcessing) -> None:
        self._processing = processing
        self._spec, *others = processing.network.interface.inputs
        self.windows = Windows(math.prod(self._spec.shape), processing.hop)
        self._others = [np.full(one.shape, processing.config.rate * _is_rate(one), one.dtype) for one in others]

    def inputs(self, window: Array) -> list[Array]:
        spec = self._spec
        window = np.nan_to_num(window, posinf=0, neginf=0)  # One such sample would spoil a state for good.
        if spec.dtype.kind != "f":
            limits = np.iinfo(spec.dtype)
            window = (window / (spec.scale or 2**-15) + spec.zero_point).round().clip(limits.min, limits.max)
        return [window.astype(spec.dtype, copy=False).reshape(spec.shape), *self._others]

    def classes(self, outputs: Sequence[Array]) -> list[Record]:
        """Take the outputs for the latest window, and return the classes that were heard in it."""
        for position, output in self._processing.fed_back.items():
            self._others[position - 1] = outputs[output]
        result = self._processing.decoder.decode(outputs, Window(Affine.scaling(1, 1), 0, 0, Details()))
        return result["classes"] if result else []

    def all_windows(self, samples: Array) -> list[Array]:
        return [*self.windows.add(samples), *self.windows.finish()]

    def result(self, heard: Sequence[Record]) -> Result:
        """Return the result of a whole sound, given the classes of all its windows."""
        return Result(None, self._processing.name, {"classes": best_of_each(heard)}, Details())


def best_of_each(heard: Sequence[Record]) -> list[Record]:
    """Return each class once, with its best score, and the best first."""
    best: dict[str, Record] = {}
    for one in sorted(heard, key=lambda one: -one["score"]):
        best.setdefault(one["label"], one)
    return list(best.values())


def build_any_processing(description: Description) -> Processing | SoundProcessing:
    return _build(description) if takes_sound(description.file) else build_processing(description)


def takes_sound(file: ModelFile) -> bool:
    """Whether its first input is one row of samples."""
    if not file.interface.inputs:
        return False
    spec = file.interface.inputs[0]
    is_row = bool(spec.shape) and spec.shape[:-1] in _BEFORE_A_ROW
    is_samples = spec.dtype.kind == "f" or spec.dtype.itemsize <= 2  # Wider integers are a text's tokens.
    return is_row and is_samples and (spec.shape[-1] == OPEN or spec.shape[-1] >= _SHORTEST_WINDOW)


def _build(description: Description) -> SoundProcessing:
    name, file, input_keys, output_keys, blame = description
    is_silero = any(map(_is_rate, file.interface.inputs))
    with blame("input"):
        config = from_keywords(SoundConfig, input_keys)
        if file.is_incremental:
            raise ConfigError("the model takes sound, and `incremental` is for pictures")
        if file.is_open:
            file = parse(with_shapes(file, sound_shapes(file, config)))
        fed_back = _states(file)
        length = math.prod(file.interface.inputs[0].shape)
        usual_hop = length if fed_back or file.graph.state else length // 2  # A state must hear each sample once.
        seconds = config.hop or (_SILERO_HOP if is_silero else None)
        hop = usual_hop if seconds is None else round(seconds * config.rate)
        if not length / 100 <= hop <= length:
            raise ConfigError(f"hop: give from {length / 100 / config.rate:.3g} to {length / config.rate:.3g} seconds")
    with blame("output"):
        keys = dict(output_keys)
        if keys.pop("type", AUTO) not in (AUTO, "classify"):
            raise ConfigError("the model takes sound, and not one picture, so its type must be classify")
        outputs = file.interface.outputs
        keys.setdefault("outputs", {"scores": min({*range(len(outputs))} - {*fed_back.values()}, default=0)})
        ancestry = [Ancestry(file.original, x) for x in file.original.outputs[: len(outputs)]]
        labels = b"Speech" if is_silero else file.metadata.labels
        facts = ModelFacts(name, (0, 0), outputs, [one.origins() for one in ancestry], labels, ancestry=ancestry)
        return SoundProcessing(
            name, file, config, DECODERS.build(decoder_config("classify", keys), facts), hop, fed_back
        )


def sound_shapes(file: ModelFile, config: SoundConfig) -> list[Shape]:
    """Return the shapes for a model with open dimensions: its window's length, and 1 for every other."""
    open_shapes: Sequence[Shape] = file.open_shapes or ()
    length = round(config.rate * (_SILERO_WINDOW if any(map(_is_rate, file.interface.inputs)) else 1))
    window, *others = (tuple(1 if side == OPEN else side for side in shape) for shape in open_shapes)
    return [(*window[:-1], length) if open_shapes[0][-1] == OPEN else window, *others]


def _is_rate(spec: TensorSpec) -> bool:
    return spec.name == _SILERO_RATE_INPUT and spec.dtype.kind == "i"


def _states(file: ModelFile) -> dict[int, int]:
    """Pair each further input with the first free output of its shape and type."""
    fed_back: dict[int, int] = {}
    for position, spec in enumerate(file.interface.inputs):
        if position and not _is_rate(spec):
            outputs = enumerate(file.interface.outputs)
            alike = [i for i, one in outputs if (one.shape, one.dtype) == (spec.shape, spec.dtype)]
            if not (free := [i for i in alike if i not in fed_back.values()]):
                raise ConfigError(f"the input {spec.name!r} is no state, since no output has its shape and type")
            fed_back[position] = free[0]
    return fed_back
