"""Opening a model: from a path or bytes to a resolved graph and its interface."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import msgspec

from edgerun.errors import ConfigError, ModelError, suggest
from edgerun.graph import Graph, Module, Shape, Signature, Tensor
from edgerun.network.content import Content, ModelLike, blaming, read_content
from edgerun.network.interface import Interface
from edgerun.ops import Operator
from edgerun.options import ModelOptions
from edgerun.passes.resolve import resolve
from edgerun.tflite import read_module
from edgerun.tflite.stand_ins import read_stand_in

if TYPE_CHECKING:
    from edgerun.tflite.metadata import Metadata


@dataclass(frozen=True)
class ModelFile(Content):
    """A model that has been parsed and checked. No backend has seen it yet."""

    module: Module[Operator]  # What the file declares.
    subgraph: int
    graph: Graph[Operator]  # That subgraph, with every shape known and constants folded.
    interface: Interface

    @cached_property
    def metadata(self) -> "Metadata":
        from edgerun.tflite.metadata import read_metadata  # It imports zipfile, which a bare model has no use for.

        with blaming(self.name):
            return read_metadata(self.module, self.data)

    def with_options(self, **changes: Any) -> "ModelFile":
        """Change options that leave the graph as it is."""
        return replace(self, options=msgspec.structs.replace(self.options, **changes))


def open_model(model: ModelLike, options: ModelOptions, given: Collection[str] = ()) -> ModelFile:
    """Read and parse a model or a bundle. The arguments are those of `read_content`."""
    return parse(read_content(model, options, given))


def parse(content: Content) -> ModelFile:
    options = content.options
    data = content.data
    with blaming(content.name):
        module = read_module(data)
        entry = _entry_point(module, options.subgraph)
        declared = module.subgraphs[entry.subgraph]
        input_positions = _positions(declared.inputs, entry.inputs)
        output_positions = _positions(declared.outputs, entry.outputs)
        shapes = _input_shapes(declared.inputs, input_positions, options)
        graph = _resolve(module, entry.subgraph, shapes, options, data)

    origin = content.data_hash + repr((entry.subgraph, shapes, _keeps_unsupported(options))).encode()
    # What follows the declared inputs and outputs is the state.
    inputs = graph.inputs[: len(declared.inputs)]
    outputs = graph.outputs[: len(declared.outputs)]
    return ModelFile(
        **vars(content),
        module=module,
        subgraph=entry.subgraph,
        graph=replace(graph, origin=origin),
        interface=Interface(inputs, outputs, input_positions, output_positions),
    )


def _keeps_unsupported(options: ModelOptions) -> bool:
    return options.parse_unsupported or "LiteRt" in (options.backends or ())


def _resolve(
    module: Module[Operator], subgraph: int, shapes: list[Shape], options: ModelOptions, data: bytes
) -> Graph[Operator]:
    stand_in = partial(read_stand_in, data) if _keeps_unsupported(options) else None
    try:
        return resolve(module, subgraph, shapes, stand_in)
    except ModelError as error:
        # `any` passes over axis 0: a dynamic batch is no likely cause.
        dynamic = next((x for x in module.subgraphs[subgraph].inputs if any(x.dynamic_axes)), None)
        if dynamic is None or options.input_shapes is not None:
            raise
        raise ModelError(f"{error}\n(input {dynamic} is dynamic: give its true shape with input_shapes)") from None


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


def _input_shapes(inputs: Sequence[Tensor], positions: Mapping[str, int], options: ModelOptions) -> list[Shape]:
    shapes = [x.shape for x in inputs]
    given = options.input_shapes
    if isinstance(given, dict):
        for name, shape in given.items():
            if name not in positions:
                raise ConfigError(f"input_shapes: no input is named {name!r}. {suggest(name, positions)}")
            shapes[positions[name]] = shape
    elif given is not None:
        if len(given) != len(inputs):
            raise ConfigError(f"input_shapes: {len(given)} shapes were given for {len(inputs)} inputs")
        shapes = list(given)
    return shapes
