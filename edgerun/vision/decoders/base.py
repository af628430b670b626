"""What a decoder is, and the parts that most need."""

import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from edgerun.errors import ConfigError, suggest
from edgerun.formats.metadata import Ultralytics
from edgerun.graph import Array, Graph, Node, Shape
from edgerun.network.interface import TensorSpec
from edgerun.notices import Notices
from edgerun.ops import Operator
from edgerun.options import NAMES, FilePath, Options
from edgerun.registry import Registry
from edgerun.vision.decoders.coco import coco_labels
from edgerun.vision.decoders.imagenet import imagenet_labels
from edgerun.vision.decoders.labels import is_built_in, parse_labels, read_labels
from edgerun.vision.decoders.origins import Ancestry, Origin
from edgerun.vision.geometry.shapes import Affine
from edgerun.vision.records import Details, Record

Activation = Literal["none", "sigmoid", "softmax"]
Classes = Annotated[tuple[Annotated[int, Meta(ge=0, le=10**9)] | str, ...], Meta(min_length=1)]

# How far past 0 or 1 rounding may carry a probability. A quantised one shares its scale with the boxes beside it.
_SCORE_SLACK = 0.05
_LARGEST_EXPONENT = 80  # Beyond about 88, float32's exponential overflows.


class DecoderConfig(Options, frozen=True, kw_only=True, tag_field="type"):
    """The keys that every decoder has."""

    outputs: dict[str, Annotated[int, Meta(ge=0)]] = {}


class LabelledConfig(DecoderConfig, frozen=True, kw_only=True):
    """The keys of a decoder that names classes."""

    labels: Annotated[FilePath, Meta(extra={NAMES: ("coco", "imagenet")})] | None = None
    classes: Classes | None = None


@dataclass(frozen=True)
class ModelFacts:
    """What a decoder may know of its model."""

    name: str
    size: tuple[int, int]  # The input's width and height.
    outputs: Sequence[TensorSpec]
    origins: Sequence[Array]  # For each output, an `Origin` for each of its elements.
    packed_labels: bytes | None = None
    ultralytics: Ultralytics | None = None
    ancestry: Sequence[Ancestry] = ()  # For each output, if the graph is at hand.
    exported_size: tuple[int, int] | None = None  # The size that is built into the file, if `input_shapes` differs.
    graph: Graph[Operator] | None = None
    characters: bytes | None = None  # As in `Metadata`.

    def nodes_named(self, *names: str) -> list[Node[Operator]]:
        """Return the operators of these types. They tell apart families whose outputs look alike."""
        return [node for node in self.graph.nodes if node.op.name in names] if self.graph else []

    @property
    def unit_size(self) -> tuple[int, int]:
        """The width and the height that a fraction in the model's outputs is a fraction of."""
        return self.exported_size or self.size


class Window(NamedTuple):
    """The part of a picture that the model was shown, and where a decoder puts what is not JSON."""

    to_picture: Affine  # From the pixels of the model's input.
    picture_width: int
    picture_height: int
    details: Details
    covered: tuple[int, int] | None = None  # The input's columns and rows that show it, if the rest is padding.


@dataclass(frozen=True)
class Output:
    """One of the model's outputs."""

    index: int
    spec: TensorSpec
    origins: Array
    ancestry: Ancestry | None

    def is_all(self, *origins: Origin) -> bool:
        return bool(np.isin(self.origins, origins).all())

    def real(self, outputs: Sequence[Array]) -> Array:
        """Pick this output from a request's results, as real values."""
        return self.dequantize(outputs[self.index])

    def dequantize(self, stored: Array) -> Array:
        if self.spec.scale:
            return (stored.astype(np.float32) - self.spec.zero_point) * self.spec.scale
        return stored.astype(np.float32) if stored.dtype == np.float16 else stored


class ScoresLost(ConfigError):
    """The model is of a decoder's kind, but its quantisation has left nothing to decode."""


