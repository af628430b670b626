"""Picking and interpolating along one axis. Each work item computes one vector."""

import math

from edgerun.backends.gpu_acc import opencl_c
from edgerun.backends.gpu_acc.formula import Formula
from edgerun.backends.gpu_acc.kernel import FIRST_CHANNEL, POSITION, Kernel, Launch, generate
from edgerun.graph import FLOAT32, INT32, Array
from edgerun.lowering.layers import Blend, Take


@generate.register
def take(layer: Take, kernel: Kernel) -> Launch:
    item = _WorkItem(layer, kernel)
    position = kernel.operand(layer.indices).load([item.position], 1)
    last = layer.x.shape[layer.axis] - 1
    formula = Formula(kernel, layer, layer.output.rank)
    formula.store(item.index, item.width, item.pick(f"clamp({position}, 0, {last})"))
    return item.launch


@generate.register
def blend(layer: Blend, kernel: Kernel) -> Launch:
    item = _WorkItem(layer, kernel)

    def pick_as_floats(positions: Array) -> str:
        position = kernel.constant(positions.astype(INT32)).load([item.position], 1)
        floats = opencl_c.convert(item.pick(position), FLOAT32, item.width)
        return kernel.let(opencl_c.vector_type(FLOAT32, item.width), floats)

    lower = pick_as_floats(layer.lower)
    upper = pick_as_floats(layer.upper)
    fraction = kernel.constant(layer.fraction.astype(FLOAT32)).load([item.position], 1)
    formula = Formula(kernel, layer, layer.output.rank)
    formula.store(item.index, item.width, f"{lower} + ({upper} - {lower}) * {fraction}")
    return item.launch


class _WorkItem:
    """Begins a kernel, and finds the outputs of one work item."""

    def __init__(self, layer: Take | Blend, kernel: Kernel) -> None:
        self._layer = layer
        self._kernel = kernel
        *outer, length = layer.output.shape
        resamples_last_axis = layer.axis == len(outer)  # Then neighbours in the output are not so in the source.
        self.width = 1 if resamples_last_axis else kernel.width_for(length)
        self.launch = Launch(kernel.begin(length, self.width, math.prod(outer)))
        self.index = [*kernel.unravel(POSITION, outer), FIRST_CHANNEL]
        self.position = self.index[layer.axis]  # Of the outputs, along the axis that is resampled.

    def pick(self, source_position: str) -> str:
        """Return an expression that loads the source at the outputs' index, but at this position along the axis."""
        index = list(self.index)
        index[self._layer.axis] = self._kernel.let_index(source_position)
        return self._kernel.operand(self._layer.x).load(index, self.width)
