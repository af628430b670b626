"""What a decoder is, and the parts that most need."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from edgerun.errors import ConfigError, suggest
from edgerun.graph import Array, Shape
from edgerun.network.interface import TensorSpec
from edgerun.options import Count, FilePath, Fraction, Options
from edgerun.pipeline.frame import Detection, Item, Record
from edgerun.pipeline.geometry import Affine
from edgerun.pipeline.labels import parse_labels, read_labels
from edgerun.pipeline.registry import Registry

Activation = Literal["none", "sigmoid", "softmax"]
Classes = Annotated[tuple[Annotated[int, Meta(ge=0, le=10**9)] | str, ...], Meta(min_length=1)]


class DecoderConfig(Options, frozen=True, kw_only=True, tag_field="type"):
    outputs: dict[str, Annotated[int, Meta(ge=0)]] = {}


class LabelledConfig(DecoderConfig, frozen=True, kw_only=True):
    labels: FilePath | None = None
    classes: Classes | None = None


class DetectorConfig(LabelledConfig, frozen=True, kw_only=True):
    threshold: Fraction = 0.5
    max_objects: Count = 100


@dataclass(frozen=True)
class ModelShape:
    """What a decoder may know of its model."""

    name: str
    size: tuple[int, int]  # Of the input: width and height.
    outputs: Sequence[TensorSpec]
    packed_labels: bytes | None = None


@dataclass(frozen=True)
class Output:
    """One of the model's outputs."""

    index: int
    spec: TensorSpec

    def real(self, outputs: Sequence[Array]) -> Array:
        return self.dequantize(outputs[self.index])

    def dequantize(self, stored: Array) -> Array:
        return (stored.astype(np.float32) - self.spec.zero_point) * self.spec.scale if self.spec.scale else stored


class Decoder:
    """Checks at construction that it fits the model, raising `ConfigError` if not."""

    def __init__(self, config: DecoderConfig, model: ModelShape, roles: Sequence[str]) -> None:
        self.model, self._config, self._taken = model, config, set(config.outputs.values())
        self.labels: Mapping[int, str] = {}
        self.class_count: int | None = None
        self.wanted: Array | None = None  # Class numbers.
        for role, index in config.outputs.items():
            if role not in roles:
                raise ConfigError(f"outputs: unknown role {role!r}. {suggest(role, roles)}")
            if index >= len(model.outputs):
                raise ConfigError(f"outputs: {role} is {index}, but the model has only {len(model.outputs)} outputs")
        if len(self._taken) < len(config.outputs):
            raise ConfigError("outputs: each role needs an output of its own")

    def decode(self, outputs: Sequence[Array], to_frame: Affine, item: Item) -> Record | None:
        """The step's entry in `results`; None if it is below the threshold."""
        raise NotImplementedError

    def found(self, result: Record) -> bool:
        """Whether a result counts for a later step's `when`."""
        return all(result.values())

    def find(self, role: str, expected: str, fits: Callable[[Shape], object]) -> Output | None:
        """The output that the user named for `role`, or else the first unclaimed one that fits."""
        if (named := self._config.outputs.get(role)) is not None:
            spec = self.model.outputs[named]
            if not fits(spec.shape):
                raise ConfigError(f"outputs: {role} needs the shape {expected}, but {named} is {list(spec.shape)}")
            return Output(named, spec)
        for index, spec in enumerate(self.model.outputs):
            if index not in self._taken and fits(spec.shape):
                self._taken.add(index)
                return Output(index, spec)
        return None

    def require(self, role: str, expected: str, fits: Callable[[Shape], object]) -> Output:
        if (found := self.find(role, expected, fits)) is None:
            raise self.misfit(f"{role} of shape {expected}")
        return found

    def misfit(self, needed: str) -> ConfigError:
        shapes = ", ".join(str(list(spec.shape)) for spec in self.model.outputs)
        return ConfigError(f"{self._config.__struct_config__.tag} needs {needed}, but the model's outputs are {shapes}")

    def load_labels(self, config: LabelledConfig, count: int | None, default: Sequence[str] = ()) -> None:
        """`count` is the number of classes, if the shapes tell."""
        self.class_count = count
        if config.labels is not None:
            self.labels = read_labels(config.labels)
        elif default or self.model.packed_labels is None:
            self.labels = dict(enumerate(default))
        else:
            self.labels = parse_labels(self.model.packed_labels, "the labels packed in the model")
        listed = max(self.labels, default=-1) + 1
        # A list without gaps that is one short, or one long, would shift every name.
        if count is not None and self.labels and (listed > count or len(self.labels) == listed < count):
            origin = config.labels or "the list packed in the model"
            raise ConfigError(f"labels: {origin} goes from class 0 to {listed - 1}, but the model has {count} classes")
        if config.classes is not None:
            self.wanted = np.array(self.class_numbers(config.classes), int)

    def class_numbers(self, classes: Classes) -> list[int]:
        for wanted in classes:
            if isinstance(wanted, str) and wanted not in self.labels.values():
                raise ConfigError(f"classes: unknown label {wanted!r}. {suggest(wanted, self.labels.values())}")
            if isinstance(wanted, int) and self.class_count is not None and wanted >= self.class_count:
                raise ConfigError(f"classes: there is no class {wanted}; the model has 0 to {self.class_count - 1}")
        return [i for i, label in self.labels.items() if label in classes] + [i for i in classes if isinstance(i, int)]

    def label(self, number: int) -> str:
        return self.labels.get(number, str(number))


