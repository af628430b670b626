"""Pools: the largest value or the sum of each window. `sliding.py` has the loops."""

from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Work, generate
from edgerun.backends.cpu_acc.kernels.parts.sliding import SlidingWindow, WindowPosition
from edgerun.codegen.values import F32, Index, Value
from edgerun.lowering.expr import limits
from edgerun.lowering.layers import Pool


@generate.register
def pool(layer: Pool, kernel: Kernel) -> Work:
    if layer.kind == "sum":
        return _SumPool(layer, kernel).generate()
    return _MaxPool(layer, kernel).generate()


class _SumPool(SlidingWindow):
    """Sums in float32, whatever the type of the input."""

    def __init__(self, layer: Pool, kernel: Kernel) -> None:
        super().__init__(layer, kernel, kernel.lanes(F32))

    def initial_sums(self, block: Index) -> list[Value]:
        return [self.kernel.function.constant(0, F32, self.lanes)]

    def add(self, sums: list[Value], inputs: list[Value], position: WindowPosition) -> list[Value]:
        return [sums[0] + inputs[0].astype(F32)]


class _MaxPool(SlidingWindow):
    """Compares in the type of the input, whose lowest value serves as the padding."""

    def __init__(self, layer: Pool, kernel: Kernel) -> None:
        super().__init__(layer, kernel, kernel.lanes(layer.x.dtype))
        self.fill, _ = limits(layer.x.dtype)

    def initial_sums(self, block: Index) -> list[Value]:
        return [self.kernel.function.constant(self.fill, self.layer.x.dtype, self.lanes)]

    def add(self, sums: list[Value], inputs: list[Value], position: WindowPosition) -> list[Value]:
        return [sums[0].maximum(inputs[0])]
