"""Finding the first operator at which two ways of running a model part."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from edgerun.cache import Cache
from edgerun.errors import BackendError, ConfigError, missing_extra
from edgerun.graph import Array, Graph, Module, Node, Tensor
from edgerun.network.plan import Planner
from edgerun.network.source import Source
from edgerun.ops import Operator
from edgerun.ops.interpreter import steps
from edgerun.options import ModelOptions
from edgerun.tflite import write_module

LITERT = "LiteRT"
STEPS_ALLOWED, RELATIVE_ERROR_ALLOWED = 1, 1e-5

# The outputs of one node from given inputs; None if this side cannot run it alone.
Side = Callable[[Node[Operator], Sequence[Array]], Sequence[Array] | None]


@dataclass(frozen=True)
class Difference:
    node: Node[Operator]
    tensor: Tensor
    error: float  # The largest: in steps for integers, and as a share of the tensor's scale for floats.
    allowed: float
    share: float  # Of the elements that differ at all.


def compare(
    source: Source, options: ModelOptions, inputs: Sequence[Array], names: tuple[str, str]
) -> Iterator[Difference]:
    """Each operator's outputs on both sides, from the same inputs, so that no error is carried on to the next."""
    graph, sides = source.graph, [_litert() if name == LITERT else _backend(source, options, name) for name in names]
    values = dict(zip(graph.inputs, inputs, strict=True))
    for node in steps(graph, values):
        arguments = [np.array(values[x], order="C") for x in dict.fromkeys(node.sources)]
        first, second = (side(node, arguments) for side in sides)
        if first is not None and second is not None:
            for x, a, b in zip(node.outputs, first, second, strict=False):
                yield _measure(node, x, a, b)


def _measure(node: Node[Operator], x: Tensor, a: Array, b: Array) -> Difference:
    if a.size != b.size:
        return Difference(node, x, np.inf, 0, 1)
    a, b = a.ravel(), b.ravel()
    differs = (a != b) & ((a == a) | (b == b))  # A NaN matches only a NaN.
    wide = np.complex128 if x.dtype.kind == "c" else np.float64
    error = float(np.nan_to_num(np.abs(a[differs].astype(wide) - b[differs]), nan=np.inf).max(initial=0))
    if x.dtype.kind in "fc":
        scale = float(np.abs(b[np.isfinite(b)]).max(initial=0))
        error, allowed = error / (scale or 1), RELATIVE_ERROR_ALLOWED
    else:
        allowed = STEPS_ALLOWED if x.type.quant else 0
    return Difference(node, x, error, allowed, float(differs.sum() / max(differs.size, 1)))


def _alone(node: Node[Operator]) -> Graph[Operator]:
    return Graph(tuple(dict.fromkeys(node.sources)), node.outputs, (node,))


def _backend(source: Source, options: ModelOptions, name: str) -> Side:
    planner = Planner(source, msgspec.structs.replace(options, backends=(name, "CpuRef")), Cache(False))
    if name not in planner.backends:
        raise BackendError(f"{name} is not available")

    def run(node: Node[Operator], inputs: Sequence[Array]) -> Sequence[Array] | None:
        if planner.choose(node) != name:
            return None
        outputs = tuple(np.empty(x.shape, x.dtype) for x in node.outputs)
        planner.backends[name].compile(_alone(node)).new_context().run((*inputs, *outputs))
        return outputs

    return run


def _litert() -> Side:
    """LiteRT's reference kernels, or its default ones for an operator that only they have."""
    try:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType
    except ModuleNotFoundError:
        raise ConfigError(missing_extra("comparing with LiteRT", "litert")) from None

    def run(node: Node[Operator], inputs: Sequence[Array]) -> Sequence[Array] | None:
        if node.op.state_inputs or node.op.name in ("IF", "WHILE"):  # Resolving made them into something else.
            return None
        model = write_module(Module((_alone(node),)))
        for kernels in (OpResolverType.BUILTIN_REF, OpResolverType.AUTO):
            with contextlib.suppress(RuntimeError, ValueError):
                interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
                interpreter.allocate_tensors()
                for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
                    interpreter.set_tensor(detail["index"], array)
                interpreter.invoke()
                return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]
        return None

    return run
