"""Picking and interpolating along one axis."""

import math

from edgerun.backends.gpu_acc import opencl_c as c
from edgerun.backends.gpu_acc.formula import Formula
from edgerun.backends.gpu_acc.kernel import Kernel, Launch, generate
from edgerun.graph import FLOAT32, INT32
from edgerun.lowering.layers import Blend, Take


def _begin(layer: Take | Blend, k: Kernel) -> tuple[Launch, list[str], int]:
    """The launch, the index of a work item's output, and its width."""
    *outer, length = layer.output.shape
    width = 1 if layer.axis == len(outer) else k.width_for(length)
    size = k.begin(length, width, math.prod(outer))
    return Launch(size), [*(k.let("const int", i) for i in c.unravel("position", outer)), "c"], width


def _pick(layer: Take | Blend, k: Kernel, index: list[str], source: str, width: int) -> str:
    return k.operand(layer.x).load([*index[: layer.axis], k.let("const int", source), *index[layer.axis + 1 :]], width)


@generate.register
def take(layer: Take, k: Kernel) -> Launch:
    launch, index, width = _begin(layer, k)
    source = f"clamp({k.operand(layer.indices).load([index[layer.axis]], 1)}, 0, {layer.x.shape[layer.axis] - 1})"
    Formula(k, layer, len(index)).store(index, width, _pick(layer, k, index, source, width))
    return launch


@generate.register
def blend(layer: Blend, k: Kernel) -> Launch:
    launch, index, width = _begin(layer, k)
    at, vector = [index[layer.axis]], c.vector_type(FLOAT32, width)
    sources = (k.constant(table.astype(INT32)).load(at, 1) for table in (layer.lower, layer.upper))
    low, high = (k.let(vector, c.convert(_pick(layer, k, index, source, width), FLOAT32, width)) for source in sources)
    fraction = k.constant(layer.fraction.astype(FLOAT32)).load(at, 1)
    Formula(k, layer, len(index)).store(index, width, f"{low} + ({high} - {low}) * {fraction}")
    return launch
