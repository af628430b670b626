"""A stand-in for LiteRT's `Interpreter`."""

import enum
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgerun.compat.armnn.delegate import Delegate, combine
from edgerun.compat.litert.subgraph import Subgraph
from edgerun.errors import ModelError
from edgerun.formats.tflite import read_module
from edgerun.graph import Array, Signature
from edgerun.network.content import read_file, unpack
from edgerun.ops.control_flow import VarHandle
from edgerun.passes.call_graph import reachable


class OpResolverType(enum.Enum):
    """LiteRT's choice of kernels. `BUILTIN_REF` chooses CpuRef, and the others leave the choice to edgerun."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Interpreter:
    """Takes LiteRT's arguments and raises its exceptions. `allocate_tensors` compiles. For one thread at a time."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
    ) -> None:
        if num_threads is not None and not isinstance(num_threads, int):
            raise ValueError("type of num_threads should be int")
        if num_threads is not None and num_threads < 1:
            raise ValueError("num_threads should >= 1")
        if model_path and model_content:
            raise ValueError("Can't both provide `model_path` and `model_content`")
        if not model_path and not model_content:
            raise ValueError("`model_path` or `model_content` must be specified.")
        try:
            self._data = read_file(Path(model_path)) if model_path else bytes(model_content or b"")
            self._module = read_module(unpack(self._data)[0])
        except ModelError as error:
            raise ValueError(f"Could not open '{model_path or 'model_content'}': {error}") from error

        settings = combine(experimental_delegates or ())
        defaults: dict[str, Any] = {"threads": min(num_threads or 0, 64)}
        if experimental_op_resolver_type.name == "BUILTIN_REF":
            defaults["backends"] = ["CpuRef"]
        self._settings = replace(
            settings, model=defaults | settings.model, keep_intermediates=experimental_preserve_all_tensors
        )
        self._subgraphs: dict[int, Subgraph] = {}
        self._main = self._subgraph(0)

    def allocate_tensors(self) -> None:
        self._allocate(0)

    def get_input_details(self) -> list[dict[str, Any]]:
        return [self._main.details(i) for i in self._main.inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [self._main.details(i) for i in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        subgraph = self._subgraph(subgraph_index)
        return [subgraph.details(i) for i in range(len(subgraph.shapes))]

    def num_subgraphs(self) -> int:
        return len(self._module.subgraphs)

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int], strict: bool = False) -> None:
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        self._main.set(tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        return self._subgraph(subgraph_index).array(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """Return a function that gives the tensor's present memory. Keep the function, not what it returns."""
        return lambda: self._main.array(tensor_index)

    def invoke(self) -> None:
        self._main.invoke()

    def reset_all_variables(self) -> None:
        for subgraph in self._subgraphs.values():
            if subgraph.loaded is not None:
                subgraph.loaded.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {s.key: {"inputs": sorted(s.inputs), "outputs": sorted(s.outputs)} for s in self._module.signatures}

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        signatures = {signature.key: signature for signature in self._module.signatures}
        if signature_key is None and len(signatures) != 1:
            raise ValueError(f"SignatureDef signature_key is None and model has {len(signatures)} Signatures.")
        if signature_key is not None and signature_key not in signatures:
            raise ValueError(f'Invalid signature_key provided: "{signature_key}".')
        return SignatureRunner(self, signatures[signature_key] if signature_key else self._module.signatures[0])

    def _subgraph(self, index: int) -> Subgraph:
        if index not in self._subgraphs:
            if not 0 <= index < self.num_subgraphs():
                raise ValueError(f"subgraph_index is out of range: {index} of {self.num_subgraphs()} subgraphs.")
            self._subgraphs[index] = Subgraph(self._data, index, self._settings)
        return self._subgraphs[index]

    def _allocate(self, index: int) -> None:
        """Each subgraph has a state of its own here, so two that share a variable would give wrong answers."""
        for other, subgraph in self._subgraphs.items():
            if other != index and subgraph.loaded is not None and self._variables(other) & self._variables(index):
                raise RuntimeError(f"Subgraphs {other} and {index} share a variable, which edgerun does not support.")
        self._subgraph(index).allocate()

    def _variables(self, entry: int) -> set[VarHandle]:
        graphs = reachable(self._module, entry, initializers=False).values()
        return {node.op for graph in graphs for node in graph.nodes if isinstance(node.op, VarHandle)}


class SignatureRunner:
    """Called with an array for each of the signature's inputs, whose shapes it adopts."""

    def __init__(self, interpreter: Interpreter, signature: Signature) -> None:
        self._interpreter = interpreter
        self._index = signature.subgraph
        self._subgraph = subgraph = interpreter._subgraph(signature.subgraph)
        self._inputs = {name: subgraph.inputs[i] for name, i in sorted(signature.inputs.items())}
        self._outputs = {name: subgraph.outputs[i] for name, i in sorted(signature.outputs.items())}

    def __call__(self, /, **arrays: Array) -> dict[str, Array]:
        if len(arrays) != len(self._inputs):
            counts = f"expected {len(self._inputs)} vs provided {len(arrays)}"
            raise ValueError(f"Invalid number of inputs provided for running a SignatureDef, {counts}")
        for name, array in arrays.items():
            if name not in self._inputs:
                raise ValueError(f"Invalid Input name ({name}) for SignatureDef")
            self._subgraph.resize(self._inputs[name], array.shape)
        if self._subgraph.loaded is None:
            self._interpreter._allocate(self._index)
        for name, array in arrays.items():
            self._subgraph.set(self._inputs[name], array)
        self._subgraph.invoke()
        return {name: self._subgraph.array(index).copy() for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._subgraph.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {name: self._subgraph.details(index) for name, index in self._outputs.items()}
