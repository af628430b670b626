"""A model for a C program: an object file and its header. No name from the model is in either."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgerun.backends.cpu_acc.runtime.program import ALIGNMENT
from edgerun.backends.cpu_acc.runtime.standalone import Compiled, compile_object
from edgerun.codegen.targets import Target
from edgerun.errors import ConfigError, ModelError
from edgerun.graph import DType, Node
from edgerun.network.assignment import open_backends
from edgerun.network.content import blaming
from edgerun.network.interface import TensorSpec
from edgerun.network.model_file import ModelFile
from edgerun.network.planner import Planner
from edgerun.ops import Operator

HEADER_START = "/* Written by edgerun"  # Only a header that starts so may be replaced.
_C_TYPES = {
    "bool": "bool",
    "float16": "uint16_t",  # Its bits, since C has no such type everywhere.
    "float32": "float",
    "float64": "double",
    "complex64": "float _Complex",
}


class Export(NamedTuple):
    """An object file and its header."""

    object_file: bytes
    header: str


def prefix_for(path: Path) -> str:
    """Return what the names in C start with."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", path.stem)
    if not name[:1].isalpha():
        raise ConfigError(
            f"cannot write {path}: the functions are named after it, so start it with a letter from A to Z"
        )
    return name


def export(model: ModelFile, target: Target, prefix: str) -> Export:
    if model.options.backends and model.options.backends[0] != "CpuAcc":
        raise ConfigError("an object file holds code for CpuAcc, so `backends` cannot prefer another")
    model = model.with_options(backends=("CpuAcc", "CpuRef"))
    cache = model.open_cache()
    planner = Planner(model, cache, open_backends(model.options, cache, target))
    with blaming(model.name):
        _require_none(planner.refusals("CpuAcc"))
    stage = next((Compiled(graph, planner.program(graph)) for _, graph in planner.stages()), None)
    compiled = compile_object(prefix, model.graph, stage, target)
    return Export(compiled.content, _header(model, target, prefix, compiled.arena_bytes))


def _require_none(refusals: Mapping[Node[Operator], str]) -> None:
    lines: dict[tuple[str, str], str] = {}  # One for each kind of operator and its reason.
    for node, reason in refusals.items():
        lines.setdefault((node.op.name, reason), f"\n  {node}: {reason}")
    if lines:
        listed = "".join(lines.values())
        raise ModelError(
            f"an object file needs the whole model on CpuAcc, which does not take these operators:{listed}"
        )


def _header(model: ModelFile, target: Target, prefix: str, arena_bytes: int) -> str:
    if model.graph.varying:
        raise ModelError("an object file needs outputs of fixed lengths; export the model without its suppression")
    macro = prefix.upper()
    tensors = {f"input{i}": spec for i, spec in enumerate(model.interface.inputs)}
    tensors |= {f"output{i}": spec for i, spec in enumerate(model.interface.outputs)}
    descriptions = "\n\n".join("\n".join(_describe(f"{macro}_{name.upper()}", spec)) for name, spec in tensors.items())
    parameters = "".join(
        f", {'const ' * name.startswith('input')}{_c_type(spec.dtype)} *{name}" for name, spec in tensors.items()
    )
    reset = f"""
/* The arena holds the model's state from one run to the next. Call this before the first, and to start afresh. */
void {prefix}_reset(void *arena);
"""
    return f"""\
{HEADER_START} for {prefix}.o, which needs a CPU with the instructions of {target.name}. */

#ifndef EDGERUN_{macro}_H
#define EDGERUN_{macro}_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#define {macro}_ARENA_BYTES {arena_bytes}
#define {macro}_ARENA_ALIGNMENT {ALIGNMENT}

/* Tensors are dense, with the last axis varying fastest. A real value is SCALE * (stored - ZERO_POINT). */

{descriptions}
{reset if model.graph.state else ""}
/* Run the model on this thread. It allocates nothing, so any number of threads may call it, each with an arena of its
 * own. No output may overlap another buffer. */
void {prefix}_run(void *arena{parameters});

#ifdef __cplusplus
}}
#endif

#endif
"""


def _describe(macro: str, spec: TensorSpec) -> Iterator[str]:
    yield f"#define {macro}_TYPE {_c_type(spec.dtype)} /* {spec.dtype.name} */"
    yield f"#define {macro}_RANK {len(spec.shape)}"
    yield f"#define {macro}_SHAPE {{{', '.join(map(str, spec.shape or [1]))}}}"
    yield f"#define {macro}_COUNT {np.prod(spec.shape, dtype=int)}"
    yield f"#define {macro}_SCALE {float(spec.scale or 1)!r}f"
    yield f"#define {macro}_ZERO_POINT ({spec.zero_point})"


def _c_type(dtype: DType) -> str:
    return _C_TYPES.get(dtype.name, f"{dtype.name}_t")
