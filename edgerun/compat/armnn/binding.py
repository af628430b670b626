"""Matching ExecuteNetwork's lists of names, shapes, types and files to a model's inputs and outputs."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgerun.compat.armnn.flags import Flags, Words
from edgerun.compat.armnn.observed import squeezed
from edgerun.compat.armnn.tensor_files import read_tensor
from edgerun.errors import ConfigError, InputError, suggest
from edgerun.graph import FLOAT32, INT8, INT32, UINT8, Array, Module, Shape, Tensor
from edgerun.network.interface import Interface, TensorSpec
from edgerun.ops import Operator

log = logging.getLogger("edgerun")

TYPES = {"float": FLOAT32, "int": INT32, "qasymm8": UINT8, "qasymmu8": UINT8, "qasymms8": INT8}


def _positions(flag: str, names: Words, tensors: Sequence[Tensor], aliases: dict[str, int]) -> list[int]:
    known = {x.name: i for i, x in enumerate(tensors)} | aliases
    for name in names:
        if name not in known:
            raise ConfigError(f"{flag}: the model has no tensor {name!r} there. {suggest(name, known)}")
    return [known[name] for name in names] or list(range(len(tensors)))


def _sets(flag: str, items: Words, size: int) -> list[Words]:
    if items and (not size or len(items) % size):
        raise ConfigError(f"{flag}: {len(items)} files were given, but each set needs {size}")
    return [items[i : i + size] for i in range(0, len(items), size or 1)]


class Binding:
    """The positions in the model of its inputs and outputs, in the order of the command line's lists."""

    def __init__(self, flags: Flags, module: Module[Operator]) -> None:
        index = flags.model.get("subgraph", 0)
        if index >= len(module.subgraphs):
            raise ConfigError(f"-x: there is no subgraph {index}; the model has {len(module.subgraphs)}")
        graph = module.subgraphs[index]
        signatures = [s for s in module.signatures if s.subgraph == index]
        self._flags = flags
        self._declared = graph.inputs
        self.inputs = _positions(
            "-i", flags.input_name, graph.inputs, {k: i for s in signatures for k, i in s.inputs.items()}
        )
        self.outputs = _positions(
            "-o", flags.output_name, graph.outputs, {k: i for s in signatures for k, i in s.outputs.items()}
        )
        if sorted(self.inputs) != list(range(len(graph.inputs))):
            raise ConfigError(f"-i: name each input once: {', '.join(x.name for x in graph.inputs)}")
        _check_types("-y", flags.input_type, [graph.inputs[i] for i in self.inputs], flags.quantize_input)
        _check_types("-z", flags.output_type, [graph.outputs[i] for i in self.outputs], flags.dequantize_output)
        if flags.quantize_input and not any(x.type.quant for x in graph.inputs):
            raise ConfigError("-q: the model has no quantised input")
        self.output_files = _sets("-w", flags.write_outputs_to_file, len(self.outputs))
        self.expected_files = _sets("-C", flags.compare_output, len(self.outputs))
        for path in map(Path, flags.write_outputs_to_file):
            if not path.parent.is_dir():
                raise ConfigError(f"-w: there is no folder {path.parent} for {path.name}")

    def input_shapes(self) -> list[Shape]:
        shapes = [x.shape for x in self._declared]
        given = self._flags.input_tensor_shape
        if given and len(given) != len(shapes):
            raise ConfigError(f"-s: {len(given)} shapes were given for {len(shapes)} inputs; put : between shapes")
        for i, shape in zip(self.inputs, given, strict=False):
            if not self._same(shape, shapes[i]):
                shapes[i] = shape
        return shapes

    def read_inputs(self, interface: Interface) -> list[list[Array]]:
        """Return each set of arrays, in the model's order."""
        sets = _sets("-d", self._flags.input_tensor_data, len(self.inputs))
        if not sets:
            log.warning("no input files were given (-d), so every input is zeros")
            return [[np.zeros(spec.shape, spec.dtype) for spec in interface.inputs]]
        by_position = (sorted(zip(self.inputs, paths, strict=True)) for paths in sets)
        return [[self._read_input(path, interface.inputs[i]) for i, path in pairs] for pairs in by_position]

    def read_expected(self, interface: Interface) -> list[list[Array]]:
        """Earlier outputs, in the form that `present` gives."""
        specs = [interface.outputs[i] for i in self.outputs]
        real = self._flags.dequantize_output
        return [
            [self._read(path, spec, real) for path, spec in zip(paths, specs, strict=True)]
            for paths in self.expected_files
        ]

    def present(self, interface: Interface, results: Sequence[Array]) -> list[Array]:
        """Return the chosen outputs, in order, and as real numbers if that was asked for."""
        pairs = ((interface.outputs[i], results[i]) for i in self.outputs)
        real = self._flags.dequantize_output
        return [(x.astype(FLOAT32) - spec.zero_point) * spec.scale if real and spec.scale else x for spec, x in pairs]

    def _same(self, a: Shape, b: Shape) -> bool:
        return a == b or (self._flags.allow_expanded_dims and squeezed(a) == squeezed(b))

    def _read(self, path: str, spec: TensorSpec, real: bool) -> Array:
        array = read_tensor(path, spec, FLOAT32 if real and spec.scale else spec.dtype)
        if not self._same(array.shape, spec.shape):
            raise InputError(f"{path}: its shape is {list(array.shape)}, but {spec.name!r} is {list(spec.shape)}")
        return array.reshape(spec.shape)

    def _read_input(self, path: str, spec: TensorSpec) -> Array:
        array = self._read(path, spec, self._flags.quantize_input)
        if array.dtype == spec.dtype:
            return array
        if np.isnan(array).any():
            raise InputError(f"{path}: value {np.isnan(array).argmax() + 1} is nan, which cannot be quantised")
        steps = array.astype(np.float64) / spec.scale
        limits = np.iinfo(spec.dtype)
        rounded = np.trunc(steps + np.copysign(0.5, steps)) + spec.zero_point
        return np.asarray(rounded.clip(limits.min, limits.max), spec.dtype)


def _check_types(flag: str, names: Words, tensors: Sequence[Tensor], real: bool) -> None:
    """The file already says what each type is, so a flag can only agree with it. One type may stand for all."""
    if len(names) not in (0, 1, len(tensors)):
        raise ConfigError(f"{flag}: {len(names)} types were given for {len(tensors)} tensors")
    for name, x in zip(names * len(tensors), tensors, strict=False):
        if name not in TYPES:
            raise ConfigError(f"{flag}: unknown type {name!r}. {suggest(name, TYPES)}")
        if TYPES[name] != x.dtype and not (real and x.type.quant and name == "float"):
            raise ConfigError(f"{flag} {name} does not fit the model's tensor {x}")
