"""Depthwise convolutions. `window.py` has the loops."""

from edgerun.backends.gpu_acc.arithmetic import Arithmetic
from edgerun.backends.gpu_acc.kernel import FIRST_CHANNEL, Kernel, Launch, generate
from edgerun.backends.gpu_acc.window import SlidingWindow
from edgerun.lowering.layers import Depthwise


@generate.register
def depthwise(layer: Depthwise, kernel: Kernel) -> Launch:
    return _Depthwise(layer, kernel).generate()


class _Depthwise(SlidingWindow):
    def __init__(self, layer: Depthwise, kernel: Kernel) -> None:
        self.arithmetic = Arithmetic(kernel, layer)
        self.weights = self.arithmetic.store_weights(layer.weights)
        self.bias = kernel.constant(layer.bias)
        super().__init__(layer, kernel, self.arithmetic.sum_dtype, padding=0)

    def initial_total(self) -> str:
        return self.arithmetic.to_sum_type(self.bias.load([FIRST_CHANNEL], self.width), self.width)

    def prepare(self, stored: str) -> str:
        return self.arithmetic.centered_input(stored, self.width)

    def add(self, total: str, value: str, column_tap: int) -> str:
        weights = self.weights.load(["ky", str(column_tap), FIRST_CHANNEL], self.width)
        return f"{total} + {value} * {self.arithmetic.to_sum_type(weights, self.width)}"

    def finish(self, total: str) -> str:
        return self.arithmetic.to_result_type(total, self.width)
