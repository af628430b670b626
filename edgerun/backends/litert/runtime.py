"""LiteRT's interpreter, imported on first use, with its errors turned into ours."""

import ctypes
import importlib.util
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from edgerun.errors import BackendError, ConfigError, EdgerunError, ModelError, missing_extra
from edgerun.formats import format_of
from edgerun.graph import FLOAT32, INT8, Array, Node, Shape
from edgerun.ops import OPERATORS, Operator
from edgerun.ops.control_flow import ResolvedIf, ResolvedWhile
from edgerun.ops.onnx_only import QuantizeToEven
from edgerun.ops.stand_in import StandIn
from edgerun.ops.weighted import Weighted


def is_installed() -> bool:
    return importlib.util.find_spec("ai_edge_litert") is not None


def require(error: type[EdgerunError] = ConfigError) -> None:
    if not is_installed():
        raise error(missing_extra("LiteRT", "litert"))


def why_unsupported(node: Node[Operator]) -> str | None:
    """Return why a file that held only this node could not stand in for it, or None if it could."""
    if isinstance(node.op, ResolvedIf | ResolvedWhile):
        return "its subgraphs cannot be handed over"
    if node.op.name not in OPERATORS and not isinstance(node.op, StandIn):
        return "TFLite has no such operator"
    if isinstance(node.op, QuantizeToEven):
        return "TFLite rounds ties another way"
    if isinstance(node.op, Weighted) and node.sources[0].dtype == INT8 and node.outputs[0].dtype == FLOAT32:
        return "TFLite has no layer from int8 to float32"
    return "LiteRT would keep its state out of edgerun's reach" if node.op.state_inputs else None


def load_delegate(library: str, options: Mapping[str, object]) -> Any:
    from ai_edge_litert import interpreter

    try:
        ctypes.CDLL(library)  # LiteRT's own failure to open it ends in a second error, from a finaliser.
        return interpreter.load_delegate(library, dict(options))
    except (OSError, ValueError, AttributeError) as error:
        raise BackendError(f"the delegate {library} cannot be loaded: {' '.join(str(error).split())}") from None


def open_interpreter(
    model: bytes, threads: int = 1, delegates: Sequence[Any] = (), shapes: Sequence[Shape] = (), kernels: str = "AUTO"
) -> Any:
    """Return an allocated interpreter, its first inputs resized to `shapes`. `kernels` names an `OpResolverType`."""
    if not (kind := format_of(model)).runs_in_litert:
        raise ModelError(f"LiteRT cannot run an {kind.name} model")
    require()
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    try:
        interpreter = Interpreter(
            model_content=model,
            num_threads=threads,
            experimental_delegates=list(delegates),
            experimental_op_resolver_type=OpResolverType[kernels],
        )
        for detail, shape in zip(interpreter.get_input_details(), shapes, strict=False):
            if tuple(detail["shape"]) != shape:
                interpreter.resize_tensor_input(detail["index"], shape)
        interpreter.allocate_tensors()
    except (RuntimeError, ValueError) as error:
        raise ModelError(f"LiteRT cannot run it: {' '.join(str(error).split())}") from None
    return interpreter


def runner(interpreter: Any) -> Callable[[Sequence[Array]], list[Array]]:
    """Return a function from inputs to outputs. Looking up their tensors is slow, and is done only once."""
    input_indices = [detail["index"] for detail in interpreter.get_input_details()]
    output_indices = [detail["index"] for detail in interpreter.get_output_details()]

    def run(inputs: Sequence[Array]) -> list[Array]:
        for index, array in zip(input_indices, inputs, strict=True):
            interpreter.set_tensor(index, array)
        try:
            interpreter.invoke()
        except RuntimeError as error:
            raise BackendError(" ".join(str(error).split())) from None
        return [interpreter.get_tensor(index) for index in output_indices]

    return run


def run(interpreter: Any, inputs: Sequence[Array]) -> list[Array]:
    return runner(interpreter)(inputs)
