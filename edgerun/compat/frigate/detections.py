"""From the tensor that Frigate sends to the model's input, and from its outputs to the table that Frigate expects."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgerun.errors import ConfigError, InputError
from edgerun.formats.metadata import Metadata
from edgerun.graph import Array, Shape
from edgerun.network.interface import OPEN, TensorSpec, fits_open_shape
from edgerun.tasks.processing import decoder_config
from edgerun.vision.decoders.base import DECODERS, ModelFacts
from edgerun.vision.decoders.detector import Candidates, Detector
from edgerun.vision.decoders.yolo_heads import V7_ANCHORS
from edgerun.vision.recognition import recognize
from edgerun.vision.warp.preprocess import InputConfig, input_levels, layout_of

TABLE_SHAPE = (20, 6)  # Rows of class, score, top, left, bottom and right, best first, as fractions of the input.
# These are those of Frigate's own detectors.
_THRESHOLD = 0.4
_IOU_THRESHOLD = 0.4
_DECODER_TYPES = {
    "ssd": "ssd",
    "yolox": "yolox",
    "yologeneric": "yolo",
    "yolonas": "yolo",
    "dfine": "detr",
    "rfdetr": "detr",
}
_DEFAULT_TYPE = "ssd"  # What Frigate sends if its config has no `model_type`.
_RANGES: dict[str | None, tuple[int, int]] = {"yolox": (0, 255)}  # Where all of a family's models take the same.
_TO_PLANES = (0, 3, 1, 2)
_FROM_PLANES = (0, 2, 3, 1)

Finder = Callable[[Sequence[Array]], Candidates | None]


def _axes_for(shape: Shape, spec: TensorSpec) -> tuple[int, ...] | None:
    """Return how to transpose a tensor of this shape for the input, or None if it cannot be that."""
    orders = (tuple(range(len(shape))), *([_TO_PLANES, _FROM_PLANES] if len(shape) == 4 else []))
    return next((axes for axes in orders if tuple(shape[axis] for axis in axes) == spec.shape), None)


def shapes_for(sent: Shape, open_shapes: Sequence[Shape]) -> tuple[Shape, ...] | None:
    """Return the shapes at which a model with open dimensions takes Frigate's pictures, or None if it cannot."""
    if len(sent) != 4:
        return None
    settled = [tuple(1 if length == OPEN else length for length in shape) for shape in open_shapes]
    for axes in (range(4), _TO_PLANES, _FROM_PLANES):
        shape = tuple(sent[axis] for axis in axes)
        for position, open_shape in enumerate(open_shapes):
            if fits_open_shape(shape, open_shape):
                return (*settled[:position], shape, *settled[position + 1 :])
    return None


class InputFitter:
    """Frigate sends bytes, or floats of 0 to 1 or of 0 to 255, in either order of axes, whatever the model takes.

    If the model's file tells what values it wants, it gets those, whichever `input_dtype` Frigate was given.
    """

    def __init__(self, spec: TensorSpec, metadata: Metadata, kind: str | None = None) -> None:
        """`kind` is the decoder that the model is known to need."""
        self._spec = spec
        self._levels: tuple[Array, Array] | None = None  # The gain and the bias from a pixel's 0 to 255.
        is_export = metadata.ultralytics is not None and (spec.dtype.kind == "f" or spec.scale)
        usual_range = _RANGES.get(kind) if spec.dtype.kind == "f" and not metadata.std else None
        with contextlib.suppress(ConfigError):
            self._levels = input_levels(InputConfig(range=(0, 1) if is_export else usual_range), spec, metadata)
        self._channel_shape = (-1, 1, 1) if layout_of(spec).planar else (-1,)

    def fit(self, tensor: Array, white: float) -> Array:
        """Return the model's input. `white` is the value that stands for white in the tensor."""
        spec = self._spec
        if (axes := _axes_for(tensor.shape, spec)) is None:
            advice = "correct the model's width and height in Frigate's config"
            raise InputError(f"Frigate sends {list(tensor.shape)}, but the model takes {list(spec.shape)}; {advice}")
        tensor = tensor.transpose(axes)
        if tensor.dtype == spec.dtype and (self._levels is None or spec.dtype.kind != "f"):
            return tensor
        if self._levels is not None and tensor.dtype != np.int8:
            gain, bias = (np.float32(level).reshape(self._channel_shape) for level in self._levels)
            return _stored(tensor * (gain * np.float32(255 / white)) + bias, spec)
        if tensor.dtype.kind == "f":
            return _stored(tensor / spec.scale + spec.zero_point if spec.scale else tensor, spec)
        advice = "set input_dtype in Frigate's config: float for 0 to 1, or float_denorm for 0 to 255"
        raise InputError(f"Frigate sends {tensor.dtype}, but the model takes {spec.dtype}; {advice}")


