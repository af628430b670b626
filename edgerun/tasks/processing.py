"""A model's pre- and post-processing, checked against the model before anything is compiled."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from edgerun.codegen.targets import choose_target
from edgerun.errors import ConfigError, suggest
from edgerun.graph import Shape
from edgerun.network.catalogue import entry_for
from edgerun.network.content import ModelLike, with_shapes
from edgerun.network.interface import Interface, TensorSpec
from edgerun.network.model_file import ModelFile, open_model, parse
from edgerun.options import ModelOptions, TaskOptions, from_keywords
from edgerun.passes.integer_layers import with_rounded_input
from edgerun.tasks.size_inputs import with_size_given
from edgerun.tasks.sizes import Sizes
from edgerun.vision.decoders.base import DECODERS, Decoder, DecoderConfig, ModelFacts, Window
from edgerun.vision.decoders.origins import Ancestry
from edgerun.vision.geometry.shapes import Rectangle
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.recognition import AUTO, auto_config, recognize, usual_input
from edgerun.vision.records import Details
from edgerun.vision.warp.preprocess import InputConfig, Preprocessor, layout_of

if TYPE_CHECKING:
    AnyDecoder = DecoderConfig
else:
    AnyDecoder = DECODERS.union() | auto_config()

_COMPILING_BACKENDS = {"CpuAcc", "CpuRef", "GpuAcc"}
_INCREMENTAL_BACKENDS = ("CpuAcc", "CpuRef")  # Where the user lists none.
# Takes "input" or "output", and gives a block whose errors are blamed on that key.
Blame = Callable[[str], AbstractContextManager[None]]


@dataclass(frozen=True)
class Processing:
    """All of a task but the compiled network: how a picture becomes the input, and how the outputs are read."""

    name: str
    model: ModelFile  # As it was opened.
    network: ModelFile  # What the task runs: the same, but for work that the warp does or the decoder ignores.
    preprocessor: Preprocessor
    decoder: Decoder
    sizes: Sizes | None = None  # If the model takes pictures of any size.
    _others: dict[tuple[Shape, ...], "Processing"] = field(default_factory=dict)

    def shapes_for(self, width: float, height: float) -> tuple[Shape, ...] | None:
        """Return the inputs' shapes for a picture of this size, or None if they are the present ones."""
        if self.sizes is None:
            return None
        shapes = self.sizes.fitting(width, height, self.decoder.long_sides)
        return None if shapes == self.model.options.input_shapes else shapes

    def at_shapes(self, shapes: tuple[Shape, ...]) -> "Processing":
        """Return the same task for other shapes. The first call for each parses the model, which takes a while."""
        if shapes not in self._others:
            file = with_size_given(parse(with_shapes(self.model, shapes)))
            file = replace(file, is_incremental=self.model.is_incremental)
            decoder = DECODERS.build(self.decoder.config, model_facts(file, self.name))
            self._others[shapes] = assemble_processing(self.name, file, self.preprocessor.config, decoder)
        return self._others[shapes]

    def whole(self, picture: Picture, details: Details) -> Window:
        """Return the window that shows the model the whole picture."""
        return self.window(picture, Rectangle.of_box(0, 0, picture.width, picture.height), details)

    def window(self, picture: Picture, part: Rectangle, details: Details) -> Window:
        """Return the window that shows the model a part of the picture."""
        covered = self.preprocessor.covered(part.extent)
        return Window(self.preprocessor.fit(*part), picture.width, picture.height, details, covered)


class Description(NamedTuple):
    """A model, and what the user has said of it."""

    name: str
    file: ModelFile
    input_keys: Mapping[str, Any]
    output_keys: Mapping[str, Any]
    blame: Blame


def open_processing(model: ModelLike, keywords: Mapping[str, Any], name: str | None = None) -> Processing:
    """Open a model that takes pictures. The arguments are those of `describe`."""
    return build_processing(describe(model, keywords, name))


def describe(model: ModelLike, keywords: Mapping[str, Any], name: str | None = None) -> Description:
    """Open a model by the keywords of `load_task`: `input`, `output`, `incremental` and the model options."""
    given = {key: value for key, value in keywords.items() if key not in ("input", "output")}
    file = open_for_task(model, from_keywords(TaskOptions, given), given)
    with _blaming("input"):
        input_keys = _as_mapping(keywords.get("input") or {})
    with _blaming("output"):
        output = keywords.get("output") or AUTO
        output_keys = {"type": output} if isinstance(output, str) else _as_mapping(output)
    return Description(name or Path(file.name).stem, file, input_keys, output_keys, _blaming)


def open_for_task(model: ModelLike, options: TaskOptions, given: Collection[str]) -> ModelFile:
    """Read and parse a model or a bundle. `given` names the options that the user set."""
    model_options = ModelOptions(**{key: getattr(options, key) for key in ModelOptions.__struct_fields__})
    file = open_model(model, model_options, given, may_stay_open=True)
    return made_incremental(file) if options.incremental else file


