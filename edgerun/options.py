"""Every option, defined once for Python keywords, YAML keys and command-line flags."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from edgerun.errors import ConfigError, suggest

PATH = {"path": True}  # Marks a value that, in a YAML file, is relative to that file.
SECRET = {"secret": True}  # Marks a password. It is a switch only if typed as a plain true or false.
NAMES = "names"  # In `extra` beside a path: the words that stand for something built in, unless a file has that name.
FilePath = Annotated[str, Meta(min_length=1, extra=PATH)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Number = Annotated[float, Meta(ge=-1e9, le=1e9)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Count = Annotated[int, Meta(ge=1, le=10**9)]
Priority = Literal["high", "medium", "low"]
Dimensions = Annotated[tuple[Annotated[int, Meta(ge=1)], ...], Meta(max_length=8)]
# Arm NN's names for the levels of the `logging` module, below the lowest of which it has one more.
SEVERITIES = {"trace": 5, "debug": 10, "info": 20, "warning": 30, "error": 40, "fatal": 50}
Threads = Annotated[int, Meta(ge=1, le=64)]


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of every struct that users fill in."""


class ModelOptions(Options, frozen=True, kw_only=True):
    """The options of one model, as keywords, YAML keys and flags."""

    backends: Annotated[
        Annotated[tuple[str, ...], Meta(min_length=1)] | None,
        Meta(description="Backends in order of preference; each operator goes to the first that takes it."),
    ] = None
    placement: Annotated[
        Literal["preference", "split", "replicate", "auto"],
        Meta(description="How an engine spreads the network over the backends."),
    ] = "preference"
    threads: Annotated[int, Meta(ge=0, le=64, description="CpuAcc threads inside one request; 0 chooses.")] = 0
    fast_math: Annotated[bool, Meta(description="Allow faster float algorithms that round differently.")] = False
    fp16: Annotated[bool, Meta(description="Use half precision where the backend can.")] = False
    bf16: Annotated[bool, Meta(description="Keep float weights as bfloat16 where the backend can.")] = False
    memory_import: Annotated[bool, Meta(description="Pass buffers between stages by reference.")] = True
    input_shapes: Annotated[
        tuple[Dimensions, ...] | dict[str, Dimensions] | None,
        Meta(description="Shapes for dynamic inputs, in input order or by name."),
    ] = None
    subgraph: Annotated[
        Annotated[int, Meta(ge=0)] | str, Meta(description="The subgraph index or signature key to run.")
    ] = 0
    force_unsupported: Annotated[
        tuple[Annotated[int, Meta(ge=0)] | str, ...],
        Meta(description="Operator indices or type names that the first backend must decline."),
    ] = ()
    cache: Annotated[str | bool, Meta(description="A folder for compiled code, or false for none.", extra=PATH)] = True
    cached_network: Annotated[
        str | None, Meta(description="One file for compiled code, in place of the cache.", extra=PATH)
    ] = None
    gpu_device: Annotated[
        Annotated[int, Meta(ge=0)] | str | None, Meta(description="An OpenCL device's index, or part of its name.")
    ] = None
    gpu_tuning_level: Annotated[
        int, Meta(ge=0, le=3, description="0 only uses the tuning file; 1 to 3 search ever harder for what it lacks.")
    ] = 0
    gpu_tuning_file: Annotated[str | None, Meta(description="Work-group sizes and tiles.", extra=PATH)] = None
    gpu_mlgo_file: Annotated[str | None, Meta(description="Trees that choose matrix-multiply tiles.", extra=PATH)] = (
        None
    )
    sha256: Annotated[
        Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$")] | None,
        Meta(description="The hash that the model's file must have. An address needs it."),
    ] = None
    cpu_target: Annotated[str | None, Meta(description="The CPU to compile for, in place of the detected one.")] = None
    backend_path: Annotated[str | None, Meta(description="A folder of backend plug-ins.", extra=PATH)] = None
    parse_unsupported: Annotated[
        bool, Meta(description="Offer plug-ins the operators that edgerun lacks; listing LiteRt implies it.")
    ] = False
    litert_delegate: Annotated[str | None, Meta(description="A delegate library for the LiteRt backend.")] = None
    litert_delegate_options: Annotated[dict[str, str | int | float], Meta(description="That library's options.")] = {}


class TaskOptions(ModelOptions, frozen=True, kw_only=True):
    """The options of a model that is given pictures."""

    incremental: Annotated[
        bool, Meta(description="Take the pictures for one fixed camera's frames, and compute only what has changed.")
    ] = False


class EngineOptions(Options, frozen=True, kw_only=True):
    """The options of an engine."""

    workers: Annotated[dict[str, Threads], Meta(description="Worker threads per backend.")] = {}
    queue_depth: Annotated[
        int, Meta(ge=1, le=65536, description="Unfinished requests allowed per network and priority.")
    ] = 64
    dump_dir: Annotated[str | None, Meta(description="A folder for each request's inputs and outputs.", extra=PATH)] = (
        None
    )
    trace: Annotated[str | None, Meta(description="A file for a Chrome or Perfetto timeline.", extra=PATH)] = None
    niceness: Annotated[
        Annotated[int, Meta(ge=0, le=19)] | None, Meta(description="How far the CPU's workers yield to other threads.")
    ] = None


OptionsT = TypeVar("OptionsT", bound=Options)


def from_keywords(kind: type[OptionsT], keywords: Mapping[str, Any], strict: bool = True) -> OptionsT:
    """Check the keyword arguments of a Python call."""
    for name in keywords:
        if name not in kind.__struct_fields__:
            raise ConfigError(f"unknown option {name!r}. {suggest(name, kind.__struct_fields__)}")
    try:
        return msgspec.convert(msgspec.to_builtins(dict(keywords), enc_hook=plain_value), kind, strict=strict)
    except (msgspec.ValidationError, TypeError) as error:
        problem, _, where = str(error).partition(" - at `$.")
        raise ConfigError(f"option {where.rstrip('`')}: {problem}" if where else problem) from None


def plain_value(value: Any) -> Any:
    """Return what a program may give for an option in the types that JSON has."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars.
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"an option cannot be a {type(value).__name__}")