@dataclass(frozen=True)
class Candidates:
    """Detections in the input's pixels, best first."""

    boxes: Array  # [n, 4] of left, top, right, bottom.
    scores: Array
    classes: Array
    keypoints: Array | None = None  # [n, points, 2]
    keypoint_scores: Array | None = None


class Detector(Decoder):
    """A decoder whose findings are the record's `objects`."""

    keypoint_count = 0

    def __init__(self, config: DetectorConfig, model: ModelShape, roles: Sequence[str]) -> None:
        super().__init__(config, model, roles)
        self.threshold, self.max_objects = config.threshold, config.max_objects

    def candidates(self, outputs: Sequence[Array]) -> Candidates | None:
        raise NotImplementedError

    def keeps(self, scores: Array, classes: Array) -> Array:
        """The indices that pass the threshold and the class filter, best first."""
        passing = scores >= self.threshold
        (kept,) = (passing if self.wanted is None else passing & np.isin(classes, self.wanted)).nonzero()
        return kept[(-scores[kept]).argsort(kind="stable")]

    def detect(self, outputs: Sequence[Array], to_frame: Affine, item: Item) -> list[Detection]:
        if (found := self.candidates(outputs)) is None:
            return []
        width, height = float(item.frame.width), float(item.frame.height)
        objects: list[Detection] = []
        for i, seen in enumerate(found.boxes.tolist()):
            left, top, right, bottom = box = to_frame.box(*seen)
            if len(objects) == self.max_objects:
                break
            if not (math.isfinite(sum(seen)) and left < width and top < height and right > 0 and bottom > 0):
                continue  # One that lies wholly in a letterbox's bars is no object.
            clipped = [round(x, 1) for x in (max(left, 0.0), max(top, 0.0), min(right, width), min(bottom, height))]
            label, score = self.label(int(found.classes.item(i))), round(found.scores.item(i), 3)
            one = Detection(model=self.model.name, label=label, score=score, box=clipped)
            one.unclipped, one.clipped = box, clipped.copy()
            if found.keypoints is not None:
                one["keypoints"] = [[round(x, 1) for x in to_frame.point(*xy)] for xy in found.keypoints[i].tolist()]
            if found.keypoint_scores is not None:
                one["keypoint_scores"] = rounded(found.keypoint_scores[i])
            objects.append(one)
        return objects

    def decode(self, outputs: Sequence[Array], to_frame: Affine, item: Item) -> Record | None:
        return {"objects": self.detect(outputs, to_frame, item)}


DECODERS: Registry[Decoder] = Registry(__package__)


def activate(values: Array, activation: Activation) -> Array:
    """Softmax runs along the last axis."""
    if activation == "sigmoid":
        return 1 / (1 + np.exp(np.minimum(-values, 80)))
    if activation == "softmax":
        powers = np.exp(values - values.max(axis=-1, keepdims=True))
        return powers / powers.sum(axis=-1, keepdims=True)
    return values


def is_scalar(shape: Shape) -> bool:
    return math.prod(shape) == 1


def rounded(scores: Array) -> list[float]:
    return scores.astype(np.float64).round(3).tolist()


def corners(boxes: Array) -> Array:
    """From [n, 4] of centre and size."""
    half = np.abs(boxes[:, 2:4]) / 2
    return np.concatenate([boxes[:, :2] - half, boxes[:, :2] + half], axis=1)
