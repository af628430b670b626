"""Pools: the largest value or the sum of each window. `window.py` has the loops."""

from edgerun.backends.gpu_acc import opencl_c
from edgerun.backends.gpu_acc.formula import TEMPLATES
from edgerun.backends.gpu_acc.kernel import Kernel, Launch, generate
from edgerun.backends.gpu_acc.window import SlidingWindow
from edgerun.graph import FLOAT32
from edgerun.lowering.expr import limits
from edgerun.lowering.layers import Pool


@generate.register
def pool(layer: Pool, kernel: Kernel) -> Launch:
    return _Pool(layer, kernel).generate()


class _Pool(SlidingWindow):
    def __init__(self, layer: Pool, kernel: Kernel) -> None:
        if layer.kind == "sum":
            super().__init__(layer, kernel, FLOAT32, padding=0)
            self.template = TEMPLATES["add"]
        else:
            lowest, _ = limits(layer.x.dtype)
            super().__init__(layer, kernel, layer.x.dtype, padding=lowest)
            self.template = TEMPLATES["max"]

    def initial_total(self) -> str:
        return self.padding

    def prepare(self, stored: str) -> str:
        return opencl_c.convert(stored, self.dtype, self.width)

    def add(self, total: str, value: str, column_tap: int) -> str:
        return self.template.format(total, value)