def _stored(values: Array, spec: TensorSpec) -> Array:
    if spec.dtype.kind != "f":
        limits = np.iinfo(spec.dtype)
        values = np.nan_to_num(values).round().clip(limits.min, limits.max)
    return values.astype(spec.dtype, copy=False)


def kind_of(model: ModelFacts) -> str | None:
    """Return the decoder that the model unmistakably needs, if there is one."""
    try:
        return recognize(model, {})
    except ConfigError:
        return None


def check_model_type(model_type: str, kind: str | None) -> None:
    """Refuse Frigate's default for a model of another family, whose outputs may have the shapes of an SSD's."""
    fitting = [name for name, decoder in _DECODER_TYPES.items() if decoder == kind]
    if model_type == _DEFAULT_TYPE and fitting and model_type not in fitting:
        raise ConfigError(f"the model is no SSD; set model_type in Frigate's config to one of: {_as_written(fitting)}")


def _as_written(model_types: Iterable[str]) -> str:
    return ", ".join(model_types).replace("yologeneric", "yolo-generic")


def require_decoder(model: ModelFacts) -> None:
    """Refuse a model that no `model_type` could read. Frigate says which it is only with each picture."""
    problems = []
    for model_type in _DECODER_TYPES:
        try:
            finder_for(model_type, model)
            return
        except ConfigError as error:
            problems.append(str(error))
    raise ConfigError(f"its outputs cannot be decoded: {'; '.join(problems)}")


def finder_for(model_type: str, model: ModelFacts) -> Finder:
    if model_type not in _DECODER_TYPES:
        choices = _as_written(_DECODER_TYPES)
        raise ConfigError(f"model_type {model_type!r:.40} is not supported; choose from {choices}")
    keys: dict[str, Any] = {"threshold": _THRESHOLD, "max_objects": TABLE_SHAPE[0]}
    if model_type == "yologeneric" and [len(spec.shape) for spec in model.outputs] == [4, 4, 4]:
        keys["anchors"] = V7_ANCHORS  # Frigate assumes them for any YOLO with three outputs.
    if model_type != "ssd":
        keys["iou_threshold"] = _IOU_THRESHOLD
    decoder = DECODERS.build(decoder_config(_DECODER_TYPES[model_type], keys), model)
    assert isinstance(decoder, Detector)
    return partial(_counting_from_one, decoder.candidates) if model_type == "rfdetr" else decoder.candidates


def as_table(found: Candidates | None, size: tuple[int, int]) -> Array:
    table = np.zeros(TABLE_SHAPE, np.float32)
    if found is not None:
        left, top, right, bottom = (found.boxes / (size * 2)).clip(0, 1).T
        rows = np.column_stack([found.classes, found.scores, top, left, bottom, right])
        rows = rows[np.isfinite(rows).all(axis=1)][: len(table)]
        table[: len(rows)] = rows
    return table


def _counting_from_one(finder: Finder, outputs: Sequence[Array]) -> Candidates | None:
    """RF-DETR's first class is 1, which Frigate's labels have as 0."""
    found = finder(outputs)
    if found is None:
        return None
    is_named = found.classes > 0
    return Candidates(found.boxes[is_named], found.scores[is_named], found.classes[is_named] - 1)