def made_incremental(file: ModelFile) -> ModelFile:
    """Return the model with `is_incremental` set, or raise `ConfigError` if that cannot be."""
    backends = file.options.backends or _INCREMENTAL_BACKENDS
    if backends[0] != "CpuAcc":
        raise ConfigError(
            f"incremental: only CpuAcc can do this, so it must come first in `backends`, not {backends[0]}"
        )
    if file.options.placement != "preference":
        raise ConfigError(
            f"incremental: it runs on the CPU alone, so it cannot have placement {file.options.placement}"
        )
    if file.graph.state:
        raise ConfigError("incremental: the model has a state of its own, which changes with every frame")
    return replace(file.with_options(backends=backends), is_incremental=True)


def build_processing(description: Description) -> Processing:
    """Check the keys that the user gave against the model, and add those that follow from it."""
    name, file, input_keys, output_keys, blame = description
    with blame("input"):
        sizes = Sizes(file.open_shapes or ()) if file.is_open else None
        if sizes is not None:
            file = replace(parse(with_shapes(file, sizes.usual())), is_incremental=file.is_incremental)
        file = with_size_given(file)
        facts = model_facts(file, name)
    with blame("output"):
        entry = entry_for(file.name)
        keys = {**entry.output, **output_keys} if entry and output_keys.get("type", AUTO) == AUTO else dict(output_keys)
        kind = keys.pop("type", AUTO)
        if kind == AUTO:
            kind = recognize(facts, keys)
        decoder = DECODERS.build(decoder_config(kind, keys), facts)
    with blame("input"):
        config = from_keywords(InputConfig, {**usual_input(decoder, file, input_keys), **input_keys})
        return replace(assemble_processing(name, file, config, decoder), sizes=sizes)


def assemble_processing(name: str, file: ModelFile, config: InputConfig, decoder: Decoder) -> Processing:
    file = with_size_given(file)
    target = choose_target(file.options.cpu_target)
    cache = file.with_options(cached_network=None).open_cache()  # That file holds a network alone.
    network = task_network(file, decoder)
    preprocessor = Preprocessor(config, _picture_input(file), file.metadata, target, cache, _picture_input(network))
    return Processing(name, file, replace(network, shades=preprocessor.shades), preprocessor, decoder)


def usual_task_network(file: ModelFile) -> ModelFile:
    """Return the model as a task with the default `output` runs it. It must take a picture."""
    file = with_size_given(file)
    facts = model_facts(file, file.name)
    try:
        decoder = DECODERS.build(decoder_config(recognize(facts, {}), {}), facts)
    except ConfigError:
        decoder = Decoder(DecoderConfig(), facts, roles=())
    return task_network(file, decoder)


def task_network(file: ModelFile, decoder: Decoder) -> ModelFile:
    """Return the model as a task runs it."""
    if not _COMPILING_BACKENDS.issuperset(file.options.backends or ()):  # Others know only the file's operators.
        return file
    graph = decoder.specialize(file.graph)
    variant = b"" if graph is file.graph else b" with a sparse head"
    if file.integer_layers:
        graph = with_rounded_input(graph)
        variant += b" from the warp"
    if not variant:
        return file
    interface = file.interface
    inputs, outputs = graph.inputs[:1], graph.outputs[: len(interface.outputs)]
    return replace(
        file,
        data_hash=file.data_hash + variant,
        graph=replace(graph, origin=graph.origin + variant),
        interface=Interface(inputs, outputs, interface.input_positions, interface.output_positions, graph.varying),
    )


def model_facts(model: ModelFile, name: str) -> ModelFacts:
    layout = layout_of(_picture_input(model))
    outputs = model.interface.outputs
    ancestry = [Ancestry(model.original, x) for x in model.original.outputs[: len(outputs)]]
    origins = [one.origins() for one in ancestry]
    size = layout.width, layout.height
    metadata = model.metadata
    exported_size = None
    if model.built_in_shapes:
        exported = layout_of(replace(_picture_input(model), shape=model.built_in_shapes[0]))
        exported_size = exported.width, exported.height
    known = metadata.labels, metadata.ultralytics, ancestry, exported_size, model.original, metadata.characters
    return ModelFacts(name, size, outputs, origins, *known)


def _picture_input(model: ModelFile) -> TensorSpec:
    inputs = model.interface.inputs
    if len(inputs) != 1:
        raise ConfigError(f"a model is given one picture, but this one has {len(inputs)} inputs")
    return inputs[0]


def _as_mapping(keys: object) -> dict[str, Any]:
    if not isinstance(keys, Mapping):
        raise ConfigError(f"expected a dict of the keys that it has in a deployment file, but got {keys!r}")
    return {str(key): os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in keys.items()}


def decoder_config(kind: object, keys: Mapping[str, Any]) -> DecoderConfig:
    configs = DECODERS.configs()
    if not isinstance(kind, str) or kind not in configs:
        raise ConfigError(f"unknown type {kind!r}. {suggest(str(kind), [AUTO, *configs])}")
    return from_keywords(configs[kind], keys, strict=False)  # A number in YAML may come from a variable, as text.


@contextmanager
def _blaming(keyword: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{keyword}: {error}") from None
