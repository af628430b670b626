"""Elementwise formulas, and with them every copy and fill."""

from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.kernels.parts.sweep import Sweep
from edgerun.backends.cpu_acc.kernels.parts.transpose import transposing_copy
from edgerun.lowering.layers import Map


@generate.register
def elementwise(layer: Map, kernel: Kernel) -> Work:
    is_plain_copy = layer.value.kind == "load"
    if is_plain_copy and kernel.wanted is None:
        work = transposing_copy(kernel, layer.output, layer.value.detail)
        if work is not None:
            return work
    return Sweep(kernel, layer).run()
