"""Elementwise formulas, and with them every copy and fill."""

import math
from dataclasses import replace

from edgerun.backends.gpu_acc.formula import Formula
from edgerun.backends.gpu_acc.kernel import Kernel, Launch, generate
from edgerun.backends.gpu_acc.opencl_c import unravel
from edgerun.lowering.layers import Map
from edgerun.lowering.strided import Strided, merge_axes


@generate.register
def elementwise(layer: Map, k: Kernel) -> Launch:
    operands = {x: k.operand(x) for x in (layer.output, *layer.value.tensors())}
    merged = merge_axes([Strided(o.shape, o.strides).broadcast(layer.output.shape) for o in operands.values()])
    operands = {
        x: replace(operand, shape=found.shape, strides=found.strides)
        for (x, operand), found in zip(operands.items(), merged, strict=True)
    }
    *outer, length = merged[0].shape
    width = k.width_for(length)
    size = k.begin(length, width, math.prod(outer))
    Formula(k, layer, len(outer) + 1, operands).store([*unravel("position", outer), "c"], width)
    return Launch(size)
