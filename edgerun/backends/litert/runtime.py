"""LiteRT's interpreter, imported on first use, with its errors turned into ours."""

import ctypes
import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any

from edgerun.errors import BackendError, ConfigError, ModelError, missing_extra
from edgerun.graph import Array, Shape


def is_installed() -> bool:
    return importlib.util.find_spec("ai_edge_litert") is not None


def load_delegate(library: str, options: Mapping[str, object]) -> Any:
    from ai_edge_litert import interpreter

    try:
        ctypes.CDLL(library)  # LiteRT's own failure to open it ends in a second error, from a finaliser.
        return interpreter.load_delegate(library, dict(options))
    except (OSError, ValueError, AttributeError) as error:
        raise BackendError(f"the delegate {library} cannot be loaded: {' '.join(str(error).split())}") from None


def open_interpreter(
    model: bytes, threads: int = 1, delegates: Sequence[Any] = (), shapes: Sequence[Shape] = ()
) -> Any:
    """Ready to run, with the first inputs resized to `shapes`."""
    if not is_installed():
        raise ConfigError(missing_extra("LiteRT", "litert"))
    from ai_edge_litert.interpreter import Interpreter

    try:
        interpreter = Interpreter(model_content=model, num_threads=threads, experimental_delegates=list(delegates))
        for detail, shape in zip(interpreter.get_input_details(), shapes, strict=False):
            interpreter.resize_tensor_input(detail["index"], shape)
        interpreter.allocate_tensors()
    except (RuntimeError, ValueError) as error:
        raise ModelError(f"LiteRT cannot run it: {' '.join(str(error).split())}") from None
    return interpreter


def run(interpreter: Any, inputs: Sequence[Array]) -> list[Array]:
    for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], array)
    try:
        interpreter.invoke()
    except RuntimeError as error:
        raise BackendError(" ".join(str(error).split())) from None
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]
