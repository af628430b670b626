"""Elementwise formulas, and with them every copy and fill. Each work item computes one vector."""

import math
from dataclasses import replace

from edgerun.backends.gpu_acc import opencl_c
from edgerun.backends.gpu_acc.formula import Formula
from edgerun.backends.gpu_acc.kernel import FIRST_CHANNEL, POSITION, Kernel, Launch, Operand, generate
from edgerun.graph import Tensor
from edgerun.lowering.layers import Map
from edgerun.lowering.strided import Strided, merge_axes


@generate.register
def elementwise(layer: Map, kernel: Kernel) -> Launch:
    operands = _merged_operands(layer, kernel)
    *outer, length = operands[layer.output].shape
    width = kernel.width_for(length, operands[layer.output].dtype)
    size = kernel.begin(length, width, math.prod(outer))
    index = [*opencl_c.unravel(POSITION, outer), FIRST_CHANNEL]
    Formula(kernel, layer, len(index), operands).store(index, width)
    return Launch(size)


def _merged_operands(layer: Map, kernel: Kernel) -> dict[Tensor, Operand]:
    """Broadcast the operands to the output's shape, and merge the axes that all of them step through evenly."""
    operands = {x: kernel.operand(x) for x in (layer.output, *layer.value.tensors())}
    geometries = [Strided(operand.shape, operand.strides) for operand in operands.values()]
    merged = merge_axes([geometry.broadcast(layer.output.shape) for geometry in geometries])
    return {
        x: replace(operands[x], shape=geometry.shape, strides=geometry.strides)
        for x, geometry in zip(operands, merged, strict=True)
    }
