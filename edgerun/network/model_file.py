"""Opening a model: from a path or bytes to a resolved graph and its interface."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import msgspec

from edgerun.errors import ConfigError, ModelError, suggest
from edgerun.formats import format_of
from edgerun.formats.base import OpenDimensions
from edgerun.graph import Graph, Module, Shape, Signature, Tensor
from edgerun.graph.integer_layer import IntegerLayer
from edgerun.graph.shades import Shades
from edgerun.graph.sharing import with_shared_constants
from edgerun.network.content import Content, ModelLike, blaming, read_content
from edgerun.network.interface import OPEN, Interface
from edgerun.ops import Operator
from edgerun.options import ModelOptions
from edgerun.passes.integer_layers import use_integer_layers
from edgerun.passes.refit import refit

if TYPE_CHECKING:
    from edgerun.formats.metadata import Metadata


@dataclass(frozen=True)
class ModelFile(Content):
    """A model that has been parsed and checked. No backend has seen it yet."""

    module: Module[Operator]  # What the file declares.
    subgraph: int
    original: Graph[Operator]  # That subgraph, with every shape known and constants folded.
    graph: Graph[Operator]  # What is compiled: the same, but with any integer layers.
    interface: Interface
    # The shapes of the inputs in the file, if the graph was refitted and its fractions still refer to those.
    built_in_shapes: Sequence[Shape] = ()
    is_incremental: bool = False  # Whether CpuAcc's stages also get programs that compute only what has changed.
    shades: Shades | None = None  # Of its input, once a task has said how that stores a picture.

    @cached_property
    def metadata(self) -> "Metadata":
        with blaming(self.name):
            return format_of(self.data).metadata(self.module, self.data)

    @property
    def is_open(self) -> bool:
        """Whether it has no graph, since its inputs' shapes are not known yet."""
        return any(OPEN in spec.shape for spec in self.interface.inputs)

    @property
    def open_shapes(self) -> list[Shape] | None:
        """The inputs' shapes with -1 for each open length, if the model takes other shapes than its present ones."""
        declared = self.module.subgraphs[self.subgraph].inputs
        is_fixed = (
            self.options.input_shapes is not None or self.graph.state or len(declared) != len(self.interface.inputs)
        )
        return (
            None if is_fixed or not any(x.dynamic_axes for x in declared) else [_left_open(x).shape for x in declared]
        )

    def operator_names(self) -> dict[int, str]:
        """Return what the file calls each operator, by its index. One may have become several nodes of the graph."""
        return {node.index: node.op.name for node in self.module.subgraphs[self.subgraph].nodes}

    def with_options(self, **changes: Any) -> "ModelFile":
        """Change options that leave the graph as it is."""
        return replace(self, options=msgspec.structs.replace(self.options, **changes))


def with_integer_layers(file: ModelFile, integer_layers: Sequence[IntegerLayer]) -> ModelFile:
    """Return a float model as a bundle with these layers would open."""
    data_hash = hashlib.sha256(file.data + msgspec.msgpack.encode(integer_layers)).digest()
    return parse(Content(file.name, file.options, file.data, data_hash, None, integer_layers))


def open_model(
    model: ModelLike, options: ModelOptions, given: Collection[str] = (), may_stay_open: bool = False
) -> ModelFile:
    """Read and parse a model or a bundle. The arguments are those of `read_content` and `parse`."""
    return parse(read_content(model, options, given), may_stay_open)