class Decoder:
    """Turns a model's outputs into what a record says.

    The constructor raises `ConfigError` unless it fits the model.
    """

    finds_objects = False  # Whether its result may be a record's `objects`.
    usual_input: Mapping[str, object] = {}  # The `input` keys that such models are trained with.
    repeats_edge = False  # Whether a letterbox's bars continue the picture's edge, as they do around any crop.
    long_sides: Sequence[int] = (320, 640)  # Pixels: the sizes at which to run a model that takes any.

    def __init__(self, config: DecoderConfig, model: ModelFacts, roles: Sequence[str]) -> None:
        """`roles` are the names that the `outputs` key may give to the model's outputs."""
        self.config = config
        self.model = model
        self.kind = str(config.__struct_config__.tag)
        ancestry: Sequence[Ancestry | None] = model.ancestry or [None] * len(model.outputs)
        self.outputs = [Output(i, spec, model.origins[i], ancestry[i]) for i, spec in enumerate(model.outputs)]
        self.labels: Mapping[int, str] = {}
        self.class_count: int | None = None
        self.wanted: Array | None = None  # The class numbers that `classes` keeps.
        self._named = config.outputs
        self._taken = set(config.outputs.values())
        self._notices = Notices()
        for role, index in config.outputs.items():
            if role not in roles:
                raise ConfigError(f"outputs: unknown role {role!r}. {suggest(role, roles)}")
            if index >= len(model.outputs):
                raise ConfigError(f"outputs: {role} is {index}, but the model has only {len(model.outputs)} outputs")
        if len(self._taken) < len(config.outputs):
            raise ConfigError("outputs: each role needs an output of its own")

    def decode(self, outputs: Sequence[Array], window: Window) -> Record | None:
        """Return the entry for a record's `results`, or None if what was found is below the threshold."""
        raise NotImplementedError

    def decode_crop(self, outputs: Sequence[Array], window: Window) -> Record | None:
        """Do as `decode` does, for a window that is the crop of an object."""
        return self.decode(outputs, window)

    def specialize(self, graph: Graph[Operator]) -> Graph[Operator]:
        """Return the model's graph, or one that leaves out work whose results this decoder would ignore."""
        return graph

    def is_unmistakable(self, has_labels: bool) -> bool:
        """Whether the model, which fits this decoder, can be no other kind. `output: auto` chooses by this."""
        return False

    def is_plausible(self) -> bool:
        """Whether to suggest this decoder for the model, which fits it."""
        return True

    def found(self, result: Record) -> bool:
        """Whether a result counts as a find, for a later step's `when`."""
        return all(result.values())

    def find(
        self, role: str, expected: str, fits: Callable[[Shape], object], origin: Origin | None = None
    ) -> Output | None:
        """Return the output that the user named for `role`, or else an unclaimed one that fits.

        Of several that fit, it is the first that has this `origin`, and failing that the first.
        """
        if role in self._named:
            named = self.outputs[self._named[role]]
            if not fits(named.spec.shape):
                shape = list(named.spec.shape)
                raise ConfigError(f"outputs: {role} needs the shape {expected}, but {named.index} is {shape}")
            return named
        fitting = [one for one in self.outputs if one.index not in self._taken and fits(one.spec.shape)]
        if not fitting:
            return None
        chosen = next((one for one in fitting if origin is not None and one.is_all(origin)), fitting[0])
        self._taken.add(chosen.index)
        return chosen

    def require(
        self, role: str, expected: str, fits: Callable[[Shape], object], origin: Origin | None = None
    ) -> Output:
        if (found := self.find(role, expected, fits, origin)) is None:
            raise self.misfit(f"{role} of shape {expected}")
        return found

    def misfit(self, needed: str) -> ConfigError:
        shapes = ", ".join(str(list(spec.shape)) for spec in self.model.outputs)
        return ConfigError(f"{self.kind} needs {needed}, but the model's outputs are {shapes}")

    def misread(self, problem: str) -> ConfigError:
        """Return the error for values that show that the model is not of the kind that this decoder reads."""
        advice = "check the output's `type`, and say which output has which role with `outputs`"
        return ConfigError(f"read as {self.kind}, {self.model.name} gives {problem}; {advice}")

    def require_probabilities(self, scores: Array) -> None:
        if (stray := _stray_score(scores)) is not None:
            raise self.misread(f"a score of {stray:.3g}, and a score is from 0 to 1")

    def choose_activation(self, output: Output, given: Activation | None, for_logits: Activation) -> Activation:
        """Return the user's `activation`, or else `for_logits` if the graph shows that the output holds logits."""
        if given is None:
            return for_logits if output.is_all(Origin.LAYER, Origin.LOGIT) else "none"
        if given != "none" and output.is_all(Origin.PROBABILITY):
            self._notices.warn(
                f"{self.model.name} gives probabilities, which `activation: {given}` distorts; remove that key"
            )
        return given

    def check_scores(self, scores: Array, given: Activation | None) -> None:
        """Refuse scores that are no probabilities, unless the user has said what to do with them."""
        if given is None and (stray := _stray_score(scores)) is not None:
            raise ConfigError(
                f"{self.model.name} gives a score of {stray:.3g}, and its graph does not show whether that is a logit; "
                "set the output's `activation` to sigmoid or softmax, or to none for the values as they are"
            )

    def load_labels(
        self, config: LabelledConfig, count: int | None, default: Sequence[str] = (), may_have_spare: bool = False
    ) -> None:
        """Set `labels` and `wanted`. `count` is the number of classes, if the shapes tell it.

        With `may_have_spare`, the last of them need have no label.
        """
        self.class_count = count
        if config.labels is not None and is_built_in(config.labels, "coco"):
            self.labels = coco_labels(count)
        elif config.labels is not None and is_built_in(config.labels, "imagenet"):
            self.labels = imagenet_labels(count)
        elif config.labels is not None:
            self.labels = read_labels(config.labels)
        elif self.model.ultralytics is not None and not default:
            self.labels = self.model.ultralytics.names
        elif default or self.model.packed_labels is None:
            self.labels = dict(enumerate(default))
        else:
            self.labels = parse_labels(self.model.packed_labels, "the labels packed in the model")
        if not self.labels and self.may_be_coco(count):
            self.labels = coco_labels(count)
        listed = max(self.labels, default=-1) + 1
        has_gaps = len(self.labels) < listed
        # A list without gaps that is one short, or one long, would shift every name.
        if count is not None and self.labels and (listed > count or (listed + may_have_spare < count and not has_gaps)):
            origin = config.labels or "the list packed in the model"
            raise ConfigError(f"labels: {origin} goes from class 0 to {listed - 1}, but the model has {count} classes")
        if config.classes is not None:
            self.wanted = np.array(self.class_numbers(config.classes), int)

    def may_be_coco(self, count: int | None) -> bool:
        """Whether a model with no labels gets COCO's names. `count` is as for `load_labels`."""
        return False

    def class_numbers(self, classes: Classes) -> list[int]:
        """Look up a list of labels and class numbers. An accent matches whether or not it is a character of its own."""
        numbers = []
        for wanted in classes:
            if isinstance(wanted, int):
                if self.class_count is not None and wanted >= self.class_count:
                    raise ConfigError(f"classes: there is no class {wanted}; the model has 0 to {self.class_count - 1}")
                numbers.append(wanted)
            elif named := [number for number, label in self.labels.items() if _composed(label) == _composed(wanted)]:
                numbers += named
            else:
                raise ConfigError(f"classes: unknown label {wanted!r}. {suggest(wanted, self.labels.values())}")
        return numbers

    def label(self, number: int) -> str:
        return self.labels.get(number, str(number))


DECODERS: Registry[Decoder] = Registry(__package__)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _stray_score(scores: Array) -> float | None:
    """Return a score that cannot be a probability, if there is one."""
    extremes = float(scores.max(initial=0)), float(scores.min(initial=0))
    return next((score for score in extremes if not -_SCORE_SLACK <= score <= 1 + _SCORE_SLACK), None)


def activate(values: Array, activation: Activation) -> Array:
    """Apply the activation. Softmax runs along the last axis."""
    if activation == "sigmoid":
        return 1 / (1 + np.exp(np.minimum(-values, _LARGEST_EXPONENT)))
    if activation == "softmax":
        powers = np.exp(values - values.max(axis=-1, keepdims=True))
        return powers / powers.sum(axis=-1, keepdims=True)
    return values


def is_scalar(shape: Shape) -> bool:
    return math.prod(shape) == 1


def rounded(scores: Array) -> list[float]:
    return scores.astype(np.float64).round(3).tolist()
