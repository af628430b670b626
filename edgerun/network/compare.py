"""Finding the first operator at which two ways of running a model part."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edgerun.backends import Executable, check_backend_name, open_backend
from edgerun.backends.base import CannotCompile
from edgerun.backends.litert import runtime
from edgerun.cache import Cache
from edgerun.errors import BackendError, ModelError
from edgerun.formats.tflite import write_module
from edgerun.graph import Array, Graph, Module, Node, Tensor
from edgerun.network.model_file import ModelFile
from edgerun.network.planner import Planner
from edgerun.ops import Operator
from edgerun.ops.interpreter import steps

_LITERT_REFERENCE = "LiteRtRef"
_STEPS_ALLOWED = 1
_RELATIVE_ERROR_ALLOWED = 1e-5


@dataclass(frozen=True)
class Difference:
    """How far one tensor is apart on two backends."""

    tensor: Tensor
    error: float  # The largest: in steps for integers, and as a share of the tensor's scale for floats.
    share: float  # Of the elements that differ at all.

    @property
    def is_rounding(self) -> bool:
        """Whether one operator's rounding explains it."""
        if self.tensor.dtype.kind in "fc":
            return self.error <= _RELATIVE_ERROR_ALLOWED
        return self.error <= (_STEPS_ALLOWED if self.tensor.type.quant else 0)


class _Side(Protocol):
    """Both methods give the outputs for these inputs, or None if this side cannot compute them."""

    def run_node(self, node: Node[Operator], inputs: Sequence[Array]) -> Sequence[Array] | None: ...

    def run_model(self, inputs: Sequence[Array]) -> Sequence[Array] | None: ...


class Comparison:
    """Two backends, or one and LiteRT. Inputs are those of the resolved graph, so they end with the state."""

    def __init__(self, file: ModelFile, first: str, second: str) -> None:
        self._file = file
        self._sides: list[_Side] = [
            _LiteRtRef(file) if name == _LITERT_REFERENCE else _Backend(file, name) for name in (first, second)
        ]

    def by_operator(self, inputs: Sequence[Array]) -> Iterator[tuple[Node[Operator], list[Difference]]]:
        """Compare each operator that both sides can run. It gets the reference's inputs, so no error is carried on."""
        graph = self._file.graph
        values = dict(zip(graph.inputs, inputs, strict=True))
        for node in steps(graph, values):
            arguments = [np.array(values[x], order="C") for x in dict.fromkeys(node.sources)]
            if found := _differences(node.outputs, *(side.run_node(node, arguments) for side in self._sides)):
                yield node, found

    def end_to_end(self, inputs: Sequence[Array]) -> list[Difference]:
        """Compare the model's outputs, with errors carried on. The list is empty if a side cannot run it whole."""
        outputs = self._file.graph.outputs[: len(self._file.interface.outputs)]
        return _differences(outputs, *(side.run_model(inputs) for side in self._sides))


def _differences(
    tensors: Sequence[Tensor], first: Sequence[Array] | None, second: Sequence[Array] | None
) -> list[Difference]:
    return list(map(_measure, tensors, first or (), second or ()))


def _measure(x: Tensor, a: Array, b: Array) -> Difference:
    if a.size != b.size:
        return Difference(x, np.inf, 1)
    a = a.ravel()
    b = b.ravel()
    differs = (a != b) & ((a == a) | (b == b))  # A NaN matches only a NaN.
    if not differs.any():
        return Difference(x, 0, 0)
    gaps = np.abs(a[differs].astype(np.complex128 if x.dtype.kind == "c" else np.float64) - b[differs])
    error = np.inf if np.isnan(gaps).any() else float(gaps.max())
    if x.dtype.kind in "fc":
        error /= float(np.abs(b[np.isfinite(b)]).max(initial=0)) or 1
    else:
        error = max(error, 1)  # Large int64 neighbours are equal as float64.
    return Difference(x, error, float(differs.mean()))


def _alone(node: Node[Operator]) -> Graph[Operator]:
    return Graph(tuple(dict.fromkeys(node.sources)), node.outputs, (node,))


class _Backend:
    def __init__(self, file: ModelFile, name: str) -> None:
        self._name = name
        check_backend_name(name, file.options.backend_path)
        try:
            open_backend(name, file.options, Cache(False))  # The planner would pass over one that is not there.
        except BackendError as error:
            raise BackendError(f"{name} is not available: {error}") from None
        self._planner = Planner(file.with_options(backends=(name, "CpuRef")), Cache(False))
        self._latest: Executable | None = None  # While one lives, what a backend's executables share stays compiled.

    def run_node(self, node: Node[Operator], inputs: Sequence[Array]) -> Sequence[Array] | None:
        if self._planner.choose(node) != self._name:
            return None
        try:
            self._latest = self._planner.backends[self._name].compile(_alone(node))
        except CannotCompile as error:
            raise BackendError(f"{self._name} takes {node}, but cannot compile it: {error.reason}") from None
        outputs = tuple(np.empty(x.shape, x.dtype) for x in node.outputs)
        self._latest.new_context().run((*inputs, *outputs))
        return outputs

    def run_model(self, inputs: Sequence[Array]) -> Sequence[Array] | None:
        plan = self._planner.preferring()
        if plan.stages and all(stage.backend != self._name for stage in plan.stages):
            return None  # It would be the fallback that is compared.
        return plan.run(tuple(inputs))


class _LiteRtRef:
    """LiteRT's reference kernels, or its default ones for an operator that only they have."""

    def __init__(self, file: ModelFile) -> None:
        runtime.require()
        self._file = file

    def run_node(self, node: Node[Operator], inputs: Sequence[Array]) -> Sequence[Array] | None:
        return None if runtime.why_unsupported(node) else self._run(write_module(Module((_alone(node),))), inputs)

    def run_model(self, inputs: Sequence[Array]) -> Sequence[Array] | None:
        file = self._file
        is_not_in_file = file.subgraph or file.integer_layers
        return None if is_not_in_file else self._run(file.data, inputs[: len(file.interface.inputs)])

    def _run(self, model: bytes, inputs: Sequence[Array]) -> Sequence[Array] | None:
        shapes = [array.shape for array in inputs]
        for kernels in ("BUILTIN_REF", "AUTO"):
            with contextlib.suppress(ModelError, BackendError):
                return runtime.run(runtime.open_interpreter(model, shapes=shapes, kernels=kernels), inputs)
        return None
