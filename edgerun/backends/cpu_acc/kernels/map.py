"""Elementwise formulas, and with them every copy and fill."""

from edgerun.backends.cpu_acc.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.sweep import Sweep
from edgerun.backends.cpu_acc.transpose import transposing_copy
from edgerun.lowering.layers import Map


@generate.register
def elementwise(layer: Map, k: Kernel) -> Work:
    if layer.value.kind == "load" and (work := transposing_copy(k, layer.output, layer.value.detail)):
        return work
    return Sweep(k, layer).run()