def parse(content: Content, may_stay_open: bool = False) -> ModelFile:
    """With `may_stay_open`, a model whose dimensions cannot be settled gets an empty graph, and lengths of -1."""
    options = content.options
    data = content.data
    with blaming(content.name):
        module, build_graph = format_of(data).parse(data, _keeps_unsupported(options))
        entry = _entry_point(module, options.subgraph)
        declared = module.subgraphs[entry.subgraph]
        input_positions = _positions(declared.inputs, entry.inputs)
        output_positions = _positions(declared.outputs, entry.outputs)
        given = _given_shapes(len(declared.inputs), input_positions, options)
        try:
            graph, built_in_shapes = _build_at_size(partial(build_graph, entry.subgraph), given)
        except OpenDimensions:
            if given or not may_stay_open:
                raise
            empty: Graph[Operator] = Graph((), (), (), origin=content.data_hash)
            ends = [*map(_left_open, declared.inputs)], [*map(_left_open, declared.outputs)]
            interface = Interface(*ends, input_positions, output_positions)
            return ModelFile(
                **vars(content),
                module=module,
                subgraph=entry.subgraph,
                original=empty,
                graph=empty,
                interface=interface,
            )
    if given and any(x.dynamic_axes for x in declared.inputs):
        graph = with_shared_constants(graph)

    shapes = [x.shape for x in graph.inputs[: len(declared.inputs)]]
    origin = content.data_hash + repr((entry.subgraph, shapes, _keeps_unsupported(options))).encode()
    # What follows the declared inputs and outputs is the state.
    inputs = graph.inputs[: len(declared.inputs)]
    outputs = graph.outputs[: len(declared.outputs)]
    original = replace(graph, origin=origin)
    with blaming(content.name):
        graph = use_integer_layers(original, content.integer_layers) if content.integer_layers else original
    return ModelFile(
        **vars(content),
        module=module,
        subgraph=entry.subgraph,
        built_in_shapes=built_in_shapes,
        original=original,
        graph=graph,
        interface=Interface(inputs, outputs, input_positions, output_positions, graph.varying),
    )


def _left_open(x: Tensor) -> Tensor:
    return Tensor(x.name, x.type.with_shape(OPEN if axis in x.dynamic_axes else n for axis, n in enumerate(x.shape)))


def _build_at_size(
    build: Callable[[Mapping[int, Shape]], Graph[Operator]], given: Mapping[int, Shape]
) -> tuple[Graph[Operator], list[Shape]]:
    """Build the graph for the given input shapes. Also return `ModelFile.built_in_shapes`."""
    try:
        return build(given), []
    except ModelError as error:
        if not given:
            raise
        try:
            as_exported = build({})
        except (ModelError, ConfigError):
            raise error from None
        built_in = [x.shape for x in as_exported.inputs]
        wanted = [given.get(i, shape) for i, shape in enumerate(built_in)]
        # A batch is not refitted, since nothing tells which of a file's axes of length 1 stand for it.
        if any(len(old) != len(new) or old[:1] != new[:1] for old, new in zip(built_in, wanted, strict=True)):
            raise
    try:
        graph, has_new_fractions = refit(as_exported, wanted)
    except ModelError as error:
        exported = ", ".join(str(list(shape)) for shape in built_in)
        advice = "a detector mostly needs sides that are multiples of 32"
        raise ModelError(f"it was exported for {exported}, and cannot take input_shapes ({advice}): {error}") from None
    return graph, [] if has_new_fractions else built_in


def _keeps_unsupported(options: ModelOptions) -> bool:
    return options.parse_unsupported or "LiteRt" in (options.backends or ())


def read_declarations(data: bytes) -> Module[Operator]:
    """Return what a model of either format declares, with no shapes inferred."""
    return format_of(data).parse(data).module


def _entry_point(module: Module[Operator], choice: int | str) -> Signature:
    if isinstance(choice, str):
        by_key = {signature.key: signature for signature in module.signatures}
        if choice not in by_key:
            raise ConfigError(f"subgraph: the model has no signature {choice!r}. {suggest(choice, by_key)}")
        return by_key[choice]
    if choice >= len(module.subgraphs):
        raise ConfigError(f"subgraph: there is no subgraph {choice}; the model has {len(module.subgraphs)}")
    return next((s for s in module.signatures if s.subgraph == choice), Signature("", choice, {}, {}))


def _positions(tensors: Sequence[Tensor], aliases: Mapping[str, int]) -> dict[str, int]:
    return {x.name: i for i, x in enumerate(tensors)} | dict(aliases)


def _given_shapes(count: int, positions: Mapping[str, int], options: ModelOptions) -> dict[int, Shape]:
    given = options.input_shapes
    if isinstance(given, dict):
        for name in given:
            if name not in positions:
                raise ConfigError(f"input_shapes: no input is named {name!r}. {suggest(name, positions)}")
        return {positions[name]: shape for name, shape in given.items()}
    if given is not None and len(given) != count:
        raise ConfigError(f"input_shapes: {len(given)} shapes were given for {count} inputs")
    return dict(enumerate(given or ()))
