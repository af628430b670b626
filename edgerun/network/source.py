"""Opening a model: from a path or bytes to a resolved graph and its interface."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from edgerun.errors import ConfigError, ModelError, suggest
from edgerun.graph import Graph, Module, Shape, Signature, Tensor
from edgerun.network.interface import Interface
from edgerun.ops import Operator
from edgerun.options import ModelOptions
from edgerun.passes.resolve import resolve
from edgerun.tflite import read_module
from edgerun.tflite.metadata import Metadata, read_metadata
from edgerun.tflite.stand_ins import read_stand_in

MAX_FILE_BYTES = 1 << 31


@dataclass(frozen=True)
class Source:
    """A model that has been read and checked, but not yet given to any backend."""

    name: str
    data: bytes
    module: Module[Operator]
    subgraph: int
    graph: Graph[Operator]
    interface: Interface

    @cached_property
    def metadata(self) -> Metadata:
        with blaming(self.name):
            return read_metadata(self.module, self.data)


ModelLike = str | os.PathLike[str] | bytes | bytearray | memoryview | Source


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put the model's name in front of what is wrong with it."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{name}: {error}") from None
    except MemoryError:
        raise ModelError(f"{name}: there is not enough memory to load it") from None


def open_source(model: ModelLike, options: ModelOptions) -> Source:
    if isinstance(model, Source):  # It was opened with these options earlier, to be checked.
        return model
    if not isinstance(model, str | os.PathLike | bytes | bytearray | memoryview):
        raise ModelError(f"a model is a path or the file's bytes, not a {type(model).__name__}")
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else "model"
    with blaming(name):
        data = read_file(Path(model)) if isinstance(model, str | os.PathLike) else bytes(model)
        module = read_module(data)
        entry = _entry_point(module, options.subgraph)
        declared = module.subgraphs[entry.subgraph]
        inputs, outputs = _positions(declared.inputs, entry.inputs), _positions(declared.outputs, entry.outputs)
        keeps_unsupported = options.parse_unsupported or "LiteRt" in (options.backends or ())
        stand_in = partial(read_stand_in, data) if keeps_unsupported else None
        try:
            graph = resolve(module, entry.subgraph, _input_shapes(declared.inputs, inputs, options), stand_in)
        except ModelError as error:
            sized = next((x for x in declared.inputs if any(x.dynamic_axes)), None)  # In more than its batch.
            if sized is None or options.input_shapes is not None:
                raise
            raise ModelError(f"{error}\n(input {sized} is dynamic: give its true shape with input_shapes)") from None
    visible = graph.inputs[: len(declared.inputs)], graph.outputs[: len(declared.outputs)]
    return Source(name, data, module, entry.subgraph, graph, Interface(*visible, inputs, outputs))


def read_file(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise ModelError("this is a folder or a device, not a file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ModelError(f"the file is past the limit of {MAX_FILE_BYTES >> 30} GiB")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the file: {error.strerror}") from None
    except ValueError as error:  # No file can have such a name.
        raise ModelError(f"cannot read the file: {error}") from None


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
    shapes, given = [x.shape for x in inputs], options.input_shapes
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
